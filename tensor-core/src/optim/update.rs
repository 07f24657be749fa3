//! Updates all the parameters of a step, in one pass on each device.

use super::{
    base::{Algorithm, OptimizerBase},
    state::State,
};
use crate::{
    Device, DynTensor, Result,
    device::{Array, Input, Update},
    layout::Layout,
};
use tenshape_macros::on_demand;

/// A parameter that is ready for its update: its weight is writable, and its gradient has the same strides.
pub(super) struct Pending<'a> {
    name: String,
    parameter: &'a mut DynTensor,
    /// It is updated in place of a parameter whose memory is shared, foreign or not dense, and then replaces that.
    copy: Option<Array>,
    gradient: Array,
}

#[on_demand(unoptimized)]
impl<'a> Pending<'a> {
    /// This may copy the parameter or its gradient, but changes no value.
    pub(super) fn new(name: String, parameter: &'a mut DynTensor, gradient: DynTensor) -> Result<Self> {
        let (dtype, device) = (parameter.dtype(), parameter.device());
        let copied = |array: &Array, layout: Layout| Array::filled(Input::Array(array), layout, dtype, device);
        let layout = parameter.array.layout().packed();
        let copy = (!parameter.array.is_writable()).then(|| copied(&parameter.array, layout)).transpose()?;
        let mut gradient = gradient.array;
        if !gradient.has_strides_of(&layout) {
            gradient = copied(&gradient, layout)?;
            // This frees the old one, so that the step does not hold every gradient twice.
            if let Some(Some(stored)) = parameter.lock_grad().as_deref_mut() {
                stored.array = gradient.clone();
            }
        }
        Ok(Self { name, parameter, copy, gradient })
    }

    fn weight(&self) -> &Array {
        self.copy.as_ref().unwrap_or(&self.parameter.array)
    }
}

/// Real views of the parameter, the gradient and the state.
#[on_demand(unoptimized)]
fn parts_of(update: &Update<'_>) -> Vec<Array> {
    [update.parameter, update.gradient].iter().chain(&update.state).map(|array| array.as_reals()).collect()
}

impl<A: Algorithm> OptimizerBase<A> {
    pub(super) fn update_all(&mut self, pending: Vec<Pending<'_>>) -> Result<()> {
        let mut new_states = Vec::with_capacity(pending.len());
        for item @ Pending { name, parameter, .. } in &pending {
            let mut new = None;
            let state = match self.states.get_mut(name) {
                Some(state) => state,
                None => new.insert(State::new(parameter, self.algorithm.moments().len())?),
            };
            state.prepare(parameter, item.weight().layout().packed())?;
            new_states.push(new);
        }

        let parts: Vec<Vec<Array>>;
        let mut updates = Vec::with_capacity(pending.len());
        for (item, new) in pending.iter().zip(&new_states).filter(|(item, _)| item.parameter.numel() > 0) {
            let (state, parameter) = (new.as_ref().unwrap_or_else(|| &self.states[&item.name]), item.weight());
            let coefficients = self.algorithm.coefficients(state.step + 1);
            let state = state.arrays(parameter).collect();
            updates.push(Update { parameter, gradient: &item.gradient, state, coefficients });
        }
        // As in PyTorch, each part of a complex parameter is a parameter of its own.
        let is_complex = |update: &Update<'_>| update.parameter.dtype().is_complex();
        parts = updates.iter().filter(|update| is_complex(update)).map(parts_of).collect();
        for (update, parts) in updates.iter_mut().filter(|update| is_complex(update)).zip(&parts) {
            (update.parameter, update.gradient, update.state) = (&parts[0], &parts[1], parts[2..].iter().collect());
        }
        // The CPU goes last, since only a GPU can still fail.
        while let Some(first) = updates.iter().min_by_key(|update| update.parameter.device() == Device::Cpu) {
            let device = first.parameter.device();
            let batch = Vec::from_iter(updates.extract_if(.., |update| update.parameter.device() == device));
            // SAFETY: the weights and the states are writable, and are borrowed mutably until the step ends.
            unsafe { device.backend().update(self.algorithm.rule(), &batch)? };
        }
        drop(updates);

        for (Pending { name, parameter, copy, .. }, new) in pending.into_iter().zip(new_states) {
            parameter.begin_step();
            copy.into_iter().for_each(|copy| parameter.array.assign(copy));
            parameter.track_write(None);
            self.states.entry(name).or_insert_with(|| new.expect("it had no state")).count_update(parameter);
        }
        Ok(())
    }
}
