//! Max pooling with vectors: gathers what one tap reads for a block of windows, and compares it with their maxima so
//! far.
//!
//! For the backward pass it keeps each maximum's tap, in one byte where a position takes eight.

use super::{Pass, by_windows::zeroed};
use crate::{
    device::{
        Array, Sliding, Windows,
        cpu::{
            kernels::{
                Shared, build,
                transfer::{Tile, repack},
                workspace,
            },
            runtime::simd::vectorized,
        },
        windows::steps_inside,
    },
    dtype::DType,
    error::Result,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// The most windows of a block, which stays in L1.
const BLOCK: usize = 1024;
/// Marks a window whose inputs so far are all -∞.
const NO_TAP: i32 = -1;

/// The axes, if the rows fill vectors, the taps fit a byte, and no window holds only padding.
#[on_demand(unoptimized)]
pub(super) fn suitable_axes(pass: &Pass) -> Option<[Sliding; 2]> {
    let [Windows::Sliding(down), Windows::Sliding(across)] = pass.windows else { return None };
    let fills_vectors = across.outputs >= 8 && down.outputs * across.outputs >= 64;
    let has_inputs = |axis: usize| {
        (0..pass.windows[axis].outputs()).all(|output| pass.windows[axis].covered(output, pass.plane[axis]).1 > 0)
    };
    let has_kernel = pass.input.dtype().compute() == DType::F32 && down.taps.saturating_mul(across.taps) <= 256;
    (fills_vectors && has_kernel && has_inputs(0) && has_inputs(1)).then_some([down, across])
}

/// The maxima, and their `u8` taps if asked.
#[on_demand(unoptimized)]
pub(super) fn max_pool(pass: &Pass, axes: [Sliding; 2], return_taps: bool) -> Result<(Array, Option<Array>)> {
    let ([planes, read, written], dtype) = (pass.counts(), pass.input.dtype());
    let [height, width] = axes.map(|axis| axis.outputs);
    let extent = [(BLOCK / width).max(1), width.min(BLOCK)];
    let taps = return_taps.then(|| workspace(&pass.sizes, DType::U8)).transpose()?;
    let (input, tap_start) =
        (Tile::contiguous(pass.input.start(), dtype, pass.plane[1]), taps.as_ref().map(Shared::<u8>::start_of));
    // SAFETY: the blocks cover each plane once, and each is one contiguous range of it.
    let maxima = unsafe {
        build::<u8>(pass.sizes, dtype, (planes, read.max(written).saturating_mul(2)), |planes, out| {
            let mut block = Block { maxima: [0.0; _], taps: [0; _], values: [0.0; _] };
            for plane in planes {
                for top in (0..height).step_by(extent[0]) {
                    for left in (0..width).step_by(extent[1]) {
                        let outputs = [top..height.min(top + extent[0]), left..width.min(left + extent[1])];
                        let (first, count) =
                            (plane * written + top * width + left, outputs[0].len() * outputs[1].len());
                        block.pool(input.row(plane * pass.plane[0]), pass.plane, axes, &outputs);
                        let maxima = Tile::contiguous(block.maxima.as_mut_ptr().cast(), DType::F32, count);
                        repack(maxima, Tile::contiguous(out.at(0), dtype, count).at([0, first]), [1, count]);
                        if let Some(start) = &tap_start {
                            block.name_missing_taps(pass.plane, axes, &outputs);
                            start
                                .write(first, count)
                                .iter_mut()
                                .zip(&block.taps)
                                .for_each(|(to, &tap)| _ = to.write(tap as u8));
                        }
                    }
                }
            }
        })?
    };
    Ok((maxima, taps))
}

struct Block {
    maxima: [f32; BLOCK],
    taps: [i32; BLOCK],
    /// What the current tap reads.
    values: [f32; BLOCK],
}

#[on_demand(unoptimized)]
impl Block {
    /// Finds the first largest element of each window, or its last NaN.
    ///
    /// # Safety
    /// `plane` is readable and has this `size`, and `outputs` has at most [`BLOCK`] windows.
    unsafe fn pool(&mut self, plane: Tile, size: [usize; 2], axes: [Sliding; 2], outputs: &[Range<usize>; 2]) {
        let (extent, count) = ([outputs[0].len(), outputs[1].len()], outputs[0].len() * outputs[1].len());
        let (maxima, taps, values) = (&mut self.maxima[..count], &mut self.taps[..count], &mut self.values[..count]);
        maxima.fill(f32::NEG_INFINITY);
        taps.fill(NO_TAP);
        for tap in 0..axes[0].taps * axes[1].taps {
            let position = [tap / axes[1].taps, tap % axes[1].taps];
            let starts = [0, 1].map(|axis| axes[axis].input(outputs[axis].start, position[axis]));
            let [rows, columns] =
                [0, 1].map(|axis| steps_inside(starts[axis], axes[axis].stride, extent[axis], size[axis]));
            if rows.is_empty() || columns.is_empty() {
                continue;
            }
            if [rows.len(), columns.len()] != extent {
                values.fill(f32::NEG_INFINITY);
            }
            let strides = [axes[0].stride.saturating_mul(size[1]), axes[1].stride].map(usize::cast_signed);
            let from = Tile { strides, ..plane.offset(starts[0] * size[1] as isize + starts[1]) };
            let (to, corner) =
                (Tile::contiguous(values.as_mut_ptr().cast(), DType::F32, extent[1]), [rows.start, columns.start]);
            // SAFETY: these rows and columns are inside both the plane and the block.
            unsafe { repack(from.at(corner), to.at(corner), [rows.len(), columns.len()]) };
            let (taps, values) = (&mut *taps, &*values);
            vectorized!(writing maxima, for ((maximum, best), &value) in maxima.iter_mut().zip(taps).zip(values) {
                // Plain selects would become masked stores, which are slow on AMD. All ones is a NaN, and -1.
                let (is_larger, is_nan) = (value > *maximum, value.is_nan());
                let larger = if is_larger { value } else { *maximum };
                *maximum = f32::from_bits(larger.to_bits() | u32::from(is_nan).wrapping_neg());
                *best = (*best).max(tap as i32 | (i32::from(is_larger | is_nan) - 1));
            });
        }
    }

    /// Gives each window that holds only -∞ its first tap that is not padding.
    fn name_missing_taps(&mut self, size: [usize; 2], axes: [Sliding; 2], outputs: &[Range<usize>; 2]) {
        let taps = &mut self.taps[..outputs[0].len() * outputs[1].len()];
        if !taps.contains(&NO_TAP) {
            return;
        }
        for (window, tap) in taps.iter_mut().enumerate().filter(|(_, tap)| **tap == NO_TAP) {
            let offsets = [window / outputs[1].len(), window % outputs[1].len()];
            let [row, column] = [0, 1].map(|axis| {
                let start = axes[axis].input(outputs[axis].start + offsets[axis], 0);
                steps_inside(start, axes[axis].dilation, axes[axis].taps, size[axis]).start
            });
            *tap = (row * axes[1].taps + column) as i32;
        }
    }
}

/// Adds each element of the pass's input to the position that its tap names.
#[on_demand(unoptimized)]
pub(super) fn gradient(pass: &Pass, [down, across]: [Sliding; 2], taps: &Array) -> Result<Array> {
    assert!(pass.input.dtype().compute() == DType::F32 && taps.sizes() == pass.input.sizes());
    let (taps, width) = (taps.as_slice::<u8>(), pass.plane[1]);
    let offsets: [usize; 256] = std::array::from_fn(|tap| {
        (tap / across.taps * down.dilation).wrapping_mul(width) + tap % across.taps * across.dilation
    });
    // SAFETY: both types are `f32`, and the kernel writes all of its plane.
    unsafe {
        pass.each_plane::<f32, f32>(pass.input.dtype(), &|number, g, out| {
            let (out, taps) = (zeroed(out), &taps[number * g.len()..]);
            for (row, (g, taps)) in g.chunks(across.outputs).zip(taps.chunks(across.outputs)).enumerate() {
                let corner = down.input(row, 0) * width as isize + across.start;
                for (column, (&g, &tap)) in g.iter().zip(taps).enumerate() {
                    out[(column * across.stride + offsets[usize::from(tap)]).wrapping_add_signed(corner)] += g;
                }
            }
        })
    }
}
