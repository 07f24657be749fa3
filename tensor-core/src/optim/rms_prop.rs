//! RMSprop.

use super::base::{Algorithm, Hyperparameter, OptimizerBase, builders, optimizers};
use crate::{DynTensor, Result, fuse, tensor::support::fuse::Widened};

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

optimizers!(RmsProp);

#[derive(Clone, Copy, Debug)]
struct RmsPropConfig {
    lr: f64,
    alpha: f64,
    eps: f64,
    weight_decay: f64,
    momentum: f64,
    centered: bool,
}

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

    fn update(&self, parameter: &mut DynTensor, gradient: &Widened, moments: &mut [DynTensor], _: i64) -> Result<()> {
        let Self { lr, alpha, eps, weight_decay, momentum, centered } = *self;
        let weight = 1.0 - alpha;
        match moments {
            [square] => fuse! {
                let g = if weight_decay != 0.0 { gradient + weight_decay * parameter } else { gradient };
                square = alpha * square + weight * g * g;
                parameter -= lr * (g / (square.sqrt() + eps));
            },
            [square, mean] if centered => fuse! {
                let g = if weight_decay != 0.0 { gradient + weight_decay * parameter } else { gradient };
                square = alpha * square + weight * g * g;
                mean = mean.lerp(g, weight);
                parameter -= lr * (g / ((square - mean * mean).sqrt() + eps));
            },
            [square, velocity] => fuse! {
                let g = if weight_decay != 0.0 { gradient + weight_decay * parameter } else { gradient };
                square = alpha * square + weight * g * g;
                velocity = momentum * velocity + g / (square.sqrt() + eps);
                parameter -= lr * velocity;
            },
            [square, mean, velocity] => fuse! {
                let g = if weight_decay != 0.0 { gradient + weight_decay * parameter } else { gradient };
                square = alpha * square + weight * g * g;
                mean = mean.lerp(g, weight);
                velocity = momentum * velocity + g / ((square - mean * mean).sqrt() + eps);
                parameter -= lr * velocity;
            },
            _ => unreachable!("there are one to three moments"),
        }
    }
}
