//! The past iterations of L-BFGS, which stand for the inverse of the Hessian.

use super::objective::number;
use crate::{DynTensor, Result};
use tenshape_macros::on_demand;

/// A step along which the slope rose by less than this tells nothing reliable about the curvature.
const MIN_CURVATURE: f64 = 1e-10;

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// Oldest first.
    pub(super) pairs: Vec<Pair>,
    /// The last step, and the gradient from before it.
    pub(super) last: Option<(DynTensor, DynTensor)>,
}

/// `s` and `y` in the literature.
#[derive(Clone, Debug)]
pub(super) struct Pair {
    pub(super) step: DynTensor,
    pub(super) gradient_change: DynTensor,
    /// Their dot product.
    curvature: f64,
}

#[on_demand]
impl Pair {
    pub(super) fn new(step: DynTensor, gradient_change: DynTensor) -> Result<Self> {
        Ok(Self { curvature: number(&step.dot(&gradient_change)?)?, step, gradient_change })
    }
}

#[on_demand]
impl History {
    pub(super) fn is_new(&self) -> bool {
        self.last.is_none()
    }

    /// A copy in the dtype and on the device of `vector`, in case it was loaded or the model has moved.
    pub(super) fn like(&self, vector: &DynTensor) -> Result<Self> {
        let mut copy = self.clone();
        let pairs = copy.pairs.iter_mut().map(|pair| [&mut pair.step, &mut pair.gradient_change]);
        for tensor in pairs.chain(copy.last.as_mut().map(|(step, gradient)| [step, gradient])).flatten() {
            *tensor = tensor.to(vector.device())?.to_dtype(vector.dtype())?;
        }
        Ok(copy)
    }

    pub(super) fn record_step(&mut self, step: DynTensor, gradient_before: DynTensor) {
        self.last = Some((step, gradient_before));
    }

    /// Learns from the last step, which led to `gradient`, and gives the quasi-Newton direction by the two-loop
    /// recursion. The coefficients stay tensors, so that a GPU is not waited for at each.
    pub(super) fn direction(&mut self, gradient: &DynTensor, capacity: usize) -> Result<DynTensor> {
        if let Some((step, gradient_before)) = self.last.take() {
            let pair = Pair::new(step, gradient.sub(gradient_before)?)?;
            if pair.curvature > MIN_CURVATURE {
                self.pairs.push(pair);
            }
        }
        self.pairs.drain(..self.pairs.len().saturating_sub(capacity));

        let (mut direction, mut coefficients) = (gradient.neg()?, Vec::new());
        for Pair { step, gradient_change, curvature } in self.pairs.iter().rev() {
            let coefficient = step.dot(&direction)?.div(*curvature)?;
            direction.sub_(gradient_change.mul(&coefficient)?)?;
            coefficients.push(coefficient);
        }
        if let Some(Pair { gradient_change, curvature, .. }) = self.pairs.last() {
            direction.mul_(curvature / number(&gradient_change.dot(gradient_change)?)?)?;
        }
        for (Pair { step, gradient_change, curvature }, coefficient) in self.pairs.iter().zip(coefficients.iter().rev())
        {
            let correction = coefficient.sub(gradient_change.dot(&direction)?.div(*curvature)?)?;
            direction.add_(step.mul(correction)?)?;
        }
        Ok(direction)
    }
}
