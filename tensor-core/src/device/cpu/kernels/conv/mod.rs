//! Convolution and the gradient of its weight, as an [`IndirectGemm`] over one input [`Patch`] at a time, with no
//! im2col matrix. Large convolutions use [`packed`] instead. A tap is one position in a filter.

mod packed;
mod patch;
mod transposed;

pub(crate) use transposed::input_gradient;

use super::{
    Shared,
    matmul::indirect::{IndirectGemm, ROWS, per_row},
    transfer::{self, transfer},
    try_build, workspace,
};
use crate::{
    device::{
        Array, Conv2d, Reduction,
        cpu::runtime::{threads, vector::Vectorizable},
    },
    error::{Result, try_with_capacity},
    layout::{Sizes, checked_sizes},
    scalar::with_lane,
};
use patch::{Patch, Tiling, copy_planes};
use std::{num::Wrapping, ops::Range};

/// The sizes of a convolution. Channels and filters are those of one group.
struct Problem<'a> {
    x: &'a Array,
    tiling: Tiling,
    images: usize,
    groups: usize,
    channels: usize,
    filters: usize,
    taps: usize,
    outputs: [usize; 2],
}

impl<'a> Problem<'a> {
    fn new(convolution: Conv2d, x: &'a Array, filters: usize) -> Self {
        let Conv2d { groups, axes } = convolution;
        assert!(x.layout().is_contiguous() && x.numel() > 0);
        let (images, channels) = (x.sizes()[0], x.sizes()[1] / groups);
        let tiling = Tiling::new(axes, channels * x.dtype().itemsize());
        let (taps, outputs) = (axes[0].taps * axes[1].taps, axes.map(|axis| axis.outputs));
        Self { x, tiling, images, groups, channels, filters: filters / groups, taps, outputs }
    }

    /// The cost of one of `units` equal parts of the work, for [`threads::split`].
    fn cost(&self, units: usize) -> usize {
        let plane = self.images * self.groups * self.outputs[0] * self.outputs[1];
        plane.saturating_mul(self.filters * self.channels * self.taps / 32 + self.filters + self.channels) / units + 1
    }

    /// How many ways, up to `max`, to split each of `units` so that the threads get equal work.
    fn splits(&self, units: usize, max: usize) -> usize {
        let threads = if self.cost(1) < 2 * threads::GRAIN { 1 } else { threads::get_num_threads() };
        if units >= 4 * threads || units.is_multiple_of(threads) { 1 } else { threads.min(max) }
    }
}

/// Part `index` of `0..count`, cut into `splits` nearly equal parts.
fn split_range(count: usize, index: usize, splits: usize) -> Range<usize> {
    count * index / splits..count * (index + 1) / splits
}

/// The operands are contiguous and not empty, and are `f32`, `f64` or `i64`.
pub(crate) fn convolve(convolution: Conv2d, x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    let problem = Problem::new(convolution, x, weight.sizes()[0]);
    assert!(weight.numel() == problem.groups * problem.filters * problem.channels * problem.taps);
    assert!(bias.is_none_or(|bias| bias.numel() == weight.sizes()[0]));
    assert!(bias.into_iter().chain([weight]).all(|other| other.layout().is_contiguous() && other.dtype() == x.dtype()));
    if packed::suits(&problem) {
        return with_lane!(x.dtype(), float T => packed::convolve::<T>(&problem, weight, bias));
    }
    with_lane!(x.dtype(), T => forward::<T>(&problem, weight, bias); F32 f32, F64 f64, I64 Wrapping<i64>)
}

fn forward<T: Vectorizable>(problem: &Problem<'_>, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    let &Problem { x, ref tiling, images, groups, channels, filters, outputs: [height, width], .. } = problem;
    let depth = channels * problem.taps;
    let mut offsets = try_with_capacity(depth)?;
    offsets.extend((0..depth).map(|tap| [tap as isize, tiling.tap_offset(tap) as isize]));
    let (weight, bias) = (Shared::<T>::start_of(weight), bias.map(Shared::<T>::start_of));
    let (tiles, row_blocks) = (images * groups * tiling.count(), filters.div_ceil(ROWS));
    let splits = problem.splits(tiles, row_blocks);
    let sizes = checked_sizes(&[images, groups * filters, height, width])?;

    // SAFETY: each unit writes one tile of its own filters, and together they cover the output. What a tap reads lies
    // in the patch, and `lines` has room for `ROWS` planes.
    unsafe {
        try_build::<T>(sizes, x.dtype(), (tiles * splits, problem.cost(tiles * splits)), |units, out| {
            let mut patch = Patch::new(tiling, channels, x)?;
            let lines = workspace(&[ROWS, tiling.plane()], x.dtype())?;
            let lines = lines.start().cast::<T>();
            for unit in units {
                let (tile, image_group) = (tiling.tile(unit / splits % tiling.count()), unit / splits / tiling.count());
                let right = patch.load::<T>(x, image_group * channels, channels, tile);
                // The product also computes the gaps between the patch's rows, which are not part of the result.
                let has_gaps = tile.extent[0] > 1 && [tiling.row_stride(), width] != [tile.extent[1]; 2];
                for row_block in split_range(row_blocks, unit % splits, splits) {
                    let (first, rows) =
                        (image_group % groups * filters + row_block * ROWS, ROWS.min(filters - row_block * ROWS));
                    let top = (image_group * filters + row_block * ROWS) * height + tile.origin[0];
                    let corner = out.at((top * width + tile.origin[1]) as isize);
                    IndirectGemm {
                        rows,
                        columns: (tile.extent[0] - 1) * tiling.row_stride() + tile.extent[1],
                        offsets: &offsets,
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
                        let (from, to) = ([tiling.plane(), tiling.row_stride(), 1], [height * width, width, 1]);
                        copy_planes(x.dtype(), (lines, from), (corner, to), [rows, tile.extent[0], tile.extent[1]]);
                    }
                }
            }
            Ok(())
        })
    }
}

