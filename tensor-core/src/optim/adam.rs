//! Adam and AdamW, which differ only in their weight decay.

use super::base::{Algorithm, Hyperparameter, OptimizerBase, builders, optimizers, penalized};
use crate::{
    DynTensor, Result,
    device::UpdateRule,
    scalar::{COEFFICIENTS, MAX_STATE, Real, UpdateFormula},
};
use tenshape_macros::on_demand;

/// Adam, with PyTorch's defaults. Setting a hyperparameter out of range panics.
///
/// ```
/// use tenshape::{optim::{Adam, Optimizer}, prelude::*};
///
/// let mut w = tensor![1.0, requires_grad = true];
/// w.square().backward();
/// Adam::new(0.25).betas(0.5, 0.75).step(&mut w);
/// assert_eq!(w, tensor![0.75]);
/// ```
#[derive(Clone, Debug)]
pub struct Adam(OptimizerBase<AdamConfig>);

/// [`Adam`] with decoupled weight decay, which shrinks the parameters directly instead of through their gradients.
///
/// ```
/// use tenshape::{optim::{AdamW, Optimizer}, prelude::*};
///
/// let mut w = tensor![1.0, requires_grad = true];
/// w.square().backward();
/// AdamW::new(0.25).betas(0.5, 0.75).weight_decay(1.0).step(&mut w);
/// assert_eq!(w, tensor![0.5]);
/// ```
#[derive(Clone, Debug)]
pub struct AdamW(OptimizerBase<AdamConfig>);

macro_rules! shared_builders {
    () => {
        builders! {
            /// Sets the decay rates of the running averages of the gradient and its square. The defaults are 0.9 and
            /// 0.999.
            betas(beta1: f64, beta2: f64);
            /// Sets the term that is added to the denominator. The default is 1e-8.
            eps(eps: f64);
            /// Sets whether to use AMSGrad, which divides by the maximum so far of the running average of squares.
            amsgrad(amsgrad: bool);
        }
    };
}

#[on_demand(unoptimized)]
impl Adam {
    /// Adam at this learning rate, with no weight decay.
    #[track_caller]
    pub fn new(lr: f64) -> Self {
        Self(OptimizerBase::new(AdamConfig { lr, ..DEFAULTS }))
    }

    builders! {
        /// Sets the L2 penalty: `weight_decay` times each parameter is added to its gradient.
        weight_decay(weight_decay: f64);
    }

    shared_builders!();
}

#[on_demand(unoptimized)]
impl AdamW {
    /// AdamW at this learning rate, with a weight decay of 0.01.
    #[track_caller]
    pub fn new(lr: f64) -> Self {
        Self(OptimizerBase::new(AdamConfig { lr, weight_decay: 0.01, is_decoupled: true, ..DEFAULTS }))
    }

    builders! {
        /// Sets the weight decay: each step multiplies the parameters by `1 - lr * weight_decay`.
        weight_decay(weight_decay: f64);
    }

    shared_builders!();
}

optimizers!(#[on_demand(unoptimized)] Adam, AdamW: AdamConfig);

#[derive(Clone, Copy, Debug)]
struct AdamConfig {
    lr: f64,
    beta1: f64,
    beta2: f64,
    eps: f64,
    weight_decay: f64,
    amsgrad: bool,
    is_decoupled: bool,
}

const DEFAULTS: AdamConfig = AdamConfig {
    lr: 1e-3,
    beta1: 0.9,
    beta2: 0.999,
    eps: 1e-8,
    weight_decay: 0.0,
    amsgrad: false,
    is_decoupled: false,
};

#[on_demand(unoptimized)]
impl Algorithm for AdamConfig {
    fn name(&self) -> &'static str {
        if self.is_decoupled { "adamw" } else { "adam" }
    }

    fn hyperparameters(&mut self) -> Vec<(&'static str, Hyperparameter<'_>)> {
        vec![
            ("lr", Hyperparameter::NonNegative(&mut self.lr)),
            ("beta1", Hyperparameter::Decay(&mut self.beta1)),
            ("beta2", Hyperparameter::Decay(&mut self.beta2)),
            ("eps", Hyperparameter::NonNegative(&mut self.eps)),
            ("weight_decay", Hyperparameter::NonNegative(&mut self.weight_decay)),
            ("amsgrad", Hyperparameter::Flag(&mut self.amsgrad)),
        ]
    }

    fn moments(&self) -> &'static [&'static str] {
        if self.amsgrad { &["exp_avg", "exp_avg_sq", "max_exp_avg_sq"] } else { &["exp_avg", "exp_avg_sq"] }
    }

    fn rule(&self) -> &'static UpdateRule {
        if self.amsgrad {
            const { &UpdateRule::of::<AdamUpdate<true>>() }
        } else {
            const { &UpdateRule::of::<AdamUpdate<false>>() }
        }
    }

    fn coefficients(&self, step: i64) -> [f64; COEFFICIENTS] {
        let Self { lr, beta1, beta2, eps, weight_decay, is_decoupled, .. } = *self;
        let (coupled_decay, kept) = if is_decoupled { (0.0, 1.0 - lr * weight_decay) } else { (weight_decay, 1.0) };
        // Bias correction, since the running averages start at zero.
        let [correction1, correction2] = [beta1, beta2].map(|beta| 1.0 - libm::pow(beta, step as f64));
        [coupled_decay, kept, 1.0 - beta1, beta2, 1.0 - beta2, lr / correction1, correction2.sqrt().recip(), eps]
    }
}

struct AdamUpdate<const AMSGRAD: bool>;

impl<const AMSGRAD: bool> UpdateFormula for AdamUpdate<AMSGRAD> {
    const STATE: usize = 3 + AMSGRAD as usize;

    #[inline(always)]
    fn apply<V: Real>(
        [weight, mean, square, largest]: [V; MAX_STATE],
        gradient: V,
        &[coupled_decay, kept, rate1, beta2, rate2, step_size, scale, eps]: &[V; COEFFICIENTS],
    ) -> [V; MAX_STATE] {
        let g = penalized(gradient, weight, coupled_decay);
        let mean = mean.interpolate(g, rate1);
        let square = beta2 * square + rate2 * g * g;
        let largest = if AMSGRAD { largest.maximum(square) } else { square };
        [kept * weight - step_size * mean / (largest.sqrt() * scale + eps), mean, square, largest]
    }
}
