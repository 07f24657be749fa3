//! Convolution and its gradients: picks one of four algorithms by shape. A tap is one position in a filter.
//!
//! | Module | Serves |
//! |---|---|
//! | [`winograd`] | Dense filters of 3 by 3 over many channels, with fewer than half the multiplications |
//! | [`packed`] | Many filters on images that are not tiny, with vector instructions |
//! | [`im2col`] | Other convolutions with many filters, as matrix products |
//! | [`direct`] | Few filters, as in a depthwise convolution, and integers |
//!
//! A transposed convolution, which is also the gradient of the input, runs on those, or else on [`col2im`].
//!
//! The kernels take three spatial axes, and work on one slice of the output at a time, which they call an image. To
//! them, the taps along the depth are like more channels.
//!
//! All operands are contiguous and not empty, and have one dtype: a float, or `i64`. Halves are summed in `f32`.

mod col2im;
mod direct;
mod im2col;
mod images;
mod packed;
mod patch;
mod transposed;
mod unfold;
mod winograd;

pub(crate) use transposed::transpose;

use super::reduce::reduce;
use crate::{
    device::{Array, Conv3d, Reduction, Sliding, cpu::runtime::threads},
    dtype::DType,
    error::Result,
    layout::{Sizes, checked_sizes},
};
use images::Images;
use patch::Tiling;
use std::ops::Range;
use tenshape_macros::on_demand;

/// The sizes of a convolution. Channels and filters are those of one group.
struct Problem<'a> {
    x: &'a Array,
    /// The windows along the depth, and along the height and the width.
    slices: Sliding,
    axes: [Sliding; 2],
    /// The slices of the output, over the whole batch.
    images: usize,
    groups: usize,
    channels: usize,
    filters: usize,
    taps: usize,
    outputs: [usize; 2],
}

#[on_demand(unoptimized)]
impl<'a> Problem<'a> {
    fn new(Conv3d { groups, axes: [slices, axes @ ..] }: Conv3d, x: &'a Array, filters: usize) -> Self {
        assert!(x.layout().is_contiguous() && x.numel() > 0);
        let (images, channels) = (x.sizes()[0].saturating_mul(slices.outputs), x.sizes()[1] / groups);
        let (taps, outputs) = (slices.taps * axes[0].taps * axes[1].taps, axes.map(|axis| axis.outputs));
        Self { x, slices, axes, images, groups, channels, filters: filters / groups, taps, outputs }
    }

    fn input(&self) -> Images {
        Images::of(self.x).under(self.slices)
    }

    /// The outputs of one filter, over all images.
    fn pixels(&self) -> usize {
        self.images.saturating_mul(self.outputs[0]).saturating_mul(self.outputs[1])
    }

    /// `[m, k, n]`, for the weight of one group times its im2col matrix.
    fn product_sizes(&self) -> [usize; 3] {
        [self.filters, self.channels * self.taps, self.pixels()]
    }

    fn tiling(&self) -> Tiling {
        Tiling::new(self.axes, self.channels * self.slices.taps * self.x.dtype().compute().itemsize())
    }

    fn output_sizes(&self) -> [usize; 5] {
        [self.x.sizes()[0], self.groups * self.filters, self.slices.outputs, self.outputs[0], self.outputs[1]]
    }

    fn weight_sizes(&self) -> Sizes {
        let [down, across] = self.axes;
        Sizes::from_iter([self.groups * self.filters, self.channels, self.slices.taps, down.taps, across.taps])
    }

    /// The cost of one of `units` equal parts of the work, for [`threads::split`].
    fn cost(&self, units: usize) -> usize {
        let per_pixel = self.groups * (self.filters * self.channels * self.taps / 32 + self.filters + self.channels);
        self.pixels().saturating_mul(per_pixel) / units + 1
    }

    /// The threads that are worth using.
    fn threads(&self) -> usize {
        if self.cost(1) < 2 * threads::GRAIN { 1 } else { threads::get_num_threads() }
    }

    fn splits(&self, units: usize, max: usize) -> usize {
        splits(units, self.cost(units), max)
    }