/// The gradient of the weight, from the input and the gradient of the output.
pub(crate) fn weight_gradient(convolution: Conv2d, x: &Array, gradient: &Array) -> Result<Array> {
    let problem = Problem::new(convolution, x, gradient.sizes()[1]);
    assert!(gradient.layout().is_contiguous() && gradient.dtype() == x.dtype());
    assert!(gradient.sizes()[0] == problem.images && gradient.sizes()[2..] == problem.outputs);
    let parts = with_lane!(x.dtype(), float T => partial_gradients::<T>(&problem, gradient))?;
    let sizes: Sizes = parts.sizes()[1..].iter().copied().collect();
    let sum = super::reduce::reduce(Reduction::Sum, &parts, [0].into_iter().collect(), sizes, x.dtype())?;
    let [down, across] = convolution.axes;
    let sizes = [problem.groups * problem.filters, problem.channels, down.taps, across.taps];
    sum.view(|layout| layout.permute(&[0, 2, 1])).contiguous()?.reshape(sizes.into_iter().collect())
}

/// `[parts, groups, channels * taps, filters]`, where each part is summed over its own tiles, in order.
fn partial_gradients<T: Vectorizable>(problem: &Problem<'_>, gradient: &Array) -> Result<Array> {
    const MAX_PARTS: usize = 32;
    const MAX_ELEMENTS: usize = 1 << 20;
    let &Problem { x, ref tiling, images, groups, channels, filters, taps, outputs: [height, width] } = problem;
    let (dtype, tiles) = (x.dtype(), images * tiling.count());
    let parts = (MAX_ELEMENTS / (groups * channels * taps * filters)).clamp(1, MAX_PARTS).min(tiles);
    let splits = problem.splits(parts * groups, channels);
    let units = parts * groups * splits;
    let gradient = Shared::<T>::start_of(gradient);

    // SAFETY: each unit writes the taps of its own channels, replacing them for its first tile, and together they
    // cover the output. The offsets stay inside the patch and the transposed gradient.
    unsafe {
        let sizes = checked_sizes(&[parts, groups, channels * taps, filters])?;
        try_build::<T>(sizes, dtype, (units, problem.cost(units)), |units, out| {
            let max_channels = channels.div_ceil(splits);
            let mut patch = Patch::new(tiling, max_channels, x)?;
            let transposed = workspace(&[tiling.plane(), filters], dtype)?;
            let mut tap_offsets = try_with_capacity(max_channels * taps)?;
            tap_offsets.extend((0..max_channels * taps).map(|tap| tiling.tap_offset(tap)));
            let mut offsets = Vec::new();
            for unit in units {
                let (part_group, own) = (unit / splits, split_range(channels, unit % splits, splits));
                let own_tiles = split_range(tiles, part_group / groups, parts);
                for number in own_tiles.clone() {
                    let tile = tiling.tile(number % tiling.count());
                    let image_group = number / tiling.count() * groups + part_group % groups;
                    let left = patch.load::<T>(x, image_group * channels + own.start, own.len(), tile);

                    let corner = (image_group * filters * height + tile.origin[0]) * width + tile.origin[1];
                    let strides = [1, (height * width) as isize];
                    let from = transfer::Tile { start: gradient.at(corner as isize).cast(), dtype, strides };
                    let to = transfer::Tile::contiguous(transposed.start(), dtype, filters);
                    let [lines, length] = tile.lines(width);
                    for line in 0..lines {
                        transfer(from.row(line * width), to.row(line * length), [length, filters]);
                    }
                    offsets.clear();
                    let step = |(output, corner): (usize, usize)| [corner, output * filters].map(usize::cast_signed);
                    offsets.extend(tiling.window_offsets(tile).enumerate().map(step));
                    for (row_block, tap_offsets) in tap_offsets[..own.len() * taps].chunks(ROWS).enumerate() {
                        IndirectGemm {
                            rows: tap_offsets.len(),
                            columns: filters,
                            offsets: &offsets,
                            left: per_row(tap_offsets.len(), |row| left.add(tap_offsets[row])),
                            right: transposed.start().cast(),
                            initial: [T::of(0.0); ROWS],
                            out: out
                                .at((((part_group * channels + own.start) * taps + row_block * ROWS) * filters)
                                    as isize),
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
