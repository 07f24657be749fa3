//! Transformer layers and their stacks, as in "Attention Is All You Need".

mod decoder;
mod encoder;
mod masks;
mod stacks;

pub use self::{
    decoder::TransformerDecoderLayer,
    encoder::TransformerEncoderLayer,
    masks::AttentionMasks,
    stacks::{Transformer, TransformerDecoder, TransformerEncoder},
};

use super::{Dropout, LayerNorm, Linear};
use crate::{
    Dim, Float, Tensor,
    nn::{Activation, Module},
};
use tenshape_macros::on_demand;

type Sequences<B, L, Width, T> = Tensor<(B, L, Width), T>;

/// PyTorch's default for these layers.
const DROPOUT: f64 = 0.1;

/// What both kinds of layer do around their attention and their linear maps.
#[derive(Clone, Debug, Module)]
#[module(crate = crate)]
struct Wiring {
    dropout: Dropout,
    #[module(skip)]
    activation: Activation,
    norm_first: bool,
}

#[on_demand]
impl Wiring {
    fn new() -> Self {
        Self { dropout: Dropout::new(DROPOUT), activation: Activation::Relu, norm_first: false }
    }

    /// A residual connection around `branch`, with its norm and its dropout.
    #[track_caller]
    fn residual<B: Dim, L: Dim, Width: Dim, T: Float>(
        &self,
        x: &Sequences<B, L, Width, T>,
        norm: &LayerNorm<Width, T>,
        branch: impl FnOnce(&Sequences<B, L, Width, T>) -> Sequences<B, L, Width, T>,
    ) -> Sequences<B, L, Width, T> {
        if self.norm_first {
            self.dropout.forward(&branch(&norm.forward(x))) + x
        } else {
            norm.forward(&(self.dropout.forward(&branch(x)) + x))
        }
    }

    #[track_caller]
    fn feed_forward<B: Dim, L: Dim, Width: Dim, Hidden: Dim, T: Float>(
        &self,
        x: &Sequences<B, L, Width, T>,
        (up, down): (&Linear<Width, Hidden, T>, &Linear<Hidden, Width, T>),
    ) -> Sequences<B, L, Width, T> {
        down.forward(&self.dropout.forward(&up.forward_activated(x, self.activation)))
    }
}

/// The options of a layer that has these attention layers and norms.
macro_rules! layer_options {
    ($($attention:ident),+; $($norm:ident),+) => {
        /// Sets the probability of every dropout in the layer, including that of the attention weights. It starts as 0.1.
        #[must_use]
        #[track_caller]
        pub fn dropout(self, p: f64) -> Self {
            let wiring = Wiring { dropout: Dropout::new(p), ..self.wiring };
            Self { $($attention: self.$attention.dropout(p),)+ wiring, ..self }
        }

        /// Sets the activation of the feed-forward block. It starts as `relu`.
        #[must_use]
        pub fn activation(mut self, activation: Activation) -> Self {
            self.wiring.activation = activation;
            self
        }

        /// Normalises the input of each block, and not its sum with the residual connection.
        #[must_use]
        pub fn norm_first(mut self) -> Self {
            self.wiring.norm_first = true;
            self
        }

        /// Sets the `eps` of the norms. It starts as 1e-5.
        #[must_use]
        pub fn layer_norm_eps(self, eps: f64) -> Self {
            Self { $($norm: self.$norm.eps(eps),)+ ..self }
        }

        /// Removes the biases, including those of the norms.
        #[must_use]
        pub fn without_bias(self) -> Self {
            Self {
                $($attention: self.$attention.without_bias(),)+
                linear1: self.linear1.without_bias(),
                linear2: self.linear2.without_bias(),
                $($norm: self.$norm.without_bias(),)+
                wiring: self.wiring,
            }
        }
    };
}
use layer_options;
