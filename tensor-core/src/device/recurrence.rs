//! The parameters of a recurrent layer's kernels.

use super::Array;
use std::{ops::Range, sync::Arc};
use tenshape_macros::on_demand;

/// What a recurrent layer computes at each step. Gates are in PyTorch's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cell {
    Tanh,
    Relu,
    Gru,
    Lstm,
}

#[on_demand]
impl Cell {
    /// The number of gates. Each weight has one block of rows for each gate.
    pub(crate) fn gates(self) -> usize {
        match self {
            Self::Tanh | Self::Relu => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    /// The number of tensors in the state. The first is the output, and an LSTM's second is its cell state.
    pub(crate) fn states(self) -> usize {
        if self == Self::Lstm { 2 } else { 1 }
    }
}

/// One direction of one recurrent layer, over sequences that are packed as PyTorch packs them: sorted with the longest
/// first, in a matrix that has the rows of each time step in turn, one for each sequence that has not ended.
#[derive(Clone)]
pub(crate) struct Recurrence {
    pub(crate) cell: Cell,
    /// The first row of each time step, and then the number of rows.
    pub(crate) starts: Arc<[usize]>,
    /// Whether each sequence is read from its end.
    pub(crate) is_reversed: bool,
}

#[on_demand]
impl Recurrence {
    pub(crate) fn steps(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn batch(&self) -> usize {
        self.starts[1]
    }

    /// The time that the layer reads after `step` others.
    pub(crate) fn time(&self, step: usize) -> usize {
        if self.is_reversed { self.steps() - 1 - step } else { step }
    }

    /// The rows that the layer reads after `step` other steps. There are none after the last.
    pub(crate) fn rows(&self, step: usize) -> Range<usize> {
        if step >= self.steps() {
            return 0..0;
        }
        self.starts[self.time(step)]..self.starts[self.time(step) + 1]
    }
}

/// The operands of a [`Recurrence`] other than its input.
pub(crate) struct RecurrentOperands<'a> {
    /// `weight_hh`, which is `[gates * hidden, hidden]`.
    pub(crate) weight: &'a Array,
    pub(crate) bias: Option<&'a Array>,
    /// The initial state, each part of which is `[batch, hidden]`.
    pub(crate) state: &'a [Array],
    /// Whether a backward pass will follow.
    pub(crate) keeps_history: bool,
}

/// What a kernel gives for a [`Recurrence`], in the dtype that it computes in.
pub(crate) struct RecurrentResults {
    /// `[rows, hidden]`.
    pub(crate) output: Array,
    pub(crate) state: Vec<Array>,
    /// If it was asked for, two matrices with a row for each row of the input. The first holds the output of the step
    /// before, and the second whatever else the gradient kernel needs.
    pub(crate) history: [Array; 2],
}

/// The operands of the backward pass of a [`Recurrence`].
pub(crate) struct RecurrentGradients<'a> {
    pub(crate) weight: &'a Array,
    pub(crate) history: [&'a Array; 2],
    /// The gradient of the output.
    pub(crate) output: &'a Array,
    /// The gradients of the final state, which the kernel replaces with those of the initial state.
    pub(crate) state: &'a mut [Array],
    /// If not, the kernel may leave anything in `state`.
    pub(crate) wants_state: bool,
}
