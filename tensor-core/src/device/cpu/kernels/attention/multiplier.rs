//! The three kinds of product in a tile, on whichever instructions suit the operands.

use super::{
    Problem,
    matrix::{Matrix, View},
    product::{Product, Role},
    rows::BLOCK_ROWS,
    tile::{TILE_KEYS, Visible},
};
use crate::{
    device::{
        Array,
        cpu::kernels::{matmul::Engine, transfer::Tile, workspace},
    },
    dtype::DType,
    error::Result,
};
use tenshape_macros::on_demand;

/// A product prefetches one burst for this many multiplications.
const TERMS_PER_BURST: usize = 2048;

pub(super) struct Multiplier {
    bf16: Option<Bf16Products>,
    /// Addresses for the next products to prefetch, from the last one back.
    upcoming: Vec<*const u8>,
}

#[on_demand(unoptimized)]
impl Multiplier {
    pub(super) fn new(problem: &Problem<'_>) -> Result<Self> {
        let bf16 = problem.bf16_engine.map(|engine| Bf16Products::new(problem, engine)).transpose()?;
        Ok(Self { bf16, upcoming: Vec::new() })
    }

    /// Has the next products prefetch this part of an operand or a result, before what they were asked for earlier.
    pub(super) fn prefetch(&mut self, (tile, extent): View) {
        if tile.strides[1] == 1 {
            tile.list_bursts(extent, [0, 1], &mut self.upcoming);
        }
    }

    pub(super) fn forget_prefetches(&mut self) {
        self.upcoming.clear();
    }

    /// Sets the `tile` to `of_keys`, which is `[keys, depth]`, times `of_rows`, which is `[depth, rows]`.
    pub(super) fn pair(&mut self, visible: Visible, [of_keys, of_rows]: [&Matrix; 2], depth: usize, tile: &mut Matrix) {
        self.multiply(visible, Role::Out, [of_keys, of_rows], [visible.keys, depth, visible.rows], (tile, 0));
    }

    /// Adds the transpose of `of_keys`, which is `[keys, width]`, times the `tile` to `sums`, which is `[width, rows]`.
    pub(super) fn sum_over_keys(
        &mut self,
        visible: Visible,
        [of_keys, tile]: [&Matrix; 2],
        width: usize,
        sums: &mut Matrix,
    ) {
        self.multiply(visible, Role::Right, [of_keys, tile], [width, visible.keys, visible.rows], (sums, 0));
    }

    /// Adds the `tile` times `of_rows`, which is `[rows, width]`, to its keys' rows of `sums`.
    pub(super) fn sum_over_rows(
        &mut self,
        visible: Visible,
        [tile, of_rows]: [&Matrix; 2],
        width: usize,
        sums: &mut Matrix,
    ) {
        self.multiply(
            visible,
            Role::Left,
            [tile, of_rows],
            [visible.keys, visible.rows, width],
            (sums, visible.first_key),
        );
    }

    /// The result goes to the rows of `out` from `first` on. If the tile is on the right, `left` is transposed first.
    fn multiply(
        &mut self,
        visible: Visible,
        role: Role,
        [left, right]: [&Matrix; 2],
        sizes @ [m, k, n]: [usize; 3],
        (out, first): (&mut Matrix, usize),
    ) {
        let left_for_later = self.upcoming.len().saturating_sub(m * k * n / TERMS_PER_BURST);
        let to_prefetch = &self.upcoming[left_for_later..];
        if let Some(bf16) = &mut self.bf16 {
            bf16.multiply(role, [left, right], sizes, (out, first), to_prefetch);
        } else {
            let left = if role == Role::Right { left.view(k, m).0.transposed() } else { left.view(m, k).0 };
            let (right, out) = (right.view(k, n).0, out.view(first + m, n).0.row(first));
            // SAFETY: `view` has checked the sizes of all three, and `out` is borrowed mutably.
            unsafe { Product { left, right, out, sizes, role, staircase: visible.staircase, to_prefetch }.multiply() }
        }
        self.upcoming.truncate(left_for_later);
    }
}

/// Products by the instructions that multiply `bf16`. They round the weights and their gradients, as PyTorch does. The
/// other factors were `bf16` before they were loaded.
struct Bf16Products {
    engine: Engine,
    transposed: Matrix,
    /// Room for the rounded left operand, the rounded right one, and its packed panels.
    buffers: [Array; 3],
}

#[on_demand(unoptimized)]
impl Bf16Products {
    fn new(problem: &Problem<'_>, engine: Engine) -> Result<Self> {
        // One side of each operand is keys or rows. Padding adds less than a panel to either side.
        let (side, padding) = (problem.sizes.depth.max(problem.sizes.width), engine.blocking().panel_width);
        let buffer =
            || workspace(&[side.max(TILE_KEYS) + 2 * padding, TILE_KEYS.max(BLOCK_ROWS) + 2 * padding], DType::BF16);
        Ok(Self { engine, transposed: problem.matrix(side, TILE_KEYS)?, buffers: [buffer()?, buffer()?, buffer()?] })
    }

    fn multiply(
        &mut self,
        role: Role,
        [mut left, right]: [&Matrix; 2],
        [m, k, n]: [usize; 3],
        (out, first): (&mut Matrix, usize),
        to_prefetch: &[*const u8],
    ) {
        if role == Role::Right {
            self.transposed.transpose_from(left, [m, k]);
            left = &self.transposed;
        }
        let (blocking, [left_buffer, right_buffer, panels]) = (self.engine.blocking(), &self.buffers);
        let [padded_m, padded_n] = [m, n].map(|size| size.next_multiple_of(blocking.overshoot));
        let padded_k = k.next_multiple_of(blocking.depth_step);
        let out = out.view(first + padded_m, padded_n).0.row(first);
        // Rounding whole rows with their padding takes one call.
        let rounded = |(matrix, [rows, _]): View, buffer: &Array| {
            let pitch = matrix.strides[0] as usize;
            assert!(rows * pitch <= buffer.numel());
            // SAFETY: both have that many elements.
            unsafe { self.engine.rounding(DType::BF16)(matrix.start, buffer.start(), rows * pitch) };
            Tile::contiguous(buffer.start(), DType::BF16, pitch)
        };
        let (left, right) =
            (rounded(left.view(padded_m, padded_k), left_buffer), rounded(right.view(k, n), right_buffer));
        assert!(padded_k * n.next_multiple_of(blocking.panel_width) <= panels.numel());
        // SAFETY: the padded sizes have been checked against all the matrices and buffers, and `out` is borrowed
        // mutably. Zero bits are the number 0.
        unsafe {
            // The instructions also read the padding, where the matrix may hold anything.
            for row in if k < padded_k { 0 } else { m }..padded_m {
                let first = if row < m { k } else { 0 };
                left.at([row, first]).start.cast::<u16>().write_bytes(0, padded_k - first);
            }
            self.engine.pack(right, [k, n], panels.start());
            self.engine.multiply([m, padded_k, n], (left, panels.start(), out), role != Role::Out, to_prefetch);
        }
    }
}
