//! `grid_sample` and its gradients, on a block of points at a time. Results have the image's memory format.

mod channels;
mod corners;

use crate::{
    device::{Array, Device, GridSampleMode, GridSampleOptions, Input, Offer, cpu::runtime::threads},
    error::Result,
    layout::{Layout, MemoryFormat},
    scalar::{FloatLane, with_lane},
};
use channels::{Block, Channels, Task};
use corners::{BLOCK, Corners, PerPoint};
use std::ops::Range;
use tenshape_macros::on_demand;

/// See [`FastPaths::grid_sample`](crate::device::FastPaths::grid_sample).
#[on_demand]
pub(crate) fn grid_sample(options: GridSampleOptions, x: &Array, grid: &Array) -> Offer {
    let Some(format) = format_for(x, grid) else { return Ok(None) };
    let mut sizes = *x.sizes();
    sizes[2..].copy_from_slice(&grid.sizes()[1..grid.sizes().len() - 1]);
    // SAFETY: the blocks cover it.
    let out = unsafe { Array::uninit(format.layout(sizes), x.dtype().compute(), Device::Cpu)? };
    let pass = Pass::new(options, format, [x, &out, grid])?;
    with_lane!(out.dtype(), float T => pass.split_blocks(&|blocks| pass.read::<T>(blocks)));
    out.cast(x.dtype()).map(Some)
}

/// See [`FastPaths::grid_sample_input_gradient`](crate::device::FastPaths::grid_sample_input_gradient).
#[on_demand]
pub(crate) fn input_gradient(options: GridSampleOptions, g: &Array, x: &Array, grid: &Array) -> Offer {
    let Some(format) = format_for(x, grid) else { return Ok(None) };
    let out = Array::filled(Input::Scalar(0.into()), format.layout(*x.sizes()), x.dtype().compute(), Device::Cpu)?;
    let pass = Pass::new(options, format, [&out, g, grid])?;
    let parts = x.sizes()[0] * pass.channels.div_ceil(CHANNELS_PER_PART);
    let cost = pass.cost_of_point(pass.channels.min(CHANNELS_PER_PART)).saturating_mul(pass.points);
    with_lane!(out.dtype(), float T => threads::split(parts, cost, &|parts| pass.spread::<T>(parts)));
    out.cast(x.dtype()).map(Some)
}

/// See [`FastPaths::grid_sample_grid_gradient`](crate::device::FastPaths::grid_sample_grid_gradient).
#[on_demand]
pub(crate) fn grid_gradient(options: GridSampleOptions, g: &Array, x: &Array, grid: &Array) -> Offer {
    let Some(format) = format_for(x, grid).filter(|_| options.mode != GridSampleMode::Nearest) else { return Ok(None) };
    // SAFETY: the blocks cover it.
    let out = unsafe { Array::uninit(Layout::contiguous(*grid.sizes()), x.dtype().compute(), Device::Cpu)? };
    let pass = Pass::new(options, format, [x, g, grid])?;
    with_lane!(out.dtype(), float T => pass.split_blocks(&|blocks| pass.differentiate::<T>(blocks, &out)));
    out.cast(x.dtype()).map(Some)
}

/// The gradient of the image is shared among threads in parts of a sample's channels, so that no two add to one place.
const CHANNELS_PER_PART: usize = 16;

/// The format to work in, unless there is no work, or the positions in the image do not fit the kernel's types.
#[on_demand]
fn format_for(x: &Array, grid: &Array) -> Option<MemoryFormat> {
    let fits = i32::try_from(x.sizes()[1..].iter().product::<usize>()).is_ok()
        && x.sizes()[2..].iter().all(|&size| size <= 1 << f32::MANTISSA_DIGITS);
    (fits && x.numel() > 0 && grid.numel() > 0).then(|| MemoryFormat::of(x.layout()))
}

/// The operands, in the dtype that they are computed in. The grid is contiguous, and the others are dense in `format`.
struct Pass {
    options: GridSampleOptions,
    format: MemoryFormat,
    /// The input or its gradient.
    image: Array,
    /// The result or its gradient.
    sampled: Array,
    grid: Array,
    channels: usize,
    /// Those of one sample.
    points: usize,
    axes: usize,
}

#[on_demand]
impl Pass {
    fn new(options: GridSampleOptions, format: MemoryFormat, [image, sampled, grid]: [&Array; 3]) -> Result<Self> {
        let (compute, sizes) = (grid.dtype().compute(), sampled.sizes());
        Ok(Self {
            options,
            format,
            image: image.to_format(format)?.cast(compute)?,
            sampled: sampled.to_format(format)?.cast(compute)?,
            grid: grid.contiguous_as(compute)?,
            channels: sizes[1],
            points: sizes[2..].iter().product(),
            axes: sizes.len() - 2,
        })
    }

