//! An optimiser's state for one parameter.

use crate::{
    DType, DynTensor, Result,
    autograd::{Identity, Tick},
    device::Input,
};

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

impl Owner {
    fn of(parameter: &DynTensor) -> Option<Self> {
        parameter.leaf().map(|leaf| Self { identity: leaf.lineage.identity, written_at: leaf.written_at() })
    }
}

/// Like loaded state, a clone is matched by name alone, so a cloned optimiser can train a `deep_clone` of the model.
impl Clone for State {
    fn clone(&self) -> Self {
        Self { step: self.step, moments: self.moments.clone(), master: self.master.clone(), owner: None }
    }
}

impl State {
    /// The state before the first update, with `moments` tensors of zeros.
    pub(super) fn new(parameter: &DynTensor, moments: usize) -> Result<Self> {
        let zeros = |_| DynTensor::zeros(parameter.size(), parameter.dtype().compute(), parameter.device());
        Ok(Self { step: 0, moments: (0..moments).map(zeros).collect::<Result<_>>()?, master: None, owner: None })
    }

    pub(super) fn tensors(&self) -> impl Iterator<Item = &DynTensor> {
        self.moments.iter().chain(&self.master)
    }

    /// Makes every allocation that an update of `parameter` needs, without affecting that update's result.
    pub(super) fn prepare(&mut self, parameter: &mut DynTensor) -> Result<()> {
        let (dtype, device) = (parameter.dtype().compute(), parameter.device());
        if dtype == parameter.dtype() {
            self.master = None;
        } else if self.owner != Owner::of(parameter) || self.master.is_none() || parameter.array.is_foreign() {
            self.master = Some(self.master_of(&parameter.detach())?);
        }
        for tensor in self.moments.iter_mut().chain(&mut self.master) {
            // Move the state to the parameter's device, in case it was loaded or the model has moved.
            tensor.array = tensor.array.to(device)?.cast(dtype)?;
            tensor.array.make_writable()?;
        }
        if parameter.array.writes_through() { Ok(()) } else { parameter.array.make_writable() }
    }

    /// Recomputes the master for a `weight` that the user may have changed. Only changed elements replace their master,
    /// so that clamping the weights after each step does not lose the small updates.
    fn master_of(&self, weight: &DynTensor) -> Result<DynTensor> {
        let widened = weight.to_dtype(DType::F32)?;
        let Some(master) = &self.master else { return Ok(widened) };
        let master = master.to(weight.device())?.to_dtype(DType::F32)?;
        master.to_dtype(weight.dtype())?.eq(weight)?.where_cond(master, widened)
    }

    /// Runs `formula` on the parameter or its master, with the moments and the number of this update.
    pub(super) fn update(
        &mut self,
        parameter: &mut DynTensor,
        formula: impl FnOnce(&mut DynTensor, &mut [DynTensor], i64) -> Result<()>,
    ) -> Result<()> {
        parameter.begin_step();
        let mut weight = parameter.data_mut();
        formula(self.master.as_mut().unwrap_or(&mut weight), &mut self.moments, self.step + 1)?;
        if let Some(master) = &self.master {
            weight.array.write(|layout| *layout, Input::Array(&master.array))?;
        }
        drop(weight);
        (self.step, self.owner) = (self.step + 1, Owner::of(parameter));
        Ok(())
    }
}
