//! Quantised weights: unpacking them, and their product with a few rows, which reads each weight once, as it is stored.

use super::{
    VECTOR_BYTES,
    launch::{Launch, source},
    output, vector_size,
};
use crate::{
    device::{Array, Input, Offer, WeightFormat, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
    layout::Layout,
};

/// The weights that a thread unpacks at a time.
const PART: usize = 16;
/// The elements of the input that share a scale.
const GROUP: usize = 32;
/// With more rows, arithmetic takes longer than reading the weight, and cuBLASLt is the faster.
const MAX_ROWS: usize = 8;
/// The rows that a warp multiplies together, if there are several.
const ROWS_PER_WARP: usize = 4;
const WARPS_PER_BLOCK: usize = 4;
const WARP: usize = 32;
/// The first GPUs with `dp4a`.
const MIN_CAPABILITY: usize = 61;

/// See [`Backend::dequantize`](crate::device::Backend::dequantize).
pub(crate) fn dequantize(gpu: &Gpu, format: WeightFormat, blocks: &Array, width: usize) -> Result<Array> {
    let (blocks, out) = (aligned(format, blocks)?, output(gpu, &[blocks.sizes()[0], width], DType::F32)?);
    let parts = blocks.sizes()[0] * blocks.sizes()[1] * format.block_size() / PART;
    let mut launch = Launch::new(gpu, source!("quantized/formats.cuh" => "quantized/dequantize.cu"));
    launch.alias("Format", name_of(format)).input("blocks", &blocks).output("out", &out);
    launch.count("count", parts).count("blocks_per_row", blocks.sizes()[1]).count("width", width);
    // SAFETY: the result is new, and the blocks cover it.
    unsafe { launch.run_threads(parts) }.map(|()| out)
}

/// See [`FastPaths::quantized_linear`](crate::device::FastPaths::quantized_linear).
pub(crate) fn linear(gpu: &Gpu, format: WeightFormat, x: &Array, weight: &Array, bias: Option<&Array>) -> Offer {
    let (rows, columns, width) = (x.sizes()[0], weight.sizes()[0], weight.sizes()[1] * format.block_size());
    // The kernels index the input with an `int`.
    if rows > MAX_ROWS || rows * width >= 1 << 30 || (format.has_blocks() && gpu.capability() < MIN_CAPABILITY) {
        return Ok(None);
    }
    let (weight, out) = (aligned(format, weight)?, output(gpu, &[rows, columns], DType::F32)?);
    let rounded = format.has_blocks().then(|| quantize_input(gpu, x, width)).transpose()?;
    let mut launch;
    if let Some([words, scales]) = &rounded {
        let source =
            source!("thread_group.cuh", "quantized/formats.cuh" => "quantized/block_dot.cuh", "quantized/few_rows.cu");
        launch = Launch::new(gpu, source);
        launch.alias("Format", name_of(format)).input("x", words).input("scales", scales);
    } else {
        launch = Launch::new(gpu, source!("thread_group.cuh" => "quantized/float_dot.cuh", "quantized/few_rows.cu"));
        launch.constant("VEC_SIZE", vector_size(weight.dtype(), width, &[x, &weight])).input("x", x);
    }
    let rows_per_warp = if rows == 1 { 1 } else { ROWS_PER_WARP };
    launch.block(WARPS_PER_BLOCK * WARP).constant("ROWS", rows_per_warp);
    launch.input("weight", &weight).input_as("bias", bias, DType::F32).output("out", &out);
    launch.count("rows", rows).count("columns", columns).count("width", width);
    // SAFETY: the result is new, and each row of the input is as long as one of the weight.
    unsafe { launch.run_grid([columns.div_ceil(WARPS_PER_BLOCK), rows.div_ceil(rows_per_warp), 1]) }?;
    Ok(Some(out))
}

/// The rows of `x` as signed bytes, four to a word and padded to `width`, and the scale of each group.
fn quantize_input(gpu: &Gpu, x: &Array, width: usize) -> Result<[Array; 2]> {
    let groups = x.sizes()[0] * width / GROUP;
    let (words, scales) = (output(gpu, &[groups, GROUP / 4], DType::I32)?, output(gpu, &[groups], DType::F32)?);
    let mut launch = Launch::new(gpu, source!("thread_group.cuh" => "quantized/quantize_input.cu"));
    launch.input("x", x).output("words", &words).output("scales", &scales).count("width", x.sizes()[1]);
    launch.count("count", groups).count("groups_per_row", width / GROUP);
    // SAFETY: the results are new.
    unsafe { launch.run_threads(words.numel()) }.map(|()| [words, scales])
}

/// The kernels take each block to be as aligned as its size allows. Only a slice of other bytes may need the copy.
fn aligned(format: WeightFormat, weight: &Array) -> Result<Array> {
    let alignment = 1 << (format.block_bytes() | VECTOR_BYTES).trailing_zeros();
    if weight.start().addr().is_multiple_of(alignment) {
        return Ok(weight.view(Layout::clone));
    }
    Array::filled(Input::Array(weight), Layout::contiguous(*weight.sizes()), weight.dtype(), weight.device())
}

/// The type in `cu/quantized/formats.cuh`.
fn name_of(format: WeightFormat) -> &'static str {
    match format {
        WeightFormat::Q8_0 => "Q8_0",
        WeightFormat::Q4_0 => "Q4_0",
        WeightFormat::Q4_1 => "Q4_1",
        WeightFormat::Q5_0 => "Q5_0",
        WeightFormat::Q5_1 => "Q5_1",
        WeightFormat::Q4_K => "Q4_K",
        WeightFormat::Q5_K => "Q5_K",
        WeightFormat::Q6_K => "Q6_K",
        WeightFormat::F32 | WeightFormat::F16 | WeightFormat::BF16 => unreachable!("{format} has no blocks"),
    }
}
