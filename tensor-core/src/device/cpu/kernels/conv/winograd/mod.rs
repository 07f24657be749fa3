//! Winograd's F(2×2, 3×3), from Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks".
//!
//! A tile of 2 by 2 outputs takes 16 multiplications for each channel and filter, in place of 36. The transforms only
//! add, subtract and halve, so the rounding error is about that of a plain sum, and an output depends only on its own
//! window. Larger tiles would have neither property.
//!
//! Only the height and the width are transformed. The products sum over the channels of each slice in turn.
//!
//! The transforms can turn an infinity into NaN. So if any result is not finite, the caller uses another algorithm.

mod domain;
mod transform;
mod weight_gradient;

pub(super) use weight_gradient::weight_gradient;

use super::{Images, Problem, pieces};
use crate::{
    device::{
        Array, Offer,
        cpu::{
            kernels::{
                matmul::{
                    Engine, Grid, Matrix,
                    macro_kernel::{MacroKernel, Packing, balanced_size},
                },
                transfer::{Tile, repack},
                try_build, workspace,
            },
            runtime::simd::InstructionSet,
        },
    },
    dtype::DType,
    layout::checked_sizes,
};
use domain::{Domain, POINTS, Regions};
use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
};
use tenshape_macros::on_demand;
use transform::{Input, LANES, Squares, Transform, Weight};

/// The most filters, and channels of all slices. Each sum over channels is one chain of additions.
const MAX_WIDTH: usize = 4096;
/// The most tiles of a block, and so the rows of one product.
const MAX_TILES: usize = 128;
/// The most bytes of a thread's transformed filters. The input is transformed again for each such share.
const MAX_WEIGHT_BYTES: usize = 4 << 20;
/// The filters whose products are transformed back together. It is a whole number of any panel.
const FILTER_BLOCK: usize = 64;
/// The point that adds to all four outputs of its tile, and so takes the bias.
const BIAS_POINT: usize = 5;

/// The packing to multiply with, if this is the fastest algorithm. Only AMX gains more by keeping `bf16` as it is.
#[on_demand(unoptimized)]
fn choose(problem: &Problem<'_>) -> Option<Packing> {
    let &Problem { x, slices, axes, groups, channels, filters, outputs, .. } = problem;
    let is_dense = groups == 1 && axes.iter().all(|axis| [axis.taps, axis.stride, axis.dilation] == [3, 1, 1]);
    let fills_lanes = (channels | filters).is_multiple_of(LANES) && filters.max(channels * slices.taps) <= MAX_WIDTH;
    let repays_weights = outputs.iter().all(|&outputs| outputs >= 4) && problem.pixels() >= 48;
    let set = InstructionSet::current();
    let has_tiles = || Engine::choose(x.dtype(), problem.product_sizes()).uses_tiles();
    let has_kernel = x.dtype().compute() == DType::F32 && set != InstructionSet::Portable;
    (is_dense && fills_lanes && repays_weights && has_kernel && !has_tiles()).then_some(Packing(set))
}

/// A weight, and how its filters lie in it.
#[derive(Clone, Copy)]
pub(super) enum Filters<'a> {
    /// `[filters, channels, slices, 3, 3]`.
    Plain(&'a Array),
    /// `[channels, filters, slices, 3, 3]` with the taps reversed, for a transposed convolution.
    Transposed(&'a Array),
}

#[on_demand(unoptimized)]
impl Filters<'_> {
    /// How many channels are staged at once, for [`FILTER_BLOCK`] filters of so many `slices`.
    fn staged_channels(slices: usize) -> usize {
        8_usize.div_ceil(slices)
    }

    /// Transforms `filters` into the columns of `to`, which has a row for each channel of each slice.
    ///
    /// # Safety
    /// The weight has those filters, and `to` and `stage` have room.
    unsafe fn load(self, filters: Range<usize>, stage: &Array, to: &Domain) {
        let (Self::Plain(weight) | Self::Transposed(weight)) = self;
        let slices = weight.sizes()[2];
        let (taps, all_channels) = (9 * slices, to.panel[0] / slices);
        let weights = Tile::contiguous(weight.start(), weight.dtype(), taps * weight.sizes()[1]);
        let staged = Tile::contiguous(stage.start(), DType::F32, FILTER_BLOCK);
        for own in pieces(filters.clone(), FILTER_BLOCK) {
            for channels in pieces(0..all_channels, Self::staged_channels(slices)) {
                // SAFETY: the caller's promise.
                unsafe {
                    let (first_tap, tap_stride) = if let Self::Plain(_) = self {
                        let from = weights.at([own.start, taps * channels.start]).transposed();
                        repack(from, staged, [taps * channels.len(), own.len()]);
                        (0, FILTER_BLOCK as isize)
                    } else {
                        for channel in channels.clone() {
                            let from = Tile { strides: [1, taps as isize], ..weights.at([channel, taps * own.start]) };
                            repack(from, staged.row(taps * (channel - channels.start)), [taps, own.len()]);
                        }
                        (taps - 1, -(FILTER_BLOCK as isize))
                    };
                    let (strides, steps) = ([3 * tap_stride, tap_stride], [0, taps * FILTER_BLOCK]);
                    for slice in 0..slices {
                        for lane in (0..own.len()).step_by(LANES) {
                            let start =
                                staged.at([first_tap, lane]).offset(9 * slice as isize * tap_stride).start.cast();
                            let corner = [slice * all_channels + channels.start, own.start - filters.start + lane];
                            Weight::apply(
                                Squares { start, strides, steps },
                                to.squares(corner, 0),
                                [1, channels.len()],
                            );
                        }
                    }
                }
            }
        }
    }
}

