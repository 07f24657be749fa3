//! Blocks of a convolution's im2col matrix, which has a row for each tap of each channel, and a column for each pixel.
//!
//! Pixels are the outputs of one filter, numbered through all images, so a block can span many small images.

use super::{Problem, runs};
use crate::{
    device::{
        Array,
        cpu::{
            kernels::{
                transfer::{Tile, repack},
                workspace,
            },
            runtime::cache::LINE,
        },
        windows::steps_inside,
    },
    dtype::DType,
    error::Result,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// A matrix in a workspace. Its rows are an odd number of lines apart, so that they do not compete for cache sets.
pub(super) struct Buffer {
    pub(super) tile: Tile,
    _memory: Array,
}

#[on_demand(unoptimized)]
impl Buffer {
    pub(super) fn new([rows, columns]: [usize; 2], dtype: DType) -> Result<Self> {
        let per_line = LINE / dtype.itemsize();
        let stride = (columns.div_ceil(per_line) | 1) * per_line;
        let memory = workspace(&[rows, stride], dtype)?;
        Ok(Self { tile: Tile::contiguous(memory.start(), dtype, stride), _memory: memory })
    }
}

/// Writes the block for these `channels` and `pixels` to `block`. Channels are numbered through all groups.
///
/// # Safety
/// The input has those channels and pixels, and `block` has contiguous rows, the input's dtype, and room.
#[on_demand(unoptimized)]
pub(super) unsafe fn unfold(problem: &Problem<'_>, channels: Range<usize>, pixels: Range<usize>, block: Tile) {
    let (&Problem { slices, axes: [down, across], taps, outputs, .. }, mut zero) = (problem, 0_u64);
    let (x, zeros) = (problem.input(), Tile { start: (&raw mut zero).cast(), dtype: block.dtype, strides: [0, 0] });
    for (line, columns, offset) in runs(pixels, outputs[1]) {
        let (image, top) = (line / outputs[0], down.input(line % outputs[0], 0));
        for tap_slice in 0..slices.taps {
            let slice = x.slice(image, tap_slice);
            for tap_column in 0..across.taps {
                let left = across.input(columns.start, tap_column);
                let inside = steps_inside(left, across.stride, columns.len(), x.size[1]);
                for tap_row in 0..down.taps {
                    let row = (tap_row * down.dilation).wrapping_add_signed(top);
                    let slice = slice.filter(|_| row < x.size[0] && !inside.is_empty());
                    let inside = if slice.is_some() { inside.clone() } else { 0..0 };
                    let to = block.at([(tap_slice * down.taps + tap_row) * across.taps + tap_column, offset]);
                    let to = Tile { strides: [to.strides[0] * taps as isize, 1], ..to };
                    for padding in [0..inside.start, inside.end..columns.len()] {
                        if !padding.is_empty() {
                            // SAFETY: the caller's promise, and zero bits are the number 0.
                            unsafe { repack(zeros, to.at([0, padding.start]), [channels.len(), padding.len()]) };
                        }
                    }
                    if let Some(slice) = slice {
                        let column = (inside.start * across.stride).wrapping_add_signed(left);
                        let from = slice.at([channels.start, row * x.size[1] + column]);
                        let from = Tile { strides: [from.strides[0], across.stride as isize], ..from };
                        // SAFETY: the caller's promise, and these columns of this row are inside the image.
                        unsafe { repack(from, to.at([0, inside.start]), [channels.len(), inside.len()]) };
                    }
                }
            }
        }
    }
}
