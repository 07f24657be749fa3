//! The operands of the kernels of connectionist temporal classification.

use super::Array;
use tenshape_macros::on_demand;

/// The ways to align each target with its input. All three arrays are contiguous, and none is empty.
///
/// A target of `n` labels has `2 * n + 1` states: its labels, with a blank before, between and after them. A path starts
/// in one of the first two and ends in one of the last two. At each time step it stays, moves on by one state, or skips
/// a blank between two labels that differ.
pub(crate) struct CtcLattice {
    /// The log-probability of each state's class, as `[time, batch, states]` of `f32` or `f64`.
    pub(crate) emissions: Array,
    /// The class of each state, as `[batch, states]` of `i64`.
    pub(crate) classes: Array,
    /// The time steps and the states that each sample has, as `[batch, 2]` of `i64`. The rest are padding.
    pub(crate) lengths: Array,
}

#[on_demand]
impl CtcLattice {
    /// `[time, batch, states]`.
    pub(crate) fn sizes(&self) -> [usize; 3] {
        *self.emissions.sizes().last_chunk().expect("three dims")
    }
}