    fn blocks_per_sample(&self) -> usize {
        self.points.div_ceil(BLOCK)
    }

    fn cost_of_point(&self, channels: usize) -> usize {
        /// Locating a corner costs about as much as reading this many channels of it.
        const LOCATING: usize = 4;
        self.options.mode.taps().len().pow(self.axes as u32) * (channels + LOCATING)
    }

    fn split_blocks(&self, work: &(dyn Fn(Range<usize>) + Sync)) {
        let blocks = self.image.sizes()[0] * self.blocks_per_sample();
        threads::split(blocks, self.cost_of_point(self.channels).saturating_mul(BLOCK), work);
    }

    /// The distance from one pixel to the next, and from one point to the next.
    fn step(&self) -> usize {
        if self.format == MemoryFormat::ChannelsLast { self.channels } else { 1 }
    }

    fn corners<T: FloatLane>(&self, has_slopes: bool) -> Corners<T> {
        Corners::new(self.options, &self.image.sizes()[2..], self.step(), has_slopes)
    }

    /// Locates the `corners` of a block. Also returns the position in the grid of the block's first coordinate.
    fn locate<T: FloatLane>(&self, block: usize, corners: &mut Corners<T>) -> (Block<T>, usize) {
        let (sample, first) = (block / self.blocks_per_sample(), block % self.blocks_per_sample() * BLOCK);
        let (points, position) = (BLOCK.min(self.points - first), (sample * self.points + first) * self.axes);
        // SAFETY: the grid is contiguous, holds `T`s, and has this block.
        corners.locate(unsafe {
            std::slice::from_raw_parts(self.grid.start().cast::<T>().add(position), points * self.axes)
        });
        let step = self.step();
        let channels = |array: &Array, pixel: usize| {
            let pixels = array.sizes()[2..].iter().product();
            let start = array.start().cast::<T>().wrapping_add(sample * self.channels * pixels + pixel * step);
            Channels { start, stride: if step == 1 { pixels } else { 1 } }
        };
        (Block { image: channels(&self.image, 0), sampled: channels(&self.sampled, first), points, step }, position)
    }

    fn read<T: FloatLane>(&self, blocks: Range<usize>) {
        let mut corners = self.corners::<T>(false);
        for block in blocks {
            let (block, _) = self.locate(block, &mut corners);
            corners.weigh(None);
            // SAFETY: the result is new, and this block of it is this thread's.
            unsafe { block.run(&mut Task::Read, &corners, 0..self.channels) };
        }
    }

    fn spread<T: FloatLane>(&self, mut parts: Range<usize>) {
        let (mut corners, per_sample) = (self.corners::<T>(false), self.channels.div_ceil(CHANNELS_PER_PART));
        while !parts.is_empty() {
            // The parts of one sample share its corners.
            let (sample, first) = (parts.start / per_sample, parts.start % per_sample);
            let count = parts.len().min(per_sample - first);
            let channels = first * CHANNELS_PER_PART..self.channels.min((first + count) * CHANNELS_PER_PART);
            for block in sample * self.blocks_per_sample()..(sample + 1) * self.blocks_per_sample() {
                let (block, _) = self.locate(block, &mut corners);
                corners.weigh(None);
                // SAFETY: the image's gradient is new, and these channels of this sample are this thread's.
                unsafe { block.run(&mut Task::Spread, &corners, channels.clone()) };
            }
            parts.start += count;
        }
    }

    /// Writes the gradient of these blocks of the grid to `out`.
    fn differentiate<T: FloatLane>(&self, blocks: Range<usize>, out: &Array) {
        let (mut corners, zeros) = (self.corners::<T>(true), [T::of(0.0); BLOCK]);
        let mut products = vec![PerPoint(zeros); corners.offsets.len()];
        for block in blocks {
            let (block, position) = self.locate(block, &mut corners);
            products.fill(PerPoint(zeros));
            // SAFETY: the task writes only the products.
            unsafe { block.run(&mut Task::Multiply(&mut products), &corners, 0..self.channels) };
            for coordinate in 0..self.axes {
                corners.weigh(Some(coordinate));
                let mut sums = zeros;
                for (products, slopes) in products.iter().zip(&corners.weights) {
                    for (point, sum) in sums.iter_mut().enumerate() {
                        *sum = *sum + products.0[point].mul_or_zero(slopes.0[point]);
                    }
                }
                let to = out.start().cast::<T>().wrapping_add(position + coordinate);
                for (point, &sum) in sums[..block.points].iter().enumerate() {
                    // SAFETY: `out` is new and has the grid's layout, and this block of it is this thread's.
                    unsafe { to.add(point * self.axes).write(sum) };
                }
            }
        }
    }
}
