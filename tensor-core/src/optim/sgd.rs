//! Stochastic gradient descent.

use super::base::{Algorithm, Hyperparameter, OptimizerBase, builders, optimizers, penalized};
use crate::{
    DynTensor, Result,
    device::UpdateRule,
    error::ensure,
    scalar::{COEFFICIENTS, MAX_STATE, Real, UpdateFormula},
};
use tenshape_macros::on_demand;

/// Stochastic gradient descent, with PyTorch's momentum and weight decay. Setting a hyperparameter out of range panics.
///
/// ```
/// use tenshape::{optim::{Optimizer, Sgd}, prelude::*};
///
/// let mut w = tensor![1.0, requires_grad = true];
/// let mut sgd = Sgd::new(0.25).momentum(0.5).nesterov(true);
/// w.square().backward();
/// sgd.step(&mut w);
/// assert_eq!(w, tensor![0.25]);
/// ```
#[derive(Clone, Debug)]
pub struct Sgd(OptimizerBase<SgdConfig>);

#[on_demand]
impl Sgd {
    /// SGD at this learning rate, with no momentum or weight decay.
    #[track_caller]
    pub fn new(lr: f64) -> Self {
        Self(OptimizerBase::new(SgdConfig { lr, momentum: 0.0, dampening: 0.0, weight_decay: 0.0, nesterov: false }))
    }

    builders! {
        /// Sets the momentum factor.
        momentum(momentum: f64);
        /// Sets the dampening: each gradient after the first is scaled by `1 - dampening` before it enters the
        /// momentum.
        dampening(dampening: f64);
        /// Sets the L2 penalty: `weight_decay` times each parameter is added to its gradient.
        weight_decay(weight_decay: f64);
        /// Sets whether to use Nesterov momentum, which needs a positive momentum and no dampening.
        nesterov(nesterov: bool);
    }
}

optimizers!(#[on_demand] Sgd: SgdConfig);

#[derive(Clone, Copy, Debug)]
struct SgdConfig {
    lr: f64,
    momentum: f64,
    dampening: f64,
    weight_decay: f64,
    nesterov: bool,
}

#[on_demand]
impl Algorithm for SgdConfig {
    fn name(&self) -> &'static str {
        "sgd"
    }

    fn hyperparameters(&mut self) -> Vec<(&'static str, Hyperparameter<'_>)> {
        vec![
            ("lr", Hyperparameter::NonNegative(&mut self.lr)),
            ("momentum", Hyperparameter::NonNegative(&mut self.momentum)),
            ("dampening", Hyperparameter::NonNegative(&mut self.dampening)),
            ("weight_decay", Hyperparameter::NonNegative(&mut self.weight_decay)),
            ("nesterov", Hyperparameter::Flag(&mut self.nesterov)),
        ]
    }

    fn moments(&self) -> &'static [&'static str] {
        if self.momentum == 0.0 { &[] } else { &["momentum_buffer"] }
    }

    fn check(&self) -> Result<()> {
        let Self { momentum, dampening, nesterov, .. } = *self;
        ensure!(!nesterov || (momentum > 0.0 && dampening == 0.0), Value, "Nesterov needs momentum and no dampening");
        Ok(())
    }

    fn rule(&self) -> &'static UpdateRule {
        if self.momentum == 0.0 {
            const { &UpdateRule::of::<SgdUpdate<false>>() }
        } else {
            const { &UpdateRule::of::<SgdUpdate<true>>() }
        }
    }

    fn coefficients(&self, step: i64) -> [f64; COEFFICIENTS] {
        let Self { lr, momentum, dampening, weight_decay, nesterov } = *self;
        let rate = if step == 1 { 1.0 } else { 1.0 - dampening };
        [lr, weight_decay, momentum, rate, nesterov.into(), 0.0, 0.0, 0.0]
    }
}

struct SgdUpdate<const MOMENTUM: bool>;

impl<const MOMENTUM: bool> UpdateFormula for SgdUpdate<MOMENTUM> {
    const STATE: usize = 1 + MOMENTUM as usize;

    #[inline(always)]
    fn apply<V: Real>(
        [weight, velocity, ..]: [V; MAX_STATE],
        gradient: V,
        &[lr, weight_decay, momentum, rate, nesterov, ..]: &[V; COEFFICIENTS],
    ) -> [V; MAX_STATE] {
        let g = penalized(gradient, weight, weight_decay);
        let velocity = momentum * velocity + rate * g;
        let direction = if MOMENTUM { V::select(nesterov.is_zero(), velocity, g + momentum * velocity) } else { g };
        [weight - lr * direction, velocity, V::of(0.0), V::of(0.0)]
    }
}
