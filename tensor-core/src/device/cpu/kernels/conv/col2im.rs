//! Transposed convolution as a matrix product, which gives a block of the im2col matrix, and then col2im, which adds
//! that block to the result while it is in the cache.
//!
//! No weight is multiplied by padding, so no work is wasted, and an infinite weight reaches only its own inputs.

use super::{pieces, runs, split_range, unfold::Buffer};
use crate::{
    device::{
        Array, Conv3d,
        cpu::{
            kernels::{
                Shared,
                matmul::{Engine, Gemm, Job, Multiplier, macro_kernel::balanced_size},
                transfer::{Tile, repack},
                try_build,
            },
            runtime::simd::vectorized,
        },
    },
    error::Result,
    layout::Sizes,
    scalar::{FloatLane, with_lane},
};
use std::{iter::once, mem::MaybeUninit, ops::Range};
use tenshape_macros::on_demand;

/// The most rows of a block, unless one channel has more taps. The gradient is packed again for each such block.
const MAX_ROWS: usize = 256;

/// Whether the sums are long enough to repay col2im, and a convolution of the gradient would be strided or wasteful.
#[on_demand(unoptimized)]
pub(super) fn suits(Conv3d { groups, axes }: Conv3d, gradient: &Array, sizes: Sizes) -> bool {
    let product @ [rows, filters, pixels] = product_sizes(Conv3d { groups, axes }, gradient, sizes);
    let is_strided = axes.iter().any(|axis| axis.stride > 1);
    let is_mostly_padding = sizes[0] * sizes[2] * sizes[3] * sizes[4] >= 2 * pixels;
    let uses_vectors = !matches!(Engine::choose(gradient.dtype(), product), Engine::Bf16(_));
    rows >= 4 && filters >= 16 && (is_mostly_padding && !is_strided || is_strided && uses_vectors)
}

/// `[m, k, n]`, for the transposed weight of one group times the gradient.
#[on_demand(unoptimized)]
fn product_sizes(Conv3d { groups, axes }: Conv3d, gradient: &Array, sizes: Sizes) -> [usize; 3] {
    let (taps, filters) = (axes[0].taps * axes[1].taps * axes[2].taps, gradient.sizes()[1]);
    [sizes[1] / groups * taps, filters / groups, gradient.numel() / filters]
}

