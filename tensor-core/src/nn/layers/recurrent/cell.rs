//! A recurrent layer as a sequence of ops, with PyTorch's formulas. It runs on every device.

use crate::{
    DynTensor, Result,
    device::{Cell, Recurrence},
    fuse,
};
use tenshape_macros::on_demand;

/// The inputs of one direction of one layer.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    /// The packed sequences.
    pub(super) x: &'a DynTensor,
    pub(super) state: &'a [DynTensor],
    /// `weight_ih` and `weight_hh`, and perhaps `bias_ih` and `bias_hh`.
    pub(super) parameters: &'a [DynTensor],
}

#[on_demand]
impl Operands<'_> {
    /// The input's projections do not depend on the state, so one matrix product computes them for all steps.
    pub(super) fn project(self) -> Result<DynTensor> {
        self.x.linear(&self.parameters[0], self.parameters.get(2))
    }

    /// Returns the packed outputs and then the final state, given what [`project`](Self::project) returned.
    pub(super) fn unroll(self, recurrence: &Recurrence, projected: &DynTensor) -> Result<Vec<DynTensor>> {
        let sizes = Vec::from_iter(recurrence.starts.windows(2).map(|rows| rows[1] - rows[0]));
        let (mut sequence, batch) = (projected.split_with_sizes(&sizes, 0)?, recurrence.batch());
        let mut state = Vec::from_iter(self.state.iter().map(DynTensor::alias));
        for time in (0..recurrence.steps()).map(|step| recurrence.time(step)) {
            // The shorter sequences have ended, or in reverse have not begun, and keep their state.
            let (running, mut resting) = (sizes[time], Vec::new());
            for part in state.iter_mut().filter(|_| running < batch) {
                resting.push(part.narrow(0, running.cast_signed(), batch - running)?);
                *part = part.narrow(0, 0, running)?;
            }
            let hidden = state[0].linear(&self.parameters[1], self.parameters.get(3))?;
            advance(recurrence.cell, &mut state, &sequence[time], &hidden)?;
            sequence[time] = state[0].alias();
            for (part, resting) in state.iter_mut().zip(resting) {
                *part = DynTensor::cat(&[part.alias(), resting], 0)?;
            }
        }
        state.insert(0, DynTensor::cat(&sequence, 0)?);
        Ok(state)
    }
}

/// Advances `state` by one time step. `input` and `hidden` are the projections of the input and of the previous output.
#[on_demand]
fn advance(cell: Cell, state: &mut [DynTensor], input: &DynTensor, hidden: &DynTensor) -> Result<()> {
    let gates = |all: &DynTensor| all.chunk(cell.gates(), 1);
    match cell {
        Cell::Tanh => state[0] = input.add(hidden)?.tanh()?,
        Cell::Relu => state[0] = input.add(hidden)?.relu()?,
        Cell::Gru => {
            let (input, hidden, previous) = (gates(input)?, gates(hidden)?, &state[0]);
            state[0] = fuse! {
                let reset = (input[0] + hidden[0]).sigmoid();
                let update = (input[1] + hidden[1]).sigmoid();
                let new = (input[2] + reset * hidden[2]).tanh();
                new + update * (previous - new)
            }?;
        }
        Cell::Lstm => {
            let gates = gates(&input.add(hidden)?)?;
            let (input_gate, forget_gate, new, output_gate) = (&gates[0], &gates[1], &gates[2], &gates[3]);
            state[1] = fuse!(forget_gate.sigmoid() * state[1] + input_gate.sigmoid() * new.tanh())?;
            state[0] = fuse!(output_gate.sigmoid() * state[1].tanh())?;
        }
    }
    Ok(())
}
