//! The hidden weight, packed for the matrix kernel.

use super::few_rows::FewRows;
use crate::{
    device::{
        Array,
        cpu::{
            kernels::{
                matmul::{Engine, macro_kernel::Packing},
                transfer::Tile,
                workspace,
            },
            runtime::{cache::FITS_L2, threads, vector::Vectorizable},
        },
    },
    dtype::DType,
    error::Result,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// A right operand of `[depth, gates * units]`. Its units are cut into blocks, each of which a thread can compute alone.
pub(super) struct PackedWeight {
    engine: Engine,
    /// `[blocks, gates, depth, width]`. Each piece of the depth is packed apart.
    panels: Array,
    depth: usize,
    gates: usize,
    units: usize,
    /// The units of a block.
    width: usize,
    piece_depth: usize,
}

#[on_demand]
impl PackedWeight {
    /// For the forward pass, which multiplies by the transpose of `weight`.
    pub(super) fn transposed(weight: &Array) -> Result<Self> {
        let (weight, units) = (weight.contiguous()?, weight.sizes()[1]);
        let right = Tile::contiguous(weight.start(), weight.dtype(), units).transposed();
        // SAFETY: the weight has these sizes.
        unsafe { Self::pack(right, [units, weight.sizes()[0] / units, units]) }
    }

    pub(super) fn new(weight: &Array) -> Result<Self> {
        let (weight, units) = (weight.contiguous()?, weight.sizes()[1]);
        // SAFETY: the weight has these sizes.
        unsafe { Self::pack(Tile::contiguous(weight.start(), weight.dtype(), units), [weight.sizes()[0], 1, units]) }
    }

    unsafe fn pack(right: Tile, [depth, gates, units]: [usize; 3]) -> Result<Self> {
        const LEAST_WIDTH: usize = 32;
        let engine = Engine::choose(DType::F32, [1, depth, units]);
        let (width, piece_depth) = (engine.blocking().panel_width.max(LEAST_WIDTH), engine.blocking().depth);
        let panels = workspace(&[units.div_ceil(width), gates, depth, width], DType::F32)?;
        let packed = Self { engine, panels, depth, gates, units, width, piece_depth };
        threads::split(packed.blocks(), gates * depth * width, &|blocks| {
            for block in blocks {
                // SAFETY: the caller's promise, and each piece has its own room, of whole panels.
                packed.for_each_piece(block, &mut |at, extent, start| unsafe {
                    engine.pack(right.at(at), extent, start)
                });
            }
        });
        Ok(packed)
    }

    pub(super) fn numel(&self) -> usize {
        self.depth * self.gates * self.units
    }

    pub(super) fn blocks(&self) -> usize {
        self.panels.sizes()[0]
    }

    pub(super) fn units(&self, blocks: &Range<usize>) -> Range<usize> {
        blocks.start * self.width..self.units.min(blocks.end * self.width)
    }

    /// Adds `rows` of `left` times the columns of these `blocks` to the same columns of `sums`.
    ///
    /// Every other `step` takes the blocks in reverse, and so starts on those that the last left in the cache.
    ///
    /// # Safety
    /// Both matrices have so many contiguous rows of `f32`, and nothing else uses that part of `sums`.
    pub(super) unsafe fn multiply(&self, (left, rows): (Tile, usize), blocks: &Range<usize>, sums: Tile, step: usize) {
        if rows == 0 {
            return;
        }
        let prefetches = rows > FewRows::MAX && self.numel() * size_of::<f32>() > FITS_L2;
        let mut to_prefetch = Vec::new();
        for number in 0..blocks.len() {
            let block = if step.is_multiple_of(2) { blocks.start + number } else { blocks.end - 1 - number };
            self.for_each_piece(block, &mut |[row, column], [depth, columns], piece| {
                let (sizes, left, sums) = ([rows, depth, columns], left.at([0, row]), sums.at([0, column]));
                if prefetches {
                    let next = Tile::contiguous(piece, DType::F32, self.width).row(depth);
                    to_prefetch.clear();
                    next.list_bursts([depth, self.width], [0, 1], &mut to_prefetch);
                }
                // SAFETY: the caller's promise, and the piece was packed with this extent, for this instruction set.
                unsafe {
                    match self.engine {
                        Engine::Vectors(Packing(set), _) if rows <= FewRows::MAX && columns == self.width => {
                            f32::run_on(set, &FewRows { sizes, left, right: piece.cast(), sums });
                        }
                        engine => engine.multiply(sizes, (left, piece.cast_const(), sums), true, &to_prefetch),
                    }
                }
            });
        }
    }

    /// Calls `visit` with the corner of each piece of a block, its extent, and the address of its packed copy.
    fn for_each_piece(&self, block: usize, visit: &mut dyn FnMut([usize; 2], [usize; 2], *mut u8)) {
        let (units, panels) = (self.units(&(block..block + 1)), self.panels.start().cast::<f32>());
        for gate in 0..self.gates {
            let mut row = 0;
            while row < self.depth {
                let start = panels.wrapping_add(((block * self.gates + gate) * self.depth + row) * self.width);
                let extent = [self.piece_depth.min(self.depth - row), units.len()];
                visit([row, gate * self.units + units.start], extent, start.cast());
                row += self.piece_depth;
            }
        }
    }
}
