//! RMSprop.

use super::base::{Algorithm, Hyperparameter, OptimizerBase, builders, optimizers, penalized};
use crate::{
    DynTensor, Result,
    device::UpdateRule,
    scalar::{COEFFICIENTS, MAX_STATE, Real, UpdateFormula},
};
use tenshape_macros::on_demand;

/// RMSprop, with PyTorch's defaults. Setting a hyperparameter out of range panics.
///
/// ```
/// use tenshape::{optim::{Optimizer, RmsProp}, prelude::*};
///
/// let mut w = tensor![1.0, requires_grad = true];
/// w.square().backward();
/// RmsProp::new(0.25).alpha(0.75).step(&mut w);
/// assert_eq!(w, tensor![0.5]);
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "RMSprop")]
pub struct RmsProp(OptimizerBase<RmsPropConfig>);

#[on_demand]
impl RmsProp {
    /// RMSprop at this learning rate, with no momentum or weight decay.
    #[track_caller]
    pub fn new(lr: f64) -> Self {
        Self(OptimizerBase::new(RmsPropConfig {
            lr,
            alpha: 0.99,
            eps: 1e-8,
            weight_decay: 0.0,
            momentum: 0.0,
            centered: false,
        }))
    }

    builders! {
        /// Sets the decay rate of the running averages. The default is 0.99.
        alpha(alpha: f64);
        /// Sets the term that is added to the denominator. The default is 1e-8.
        eps(eps: f64);
        /// Sets the L2 penalty: `weight_decay` times each parameter is added to its gradient.
        weight_decay(weight_decay: f64);
        /// Sets the momentum factor.
        momentum(momentum: f64);
        /// Sets whether to divide by the gradient's standard deviation instead of its root mean square.
        centered(centered: bool);
    }
}

optimizers!(#[on_demand] RmsProp: RmsPropConfig);

#[derive(Clone, Copy, Debug)]
struct RmsPropConfig {
    lr: f64,
    alpha: f64,
    eps: f64,
    weight_decay: f64,
    momentum: f64,
    centered: bool,
}

#[on_demand]
impl Algorithm for RmsPropConfig {
    fn name(&self) -> &'static str {
        "rmsprop"
    }

    fn hyperparameters(&mut self) -> Vec<(&'static str, Hyperparameter<'_>)> {
        vec![
            ("lr", Hyperparameter::NonNegative(&mut self.lr)),
            ("alpha", Hyperparameter::Decay(&mut self.alpha)),
            ("eps", Hyperparameter::NonNegative(&mut self.eps)),
            ("weight_decay", Hyperparameter::NonNegative(&mut self.weight_decay)),
            ("momentum", Hyperparameter::NonNegative(&mut self.momentum)),
            ("centered", Hyperparameter::Flag(&mut self.centered)),
        ]
    }

    fn moments(&self) -> &'static [&'static str] {
        match (self.centered, self.momentum > 0.0) {
            (false, false) => &["square_avg"],
            (true, false) => &["square_avg", "grad_avg"],
            (false, true) => &["square_avg", "momentum_buffer"],
            (true, true) => &["square_avg", "grad_avg", "momentum_buffer"],
        }
    }

    fn rule(&self) -> &'static UpdateRule {
        match (self.centered, self.momentum > 0.0) {
            (false, false) => const { &UpdateRule::of::<RmsPropUpdate<false, false>>() },
            (true, false) => const { &UpdateRule::of::<RmsPropUpdate<true, false>>() },
            (false, true) => const { &UpdateRule::of::<RmsPropUpdate<false, true>>() },
            (true, true) => const { &UpdateRule::of::<RmsPropUpdate<true, true>>() },
        }
    }

    fn coefficients(&self, _: i64) -> [f64; COEFFICIENTS] {
        let Self { lr, alpha, eps, weight_decay, momentum, .. } = *self;
        [lr, weight_decay, alpha, 1.0 - alpha, eps, momentum, 0.0, 0.0]
    }
}

struct RmsPropUpdate<const CENTERED: bool, const MOMENTUM: bool>;

impl<const CENTERED: bool, const MOMENTUM: bool> UpdateFormula for RmsPropUpdate<CENTERED, MOMENTUM> {
    const STATE: usize = 2 + CENTERED as usize + MOMENTUM as usize;

    #[inline(always)]
    fn apply<V: Real>(
        [weight, square, second, third]: [V; MAX_STATE],
        gradient: V,
        &[lr, weight_decay, alpha, rate, eps, momentum, ..]: &[V; COEFFICIENTS],
    ) -> [V; MAX_STATE] {
        // The velocity takes the place of the mean, if there is none.
        let (mean, velocity) = (second, if CENTERED { third } else { second });
        let g = penalized(gradient, weight, weight_decay);
        let (square, mean) = (alpha * square + rate * g * g, mean.interpolate(g, rate));
        let normalized = g / ((if CENTERED { square - mean * mean } else { square }).sqrt() + eps);
        let velocity = if MOMENTUM { momentum * velocity + normalized } else { normalized };
        [weight - lr * velocity, square, if CENTERED { mean } else { velocity }, velocity]
    }
}
