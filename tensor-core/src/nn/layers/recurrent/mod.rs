//! Recurrent layers.

mod cell;
mod stack;

use std::marker::PhantomData;

use tenshape_macros::brief_bounds;

use self::{cell::Cell, stack::Stack};
use super::Dropout;
use crate::{Dim, DynTensor, Float, Tensor, nn::Module, tensor::OrPanic};

/// One vector for each layer and each sequence of a batch.
type Layered<B, Hidden, T> = Tensor<(usize, B, Hidden), T>;

/// A state of one or two tensors, converted to and from the untyped array that a [`Stack`] uses.
trait State<const N: usize> {
    fn tensors(&self) -> [&DynTensor; N];

    #[track_caller]
    fn from_tensors(op: &'static str, tensors: [DynTensor; N]) -> Self;
}

impl<B: Dim, Hidden: Dim, T: Float> State<1> for Layered<B, Hidden, T> {
    fn tensors(&self) -> [&DynTensor; 1] {
        [self.as_dyn()]
    }

    fn from_tensors(op: &'static str, [hidden]: [DynTensor; 1]) -> Self {
        Self::verified(op, Ok(hidden))
    }
}

impl<B: Dim, Hidden: Dim, T: Float> State<2> for (Layered<B, Hidden, T>, Layered<B, Hidden, T>) {
    fn tensors(&self) -> [&DynTensor; 2] {
        [self.0.as_dyn(), self.1.as_dyn()]
    }

    fn from_tensors(op: &'static str, [hidden, cell]: [DynTensor; 2]) -> Self {
        (Tensor::verified(op, Ok(hidden)), Tensor::verified(op, Ok(cell)))
    }
}

macro_rules! recurrent_layers {
    ($($(#[$doc:meta])* $name:ident: $cell:ident, $state:ty;)*) => {$(
        $(#[$doc])*
        ///
        /// The input is `[batch, length, In]`, as with PyTorch's `batch_first=True`, and the layer is unidirectional.
        /// Its parameters have PyTorch's names, such as `weight_hh_l0`. Access them with
        /// [`named_parameters_mut`](Module::named_parameters_mut).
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
                let stack = Stack::new(Cell::$cell, input_size.size(), hidden_size.size(), num_layers, T::DTYPE);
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
            /// are `[layers, batch, Hidden]`, and start as zeros.
            #[track_caller]
            pub fn forward<B: Dim, L: Dim>(&self, x: &Tensor<(B, L, In), T>) -> (Tensor<(B, L, Hidden), T>, $state) {
                self.forward_using(x, None)
            }

            /// Like [`forward`](Self::forward), but starts from `state` if it is given.
            #[track_caller]
            pub fn forward_using<B: Dim, L: Dim>(
                &self,
                x: &Tensor<(B, L, In), T>,
                state: Option<&$state>,
            ) -> (Tensor<(B, L, Hidden), T>, $state) {
                let (outputs, tensors) = self.stack.run(x.as_dyn(), state.map(State::tensors)).or_panic();
                (Tensor::verified(stringify!($name), Ok(outputs)), State::from_tensors(stringify!($name), tensors))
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
    Rnn: Tanh, Tensor<(usize, B, Hidden), T>;

    /// A gated recurrent unit.
    ///
    /// ```
    /// use tenshape::{nn::Gru, prelude::*};
    ///
    /// let (outputs, last) = Gru::stacked(dim![3], dim![8], 4).dropout(0.1).forward(&randn![2, 5, 3]);
    /// assert_eq!((outputs.size(), last.size()), (&[2, 5, 8][..], &[4, 2, 8][..]));
    /// ```
    #[doc(alias = "GRU")]
    Gru: Gru, Tensor<(usize, B, Hidden), T>;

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
    Lstm: Lstm, (Tensor<(usize, B, Hidden), T>, Tensor<(usize, B, Hidden), T>);
}

impl<In: Dim, Hidden: Dim, T: Float> Rnn<In, Hidden, T> {
    /// Uses `relu` instead of `tanh`.
    #[must_use]
    pub fn with_relu(mut self) -> Self {
        self.stack.cell = Cell::Relu;
        self
    }
}
