//! Convolution with packed weights, vectorised over filters. It is the faster way for many filters on large images.
//!
//! It is a matrix product by [`MacroKernel`]: each window of the input is a row of the left operand, and each filter is
//! a column of the right. That gives channels last, so the results are then transposed.

use super::{Images, Problem, patch::Patch, split_range};
use crate::{
    device::{
        Array,
        cpu::{
            kernels::{
                Shared, build,
                matmul::{
                    Engine,
                    macro_kernel::{LeftOperand, MR, MacroKernel, Packing, balanced_size},
                },
                transfer::{Tile, repack},
                try_build, workspace,
            },
            runtime::vector::Vectorizable,
        },
    },
    error::{Result, try_with_capacity},
    layout::checked_sizes,
};

/// The most windows in one call of the macro-kernel.
const MAX_ROWS: usize = 32 * MR;
/// The most taps in one call. Their weights and those of the next call stay in L2, with the patch.
const MAX_KC: usize = 768;

/// The packing to multiply with, if the filters fill a panel, and there is enough work to repay packing the weights,
/// reading them again for each image, and transposing the results.
pub(super) fn choose(problem: &Problem<'_>) -> Option<Packing> {
    let (dtype, sizes @ [filters, depth, pixels]) = (problem.x.dtype(), problem.product_sizes());
    let is_large = filters >= 64 && depth >= 128 && pixels >= 512 && pixels / problem.images >= 128;
    match (is_large && dtype.is_floating_point()).then(|| Engine::choose(dtype, sizes))? {
        Engine::Vectors(packing, _) => Some(packing),
        Engine::Fallback(_) | Engine::Bf16(_) => None,
    }
}

/// The im2col matrix of a patch, read in place: a row for each window, and a column for each tap.
struct Windows<'a, T> {
    patch: *const T,
    window_offsets: &'a [isize],
    taps: &'a [isize],
}

impl<T> LeftOperand<T> for Windows<'_, T> {
    #[inline(always)]
    unsafe fn row(&self, row: usize) -> *const T {
        self.patch.wrapping_offset(self.window_offsets[row])
    }

    #[inline(always)]
    unsafe fn column(&self, column: usize) -> isize {
        // SAFETY: the macro-kernel asks only for columns that it has.
        unsafe { *self.taps.get_unchecked(column) }
    }
}

pub(super) fn convolve<T: Vectorizable>(
    problem: &Problem<'_>,
    packing: Packing,
    weight: &Array,
    bias: Option<&Array>,
) -> Result<Array> {
    let (&Problem { x, images, groups, channels, filters, outputs: [_, width], .. }, sizes) =
        (problem, checked_sizes(&problem.output_sizes())?);
    let (tiling, compute) = (&problem.tiling(), x.dtype().compute());
    let (dtype, depth, panel_width) = (x.dtype(), channels * problem.taps, packing.width::<T>());
    let (panels, packed) = (filters.div_ceil(panel_width), pack_weights::<T>(problem, weight, packing)?);
    let mut taps = try_with_capacity(depth)?;
    taps.extend((0..depth).map(|tap| tiling.tap_offset(tap) as isize));
    let (tiles, kc) = (images * groups * tiling.count(), balanced_size(depth, MAX_KC, 4));
    let splits = problem.splits(tiles, panels * tiling.plane().div_ceil(MAX_ROWS));
    let weights = Shared::<T>::start_of(&packed);
    let bias = bias.map(|bias| Tile { start: bias.start(), dtype, strides: [0, 1] });

    // SAFETY: each unit writes its own blocks of one tile, and together they cover the output. A window lies in the
    // patch, and a block's results fit in `sums`.
    unsafe {
        try_build::<u8>(sizes, dtype, (tiles * splits, problem.cost(tiles * splits)), |units, out| {
            let out = Images::new(out.at(0), x, &sizes);
            let (mut patch, buffer) =
                (Patch::new(tiling, channels, problem)?, workspace(&[MAX_ROWS, panel_width], compute)?);
            let (sums, mut window_offsets, mut to_prefetch) =
                (Tile::contiguous(buffer.start(), compute, panel_width), Vec::new(), Vec::new());
            for unit in units {
                let (tile, image_group) = (tiling.tile(unit / splits % tiling.count()), unit / splits / tiling.count());
                let (image, group) = (image_group / groups, image_group % groups);
                let patch = patch.load::<T>(image, group * channels..(group + 1) * channels, tile);
                window_offsets.clear();
                window_offsets.extend(tiling.window_offsets(tile).map(usize::cast_signed));
                let [lines, length] = tile.lines(width);
                let max_rows = balanced_size(length, MAX_ROWS, MR);
                let (per_line, per_panel) = (length.div_ceil(max_rows), lines * length.div_ceil(max_rows));
                for block in split_range(panels * per_panel, unit % splits, splits) {
                    let (panel, line, first) =
                        (block / per_panel, block % per_panel / per_line, block % per_line * max_rows);
                    let (filter, rows) = (panel * panel_width, max_rows.min(length - first));
                    let columns = panel_width.min(filters - filter);
                    let corner = [tile.origin[0] + line, tile.origin[1] + first];
                    let results = out.at(image, group * filters + filter, corner);
                    if let Some(bias) = bias {
                        repack(bias.at([0, group * filters + filter]), sums, [rows, columns]);
                    }
                    for (number, taps) in taps.chunks(kc).enumerate() {
                        let right =
                            weights.at((((group * panels + panel) * depth + number * kc) * panel_width) as isize);
                        to_prefetch.clear();
                        if panels * depth > MAX_KC {
                            let next = Tile::contiguous(right.cast(), compute, panel_width).row(taps.len());
                            next.list_bursts([kc, panel_width], [0, 1], &mut to_prefetch);
                        }
                        results.list_bursts([columns, rows], [number, depth.div_ceil(kc)], &mut to_prefetch);
                        packing.multiply(&MacroKernel {
                            rows,
                            depth: taps.len(),
                            columns,
                            left: Windows { patch, window_offsets: &window_offsets[line * length + first..], taps },
                            right,
                            out: sums.start.cast(),
                            out_stride: panel_width,
                            accumulates: number > 0 || bias.is_some(),
                            to_prefetch: &to_prefetch,
                        });
                    }
                    repack(sums.transposed(), results, [columns, rows]);
                }
            }
            Ok(())
        })
    }
}

/// Packs the weights as `[groups * panels, taps of all channels, panel_width]`.
fn pack_weights<T>(problem: &Problem<'_>, weight: &Array, packing: Packing) -> Result<Array> {
    let (dtype, depth, panel_width) = (weight.dtype(), problem.channels * problem.taps, packing.width::<T>());
    let panels = problem.filters.div_ceil(panel_width);
    let sizes = checked_sizes(&[problem.groups * panels, depth, panel_width])?;
    // SAFETY: each unit writes one whole panel, from filters of its group.
    unsafe {
        build::<T>(sizes, dtype.compute(), (sizes[0], depth * panel_width), |units, out| {
            for unit in units {
                let filter = unit % panels * panel_width;
                let filters =
                    Tile::contiguous(weight.start(), dtype, depth).row(unit / panels * problem.filters + filter);
                let extent = [depth, panel_width.min(problem.filters - filter)];
                packing.pack(filters.transposed(), extent, out.at((unit * depth * panel_width) as isize));
            }
        })
    }
}