#[on_demand(unoptimized)]
pub(super) fn transpose(
    convolution: Conv3d,
    gradient: &Array,
    weight: &Array,
    bias: Option<&Array>,
    sizes: Sizes,
) -> Result<Array> {
    let product @ [rows, filters, pixels] = product_sizes(convolution, gradient, sizes);
    let (groups, dtype, compute) = (convolution.groups, gradient.dtype(), gradient.dtype().compute());
    let (batch, channels, volume) = (sizes[0], sizes[1] / groups, sizes[2] * sizes[3] * sizes[4]);
    let (engine, taps, per_sample) = (Engine::choose(dtype, product), rows / channels, pixels / batch);
    // A block has a few whole samples or a part of one. That fixes the order of the additions, whatever the threads.
    let samples = balanced_size(batch, (engine.blocking().columns / per_sample).max(1), 1);
    let max_pixels = balanced_size(samples * per_sample, engine.blocking().columns, engine.blocking().panel_width);
    let parts = batch.div_ceil(samples) * groups;
    let cost = (rows * (filters / 32 + 1)).saturating_mul(samples * per_sample);
    let splits = super::splits(parts, cost, channels);
    let max_channels = balanced_size(channels.div_ceil(splits), (MAX_ROWS / taps).max(1), 1);
    let max_sizes = [max_channels * taps, filters, max_pixels];
    let job = Job { engine, max_sizes, out_dtype: compute, activation: None, prefetches: true };

    let weight = weight.reshape(Sizes::from_iter([groups, filters, rows]))?.view(|layout| layout.permute(&[0, 2, 1]));
    // A product would otherwise transpose the weights again for each block.
    let weight = if pixels > 4 * max_pixels { weight.contiguous()? } else { weight };
    let weights = Tile { start: weight.start(), dtype, strides: [1, 2].map(|axis| weight.layout().strides()[axis]) };
    let gradient = Tile::contiguous(gradient.start(), dtype, per_sample);
    let bias = bias.map(|bias| bias.contiguous_as(compute)).transpose()?;
    let add_block = with_lane!(compute, float T => Plan::add::<T> as unsafe fn(&Plan, Tile, Tile, Option<Tile>));

    // SAFETY: each unit writes its own channels of its own samples, and together they cover the output. No block is
    // larger than `max_sizes`.
    let out = unsafe {
        try_build::<u8>(sizes, compute, (parts * splits, cost / splits), |units, out| {
            let (mut multiplier, out) = (Multiplier::new(job)?, Tile::contiguous(out.at(0), compute, volume));
            let block = Buffer::new([max_channels * taps, max_pixels], compute)?;
            let (gathered, mut plan) = (Buffer::new([filters, max_pixels], dtype)?, Plan::default());
            for unit in units {
                let (first, group) = (unit / splits / groups * samples, unit / splits % groups);
                let (own_samples, own_channels) =
                    (samples.min(batch - first), split_range(channels, unit % splits, splits));
                let (weights, mut right) = (weights.offset((group * rows * filters) as isize), gathered.tile);
                let gradient = |sample: usize| gradient.row(((first + sample) * groups + group) * filters);
                for sample in (0..own_samples).filter(|_| own_samples > 1) {
                    repack(gradient(sample), right.at([0, sample * per_sample]), [filters, per_sample]);
                }
                plan.unwritten = 0..0;
                for pixels in pieces(0..own_samples * per_sample, max_pixels) {
                    if own_samples == 1 {
                        right = gradient(0).at([0, pixels.start]);
                    }
                    plan.prepare(convolution, sizes, pixels.clone(), block.tile.strides[0] as usize);
                    for own in pieces(own_channels.clone(), max_channels) {
                        multiplier.multiply(&mut once(Gemm {
                            sizes: [own.len() * taps, filters, pixels.len()],
                            left: weights.row(own.start * taps),
                            right,
                            addend: None,
                            out: block.tile,
                            pre_activation: None,
                        }));
                        for (number, channel) in own.map(|channel| group * channels + channel).enumerate() {
                            let bias =
                                bias.as_ref().map(|bias| Tile::contiguous(bias.start(), compute, 1).row(channel));
                            add_block(&plan, block.tile.row(number * taps), out.row(first * sizes[1] + channel), bias);
                        }
                    }
                }
            }
            Ok(())
        })?
    };
    out.cast(dtype)
}

/// Where the elements of one channel of a block go. It is the same for every channel.
#[derive(Default)]
struct Plan {
    /// The runs of one tap. Their elements are `step` apart in the result.
    runs: Vec<Run>,
    /// With a step of 2, the runs of two neighbouring taps, which together cover a contiguous range.
    pairs: Vec<Run>,
    step: usize,
    /// How far apart the taps are in the block, and the samples in the result.
    tap_stride: usize,
    sample_stride: usize,
    samples: usize,
    /// The part of each sample that this block is the first to reach. It starts as the bias.
    unwritten: Range<usize>,
}

struct Run {
    from: usize,
    to: usize,
    count: usize,
}