    /// How many partial sums the weight's gradient is split into: a power of two, up to `max`. It depends on the shapes
    /// alone, and so does the order of the additions.
    fn gradient_parts(&self, max: usize) -> usize {
        const MAX_PARTS: usize = 32;
        const MAX_ELEMENTS: usize = 1 << 20;
        let weights = self.groups * self.filters * self.channels * self.taps;
        1 << (MAX_ELEMENTS / weights).min(max).clamp(1, MAX_PARTS).ilog2()
    }
}

/// How many ways, up to `max`, to split each of `units` of this `cost`, so that the threads get equal work.
#[on_demand(unoptimized)]
fn splits(units: usize, cost: usize, max: usize) -> usize {
    let threads = if units.saturating_mul(cost) < 2 * threads::GRAIN { 1 } else { threads::get_num_threads() };
    if units >= 4 * threads || units.is_multiple_of(threads) { 1 } else { threads.min(max) }
}

/// Part `index` of `0..count`, cut into `splits` nearly equal parts.
#[on_demand(unoptimized)]
fn split_range(count: usize, index: usize, splits: usize) -> Range<usize> {
    count * index / splits..count * (index + 1) / splits
}

/// `range` in pieces of `size`, of which the last may be shorter.
#[on_demand(unoptimized)]
fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

/// The parts of `range` in consecutive lines of `length`. Each is given by its line, the positions in that line, and
/// its offset in `range`.
#[on_demand(unoptimized)]
fn runs(range: Range<usize>, length: usize) -> impl Iterator<Item = (usize, Range<usize>, usize)> {
    (range.start / length..range.end.div_ceil(length)).map(move |line| {
        let (start, end) = (range.start.max(line * length), range.end.min((line + 1) * length));
        (line, start - line * length..end - line * length, start - range.start)
    })
}

/// The dtype that the kernels take operands of `dtype` in.
#[on_demand(unoptimized)]
pub(crate) fn operand_dtype(dtype: DType) -> DType {
    if dtype.is_floating_point() { dtype } else { dtype.accumulator() }
}

#[on_demand(unoptimized)]
pub(crate) fn convolve(convolution: Conv3d, x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    let problem = Problem::new(convolution, x, weight.sizes()[0]);
    assert!(*weight.sizes() == problem.weight_sizes() && bias.is_none_or(|bias| bias.numel() == weight.sizes()[0]));
    assert!(bias.into_iter().chain([weight]).all(|other| other.layout().is_contiguous() && other.dtype() == x.dtype()));
    if let Some(out) = winograd::convolve(&problem, winograd::Filters::Plain(weight), bias)? {
        return Ok(out);
    }
    if let Some(out) = packed::convolve(convolution, false, [x, weight], bias, checked_sizes(&problem.output_sizes())?)?
    {
        return Ok(out);
    }
    if im2col::suits(&problem) {
        im2col::convolve(&problem, weight, bias)
    } else {
        direct::convolve(&problem, weight, bias)
    }
}

/// The gradient of the weight, from the input and the gradient of the output.
#[on_demand(unoptimized)]
pub(crate) fn weight_gradient(convolution: Conv3d, x: &Array, gradient: &Array) -> Result<Array> {
    let problem = Problem::new(convolution, x, gradient.sizes()[1]);
    assert!(gradient.layout().is_contiguous() && gradient.dtype() == x.dtype());
    assert!(gradient.sizes()[..] == problem.output_sizes());
    if let Some(out) = winograd::weight_gradient(&problem, gradient)? {
        return Ok(out);
    }
    let kernel = if im2col::suits(&problem) { im2col::partial_gradients } else { direct::partial_gradients };
    let by_taps = sum_of_parts(&kernel(&problem, gradient)?)?;
    by_taps.view(|layout| layout.permute(&[0, 2, 1])).contiguous_as(x.dtype())?.reshape(problem.weight_sizes())
}

/// The sum over the first axis.
#[on_demand(unoptimized)]
fn sum_of_parts(parts: &Array) -> Result<Array> {
    let sizes: Sizes = parts.sizes()[1..].iter().copied().collect();
    match parts.sizes()[0] {
        1 => parts.reshape(sizes),
        _ => reduce(Reduction::Sum, parts, [0].into_iter().collect(), sizes, parts.dtype()),
    }
}
