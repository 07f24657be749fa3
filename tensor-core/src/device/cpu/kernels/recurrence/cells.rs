//! The formulas of each cell and of its gradient, on some hidden units of one sequence at one step.

use crate::{
    device::{
        Cell,
        cpu::{
            kernels::{lanes::inlined, map_runs::map_runs},
            runtime::simd::vectorized,
        },
    },
    scalar::{Number, Real},
};
use tenshape_macros::on_demand;

type Run = *mut f32;

/// The same run of units in each gate of a row.
#[inline(always)]
pub(super) fn each_gate(first: Run, hidden_size: usize) -> [Run; 4] {
    let gate = |number: usize| first.wrapping_add(number * hidden_size);
    [gate(0), gate(1), gate(2), gate(3)]
}

/// What a cell reads and writes. It ignores the gates and the state that it lacks.
pub(super) struct Forward {
    /// The projections of the input.
    pub(super) input: [Run; 4],
    /// The projections of the previous output.
    pub(super) hidden: [Run; 4],
    pub(super) state: [Run; 2],
    /// Gets the activated gates. A GRU's fourth is its hidden projection for the new gate.
    pub(super) gates: [Run; 4],
    pub(super) next_state: [Run; 2],
    pub(super) output: Run,
}

#[on_demand]
impl Forward {
    /// # Safety
    /// Each run that the cell uses has `units` elements, and nothing else uses those that it writes.
    pub(super) unsafe fn run(&self, cell: Cell, units: usize) {
        let Self { input: x, hidden: h, state, gates, next_state: next, output } = *self;
        // SAFETY: the caller's promise.
        unsafe {
            match cell {
                Cell::Tanh | Cell::Relu => {
                    let is_relu = cell == Cell::Relu;
                    vectorized!(inlined!(map_runs([x[0], h[0]], [gates[0], next[0], output], units; |projections| {
                        let sum = projections[0] + projections[1];
                        [f32::select(is_relu, sum.only_if(!sum.less(0.0)), Real::tanh(sum)); 3]
                    })));
                }
                Cell::Gru => {
                    let inputs = [x[0], x[1], x[2], h[0], h[1], h[2], state[0]];
                    let outputs = [gates[0], gates[1], gates[2], gates[3], next[0], output];
                    vectorized!(inlined!(map_runs(inputs, outputs, units; |operands| gru(operands))));
                }
                Cell::Lstm => {
                    let inputs = [x[0], x[1], x[2], x[3], h[0], h[1], h[2], h[3], state[1]];
                    let outputs = [gates[0], gates[1], gates[2], gates[3], next[1], next[0], output];
                    vectorized!(inlined!(map_runs(inputs, outputs, units; |operands| lstm(operands))));
                }
            }
        }
    }
}

/// What the gradient of a cell reads and writes.
pub(super) struct Backward {
    /// Holds the activated gates, and gets the gradients of the input's projections.
    pub(super) gates: [Run; 4],
    /// For a GRU, gets the gradients of the hidden projections. For the other cells those are the same.
    pub(super) hidden: [Run; 4],
    /// The previous output, and then an LSTM's previous cell state or a GRU's fourth gate.
    pub(super) history: [Run; 2],
    /// The gradient of the output.
    pub(super) output: Run,
    /// Holds the gradients of the next state. Gets those of the previous one, but for the part through the weight.
    pub(super) state: [Run; 2],
}

#[on_demand]
impl Backward {
    /// # Safety
    /// As for [`Forward::run`].
    pub(super) unsafe fn run(&self, cell: Cell, units: usize) {
        let Self { gates, hidden, history, output, state } = *self;
        // SAFETY: the caller's promise.
        unsafe {
            match cell {
                Cell::Tanh | Cell::Relu => {
                    let (is_relu, inputs) = (cell == Cell::Relu, [gates[0], output, state[0]]);
                    vectorized!(inlined!(map_runs(inputs, [gates[0], state[0]], units; |operands| {
                        let (out, g) = (operands[0], operands[1] + operands[2]);
                        [f32::select(is_relu, g.only_if(!out.at_most(0.0)), g * tanh_slope(out)), 0.0]
                    })));
                }
                Cell::Gru => {
                    let inputs = [gates[0], gates[1], gates[2], history[1], history[0], output, state[0]];
                    let outputs = [gates[0], gates[1], gates[2], hidden[0], hidden[1], hidden[2], state[0]];
                    vectorized!(inlined!(map_runs(inputs, outputs, units; |operands| gru_gradient(operands))));
                }
                Cell::Lstm => {
                    let inputs = [gates[0], gates[1], gates[2], gates[3], history[1], output, state[0], state[1]];
                    let outputs = [gates[0], gates[1], gates[2], gates[3], state[0], state[1]];
                    vectorized!(inlined!(map_runs(inputs, outputs, units; |operands| lstm_gradient(operands))));
                }
            }
        }
    }
}

#[inline(always)]
fn gru([x_reset, x_update, x_new, h_reset, h_update, h_new, previous]: [f32; 7]) -> [f32; 6] {
    let (reset, update) = (sigmoid(x_reset + h_reset), sigmoid(x_update + h_update));
    let new = Real::tanh(x_new + reset * h_new);
    let out = new + update * (previous - new);
    [reset, update, new, h_new, out, out]
}

#[inline(always)]
fn gru_gradient([reset, update, new, h_new, previous, g_output, g_state]: [f32; 7]) -> [f32; 7] {
    let g = g_output + g_state;
    let g_new = (g - g * update) * tanh_slope(new);
    let (g_reset, g_update) = (g_new * h_new * sigmoid_slope(reset), g * (previous - new) * sigmoid_slope(update));
    [g_reset, g_update, g_new, g_reset, g_update, g_new * reset, g * update]
}

#[inline(always)]
fn lstm([x_input, x_forget, x_new, x_output, h_input, h_forget, h_new, h_output, previous]: [f32; 9]) -> [f32; 7] {
    let (input, forget) = (sigmoid(x_input + h_input), sigmoid(x_forget + h_forget));
    let (new, output) = (Real::tanh(x_new + h_new), sigmoid(x_output + h_output));
    let cell = forget * previous + input * new;
    let out = output * Real::tanh(cell);
    [input, forget, new, output, cell, out, out]
}

#[inline(always)]
fn lstm_gradient([input, forget, new, output, previous, g_output, g_state, g_cell]: [f32; 8]) -> [f32; 6] {
    let (g, squashed) = (g_output + g_state, Real::tanh(forget * previous + input * new));
    let g_cell = g_cell + g * output * tanh_slope(squashed);
    [
        g_cell * new * sigmoid_slope(input),
        g_cell * previous * sigmoid_slope(forget),
        g_cell * input * tanh_slope(new),
        g * squashed * sigmoid_slope(output),
        0.0,
        g_cell * forget,
    ]
}

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + Real::exp(-x))
}

#[inline(always)]
fn sigmoid_slope(out: f32) -> f32 {
    out * (1.0 - out)
}

#[inline(always)]
fn tanh_slope(out: f32) -> f32 {
    1.0 - out * out
}
