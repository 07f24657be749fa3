//! Stacks of transformer layers, and the model that joins an encoder to a decoder.

use tenshape_macros::brief_bounds;

use super::{AttentionMasks, TransformerDecoderLayer, TransformerEncoderLayer};
use crate::{
    Dim, Float, Tensor,
    catch::require,
    nn::{LayerNorm, Module, init},
};

macro_rules! stacks {
    ($($(#[$doc:meta])* $name:ident: $layer:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Module)]
        #[module(crate = crate)]
        pub struct $name<Width: Dim, Hidden: Dim, T: Float = f32> {
            /// The layers, in the order that they run.
            pub layers: Vec<$layer<Width, Hidden, T>>,
            /// Applied to the output of the last.
            pub norm: Option<LayerNorm<Width, T>>,
        }

        #[brief_bounds]
        impl<Width: Dim, Hidden: Dim, T: Float> $name<Width, Hidden, T> {
            /// `num_layers` copies of `layer`. As in PyTorch, they start with the same weights, and learn apart.
            #[track_caller]
            pub fn new(layer: $layer<Width, Hidden, T>, num_layers: usize) -> Self {
                require!(num_layers > 0, Value, "{}: the number of layers must be above 0", stringify!($name));
                Self { layers: (0..num_layers).map(|_| layer.deep_clone()).collect(), norm: None }
            }

            /// Adds a norm after the last layer, as layers with `norm_first` usually have.
            #[must_use]
            pub fn norm(self, norm: LayerNorm<Width, T>) -> Self {
                Self { norm: Some(norm), ..self }
            }

            #[track_caller]
            fn finish<B: Dim, L: Dim>(&self, x: Tensor<(B, L, Width), T>) -> Tensor<(B, L, Width), T> {
                if let Some(norm) = &self.norm { norm.forward(&x) } else { x }
            }
        }
    )*};
}

stacks! {
    /// A stack of [`TransformerEncoderLayer`]s.
    ///
    /// Positions that are padding get outputs like any other, as in PyTorch with `enable_nested_tensor=False`.
    ///
    /// ```
    /// use tenshape::{nn::{LayerNorm, Module, TransformerEncoder, TransformerEncoderLayer}, prelude::*};
    ///
    /// let layer = TransformerEncoderLayer::new(dim![16], dim![4], dim![64]).norm_first();
    /// let encoder = TransformerEncoder::new(layer, 3).norm(LayerNorm::new(dim![16]));
    /// let _: Tensor<shape![2, 5, 16]> = encoder.forward(&randn![2, 5, 16]);
    /// assert_eq!(encoder.state_dict()["layers.2.linear1.weight"].size(), [64, 16]);
    /// ```
    TransformerEncoder: TransformerEncoderLayer;

    /// A stack of [`TransformerDecoderLayer`]s.
    ///
    /// ```
    /// use tenshape::{nn::{TransformerDecoder, TransformerDecoderLayer}, prelude::*};
    ///
    /// let decoder = TransformerDecoder::new(TransformerDecoderLayer::new(dim![16], dim![4], dim![64]), 2);
    /// let _: Tensor<shape![2, 5, 16]> = decoder.forward(&randn![2, 5, 16], &randn![2, 9, 16]);
    /// ```
    TransformerDecoder: TransformerDecoderLayer;
}

#[brief_bounds]
impl<Width: Dim, Hidden: Dim, T: Float> TransformerEncoder<Width, Hidden, T> {
    /// Runs the layers with no mask.
    #[track_caller]
    pub fn forward<B: Dim, L: Dim>(&self, src: &Tensor<(B, L, Width), T>) -> Tensor<(B, L, Width), T> {
        self.forward_using(src, AttentionMasks::new())
    }

    /// Like [`forward`](Self::forward), with masks for every layer.
    #[track_caller]
    pub fn forward_using<B: Dim, L: Dim>(
        &self,
        src: &Tensor<(B, L, Width), T>,
        masks: AttentionMasks<'_, B, L, L, T>,
    ) -> Tensor<(B, L, Width), T> {
        let mut x = src.clone();
        for layer in &self.layers {
            x = layer.forward_using(&x, masks);
        }
        self.finish(x)
    }
}

#[brief_bounds]
impl<Width: Dim, Hidden: Dim, T: Float> TransformerDecoder<Width, Hidden, T> {
    /// Runs the layers on `tgt` with no mask. `memory` is the encoder's output.
    #[track_caller]
    pub fn forward<B: Dim, L: Dim, S: Dim>(
        &self,
        tgt: &Tensor<(B, L, Width), T>,
        memory: &Tensor<(B, S, Width), T>,
    ) -> Tensor<(B, L, Width), T> {
        self.forward_using(tgt, memory, AttentionMasks::new(), AttentionMasks::new())
    }

    /// Like [`forward`](Self::forward), with the masks of [`TransformerDecoderLayer::forward_using`] for every layer.
    #[track_caller]
    pub fn forward_using<B: Dim, L: Dim, S: Dim>(
        &self,
        tgt: &Tensor<(B, L, Width), T>,
        memory: &Tensor<(B, S, Width), T>,
        tgt_masks: AttentionMasks<'_, B, L, L, T>,
        memory_masks: AttentionMasks<'_, B, L, S, T>,
    ) -> Tensor<(B, L, Width), T> {
        let mut x = tgt.clone();
        for layer in &self.layers {
            x = layer.forward_using(&x, memory, tgt_masks, memory_masks);
        }
        self.finish(x)
    }
}

/// An encoder and a decoder, each of which ends in a norm.
///
/// ```
/// use tenshape::{nn::{AttentionMasks, Transformer, TransformerDecoderLayer, TransformerEncoderLayer}, prelude::*};
///
/// let (width, heads, hidden) = size![16, 4, 64];
/// let encoder_layer = TransformerEncoderLayer::new(width, heads, hidden);
/// let model = Transformer::new(encoder_layer, 2, TransformerDecoderLayer::new(width, heads, hidden), 2);
///
/// let (src, is_padding, tgt) = (randn![1, 3, 16], tensor![[false, false, true]], randn![1, 5, 16]);
/// let memory = model.encoder.forward_using(&src, AttentionMasks::new().key_padding_mask(&is_padding));
/// let (causal, padding) = (AttentionMasks::new().is_causal(true), AttentionMasks::new().key_padding_mask(&is_padding));
/// let _: Tensor<shape![1, 5, 16]> = model.decoder.forward_using(&tgt, &memory, causal, padding);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate)]
pub struct Transformer<Width: Dim, Hidden: Dim, T: Float = f32> {
    /// Reads the source.
    pub encoder: TransformerEncoder<Width, Hidden, T>,
    /// Reads the target, and the encoder's output.
    pub decoder: TransformerDecoder<Width, Hidden, T>,
}

#[brief_bounds]
impl<Width: Dim, Hidden: Dim, T: Float> Transformer<Width, Hidden, T> {
    /// Stacks copies of both layers, and ends each stack in a copy of its layer's first norm. As in PyTorch, every matrix
    /// is then drawn again, Xavier-uniform.
    #[track_caller]
    pub fn new(
        encoder_layer: TransformerEncoderLayer<Width, Hidden, T>,
        num_encoder_layers: usize,
        decoder_layer: TransformerDecoderLayer<Width, Hidden, T>,
        num_decoder_layers: usize,
    ) -> Self {
        let (encoder_norm, decoder_norm) = (encoder_layer.norm1.deep_clone(), decoder_layer.norm1.deep_clone());
        let mut model = Self {
            encoder: TransformerEncoder::new(encoder_layer, num_encoder_layers).norm(encoder_norm),
            decoder: TransformerDecoder::new(decoder_layer, num_decoder_layers).norm(decoder_norm),
        };
        for (_, mut parameter) in model.named_parameters_mut() {
            if parameter.ndim() > 1 {
                init::xavier_uniform_(&mut parameter, 1.0);
            }
        }
        model
    }

    /// Encodes `src`, and decodes `tgt` against that, with no mask. For masks, call the two parts.
    #[track_caller]
    pub fn forward<B: Dim, L: Dim, S: Dim>(
        &self,
        src: &Tensor<(B, S, Width), T>,
        tgt: &Tensor<(B, L, Width), T>,
    ) -> Tensor<(B, L, Width), T> {
        self.decoder.forward(tgt, &self.encoder.forward(src))
    }
}
