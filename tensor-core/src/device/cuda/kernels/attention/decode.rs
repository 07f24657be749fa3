//! Attention for a single query, where the tensor-core kernels do not serve: in `f32`, or on an older GPU.
//!
//! The default would call cuBLASLt, whose kernels change with the number of keys. Here that number is only an argument,
//! so one graph serves every token of a generated text.

use super::rows::are_aligned;
use crate::device::{
    Array, Attention, AttentionOperands, AttentionSizes, Offer,
    cuda::{
        kernels::{
            VECTOR_BYTES,
            launch::{Launch, source},
            output,
        },
        runtime::Gpu,
    },
};

const WARP: usize = 32;
const WARPS_PER_BLOCK: usize = 4;
/// A lane keeps its columns of the result in registers.
const MAX_WIDTH: usize = 256;
/// The keys are shared out until each multiprocessor has about this many warps.
const WARPS_PER_SM: usize = 16;
/// One thread joins the shares of a column, so more would make that the slow part.
const MAX_SHARES: usize = 64;

/// The output, and an empty array: no kernel takes the gradients of this one.
pub(super) fn forward(gpu: &Gpu, attention: &Attention, operands: &AttentionOperands) -> Offer<[Array; 2]> {
    let AttentionOperands { query, key, value, mask } = operands;
    let sizes @ AttentionSizes { batch, heads, queries, depth, width, .. } = operands.sizes();
    let (dtype, keys) = (query.dtype(), attention.keys_seen(queries, sizes.keys));
    let has_contiguous_rows = [query, key, value].iter().all(|x| x.layout().strides()[3] == 1);
    let is_plain = mask.is_none() && attention.dropout.is_none();
    if queries > 1 || !is_plain || !has_contiguous_rows || width > MAX_WIDTH || batch.max(heads) > i32::MAX as usize {
        return Ok(None);
    }
    let vec_size = VECTOR_BYTES / dtype.itemsize();
    let loads_vectors = are_aligned(query) && are_aligned(key) && depth.is_multiple_of(vec_size);
    let share_count = (WARPS_PER_SM * gpu.multiprocessors() / (batch * heads)).clamp(1, MAX_SHARES);
    let shares = output(gpu, &[batch * heads * share_count, 2 + width], dtype.compute())?;
    let out = output(gpu, &[batch, heads, 1, width], dtype)?;
    let declare = |source| {
        let mut launch = Launch::new(gpu, source);
        launch.element("T", dtype).element("C", dtype.compute()).constant("WIDTH", width);
        launch.count("share_count", share_count);
        launch
    };

    let mut launch =
        declare(source!("thread_group.cuh", "attention/strided.cuh", "attention/decode.cuh" => "attention/decode.cu"));
    launch
        .block(WARPS_PER_BLOCK * WARP)
        .constant("VEC_SIZE", if loads_vectors { vec_size } else { 1 })
        .output("shares", &shares);
    launch.rows_input("q", query).rows_input("k", key).rows_input("v", value).float("scale", attention.scale);
    launch.count("heads", heads).count("group", sizes.group()).count("keys", keys).count("depth", depth);
    let mut merge = declare(source!("thread_group.cuh", "attention/decode.cuh" => "attention/decode_merge.cu"));
    merge.input("shares", &shares).output("out", &out).count("count", out.numel());
    // SAFETY: both results are new. The first kernel writes all the shares, which the second joins.
    unsafe {
        launch.count("count", shares.sizes()[0]).run_grid([shares.sizes()[0].div_ceil(WARPS_PER_BLOCK), 1, 1])?;
        merge.run_threads(out.numel())?;
    }
    Ok(Some([out, output(gpu, &[0], dtype)?]))
}
