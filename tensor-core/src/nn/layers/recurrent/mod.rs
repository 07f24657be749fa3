//! Recurrent layers.

mod cell;
mod fused;
mod packing;
mod stack;

use std::marker::PhantomData;

use tenshape_macros::brief_bounds;

use self::stack::{Kind, Stack};
use super::Dropout;
use crate::{
    Dim, DynTensor, Float, Shape, Tensor,
    device::Cell,
    nn::Module,
    shape::{Fixed, FixedDim},
    tensor::OrPanic,
};

/// One vector for each direction of each layer, and each sequence of a batch.
type Layered<B, Hidden, T> = Tensor<(usize, B, Hidden), T>;

/// A state of one or two tensors, converted to and from the untyped list that a [`Stack`] uses.
trait State {
    fn tensors(&self) -> Vec<&DynTensor>;

    /// Takes its tensors from the front.
    #[track_caller]
    fn take(op: &'static str, tensors: &mut Vec<DynTensor>) -> Self;
}

impl<B: Dim, Hidden: Dim, T: Float> State for Layered<B, Hidden, T> {
    fn tensors(&self) -> Vec<&DynTensor> {
        vec![self.as_dyn()]
    }

    fn take(op: &'static str, tensors: &mut Vec<DynTensor>) -> Self {
        Self::verified(op, Ok(tensors.remove(0)))
    }
}

impl<B: Dim, Hidden: Dim, T: Float> State for (Layered<B, Hidden, T>, Layered<B, Hidden, T>) {
    fn tensors(&self) -> Vec<&DynTensor> {
        vec![self.0.as_dyn(), self.1.as_dyn()]
    }

