//! Products by quantised weights, and their dequantisation. See [`WeightFormat`] for how an array holds such a weight.
//!
//! [`formats`] unpacks each block format into one common form, over the vectors of [`words`]. [`product`] multiplies
//! that by [`activations`] of 8 bits. Weights that are plain [`floats`] are multiplied in `f32`.

mod activations;
mod fields;
mod floats;
mod formats;
mod product;
mod words;

use super::{Shared, build, matmul, workspace};
use crate::{
    device::{
        Array, WeightFormat,
        cpu::runtime::{half::LoadAs, threads, vector::Vectorizable},
    },
    dtype::DType,
    error::Result,
    layout::Sizes,
};
use activations::Activations;
use floats::{STRIP_ROWS, ThinProduct};
use formats::{BlockFormat, with_block_format};
use half::{bf16, f16};
use product::{TILE_ROWS, TileProduct};
use std::marker::PhantomData;
use words::{MAX_LANES, Portable, Rows};

/// With more rows than this, packing a weight of floats repays its cost.
const MAX_THIN_ROWS: usize = 16;

/// See [`FastPaths::quantized_linear`](crate::device::FastPaths::quantized_linear).
pub(crate) fn linear(format: WeightFormat, x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    match format {
        _ if format.has_blocks() => with_block_format!(format, F => by_blocks::<F, _>(x, weight, bias)),
        _ if x.sizes()[0] > MAX_THIN_ROWS => matmul::widening_linear(x, weight, bias),
        WeightFormat::F16 => by_floats::<f16>(x, weight, bias),
        WeightFormat::BF16 => by_floats::<bf16>(x, weight, bias),
        _ => by_floats::<f32>(x, weight, bias),
    }
}

/// What [`threads::split`] takes for `units` that each multiply so many `bytes` of weights by so many `rows`.
fn workload(units: usize, bytes: usize, rows: usize) -> (usize, usize) {
    let cost = bytes * (4 + rows) / 4;
    if rows > 1 {
        return (units, cost);
    }
    // One row is bound by memory, whose streams start slowly. So its chunks are larger, as long as each thread has one.
    let one_chunk_each = threads::get_num_threads() * threads::GRAINS_PER_CHUNK * threads::GRAIN;
    (units, cost.min((one_chunk_each / units).max(cost / 4)))
}

fn by_floats<W: LoadAs<f32>>(x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    let (rows, width, outputs) = (x.sizes()[0], x.sizes()[1], weight.sizes()[0]);
    let workload = workload(outputs.div_ceil(STRIP_ROWS), STRIP_ROWS * width * size_of::<W>(), rows);
    // SAFETY: the op has checked the operands' sizes, and each range of strips writes its own columns.
    unsafe {
        build::<f32>(Sizes::from_iter([rows, outputs]), DType::F32, workload, |strips, out| {
            f32::run(&ThinProduct::<W> {
                x: x.start().cast(),
                rows,
                width,
                weight: weight.start().cast(),
                outputs: strips.start * STRIP_ROWS..outputs.min(strips.end * STRIP_ROWS),
                bias: bias.map(|bias| bias.start().cast_const().cast()),
                out: out.at(0),
                out_stride: outputs,
            });
        })
    }
}

fn by_blocks<F: BlockFormat<N>, const N: usize>(x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    let (rows, outputs, blocks) = (x.sizes()[0], weight.sizes()[0], weight.sizes()[1]);
    let (tiles, strips) = (rows.div_ceil(TILE_ROWS), outputs.div_ceil(MAX_LANES));
    let (tile_rows, groups) = (rows.div_ceil(tiles), blocks * F::FORMAT.block_size() / (4 * N));
    let rounded = round_input::<N>(x, F::ZERO, tile_rows, groups)?;
    let workload = workload(tiles * strips, MAX_LANES * blocks * F::FORMAT.block_bytes(), tile_rows);
    // SAFETY: the op has checked the operands' sizes, and each unit writes one strip's columns in one tile's rows.
    unsafe {
        build::<f32>(Sizes::from_iter([rows, outputs]), DType::F32, workload, |units, out| {
            for tile in units.start / strips..units.end.div_ceil(strips) {
                let column = |unit: usize| (unit.saturating_sub(tile * strips) * MAX_LANES).min(outputs);
                let top = tile * tile_rows;
                words::run(&TileProduct::<F, N> {
                    x: rounded.start().cast::<Activations<N>>().add(top * groups),
                    tile_rows: tile_rows.min(rows - top),
                    weight: weight.start(),
                    blocks,
                    outputs: column(units.start)..column(units.end),
                    bias: bias.map(|bias| bias.start().cast_const().cast()),
                    out: out.at(0).add(top * outputs),
                    out_stride: outputs,
                    format: PhantomData,
                });
            }
        })
    }
}

/// Rounds each row of `x` into so many `groups`, and lays those out in tiles as [`TileProduct`] reads them.
fn round_input<const N: usize>(x: &Array, zero_point: i32, tile_rows: usize, groups: usize) -> Result<Array> {
    let (rows, width) = (x.sizes()[0], x.sizes()[1]);
    let rounded = workspace(&[rows, groups, size_of::<Activations<N>>() / size_of::<i32>()], DType::I32)?;
    let (x, out) = (x.as_slice::<f32>(), Shared::<Activations<N>>::start_of(&rounded));
    threads::split(rows.div_ceil(tile_rows), 2 * tile_rows * width, &|tiles| {
        for tile in tiles {
            let (top, height) = (tile * tile_rows, tile_rows.min(rows - tile * tile_rows));
            // SAFETY: this tile is inside the workspace, and is this call's.
            let out = unsafe { out.write(top * groups, height * groups) };
            for (row, values) in x[top * width..].chunks(width).take(height).enumerate() {
                Activations::round_row(values, zero_point, &mut out[row..], height);
            }
        }
    });
    Ok(rounded)
}

/// See [`Backend::dequantize`](crate::device::Backend::dequantize).
pub(crate) fn dequantize(format: WeightFormat, blocks: &Array, width: usize) -> Result<Array> {
    with_block_format!(format, F => dequantize_as::<F, _>(blocks, width))
}

fn dequantize_as<F: BlockFormat<N>, const N: usize>(blocks: &Array, width: usize) -> Result<Array> {
    let (rows, per_row, block_size) = (blocks.sizes()[0], blocks.sizes()[1], F::FORMAT.block_size());
    let bytes = blocks.as_slice::<u8>();
    // SAFETY: each block is read from its own bytes, and its groups cover its part of the result.
    unsafe {
        build::<f32>(Sizes::from_iter([rows, width]), DType::F32, (rows, 2 * width), |rows, out| {
            for (row, block) in rows.flat_map(|row| (0..per_row).map(move |block| (row, block))) {
                let start = bytes[(row * per_row + block) * F::FORMAT.block_bytes()..].as_ptr();
                F::unpack::<Portable<1>>(Rows { start, stride: 0 }, |position, group| {
                    let column = width.min(block * block_size + position * 4 * N);
                    let codes = group.codes.map(|word| word.0[0].to_le_bytes());
                    let out = out.write(row * width + column, width.min(column + 4 * N) - column);
                    for (slot, &code) in out.iter_mut().zip(codes.as_flattened()) {
                        let scaled = group.scale.0[0] * (i32::from(code) - F::ZERO) as f32;
                        slot.write(group.min.map_or(scaled, |min| scaled + min.0[0]));
                    }
                });
            }
        })
    }
}
