//! One step of each kind of recurrent layer, with PyTorch's formulas and order of gates.

use crate::{DynTensor, Result, fuse};

#[derive(Clone, Copy, Debug)]
pub(super) enum Cell {
    Tanh,
    Relu,
    Gru,
    Lstm,
}

impl Cell {
    /// The name of the layer that is made of such cells.
    pub(super) fn layer(self) -> &'static str {
        match self {
            Self::Tanh | Self::Relu => "Rnn",
            Self::Gru => "Gru",
            Self::Lstm => "Lstm",
        }
    }

    /// The number of gates. Each weight has one block of rows for each gate.
    pub(super) fn gates(self) -> usize {
        match self {
            Self::Tanh | Self::Relu => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    /// Advances `state` by one time step. `state[0]` is the output, and `input` and `hidden` are the projections of the
    /// input and of the previous output.
    pub(super) fn step(self, state: &mut [DynTensor], input: &DynTensor, hidden: &DynTensor) -> Result<()> {
        let gates = |all: &DynTensor| all.chunk(self.gates(), 1);
        match self {
            Self::Tanh => state[0] = input.add(hidden)?.tanh()?,
            Self::Relu => state[0] = input.add(hidden)?.relu()?,
            Self::Gru => {
                let (input, hidden, previous) = (gates(input)?, gates(hidden)?, &state[0]);
                state[0] = fuse! {
                    let reset = (input[0] + hidden[0]).sigmoid();
                    let update = (input[1] + hidden[1]).sigmoid();
                    let new = (input[2] + reset * hidden[2]).tanh();
                    new + update * (previous - new)
                }?;
            }
            Self::Lstm => {
                let gates = gates(&input.add(hidden)?)?;
                let (input_gate, forget_gate, new, output_gate) = (&gates[0], &gates[1], &gates[2], &gates[3]);
                state[1] = fuse!(forget_gate.sigmoid() * state[1] + input_gate.sigmoid() * new.tanh())?;
                state[0] = fuse!(output_gate.sigmoid() * state[1].tanh())?;
            }
        }
        Ok(())
    }
}
