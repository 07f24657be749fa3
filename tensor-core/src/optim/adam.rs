//! Adam and AdamW, which differ only in their weight decay.

use super::engine::{Engine, Method, Setting, builders, optimizers};
use crate::{DynTensor, Result, fuse, tensor::support::fuse::Widened};

/// Adam, with PyTorch's defaults. A setting out of range panics.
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
pub struct Adam(Engine<Adaptive>);

/// [`Adam`] whose weight decay shrinks the parameters directly, and not by way of their gradients.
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
pub struct AdamW(Engine<Adaptive>);

macro_rules! shared_builders {
    () => {
        builders! {
            /// Sets how much a step keeps of the means of the gradient and of its square: 0.9 and 0.999 at first.
            betas(beta1: f64, beta2: f64);
            /// Sets what is added to each divisor: 1e-8 at first.
            eps(eps: f64);
            /// Sets whether to divide by the largest running mean of squares so far, and not by the latest.
            amsgrad(amsgrad: bool);
        }
    };
}

impl Adam {
    /// Adam at this learning rate, with no weight decay.
    #[track_caller]
    pub fn new(lr: f64) -> Self {
        Self(Engine::new(Adaptive { lr, ..DEFAULTS }))
    }

    builders! {
        /// Sets how much of each parameter is added to its gradient.
        weight_decay(weight_decay: f64);
    }

    shared_builders!();
}

impl AdamW {
    /// AdamW at this learning rate, with a weight decay of 0.01.
    #[track_caller]
    pub fn new(lr: f64) -> Self {
        Self(Engine::new(Adaptive { lr, weight_decay: 0.01, is_decoupled: true, ..DEFAULTS }))
    }

    builders! {
        /// Sets the share of each parameter that a step removes, per unit of learning rate.
        weight_decay(weight_decay: f64);
    }

    shared_builders!();
}

optimizers!(Adam, AdamW);

#[derive(Clone, Copy, Debug)]
struct Adaptive {
    lr: f64,
    beta1: f64,
    beta2: f64,
    eps: f64,
    weight_decay: f64,
    amsgrad: bool,
    is_decoupled: bool,
}

const DEFAULTS: Adaptive =
    Adaptive { lr: 1e-3, beta1: 0.9, beta2: 0.999, eps: 1e-8, weight_decay: 0.0, amsgrad: false, is_decoupled: false };

impl Method for Adaptive {
    fn name(&self) -> &'static str {
        if self.is_decoupled { "adamw" } else { "adam" }
    }

    fn settings(&mut self) -> Vec<(&'static str, Setting<'_>)> {
        vec![
            ("lr", Setting::Amount(&mut self.lr)),
            ("beta1", Setting::Decay(&mut self.beta1)),
            ("beta2", Setting::Decay(&mut self.beta2)),
            ("eps", Setting::Amount(&mut self.eps)),
            ("weight_decay", Setting::Amount(&mut self.weight_decay)),
            ("amsgrad", Setting::Flag(&mut self.amsgrad)),
        ]
    }

    fn moments(&self) -> &'static [&'static str] {
        if self.amsgrad { &["exp_avg", "exp_avg_sq", "max_exp_avg_sq"] } else { &["exp_avg", "exp_avg_sq"] }
    }

    fn update(
        &self,
        parameter: &mut DynTensor,
        gradient: &Widened,
        moments: &mut [DynTensor],
        step: i64,
    ) -> Result<()> {
        let Self { lr, beta1, beta2, eps, weight_decay, is_decoupled, .. } = *self;
        let (coupled_decay, kept) = if is_decoupled { (0.0, 1.0 - lr * weight_decay) } else { (weight_decay, 1.0) };
        // The means start at zero, so at first they fall short by these factors.
        let [correction1, correction2] = [beta1, beta2].map(|beta| 1.0 - libm::pow(beta, step as f64));
        let (step_size, scale) = (lr / correction1, correction2.sqrt().recip());
        let (share1, share2) = (1.0 - beta1, 1.0 - beta2);
        match moments {
            [mean, square] => fuse! {
                let g = if coupled_decay != 0.0 { gradient + coupled_decay * parameter } else { gradient };
                mean = mean.lerp(g, share1);
                square = beta2 * square + share2 * g * g;
                parameter = kept * parameter - step_size * mean / (square.sqrt() * scale + eps);
            },
            [mean, square, largest] => fuse! {
                let g = if coupled_decay != 0.0 { gradient + coupled_decay * parameter } else { gradient };
                mean = mean.lerp(g, share1);
                square = beta2 * square + share2 * g * g;
                largest = largest.maximum(square);
                parameter = kept * parameter - step_size * mean / (largest.sqrt() * scale + eps);
            },
            _ => unreachable!("there are two moments or three"),
        }
    }
}
