//! An optimiser's state for one parameter.

use crate::{
    DType, DynTensor, Result,
    autograd::{Identity, Tick},
    device::{Array, Input},
    layout::Layout,
};
use tenshape_macros::on_demand;

#[derive(Debug)]
pub(super) struct State {
    /// How often the parameter has been updated.
    pub(super) step: i64,
    /// In the order of [`Algorithm::moments`](super::base::Algorithm::moments). Their precision is at least `f32`.
    pub(super) moments: Vec<DynTensor>,
    /// The `f32` master copy of a half-precision parameter, in which small updates accumulate.
    pub(super) master: Option<DynTensor>,
    /// Identifies the parameter as of its last update. It is `None` for loaded state, which is matched by name alone
    /// until its first update.
    pub(super) owner: Option<Owner>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Owner {
    pub(super) identity: Identity,
    written_at: Tick,
}

#[on_demand(unoptimized)]
impl Owner {
    fn of(parameter: &DynTensor) -> Option<Self> {
        parameter.leaf().map(|leaf| Self { identity: leaf.lineage.identity, written_at: leaf.written_at() })
    }
}

/// Like loaded state, a clone is matched by name alone, so a cloned optimiser can train a `deep_clone` of the model.
#[on_demand(unoptimized)]
impl Clone for State {
    fn clone(&self) -> Self {
        Self { step: self.step, moments: self.moments.clone(), master: self.master.clone(), owner: None }
    }
}

#[on_demand(unoptimized)]
impl State {
    /// The state before the first update, with `moments` tensors of zeros.
    pub(super) fn new(parameter: &DynTensor, moments: usize) -> Result<Self> {
        let (layout, dtype) = (parameter.array.layout().packed(), parameter.dtype().compute());
        let zeros =
            |_| Array::filled(Input::Scalar(0.into()), layout, dtype, parameter.device()).map(DynTensor::untracked);
        Ok(Self { step: 0, moments: (0..moments).map(zeros).collect::<Result<_>>()?, master: None, owner: None })
    }

    pub(super) fn tensors(&self) -> impl Iterator<Item = &DynTensor> {
        self.moments.iter().chain(&self.master)
    }

    /// Makes the state writable, and gives it `layout`, without affecting the result of the next update of `parameter`.
    pub(super) fn prepare(&mut self, parameter: &DynTensor, layout: Layout) -> Result<()> {
        let (dtype, device) = (parameter.dtype().compute(), parameter.device());
        if dtype == parameter.dtype() {
            self.master = None;
        } else if self.owner != Owner::of(parameter) || self.master.is_none() || parameter.array.is_foreign() {
            self.master = Some(self.master_of(&parameter.detach())?);
        }
        for DynTensor { array, .. } in self.moments.iter_mut().chain(&mut self.master) {
            // Move the state to the parameter's device, in case it was loaded or the model has moved.
            *array = array.to(device)?;
            if !(array.dtype() == dtype && array.has_strides_of(&layout) && array.is_writable()) {
                *array = Array::filled(Input::Array(array), layout, dtype, device)?;
            }
        }
        Ok(())
    }

    /// Recomputes the master for a `weight` that the user may have changed. Only changed elements replace their master,
    /// so that clamping the weights after each step does not lose the small updates.
    fn master_of(&self, weight: &DynTensor) -> Result<DynTensor> {
        let widened = weight.to_dtype(DType::F32)?;
        let Some(master) = &self.master else { return Ok(widened) };
        let master = master.to(weight.device())?.to_dtype(DType::F32)?;
        master.to_dtype(weight.dtype())?.eq(weight)?.where_cond(master, widened)
    }

    /// The arrays that an update of `weight` changes, as [`Update::state`](crate::device::Update::state) lists them.
    pub(super) fn arrays<'a>(&'a self, weight: &'a Array) -> impl Iterator<Item = &'a Array> {
        let weight = self.master.as_ref().map_or(weight, |master| &master.array);
        [weight].into_iter().chain(self.moments.iter().map(|moment| &moment.array))
    }

    pub(super) fn count_update(&mut self, parameter: &DynTensor) {
        (self.step, self.owner) = (self.step + 1, Owner::of(parameter));
    }
}
