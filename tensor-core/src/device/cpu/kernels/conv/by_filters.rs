//! Convolution with a filter to each lane, which is the faster way when there are many filters and outputs.
//!
//! Each output is a row of a [`Band`], and the packed weights are its right operand. The results are then transposed.

use super::{Job, patch::Patch, share_of};
use crate::{
    device::{
        Array,
        cpu::{
            kernels::{
                Shared, build,
                matmul::band::{Band, HEIGHT, Left, Strips, even_part},
                transfer::{Tile, transfer},
                try_build, workspace,
            },
            runtime::{simd::InstructionSet, vector::Packed},
        },
    },
    error::{Result, try_with_capacity},
    layout::checked_sizes,
};

/// The most outputs of a band.
const BAND: usize = 32 * HEIGHT;
/// The most taps that a band takes at once. Their weights and the next stay in the second-level cache, with the patch.
const DEPTH: usize = 768;

/// Whether the filters fill the lanes, and there is enough work to repay packing the weights and transposing the results.
pub(super) fn suits(job: &Job<'_>) -> bool {
    let outputs = job.images * job.outputs[0] * job.outputs[1];
    let fills_lanes = job.filters >= 64 && job.x.dtype().is_floating_point();
    fills_lanes && outputs >= 512 && job.channels * job.taps >= 256
}

/// What each of some outputs reads from a patch.
struct Windows<'a, T> {
    patch: *const T,
    corners: &'a [isize],
    taps: &'a [isize],
}

impl<T> Left<T> for Windows<'_, T> {
    #[inline(always)]
    unsafe fn row(&self, row: usize) -> *const T {
        self.patch.wrapping_offset(self.corners[row])
    }

    #[inline(always)]
    unsafe fn column(&self, column: usize) -> isize {
        // SAFETY: a band asks only for columns that it has.
        unsafe { *self.taps.get_unchecked(column) }
    }
}

pub(super) fn convolve<T: Packed>(job: &Job<'_>, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    let &Job { x, ref tiling, images, groups, channels, filters, outputs: [height, width], .. } = job;
    let packing = Strips(InstructionSet::current());
    let (dtype, depth, lanes) = (x.dtype(), channels * job.taps, packing.width::<T>());
    let (strips, packed) = (filters.div_ceil(lanes), pack_weights::<T>(job, weight, packing)?);
    let mut taps = try_with_capacity(depth)?;
    taps.extend((0..depth).map(|tap| tiling.run(tap) as isize));
    let (tiles, stint) = (images * groups * tiling.count(), even_part(depth, DEPTH, 4));
    let shares = job.shares(tiles, strips * tiling.plane().div_ceil(BAND));
    let sizes = checked_sizes(&[images, groups * filters, height, width])?;
    let (weights, bias) = (Shared::<T>::start_of(&packed), bias.map(Shared::<T>::start_of));

    // SAFETY: each unit writes its own bands of one tile, and together they cover the output. A window lies in the
    // patch, and a band's results fit in `sums`.
    unsafe {
        try_build::<T>(sizes, dtype, (tiles * shares, job.cost(tiles * shares)), |units, out| {
            let (mut patch, room) = (Patch::new(tiling, channels, x)?, workspace(&[BAND, lanes], dtype)?);
            let (sums, mut corners, mut wanted) = (Tile::packed(room.start(), dtype, lanes), Vec::new(), Vec::new());
            for unit in units {
                let (tile, image_group) = (tiling.tile(unit / shares % tiling.count()), unit / shares / tiling.count());
                let (group, patch) = (image_group % groups, patch.load::<T>(x, image_group * channels, channels, tile));
                corners.clear();
                corners.extend(tiling.corners(tile).map(usize::cast_signed));
                let [lines, length] = tile.lines(width);
                let most = even_part(length, BAND, HEIGHT);
                let (per_line, per_strip) = (length.div_ceil(most), lines * length.div_ceil(most));
                for band in share_of(strips * per_strip, unit % shares, shares) {
                    let (strip, line, first) = (band / per_strip, band % per_strip / per_line, band % per_line * most);
                    let (filter, rows) = (strip * lanes, most.min(length - first));
                    let columns = lanes.min(filters - filter);
                    let top = (image_group * filters + filter) * height + tile.origin[0] + line;
                    let start = out.at((top * width + tile.origin[1] + first) as isize).cast();
                    let results = Tile { start, dtype, strides: [(height * width) as isize, 1] };
                    if let Some(bias) = &bias {
                        let start = bias.at((group * filters + filter) as isize).cast();
                        transfer(Tile { start, dtype, strides: [0, 1] }, sums, [rows, columns]);
                    }
                    for (number, taps) in taps.chunks(stint).enumerate() {
                        let right = weights.at((((group * strips + strip) * depth + number * stint) * lanes) as isize);
                        wanted.clear();
                        if strips * depth > DEPTH {
                            let next = Tile::packed(right.cast(), dtype, lanes).row(taps.len());
                            next.list_bursts([stint, lanes], [0, 1], &mut wanted);
                        }
                        results.list_bursts([columns, rows], [number, depth.div_ceil(stint)], &mut wanted);
                        packing.multiply(&Band {
                            rows,
                            depth: taps.len(),
                            columns,
                            left: Windows { patch, corners: &corners[line * length + first..], taps },
                            right,
                            out: sums.start.cast(),
                            out_stride: lanes,
                            accumulates: number > 0 || bias.is_some(),
                            wanted: &wanted,
                        });
                    }
                    transfer(sums.transposed(), results, [columns, rows]);
                }
            }
            Ok(())
        })
    }
}

/// `[groups * strips, taps of all channels, lanes]`.
fn pack_weights<T>(job: &Job<'_>, weight: &Array, packing: Strips) -> Result<Array> {
    let (dtype, depth, lanes) = (weight.dtype(), job.channels * job.taps, packing.width::<T>());
    let strips = job.filters.div_ceil(lanes);
    let sizes = checked_sizes(&[job.groups * strips, depth, lanes])?;
    // SAFETY: each unit writes one whole strip, from filters of its group.
    unsafe {
        build::<T>(sizes, dtype, (sizes[0], depth * lanes), |units, out| {
            for unit in units {
                let filter = unit % strips * lanes;
                let filters = Tile::packed(weight.start(), dtype, depth).row(unit / strips * job.filters + filter);
                let extent = [depth, lanes.min(job.filters - filter)];
                packing.pack(filters.transposed(), extent, out.at((unit * depth * lanes) as isize));
            }
        })
    }
}
