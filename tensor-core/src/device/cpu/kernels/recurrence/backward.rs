//! Backpropagation through time.

use super::{
    PackedWeight, Share,
    cells::{Backward, each_gate},
    element, for_each_share, matrix,
};
use crate::{
    device::{
        Array, Cell, Recurrence, RecurrentGradients,
        cpu::kernels::{transfer::Tile, workspace},
    },
    dtype::DType,
    error::Result,
};
use tenshape_macros::on_demand;

/// See [`FastPaths::recurrence_gradients`](crate::device::FastPaths::recurrence_gradients).
#[on_demand]
pub(crate) fn gradients(recurrence: &Recurrence, gates: &mut Array, operands: RecurrentGradients<'_>) -> Result<Array> {
    let RecurrentGradients { weight, history, output, state, wants_state } = operands;
    gates.make_writable()?;
    for part in &mut *state {
        *part = part.contiguous_as(DType::F32)?;
        part.make_writable()?;
    }
    let hidden = if recurrence.cell == Cell::Gru { workspace(gates.sizes(), DType::F32)? } else { gates.clone() };
    let output = output.contiguous_as(DType::F32)?;
    let pass = Pass {
        recurrence,
        weight: &PackedWeight::new(weight)?,
        gates: matrix(gates),
        hidden: matrix(&hidden),
        history: [matrix(history[0]), matrix(history[1])],
        output: matrix(&output),
        state: [matrix(&state[0]), matrix(&state[state.len() - 1])],
    };
    let steps = recurrence.steps() + usize::from(wants_state);
    // SAFETY: the shares of a step write apart, and read only what earlier steps wrote.
    for_each_share(recurrence, steps, pass.weight, &|share| unsafe { pass.step_back(share) });
    Ok(hidden)
}

/// The matrices of a [`Backward`]. Those of the state have a row for each sequence.
struct Pass<'a> {
    recurrence: &'a Recurrence,
    weight: &'a PackedWeight,
    gates: Tile,
    hidden: Tile,
    history: [Tile; 2],
    output: Tile,
    state: [Tile; 2],
}

#[on_demand]
impl Pass<'_> {
    /// Passes the gradients of the step that was undone last through the weight, and then undoes the one before it. The
    /// product comes first because it reads the units of all threads.
    unsafe fn step_back(&self, share: Share) {
        let (undone, units) = (self.recurrence.steps() - share.step, self.weight.units(&share.blocks));
        let rows = self.recurrence.rows(undone);
        let sequences = share.sequences_in(&rows);
        let hidden = (self.hidden.row(rows.start + sequences.start), sequences.len());
        // SAFETY: the caller's promise, and both matrices have these rows.
        unsafe { self.weight.multiply(hidden, &share.blocks, self.state[0].row(sequences.start), share.step) };

        let Some(step) = undone.checked_sub(1) else { return };
        let (rows, size) = (self.recurrence.rows(step), self.output.strides[0] as usize);
        let at = |matrix: Tile, row: usize| element(matrix, row, units.start);
        for sequence in share.sequences_in(&rows) {
            let row = rows.start + sequence;
            let runs = Backward {
                gates: each_gate(at(self.gates, row), size),
                hidden: each_gate(at(self.hidden, row), size),
                history: [at(self.history[0], row), at(self.history[1], row)],
                output: at(self.output, row),
                state: [at(self.state[0], sequence), at(self.state[1], sequence)],
            };
            // SAFETY: the caller's promise, and each matrix has this row and these units.
            unsafe { runs.run(self.recurrence.cell, units.len()) };
        }
    }
}