    fn take(op: &'static str, tensors: &mut Vec<DynTensor>) -> Self {
        (State::take(op, tensors), State::take(op, tensors))
    }
}

impl Stack {
    #[track_caller]
    fn forward<Out: Shape, T: Float, S: State>(
        &self,
        x: &DynTensor,
        lengths: Option<&[usize]>,
        state: Option<&S>,
    ) -> (Tensor<Out, T>, S) {
        let (outputs, mut end) = self.run(x, lengths, &state.map(S::tensors).unwrap_or_default()).or_panic();
        (Tensor::verified(self.kind.name, Ok(outputs)), S::take(self.kind.name, &mut end))
    }
}

macro_rules! recurrent_layers {
    ($($(#[$doc:meta])* $name:ident: $cell:ident, $directions:literal, $output:ty, $state:ty;)*) => {$(
        $(#[$doc])*
        ///
        /// The input is `[batch, length, In]`, as with PyTorch's `batch_first=True`. The parameters have PyTorch's
        /// names, such as `weight_hh_l0`. Access them with [`named_parameters_mut`](Module::named_parameters_mut).
        #[derive(Clone, Debug, Module)]
        #[module(crate = crate, layer)]
        pub struct $name<In: Dim, Hidden: Dim, T: Float = f32> {
            #[module(flatten)]
            stack: Stack,
            types: PhantomData<(In, Hidden, T)>,
        }

        #[brief_bounds]
        #[allow(clippy::type_complexity, reason = "an alias would hide the shapes from the docs")]
        impl<In: Dim, Hidden: Dim, T: Float> $name<In, Hidden, T> {
            /// One layer, whose weights and biases are uniform in `±1 / sqrt(hidden_size)`.
            #[track_caller]
            pub fn new(input_size: In, hidden_size: Hidden) -> Self {
                Self::stacked(input_size, hidden_size, 1)
            }

            /// `num_layers` layers, each of which takes the outputs of the one before.
            #[track_caller]
            pub fn stacked(input_size: In, hidden_size: Hidden, num_layers: usize) -> Self {
                let kind = Kind { name: stringify!($name), cell: Cell::$cell, directions: $directions };
                let stack = Stack::new(kind, input_size.size(), hidden_size.size(), num_layers, T::DTYPE);
                Self { stack: stack.or_panic(), types: PhantomData }
            }

            /// Sets the probability of dropping each output of every layer but the last, in training.
            #[must_use]
            #[track_caller]
            pub fn dropout(mut self, p: f64) -> Self {
                self.stack.dropout = Dropout::new(p);
                self
            }

            /// Removes the biases.
            #[must_use]
            pub fn without_bias(mut self) -> Self {
                self.stack.remove_biases();
                self
            }

            /// Returns the last layer's output at each step, and the final state of every layer. The state's tensors
            /// are `[layers * directions, batch, Hidden]`, and start as zeros.
            #[track_caller]
            pub fn forward<B: Dim, L: Dim>(&self, x: &Tensor<(B, L, In), T>) -> (Tensor<(B, L, $output), T>, $state) {
                self.stack.forward(x.as_dyn(), None, None)
            }

            /// Like [`forward`](Self::forward), but starts from `state` if it is given.
            #[track_caller]
            pub fn forward_using<B: Dim, L: Dim>(
                &self,
                x: &Tensor<(B, L, In), T>,
                state: Option<&$state>,
            ) -> (Tensor<(B, L, $output), T>, $state) {
                self.stack.forward(x.as_dyn(), None, state)
            }

            /// Like [`forward_using`](Self::forward_using), for sequences of these `lengths`, each from 1 to `L` and in
            /// any order. The padding after them is never read, and its outputs are 0. Each sequence's final state is
            /// that after its own last step.
            ///
            /// It is PyTorch's layer between `pack_padded_sequence` and `pad_packed_sequence`.
            #[doc(alias = "pack_padded_sequence")]
            #[track_caller]
            pub fn forward_with_lengths<B: Dim, L: Dim>(
                &self,
                x: &Tensor<(B, L, In), T>,
                lengths: &[usize],
                state: Option<&$state>,
            ) -> (Tensor<(B, L, $output), T>, $state) {
                self.stack.forward(x.as_dyn(), Some(lengths), state)
            }
        }

        /// Calls `new` with the sizes from the type.
        impl<In: FixedDim, Hidden: FixedDim, T: Float> Default for $name<In, Hidden, T> {
            #[track_caller]
            fn default() -> Self {
                Self::new(In::default(), Hidden::default())
            }
        }
    )*};
}

recurrent_layers! {
    /// An Elman RNN: each output is the `tanh` of an affine map of the input and the previous output.
    ///
    /// ```
    /// use tenshape::{nn::Rnn, prelude::*};
    ///
    /// let (outputs, last) = Rnn::new(dim![3], dim![8]).forward(&randn![2, 5, 3]);
    /// assert_eq!(slice!(outputs[.., -1]), slice!(last[0]));
    /// ```
    #[doc(alias = "RNN")]
    Rnn: Tanh, 1, Hidden, Tensor<(usize, B, Hidden), T>;

    /// A gated recurrent unit.
    ///
    /// ```
    /// use tenshape::{nn::Gru, prelude::*};
    ///
    /// let (outputs, last) = Gru::stacked(dim![3], dim![8], 4).dropout(0.1).forward(&randn![2, 5, 3]);
    /// assert_eq!((outputs.size(), last.size()), (&[2, 5, 8][..], &[4, 2, 8][..]));
    /// ```
    #[doc(alias = "GRU")]
    Gru: Gru, 1, Hidden, Tensor<(usize, B, Hidden), T>;

    /// A long short-term memory. Its state is the pair `(h, c)` of the hidden state and the cell state.
    ///
    /// ```
    /// use tenshape::{nn::Lstm, prelude::*};
    ///
    /// let (lstm, x) = (Lstm::new(dim![3], dim![8]), randn![2, 5, 3]);
    /// let (_, state) = lstm.forward(&slice!(x[.., ..4]));
    /// let (next, _) = lstm.forward_using(&slice!(x[.., 4..]), Some(&state));
    /// assert!(next.allclose(&slice!((lstm.forward(&x).0)[.., 4..]), 0.0, 1e-6));
    /// ```
    #[doc(alias = "LSTM")]
    Lstm: Lstm, 1, Hidden, (Tensor<(usize, B, Hidden), T>, Tensor<(usize, B, Hidden), T>);

    /// An [`Rnn`] in both directions, as [`BiLstm`] is an [`Lstm`].
    ///
    /// ```
    /// use tenshape::{nn::BiRnn, prelude::*};
    ///
    /// let (outputs, last) = BiRnn::new(dim![3], dim![8]).forward(&randn![2, 5, 3]);
    /// assert_eq!(slice!(outputs[.., 0, 8..]), slice!(last[1]));
    /// ```
    BiRnn: Tanh, 2, Hidden::Times<Fixed<2>>, Tensor<(usize, B, Hidden), T>;

    /// A [`Gru`] in both directions, as [`BiLstm`] is an [`Lstm`].
    ///
    /// ```
    /// use tenshape::{nn::BiGru, prelude::*};
    ///
    /// let (outputs, last) = BiGru::stacked(dim![3], dim![8], 3).forward(&randn![2, 5, 3]);
    /// assert_eq!((outputs.size(), last.size()), (&[2, 5, 16][..], &[6, 2, 8][..]));
    /// ```
    BiGru: Gru, 2, Hidden::Times<Fixed<2>>, Tensor<(usize, B, Hidden), T>;

    /// An [`Lstm`] in both directions: PyTorch's `bidirectional=True`.
    ///
    /// Each layer also reads the sequence from its end, with parameters whose names end in `_reverse`. Those outputs are
    /// the second half of the features, and that state follows the forward one of the same layer.
    ///
    /// ```
    /// use tenshape::{nn::BiLstm, prelude::*};
    ///
    /// let (outputs, (h, _)) = BiLstm::new(dim![3], dim![8]).forward_with_lengths(&randn![2, 5, 3], &[3, 5], None);
    /// // The first sequence ends at step 2.
    /// assert_eq!(slice!(outputs[0, 2, ..8]), slice!(h[0, 0]));
    /// let padding: Tensor<shape![2, 16]> = slice!(outputs[0, 3..]);
    /// assert_eq!(padding, zeros![2, 16]);
    /// ```
    #[doc(alias = "bidirectional")]
    BiLstm: Lstm, 2, Hidden::Times<Fixed<2>>, (Tensor<(usize, B, Hidden), T>, Tensor<(usize, B, Hidden), T>);
}

impl<In: Dim, Hidden: Dim, T: Float> Rnn<In, Hidden, T> {
    /// Uses `relu` instead of `tanh`.
    #[must_use]
    pub fn with_relu(mut self) -> Self {
        self.stack.kind.cell = Cell::Relu;
        self
    }
}

impl<In: Dim, Hidden: Dim, T: Float> BiRnn<In, Hidden, T> {
    /// Uses `relu` instead of `tanh`.
    #[must_use]
    pub fn with_relu(mut self) -> Self {
        self.stack.kind.cell = Cell::Relu;
        self
    }
}
