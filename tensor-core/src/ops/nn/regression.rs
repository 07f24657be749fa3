//! The losses of an element's difference from its target.

use super::Reduction;
use crate::{
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// The mean squared difference from `target`. The two broadcast.
    pub fn mse_loss(&self, target: &Self) -> Result<Self> {
        self.mse_loss_using(target, Reduction::Mean)
    }

    /// As [`mse_loss`](Self::mse_loss), with a choice of reduction.
    pub fn mse_loss_using(&self, target: &Self, reduction: Reduction) -> Result<Self> {
        Ok(self.penalize("mse_loss", target, reduction, Self::square)?.with_grad_fn("MseLossBackward0"))
    }

    /// The mean absolute difference from `target`. The two broadcast.
    pub fn l1_loss(&self, target: &Self) -> Result<Self> {
        self.l1_loss_using(target, Reduction::Mean)
    }

    /// As [`l1_loss`](Self::l1_loss), with a choice of reduction.
    pub fn l1_loss_using(&self, target: &Self, reduction: Reduction) -> Result<Self> {
        self.penalize("l1_loss", target, reduction, Self::abs)
    }

    /// The mean of half the squared difference from `target`, which from a difference of 1 goes on in a straight line.
    /// The two broadcast.
    pub fn huber_loss(&self, target: &Self) -> Result<Self> {
        self.huber_loss_using(target, Reduction::Mean, 1.0)
    }

    /// As [`huber_loss`](Self::huber_loss), with a choice of reduction. The line starts at a difference of `delta`.
    pub fn huber_loss_using(&self, target: &Self, reduction: Reduction, delta: f64) -> Result<Self> {
        let penalty = |difference: &Self| {
            ensure!(delta > 0.0, Value, "`delta` must be above 0, not {delta}");
            huber(difference, delta)
        };
        Ok(self.penalize("huber_loss", target, reduction, penalty)?.with_grad_fn("HuberLossBackward0"))
    }

    /// The same as [`huber_loss`](Self::huber_loss).
    pub fn smooth_l1_loss(&self, target: &Self) -> Result<Self> {
        self.smooth_l1_loss_using(target, Reduction::Mean, 1.0)
    }

    /// [`huber_loss_using`](Self::huber_loss_using) divided by `beta`, so that its line has the slope 1. A `beta` of 0
    /// gives [`l1_loss`](Self::l1_loss).
    pub fn smooth_l1_loss_using(&self, target: &Self, reduction: Reduction, beta: f64) -> Result<Self> {
        let penalty = |difference: &Self| {
            ensure!(beta >= 0.0, Value, "`beta` must be at least 0, not {beta}");
            if beta == 0.0 { difference.abs() } else { huber(difference, beta)? / beta }
        };
        Ok(self.penalize("smooth_l1_loss", target, reduction, penalty)?.with_grad_fn("SmoothL1LossBackward0"))
    }

    fn penalize(
        &self,
        op: &'static str,
        target: &Self,
        reduction: Reduction,
        penalty: impl FnOnce(&Self) -> Result<Self>,
    ) -> Result<Self> {
        in_op(op, &[self, target], || {
            Class::Float.check(self.dtype())?;
            self.check_compatible(target)?;
            let losses = penalty(&(self.widened()? - target.widened()?)?)?;
            reduction.of(losses)?.into_dtype(self.dtype())
        })
    }
}

/// One formula for both pieces, since a piece that is not chosen could overflow and spoil the gradient.
#[on_demand]
fn huber(difference: &DynTensor, delta: f64) -> Result<DynTensor> {
    let slope = difference.clamp(-delta, delta)?;
    difference.sub_scaled(&slope, 0.5)? * slope
}