#[on_demand(unoptimized)]
impl Plan {
    /// For the block of these `pixels`, which follows the last one unless `unwritten` was reset.
    fn prepare(&mut self, Conv3d { axes, .. }: Conv3d, sizes: Sizes, pixels: Range<usize>, tap_stride: usize) {
        let ([slices, down, across], [depth, height, width]) = (axes, [sizes[2], sizes[3], sizes[4]]);
        let (lines, volume) = (slices.outputs * down.outputs, depth * height * width);
        (self.step, self.tap_stride, self.sample_stride) = (across.stride, tap_stride, sizes[1] * volume);
        self.samples = pixels.end.div_ceil(lines * across.outputs);
        self.runs.clear();
        self.pairs.clear();
        let mut end = if pixels.end == self.samples * lines * across.outputs { volume } else { self.unwritten.end };
        for tap in 0..across.taps {
            let has_pair = [across.stride, across.dilation] == [2, 1] && tap ^ 1 < across.taps;
            let own = across.reading_inside(tap, width);
            let paired =
                if has_pair { overlap(&own, &across.reading_inside(tap ^ 1, width)) } else { own.end..own.end };
            for (line, columns, offset) in runs(pixels.clone(), across.outputs) {
                let (sample, line) = (line / lines * self.sample_stride, line % lines);
                let (at_slice, at_row) = (line / down.outputs, line % down.outputs);
                for tap_slice in 0..slices.taps {
                    for tap_row in 0..down.taps {
                        let (slice, row) = (slices.input(at_slice, tap_slice), down.input(at_row, tap_row));
                        if slice as usize >= depth || row as usize >= height {
                            continue;
                        }
                        let start = (slice as usize * height + row as usize) * width;
                        let from = ((tap_slice * down.taps + tap_row) * across.taps + tap) * tap_stride + offset;
                        let list = |list: &mut Vec<Run>, part: Range<usize>| {
                            let part = overlap(&part, &columns);
                            if !part.is_empty() {
                                let to = sample + start + across.input(part.start, tap) as usize;
                                list.push(Run { from: from + part.start - columns.start, to, count: part.len() });
                            }
                        };
                        list(&mut self.runs, own.start..paired.start);
                        list(&mut self.runs, paired.end..own.end);
                        if tap % 2 == 0 {
                            list(&mut self.pairs, paired.clone());
                        }
                        end = end.max(start + width);
                    }
                }
            }
        }
        self.unwritten = self.unwritten.end..end;
    }

    /// col2im of one channel: adds its taps, which start at `block`, to its first sample at `out` and those after.
    ///
    /// # Safety
    /// The tiles hold `T`s and are as the plan describes them, and nothing else uses that channel of those samples.
    unsafe fn add<T: FloatLane>(&self, block: Tile, out: Tile, bias: Option<Tile>) {
        let (block, out) = (Shared(block.start.cast::<T>()), Shared(out.start.cast::<T>()));
        // SAFETY: the caller's promise, and each run lies in a part that has been filled.
        vectorized!(unsafe {
            let initial = MaybeUninit::new(bias.map_or(T::of(0.0), |bias| bias.start.cast::<T>().read()));
            for sample in 0..self.samples {
                out.write(sample * self.sample_stride + self.unwritten.start, self.unwritten.len()).fill(initial);
            }
            for &Run { from, to, count } in &self.pairs {
                let (even, odd) = (block.read(from, count), block.read(from + self.tap_stride, count));
                add_interleaved(out.write(to, 2 * count).assume_init_mut(), even, odd);
            }
            for &Run { from, to, count } in &self.runs {
                let totals = out.write(to, (count - 1) * self.step + 1).assume_init_mut();
                for (column, &value) in block.read(from, count).iter().enumerate() {
                    let total = totals.get_unchecked_mut(column * self.step);
                    *total = *total + value;
                }
            }
        })
    }
}

/// The part of `own` that is also in `other`. If there is none, it is an empty range inside `own`.
#[on_demand(unoptimized)]
fn overlap(own: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    let start = other.start.max(own.start).min(own.end);
    start..other.end.min(own.end).max(start)
}

/// It takes fixed groups, since rows are often too short for the loops that the compiler would make.
#[inline(always)]
fn add_interleaved<T: FloatLane>(totals: &mut [T], even: &[T], odd: &[T]) {
    const GROUP: usize = 4;
    let (groups, rest) = totals.as_chunks_mut::<{ 2 * GROUP }>();
    let ((even_groups, even_rest), (odd_groups, odd_rest)) = (even.as_chunks::<GROUP>(), odd.as_chunks::<GROUP>());
    for ((totals, even), odd) in groups.iter_mut().zip(even_groups).zip(odd_groups) {
        let values = [even[0], odd[0], even[1], odd[1], even[2], odd[2], even[3], odd[3]];
        for lane in 0..2 * GROUP {
            totals[lane] = totals[lane] + values[lane];
        }
    }
    for ((totals, &even), &odd) in rest.as_chunks_mut::<2>().0.iter_mut().zip(even_rest).zip(odd_rest) {
        *totals = [totals[0] + even, totals[1] + odd];
    }
}
