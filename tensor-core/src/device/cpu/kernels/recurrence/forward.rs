//! The forward pass of a recurrent layer.

use super::{
    PackedWeight, Share,
    cells::{Forward, each_gate},
    element, for_each_share, matrix,
};
use crate::{
    device::{
        Array, Cell, Offer, Recurrence, RecurrentOperands, RecurrentResults,
        cpu::kernels::{transfer::Tile, workspace},
    },
    dtype::DType,
    layout::Sizes,
};
use tenshape_macros::on_demand;

/// With fewer rows, or with one step, packing the weight costs more than it saves.
const LEAST_ROWS: usize = 8;

/// See [`FastPaths::recurrence`](crate::device::FastPaths::recurrence).
#[on_demand]
pub(crate) fn run(
    recurrence: &Recurrence,
    gates: &mut Array,
    operands: &RecurrentOperands<'_>,
) -> Offer<RecurrentResults> {
    let &RecurrentOperands { weight, bias, state, keeps_history } = operands;
    let (rows, batch, columns, units) = (gates.sizes()[0], recurrence.batch(), weight.sizes()[0], weight.sizes()[1]);
    if gates.dtype().compute() != DType::F32 || rows < LEAST_ROWS || recurrence.steps() == 1 {
        return Ok(None);
    }
    *gates = gates.contiguous_as(DType::F32)?;
    gates.make_writable()?;
    let bias = match bias {
        Some(bias) => bias.contiguous_as(DType::F32)?,
        None => Array::full(0, Sizes::from_iter([columns]), DType::F32, gates.device())?,
    };
    let new_matrix = |rows: usize| workspace(&[rows, units], DType::F32);
    let history_rows = if keeps_history { rows } else { 2 * batch };
    let history = [new_matrix(history_rows)?, new_matrix(if recurrence.cell.gates() > 1 { history_rows } else { 0 })?];
    let (output, projections, mut end) = (new_matrix(rows)?, workspace(&[batch, columns], DType::F32)?, Vec::new());
    for _ in state {
        end.push(new_matrix(batch)?);
    }

    let pass = Pass {
        recurrence,
        weight: &PackedWeight::transposed(weight)?,
        bias: bias.as_slice(),
        keeps_history,
        gates: matrix(gates),
        projections: matrix(&projections),
        history: [matrix(&history[0]), matrix(&history[1])],
        end: [matrix(&end[0]), matrix(&end[end.len() - 1])],
        output: matrix(&output),
    };
    for (part, initial) in state.iter().enumerate() {
        // SAFETY: the op has checked the sizes of the state, and the history is new.
        unsafe { pass.start_from(part, initial.contiguous_as(DType::F32)?.as_slice()) };
    }
    // SAFETY: the shares of a step write apart, and read only what earlier steps wrote.
    for_each_share(recurrence, recurrence.steps(), pass.weight, &|share| unsafe { pass.advance(share) });
    Ok(Some(RecurrentResults { output, state: end, history }))
}

struct Pass<'a> {
    recurrence: &'a Recurrence,
    weight: &'a PackedWeight,
    bias: &'a [f32],
    keeps_history: bool,
    gates: Tile,
    /// The hidden projections of the current step, with a row for each sequence.
    projections: Tile,
    /// The state that each step starts from. If it is not kept, two steps take turns in it.
    history: [Tile; 2],
    end: [Tile; 2],
    output: Tile,
}

#[on_demand]
impl Pass<'_> {
    fn hidden_size(&self) -> usize {
        self.output.strides[0] as usize
    }

    fn first_history_row(&self, step: usize) -> usize {
        if self.keeps_history { self.recurrence.rows(step).start } else { step % 2 * self.recurrence.batch() }
    }

    /// Copies one part of the initial state to the step at which each sequence starts.
    unsafe fn start_from(&self, part: usize, initial: &[f32]) {
        let (size, mut started) = (self.hidden_size(), 0);
        for step in 0..self.recurrence.steps() {
            let running = self.recurrence.rows(step).len();
            if running > started {
                let values = &initial[started * size..running * size];
                let to = element(self.history[part], self.first_history_row(step) + started, 0);
                // SAFETY: the history has a row for each sequence of this step.
                unsafe { to.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
                started = running;
            }
        }
    }

    unsafe fn advance(&self, share: Share) {
        let (step, cell, size) = (share.step, self.recurrence.cell, self.hidden_size());
        let (rows, units) = (self.recurrence.rows(step), self.weight.units(&share.blocks));
        let (sequences, continuing) = (share.sequences_in(&rows), self.recurrence.rows(step + 1).len());
        let (current, next) = (self.first_history_row(step), self.first_history_row(step + 1));
        let at = |matrix: Tile, row: usize| element(matrix, row, units.start);
        // SAFETY: the caller's promise, and each matrix has these rows and units.
        unsafe {
            for sequence in sequences.clone() {
                for gate in 0..cell.gates() {
                    let bias = &self.bias[gate * size..][units.clone()];
                    at(self.projections, sequence).add(gate * size).copy_from_nonoverlapping(bias.as_ptr(), bias.len());
                }
            }
            let previous = (self.history[0].row(current + sequences.start), sequences.len());
            self.weight.multiply(previous, &share.blocks, self.projections.row(sequences.start), step);

            for sequence in sequences {
                let row = rows.start + sequence;
                let (input, hidden) =
                    (each_gate(at(self.gates, row), size), each_gate(at(self.projections, sequence), size));
                // Gates that no one will read go where they cost least: over the projections, which are in the cache.
                let mut gates = if self.keeps_history { input } else { hidden };
                if cell == Cell::Gru {
                    gates[3] = at(self.history[1], current + sequence);
                }
                let state = [at(self.history[0], current + sequence), at(self.history[1], current + sequence)];
                let (to, to_row) =
                    if sequence < continuing { (self.history, next + sequence) } else { (self.end, sequence) };
                let next_state = [at(to[0], to_row), at(to[1], to_row)];
                Forward { input, hidden, state, gates, next_state, output: at(self.output, row) }
                    .run(cell, units.len());
            }
        }
    }
}