/// `None` if another algorithm suits the problem better, or if a result is not finite.
#[on_demand(unoptimized)]
pub(super) fn convolve(problem: &Problem<'_>, weight: Filters<'_>, bias: Option<&Array>) -> Offer {
    let Some(packing) = choose(problem) else { return Ok(None) };
    let (&Problem { x, slices, axes, filters, taps, .. }, channels) = (problem, problem.channels * problem.slices.taps);
    let (sizes, regions) = (checked_sizes(&problem.output_sizes())?, Regions::new(problem, MAX_TILES));
    let grid = Grid::new([regions.count() * regions.area(), filters], problem.threads());
    let max_filters = (MAX_WEIGHT_BYTES / (POINTS * channels * 4) / FILTER_BLOCK).max(1) * FILTER_BLOCK;
    let max_filters = balanced_size(grid.max_extent()[1], max_filters, FILTER_BLOCK);
    let (input, is_finite) = ((problem.input(), 0..channels, axes.map(|axis| axis.start)), AtomicBool::new(true));

    // SAFETY: each unit writes its own regions and filters, and together they cover the output. The domains have room
    // for the largest block, and each is written before it is read.
    let out = unsafe {
        try_build::<u8>(sizes, x.dtype(), (grid.parts(), problem.cost(grid.parts())), |units, out| {
            let (out, stage) = (Images::new(out.at(0), x, &sizes), regions.stage()?);
            let weight_stage = workspace(&[taps * Filters::staged_channels(slices.taps), FILTER_BLOCK], DType::F32)?;
            let weights = Domain::new([channels, max_filters], packing.width::<f32>())?;
            let inputs = Domain::new([regions.block_area(), channels], channels | LANES)?;
            let products = Domain::new([regions.block_area(), FILTER_BLOCK], FILTER_BLOCK + LANES)?;
            let (mut far, mut to_prefetch) = (Vec::new(), Vec::new());
            for [tiles, own_filters] in units.map(|unit| grid.part(unit)) {
                let own_regions = tiles.start.div_ceil(regions.area())..tiles.end.div_ceil(regions.area());
                for share in pieces(own_filters, max_filters).filter(|_| !own_regions.is_empty()) {
                    weight.load(share.clone(), &weight_stage, &weights);
                    let mut blocks = regions.blocks(own_regions.clone()).peekable();
                    while let Some(block) = blocks.next() {
                        block.load::<Input, 4>(input.clone(), &stage, &inputs);
                        for own in pieces(share.clone(), FILTER_BLOCK) {
                            far.clear();
                            block.list_bursts((out, own.clone()), &mut far);
                            if let Some(next) = blocks.peek().filter(|_| own.end == share.end) {
                                next.list_bursts((input.0, 0..channels), &mut far);
                            }
                            if let Some(bias) = bias {
                                let from = Tile { start: bias.start(), dtype: bias.dtype(), strides: [0, 1] };
                                let to = Tile::contiguous(
                                    products.at(BIAS_POINT, [0, 0]).cast(),
                                    DType::F32,
                                    products.panel[1],
                                );
                                repack(from.at([0, own.start]), to, [block.tiles, own.len()]);
                            }
                            let (column, mut far) =
                                (own.start - share.start, far.chunks(far.len().div_ceil(POINTS).max(1)));
                            for point in 0..POINTS {
                                to_prefetch.clear();
                                weights.list_bursts((point + 1) % POINTS, column, own.len(), &mut to_prefetch);
                                to_prefetch.extend(far.next().unwrap_or_default());
                                packing.multiply(&MacroKernel {
                                    rows: block.tiles,
                                    depth: channels,
                                    columns: own.len(),
                                    left: Matrix::with_width(inputs.at(point, [0, 0]), inputs.panel[1]),
                                    right: weights.at(point, [0, column]),
                                    out: products.at(point, [0, 0]),
                                    out_stride: products.panel[1],
                                    accumulates: point == BIAS_POINT && bias.is_some(),
                                    to_prefetch: &to_prefetch,
                                });
                            }
                            if !block.store(&products, &stage, (out, own)) {
                                is_finite.store(false, Ordering::Relaxed);
                            }
                        }
                    }
                }
            }
            Ok(())
        })?
    };
    Ok(is_finite.into_inner().then_some(out))
}
