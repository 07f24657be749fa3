//! Convolution and the gradient of its weight as matrix products, with one block of the im2col matrix in the cache at a
//! time. So they run on whichever instructions the products do.

use super::{
    Images, Problem, pieces, runs, split_range,
    unfold::{Buffer, unfold},
};
use crate::{
    device::{
        Array,
        cpu::kernels::{
            matmul::{Engine, Gemm, Grid, Job, Multiplier, macro_kernel::balanced_size},
            transfer::{Tile, repack},
            try_build,
        },
    },
    error::Result,
    layout::checked_sizes,
};
use std::iter::once;
use tenshape_macros::on_demand;

/// Whether there are enough filters to repay copying each input once for each tap.
#[on_demand(unoptimized)]
pub(super) fn suits(problem: &Problem<'_>) -> bool {
    let (dtype, sizes @ [filters, depth, pixels]) = (problem.x.dtype(), problem.product_sizes());
    let min_filters = || match Engine::choose(dtype, sizes) {
        Engine::Bf16(_) => 32,
        // With more registers, the direct kernel comes closer to the peak.
        Engine::Vectors(packing, _) if packing.0.registers() == 32 => 128,
        _ => 64,
    };
    dtype.is_floating_point() && depth >= 32 && pixels >= 32 && filters >= min_filters()
}

/// The weight, as filters by taps, times the im2col matrix.
#[on_demand(unoptimized)]
pub(super) fn convolve(problem: &Problem<'_>, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    let &Problem { x, groups, channels, filters, taps, outputs, .. } = problem;
    let (sizes, dtype, pixels) = (checked_sizes(&problem.output_sizes())?, x.dtype(), problem.pixels());
    let engine = Engine::choose(dtype, problem.product_sizes());
    let (blocking, grid) = (engine.blocking(), Grid::new([filters, pixels], problem.threads() / groups));
    let max_channels = balanced_size(channels, (blocking.depth / taps).max(1), 1);
    let [max_filters, max_pixels] = grid.max_extent();
    let max_pixels = balanced_size(max_pixels, blocking.columns, blocking.panel_width);
    let max_sizes = [max_filters, max_channels * taps, max_pixels];
    let job = Job { engine, max_sizes, out_dtype: dtype.compute(), activation: None, prefetches: false };
    let (weights, units) = (Tile::contiguous(weight.start(), dtype, channels * taps), groups * grid.parts());

    // SAFETY: each unit writes its own filters and pixels, and together they cover the output. No block is larger than
    // `max_sizes`.
    unsafe {
        try_build::<u8>(sizes, dtype, (units, problem.cost(units)), |units, out| {
            let (mut multiplier, out) = (Multiplier::new(job)?, Images::new(out.at(0), x, &sizes));
            let block = Buffer::new([max_channels * taps, max_pixels], dtype)?;
            let sums = Buffer::new([max_filters, max_pixels], job.out_dtype)?;
            for unit in units {
                let (group, [own_filters, own_pixels]) = (unit / grid.parts(), grid.part(unit % grid.parts()));
                let filter = group * filters + own_filters.start;
                let bias = bias.map(|bias| Tile { start: bias.start(), dtype, strides: [1, 0] }.row(filter));
                for pixels in pieces(own_pixels, max_pixels) {
                    for own in pieces(0..channels, max_channels) {
                        let first = group * channels;
                        unfold(problem, first + own.start..first + own.end, pixels.clone(), block.tile);
                        multiplier.multiply(&mut once(Gemm {
                            sizes: [own_filters.len(), own.len() * taps, pixels.len()],
                            left: weights.at([filter, own.start * taps]),
                            right: block.tile,
                            addend: if own.start == 0 { bias } else { Some(sums.tile) },
                            out: sums.tile,
                            pre_activation: None,
                        }));
                    }
                    for (image, run, offset) in runs(pixels, outputs[0] * outputs[1]) {
                        let to = out.at(image, filter, [0, run.start]);
                        repack(sums.tile.at([0, offset]), to, [own_filters.len(), run.len()]);
                    }
                }
            }
            Ok(())
        })
    }
}

/// The im2col matrix times the gradient, as pixels by filters. Returns `[parts, groups, channels * taps, filters]`,
/// where each part is summed over its own pixels, in order.
#[on_demand(unoptimized)]
pub(super) fn partial_gradients(problem: &Problem<'_>, gradient: &Array) -> Result<Array> {
    /// The rows of a block of the im2col matrix. The gradient is packed again for each such block.
    const MAX_ROWS: usize = 576;
    let &Problem { x, groups, channels, filters, taps, outputs, .. } = problem;
    let (dtype, pixels, gradient) = (x.dtype(), problem.pixels(), Images::of(gradient));
    let engine = Engine::choose(dtype, [channels * taps, pixels, filters]);
    let parts = problem.gradient_parts(pixels / (2 * engine.blocking().depth));
    let max_pixels = balanced_size(pixels.div_ceil(parts), engine.blocking().depth, 32);
    let splits = problem.splits(parts * groups, channels);
    let max_channels = balanced_size(channels.div_ceil(splits), (MAX_ROWS / taps).max(1), 1);
    let max_sizes = [max_channels * taps, max_pixels, filters];
    let job = Job { engine, max_sizes, out_dtype: dtype.compute(), activation: None, prefetches: false };
    let (sizes, units) = (checked_sizes(&[parts, groups, channels * taps, filters])?, parts * groups * splits);

    // SAFETY: each unit writes the taps of its own channels, replacing them for its first pixels, and together they
    // cover the output. No block is larger than `max_sizes`.
    unsafe {
        try_build::<u8>(sizes, job.out_dtype, (units, problem.cost(units)), |units, out| {
            let (mut multiplier, out) = (Multiplier::new(job)?, Tile::contiguous(out.at(0), job.out_dtype, filters));
            let block = Buffer::new([max_channels * taps, max_pixels], dtype)?;
            let gathered = Buffer::new([filters, max_pixels], dtype)?;
            for unit in units {
                let (part_group, group) = (unit / splits, unit / splits % groups);
                let own_pixels = split_range(pixels, part_group / groups, parts);
                for own in pieces(split_range(channels, unit % splits, splits), max_channels) {
                    let (first, sums) = (group * channels, out.row((part_group * channels + own.start) * taps));
                    for pixels in pieces(own_pixels.clone(), max_pixels) {
                        unfold(problem, first + own.start..first + own.end, pixels.clone(), block.tile);
                        let mut by_filters = gathered.tile;
                        for (image, run, offset) in runs(pixels.clone(), outputs[0] * outputs[1]) {
                            let from = gradient.at(image, group * filters, [0, run.start]);
                            if run.len() == pixels.len() {
                                by_filters = from;
                            } else {
                                repack(from, by_filters.at([0, offset]), [filters, run.len()]);
                            }
                        }
                        multiplier.multiply(&mut once(Gemm {
                            sizes: [own.len() * taps, pixels.len(), filters],
                            left: block.tile,
                            right: by_filters.transposed(),
                            addend: (pixels.start > own_pixels.start).then_some(sums),
                            out: sums,
                            pre_activation: None,
                        }));
                    }
                }
            }
            Ok(())
        })
    }
}
