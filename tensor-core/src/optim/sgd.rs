//! Stochastic gradient descent.

use super::engine::{Engine, Method, Setting, builders, optimizers};
use crate::{DynTensor, Result, error::ensure, fuse, tensor::support::fuse::Widened};

/// Stochastic gradient descent, with PyTorch's momentum and weight decay. A setting out of range panics.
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
pub struct Sgd(Engine<Descent>);

impl Sgd {
    /// Plain descent at this learning rate.
    #[track_caller]
    pub fn new(lr: f64) -> Self {
        Self(Engine::new(Descent { lr, momentum: 0.0, dampening: 0.0, weight_decay: 0.0, nesterov: false }))
    }

    builders! {
        /// Sets how much of the last step's direction carries into the next.
        momentum(momentum: f64);
        /// Sets how much of each gradient after the first is kept out of the momentum.
        dampening(dampening: f64);
        /// Sets how much of each parameter is added to its gradient.
        weight_decay(weight_decay: f64);
        /// Sets whether steps look ahead along the momentum. That needs some momentum, and no dampening.
        nesterov(nesterov: bool);
    }
}

optimizers!(Sgd);

#[derive(Clone, Copy, Debug)]
struct Descent {
    lr: f64,
    momentum: f64,
    dampening: f64,
    weight_decay: f64,
    nesterov: bool,
}

impl Method for Descent {
    fn name(&self) -> &'static str {
        "sgd"
    }

    fn settings(&mut self) -> Vec<(&'static str, Setting<'_>)> {
        vec![
            ("lr", Setting::Amount(&mut self.lr)),
            ("momentum", Setting::Amount(&mut self.momentum)),
            ("dampening", Setting::Amount(&mut self.dampening)),
            ("weight_decay", Setting::Amount(&mut self.weight_decay)),
            ("nesterov", Setting::Flag(&mut self.nesterov)),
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

    fn update(
        &self,
        parameter: &mut DynTensor,
        gradient: &Widened,
        moments: &mut [DynTensor],
        step: i64,
    ) -> Result<()> {
        let Self { lr, momentum, dampening, weight_decay, nesterov } = *self;
        let [velocity] = moments else {
            return fuse! {
                parameter -= lr * if weight_decay != 0.0 { gradient + weight_decay * parameter } else { gradient };
            };
        };
        let share = if step == 1 { 1.0 } else { 1.0 - dampening };
        fuse! {
            let g = if weight_decay != 0.0 { gradient + weight_decay * parameter } else { gradient };
            velocity = momentum * velocity + share * g;
            parameter -= lr * if nesterov { g + momentum * velocity } else { velocity };
        }
    }
}
