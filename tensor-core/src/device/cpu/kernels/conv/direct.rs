//! Convolution and the gradient of its weight, as an [`IndirectGemm`] over one input [`Patch`] at a time, with no
//! im2col matrix. Halves are widened a patch at a time.

use super::{
    Images, Problem,
    patch::{Patch, copy_planes},
    split_range,
};
use crate::{
    device::{
        Array,
        cpu::{
            kernels::{
                Shared,
                matmul::indirect::{IndirectGemm, ROWS, per_row},
                transfer::{Tile, repack},
                try_build, workspace,
            },
            runtime::vector::Vectorizable,
        },
    },
    error::{Result, try_with_capacity},
    layout::checked_sizes,
    scalar::with_lane,
};
use std::num::Wrapping;
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
pub(super) fn convolve(problem: &Problem<'_>, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    // The few filters are read again for every patch, so they are widened once.
    let compute = weight.dtype().compute();
    let (weight, bias) = (weight.contiguous_as(compute)?, bias.map(|bias| bias.contiguous_as(compute)).transpose()?);
    with_lane!(compute, T => forward::<T>(problem, &weight, bias.as_ref()); F32 f32, F64 f64, I64 Wrapping<i64>)
}

fn forward<T: Vectorizable>(problem: &Problem<'_>, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    let &Problem { x, images, groups, channels, filters, outputs: [_, width], .. } = problem;
    let (tiling, dtype, compute) = (&problem.tiling(), x.dtype(), weight.dtype());
    let (sizes, depth) = (checked_sizes(&problem.output_sizes())?, channels * problem.taps);
    let mut offsets = try_with_capacity(depth)?;
    offsets.extend((0..depth).map(|tap| [tap as isize, tiling.tap_offset(tap) as isize]));
    let (weight, bias) = (Shared::<T>::start_of(weight), bias.map(Shared::<T>::start_of));
    let (tiles, row_blocks) = (images * groups * tiling.count(), filters.div_ceil(ROWS));
    let splits = problem.splits(tiles, row_blocks);

    // SAFETY: each unit writes one tile of its own filters, and together they cover the output. What a tap reads lies
    // in the patch, and `lines` has room for `ROWS` planes.
    unsafe {
        try_build::<u8>(sizes, dtype, (tiles * splits, problem.cost(tiles * splits)), |units, out| {
            let mut patch = Patch::new(tiling, channels, problem)?;
            let lines = workspace(&[ROWS, tiling.plane()], compute)?;
            let (lines, out) =
                (Tile::contiguous(lines.start(), compute, tiling.row_stride()), Images::new(out.at(0), x, &sizes));
            for unit in units {
                let (tile, image_group) = (tiling.tile(unit / splits % tiling.count()), unit / splits / tiling.count());
                let (image, group) = (image_group / groups, image_group % groups);
                let right = patch.load::<T>(image, group * channels..(group + 1) * channels, tile);
                // The product also computes the gaps between the patch's rows, which are not part of the result.
                let has_gaps = tile.extent[0] > 1 && [tiling.row_stride(), width] != [tile.extent[1]; 2];
                let is_staged = has_gaps || dtype != compute;
                for row_block in split_range(row_blocks, unit % splits, splits) {
                    let (first, rows) = (group * filters + row_block * ROWS, ROWS.min(filters - row_block * ROWS));
                    let corner = Tile::contiguous(out.at(image, first, tile.origin).start, dtype, width);
                    IndirectGemm {
                        rows,
                        columns: (tile.extent[0] - 1) * tiling.row_stride() + tile.extent[1],
                        offsets: &offsets,
                        left: per_row(rows, |row| weight.at(((first + row) * depth) as isize).cast_const()),
                        right,
                        initial: per_row(rows, |row| {
                            bias.as_ref().map_or(T::of(0.0), |bias| bias.read(first + row, 1)[0])
                        }),
                        out: if is_staged { lines } else { corner }.start.cast(),
                        out_stride: if is_staged { tiling.plane() } else { out.channel_stride() },
                        accumulates: false,
                    }
                    .multiply();
                    if is_staged {
                        let counts = [rows, tile.extent[0], tile.extent[1]];
                        copy_planes((lines, tiling.plane()), (corner, out.channel_stride()), counts);
                    }
                }
            }
            Ok(())
        })
    }
}

/// `[parts, groups, channels * taps, filters]`, where each part is summed over its own tiles, in order.
#[on_demand(unoptimized)]
pub(super) fn partial_gradients(problem: &Problem<'_>, gradient: &Array) -> Result<Array> {
    with_lane!(gradient.dtype().compute(), float T => sum_by_parts::<T>(problem, gradient))
}

fn sum_by_parts<T: Vectorizable>(problem: &Problem<'_>, gradient: &Array) -> Result<Array> {
    let &Problem { x, images, groups, channels, filters, taps, outputs: [_, width], .. } = problem;
    let (tiling, dtype) = (&problem.tiling(), x.dtype().compute());
    let tiles = images * tiling.count();
    let parts = problem.gradient_parts(tiles);
    let splits = problem.splits(parts * groups, channels);
    let units = parts * groups * splits;
    let gradient = Images::of(gradient);

    // SAFETY: each unit writes the taps of its own channels, replacing them for its first tile, and together they
    // cover the output. The offsets stay inside the patch and the transposed gradient.
    unsafe {
        let sizes = checked_sizes(&[parts, groups, channels * taps, filters])?;
        try_build::<T>(sizes, dtype, (units, problem.cost(units)), |units, out| {
            let max_channels = channels.div_ceil(splits);
            let mut patch = Patch::new(tiling, max_channels, problem)?;
            let transposed = workspace(&[tiling.plane(), filters], dtype)?;
            let mut tap_offsets = try_with_capacity(max_channels * taps)?;
            tap_offsets.extend((0..max_channels * taps).map(|tap| tiling.tap_offset(tap)));
            let mut offsets = Vec::new();
            for unit in units {
                let (part_group, own) = (unit / splits, split_range(channels, unit % splits, splits));
                let own_tiles = split_range(tiles, part_group / groups, parts);
                for number in own_tiles.clone() {
                    let tile = tiling.tile(number % tiling.count());
                    let (image, group) = (number / tiling.count(), part_group % groups);
                    let left = patch.load::<T>(image, group * channels + own.start..group * channels + own.end, tile);

                    let from = gradient.at(image, group * filters, tile.origin).transposed();
                    let to = Tile::contiguous(transposed.start(), dtype, filters);
                    let [lines, length] = tile.lines(width);
                    for line in 0..lines {
                        repack(from.row(line * width), to.row(line * length), [length, filters]);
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
