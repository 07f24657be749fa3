//! RMSprop.

use super::engine::{Engine, Method, Setting, builders, optimizers};
use crate::{DynTensor, Result, fuse, tensor::support::fuse::Widened};

/// Divides each gradient by the root of its running mean square, with PyTorch's defaults. A setting out of range
/// panics.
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
pub struct RmsProp(Engine<Scaled>);

impl RmsProp {
    /// RMSprop at this learning rate, with no momentum or weight decay.
    #[track_caller]
    pub fn new(lr: f64) -> Self {
        Self(Engine::new(Scaled { lr, alpha: 0.99, eps: 1e-8, weight_decay: 0.0, momentum: 0.0, centered: false }))
    }

    builders! {
        /// Sets how much a step keeps of the running means: 0.99 at first.
        alpha(alpha: f64);
        /// Sets what is added to each divisor: 1e-8 at first.
        eps(eps: f64);
        /// Sets how much of each parameter is added to its gradient.
        weight_decay(weight_decay: f64);
        /// Sets how much of the last step's direction carries into the next.
        momentum(momentum: f64);
        /// Sets whether to divide by the gradient's standard deviation, and not by its root mean square.
        centered(centered: bool);
    }
}

optimizers!(RmsProp);

#[derive(Clone, Copy, Debug)]
struct Scaled {
    lr: f64,
    alpha: f64,
    eps: f64,
    weight_decay: f64,
    momentum: f64,
    centered: bool,
}

impl Method for Scaled {
    fn name(&self) -> &'static str {
        "rmsprop"
    }

    fn settings(&mut self) -> Vec<(&'static str, Setting<'_>)> {
        vec![
            ("lr", Setting::Amount(&mut self.lr)),
            ("alpha", Setting::Decay(&mut self.alpha)),
            ("eps", Setting::Amount(&mut self.eps)),
            ("weight_decay", Setting::Amount(&mut self.weight_decay)),
            ("momentum", Setting::Amount(&mut self.momentum)),
            ("centered", Setting::Flag(&mut self.centered)),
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
        let share = 1.0 - alpha;
        match moments {
            [square] => fuse! {
                let g = if weight_decay != 0.0 { gradient + weight_decay * parameter } else { gradient };
                square = alpha * square + share * g * g;
                parameter -= lr * (g / (square.sqrt() + eps));
            },
            [square, mean] if centered => fuse! {
                let g = if weight_decay != 0.0 { gradient + weight_decay * parameter } else { gradient };
                square = alpha * square + share * g * g;
                mean = mean.lerp(g, share);
                parameter -= lr * (g / ((square - mean * mean).sqrt() + eps));
            },
            [square, velocity] => fuse! {
                let g = if weight_decay != 0.0 { gradient + weight_decay * parameter } else { gradient };
                square = alpha * square + share * g * g;
                velocity = momentum * velocity + g / (square.sqrt() + eps);
                parameter -= lr * velocity;
            },
            [square, mean, velocity] => fuse! {
                let g = if weight_decay != 0.0 { gradient + weight_decay * parameter } else { gradient };
                square = alpha * square + share * g * g;
                mean = mean.lerp(g, share);
                velocity = momentum * velocity + g / ((square - mean * mean).sqrt() + eps);
                parameter -= lr * velocity;
            },
            _ => unreachable!("there are one to three moments"),
        }
    }
}
