//! A large product with its epilogue, and the blocks that it is cut into.

use super::{engine::Blocking, macro_kernel::balanced_size};
use crate::device::cpu::kernels::transfer::Tile;
use std::ops::Range;

/// `out = activation(left * right + addend)`, where `left` is `m` by `k` and `right` is `k` by `n`. No size is 0.
///
/// The operands have one float dtype, except that halves on the right may meet `f32` on the left. Each has a stride of 1
/// on some axis. The others have the left one's dtype, or `f32` for halves.
#[derive(Clone, Copy)]
pub(crate) struct Gemm {
    /// `[m, k, n]`.
    pub(crate) sizes: [usize; 3],
    pub(crate) left: Tile,
    pub(crate) right: Tile,
    /// A bias, which has a stride of 0, or `out` itself.
    pub(crate) addend: Option<Tile>,
    /// It has contiguous rows, and overlaps neither operand.
    pub(crate) out: Tile,
    /// It gets the result before the activation, and is laid out as `out` is.
    pub(crate) pre_activation: Option<Tile>,
}

/// The part of a [`Gemm`] that one packed block of its right operand takes part in.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) gemm: Gemm,
    /// Whether it has the first steps along `k`.
    pub(super) is_first: bool,
    pub(super) is_last: bool,
}

impl Gemm {
    /// The product that gives these rows and columns of the output, summed over these steps along `k`.
    pub(super) fn part(self, [rows, steps, columns]: [Range<usize>; 3]) -> Self {
        let corner = |tile: Tile| tile.at([rows.start, columns.start]);
        Self {
            sizes: [rows.len(), steps.len(), columns.len()],
            left: self.left.at([rows.start, steps.start]),
            right: self.right.at([steps.start, columns.start]),
            addend: self.addend.map(corner),
            out: corner(self.out),
            pre_activation: self.pre_activation.map(corner),
        }
    }

    /// The blocks, with `k` innermost. If `is_staged`, those that sum over a part of `k` have a limited height.
    pub(super) fn blocks(self, blocking: Blocking, is_staged: bool) -> impl Iterator<Item = Block> {
        let [m, k, n] = self.sizes;
        let is_limited = is_staged && k > blocking.depth;
        let height = if is_limited { balanced_size(m, blocking.summed_rows, blocking.rows) } else { m };
        // The depth depends on `k` alone, so the order of each sum does not depend on how threads split the work.
        let depth = balanced_size(k, blocking.depth, blocking.depth_step.max(16));
        let width = balanced_size(n, blocking.columns, blocking.panel_width);
        let mut next = Some([0; 3]);
        std::iter::from_fn(move || {
            let [row, step, column] = next?;
            let ends = [m.min(row + height), k.min(step + depth), n.min(column + width)];
            next = match ends {
                [_, step, _] if step < k => Some([row, step, column]),
                [_, _, column] if column < n => Some([row, 0, column]),
                [row, ..] => (row < m).then_some([row, 0, 0]),
            };
            let gemm = self.part([row..ends[0], step..ends[1], column..ends[2]]);
            Some(Block { gemm, is_first: step == 0, is_last: ends[1] == k })
        })
    }
}

impl Block {
    /// At most `count` of its rows, from `top` on.
    pub(super) fn rows(self, top: usize, count: usize) -> Self {
        let [m, k, n] = self.gemm.sizes;
        Self { gemm: self.gemm.part([top..m.min(top + count), 0..k, 0..n]), ..self }
    }
}
