//! Convolution and the gradient of its weight, as [`Panel`]s over one [`Patch`] at a time.
//! Large ones go [`by_filters`].

mod by_filters;
mod patch;
mod transposed;

pub(crate) use transposed::input_gradient;

use super::{
    Shared,
    matmul::panel::{Panel, ROWS, per_row},
    transfer::{self, transfer},
    try_build, workspace,
};
use crate::{
    device::{
        Array, Conv2d, Reduction,
        cpu::runtime::{threads, vector::Packed},
    },
    error::{Result, try_with_capacity},
    layout::{Sizes, checked_sizes},
    scalar::with_lane,
};
use patch::{Patch, Tiling, copy_planes};
use std::{num::Wrapping, ops::Range};

/// The sizes of a convolution. Channels and filters are those of one group.
struct Job<'a> {
    x: &'a Array,
    tiling: Tiling,
    images: usize,
    groups: usize,
    channels: usize,
    filters: usize,
    taps: usize,
    outputs: [usize; 2],
}

impl<'a> Job<'a> {
    fn new(convolution: Conv2d, x: &'a Array, filters: usize) -> Self {
        let Conv2d { groups, axes } = convolution;
        assert!(x.layout().is_contiguous() && x.numel() > 0);
        let (images, channels) = (x.sizes()[0], x.sizes()[1] / groups);
        let tiling = Tiling::new(axes, channels * x.dtype().itemsize());
        let (taps, outputs) = (axes[0].taps * axes[1].taps, axes.map(|axis| axis.outputs));
        Self { x, tiling, images, groups, channels, filters: filters / groups, taps, outputs }
    }

    /// The work of all `units` together, divided among them.
    fn cost(&self, units: usize) -> usize {
        let plane = self.images * self.groups * self.outputs[0] * self.outputs[1];
        plane.saturating_mul(self.filters * self.channels * self.taps / 32 + self.filters + self.channels) / units + 1
    }

    /// Into how many shares to cut each of `units`, so that the threads get equal work. There are at most `most`.
    fn shares(&self, units: usize, most: usize) -> usize {
        let threads = if self.cost(1) < 2 * threads::GRAIN { 1 } else { threads::get_num_threads() };
        if units >= 4 * threads || units.is_multiple_of(threads) { 1 } else { threads.min(most) }
    }
}

fn share_of(count: usize, share: usize, shares: usize) -> Range<usize> {
    count * share / shares..count * (share + 1) / shares
}

/// See [`Backend::convolve`](crate::device::Backend::convolve).
pub(crate) fn convolve(convolution: Conv2d, x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    let job = Job::new(convolution, x, weight.sizes()[0]);
    assert!(weight.numel() == job.groups * job.filters * job.channels * job.taps);
    assert!(bias.is_none_or(|bias| bias.numel() == weight.sizes()[0]));
    assert!(bias.into_iter().chain([weight]).all(|other| other.layout().is_contiguous() && other.dtype() == x.dtype()));
    if by_filters::suits(&job) {
        return with_lane!(x.dtype(), float T => by_filters::convolve::<T>(&job, weight, bias));
    }
    with_lane!(x.dtype(), T => forward::<T>(&job, weight, bias); F32 f32, F64 f64, I64 Wrapping<i64>)
}

fn forward<T: Packed>(job: &Job<'_>, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    let &Job { x, ref tiling, images, groups, channels, filters, outputs: [height, width], .. } = job;
    let depth = channels * job.taps;
    let mut steps = try_with_capacity(depth)?;
    steps.extend((0..depth).map(|tap| [tap as isize, tiling.run(tap) as isize]));
    let (weight, bias) = (Shared::<T>::start_of(weight), bias.map(Shared::<T>::start_of));
    let (tiles, panels) = (images * groups * tiling.count(), filters.div_ceil(ROWS));
    let shares = job.shares(tiles, panels);
    let sizes = checked_sizes(&[images, groups * filters, height, width])?;

    // SAFETY: each unit writes one tile of its own filters, and together they cover the output. A tap's run lies in
    // the patch, and a panel's rows fit in `lines`.
    unsafe {
        try_build::<T>(sizes, x.dtype(), (tiles * shares, job.cost(tiles * shares)), |units, out| {
            let mut patch = Patch::new(tiling, channels, x)?;
            let lines = workspace(&[ROWS, tiling.plane()], x.dtype())?;
            let lines = lines.start().cast::<T>();
            for unit in units {
                let (tile, image_group) = (tiling.tile(unit / shares % tiling.count()), unit / shares / tiling.count());
                let right = patch.load::<T>(x, image_group * channels, channels, tile);
                // What lies between the rows of a run is not part of the result.
                let has_gaps = tile.extent[0] > 1 && [tiling.pitch(), width] != [tile.extent[1]; 2];
                for panel in share_of(panels, unit % shares, shares) {
                    let (first, rows) =
                        (image_group % groups * filters + panel * ROWS, ROWS.min(filters - panel * ROWS));
                    let top = (image_group * filters + panel * ROWS) * height + tile.origin[0];
                    let corner = out.at((top * width + tile.origin[1]) as isize);
                    Panel {
                        rows,
                        columns: (tile.extent[0] - 1) * tiling.pitch() + tile.extent[1],
                        steps: &steps,
                        left: per_row(rows, |row| weight.at(((first + row) * depth) as isize).cast_const()),
                        right,
                        initial: per_row(rows, |row| {
                            bias.as_ref().map_or(T::of(0.0), |bias| bias.read(first + row, 1)[0])
                        }),
                        out: if has_gaps { lines } else { corner },
                        out_stride: if has_gaps { tiling.plane() } else { height * width },
                        accumulates: false,
                    }
                    .multiply();
                    if has_gaps {
                        let (from, to) = ([tiling.plane(), tiling.pitch(), 1], [height * width, width, 1]);
                        copy_planes(x.dtype(), (lines, from), (corner, to), [rows, tile.extent[0], tile.extent[1]]);
                    }
                }
            }
            Ok(())
        })
    }
}

/// See [`Backend::weight_gradient`](crate::device::Backend::weight_gradient).
pub(crate) fn weight_gradient(convolution: Conv2d, x: &Array, gradient: &Array) -> Result<Array> {
    let job = Job::new(convolution, x, gradient.sizes()[1]);
    assert!(gradient.layout().is_contiguous() && gradient.dtype() == x.dtype());
    assert!(gradient.sizes()[0] == job.images && gradient.sizes()[2..] == job.outputs);
    let parts = with_lane!(x.dtype(), float T => partial_gradients::<T>(&job, gradient))?;
    let sizes: Sizes = parts.sizes()[1..].iter().copied().collect();
    let sum = super::reduce::reduce(Reduction::Sum, &parts, [0].into_iter().collect(), sizes, x.dtype())?;
    let [down, across] = convolution.axes;
    let sizes = [job.groups * job.filters, job.channels, down.taps, across.taps];
    sum.view(|layout| layout.permute(&[0, 2, 1])).contiguous()?.reshape(sizes.into_iter().collect())
}

/// `[parts, groups, channels * taps, filters]`, where each part is summed over its own tiles, in order.
fn partial_gradients<T: Packed>(job: &Job<'_>, gradient: &Array) -> Result<Array> {
    const MAX_PARTS: usize = 32;
    const MAX_ELEMENTS: usize = 1 << 20;
    let &Job { x, ref tiling, images, groups, channels, filters, taps, outputs: [height, width] } = job;
    let (dtype, tiles) = (x.dtype(), images * tiling.count());
    let parts = (MAX_ELEMENTS / (groups * channels * taps * filters)).clamp(1, MAX_PARTS).min(tiles);
    let shares = job.shares(parts * groups, channels);
    let units = parts * groups * shares;
    let gradient = Shared::<T>::start_of(gradient);

    // SAFETY: each unit writes the taps of its own channels, replacing them for its first tile, and together they
    // cover the output. The steps stay inside the patch and the transposed gradient.
    unsafe {
        let sizes = checked_sizes(&[parts, groups, channels * taps, filters])?;
        try_build::<T>(sizes, dtype, (units, job.cost(units)), |units, out| {
            let most_channels = channels.div_ceil(shares);
            let mut patch = Patch::new(tiling, most_channels, x)?;
            let transposed = workspace(&[tiling.plane(), filters], dtype)?;
            let mut runs = try_with_capacity(most_channels * taps)?;
            runs.extend((0..most_channels * taps).map(|tap| tiling.run(tap)));
            let mut steps = Vec::new();
            for unit in units {
                let (part_group, own) = (unit / shares, share_of(channels, unit % shares, shares));
                let own_tiles = share_of(tiles, part_group / groups, parts);
                for number in own_tiles.clone() {
                    let tile = tiling.tile(number % tiling.count());
                    let image_group = number / tiling.count() * groups + part_group % groups;
                    let left = patch.load::<T>(x, image_group * channels + own.start, own.len(), tile);

                    let corner = (image_group * filters * height + tile.origin[0]) * width + tile.origin[1];
                    let strides = [1, (height * width) as isize];
                    let from = transfer::Tile { start: gradient.at(corner as isize).cast(), dtype, strides };
                    let to = transfer::Tile::packed(transposed.start(), dtype, filters);
                    let [lines, length] = tile.lines(width);
                    for line in 0..lines {
                        transfer(from.row(line * width), to.row(line * length), [length, filters]);
                    }
                    steps.clear();
                    let step = |(output, corner): (usize, usize)| [corner, output * filters].map(usize::cast_signed);
                    steps.extend(tiling.corners(tile).enumerate().map(step));
                    for (panel, runs) in runs[..own.len() * taps].chunks(ROWS).enumerate() {
                        Panel {
                            rows: runs.len(),
                            columns: filters,
                            steps: &steps,
                            left: per_row(runs.len(), |row| left.add(runs[row])),
                            right: transposed.start().cast(),
                            initial: [T::of(0.0); ROWS],
                            out: out
                                .at((((part_group * channels + own.start) * taps + panel * ROWS) * filters) as isize),
                            out_stride: filters,
                            accumulates: number > own_tiles.start,
                        }
                        .multiply();
                    }
                }
            }
            Ok(())
        })
    }
}
