//! Softmax and the norms. A thread group computes the statistics of one row, and then scales the row.

use super::{
    builder::{KernelBuilder, ReduceSpec},
    launch::{Launch, Source, source},
    offset_calculator::OffsetCalculator,
    output,
    thread_group::ThreadGroup,
    vector_size,
};
use crate::{
    device::{Affine, Array, Input, NORM_STATISTICS, Norm, Reduction, SoftmaxKind, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
    layout::{Sizes, Strides},
    scalar::{Primitive, Rescaling},
};

/// Softmax along the middle axis of `[outer, length, inner]`, which is contiguous and not empty.
pub(crate) fn softmax(gpu: &Gpu, kind: SoftmaxKind, x: &Array) -> Result<Array> {
    let [outer, length, inner] = x.sizes()[..].try_into().expect("three axes");
    let out = output(gpu, x.sizes(), x.dtype())?;
    let vec_size = if inner == 1 { vector_size(x.dtype(), length, &[x]) } else { 1 };
    let threads =
        if inner == 1 { ThreadGroup::contiguous(length / vec_size) } else { ThreadGroup::interleaved(inner, length) };
    let mut launch = Launch::new(gpu, source!("thread_group.cuh" => "softmax.cu"));
    launch.element("T", x.dtype()).constant("VEC_SIZE", vec_size).constant("IS_LOG", kind == SoftmaxKind::Log);
    launch.input("x", x).output("out", &out).thread_group(threads).count("is_masked", kind == SoftmaxKind::Masked);
    launch.count("rows", outer * inner).count("length", length).count("inner", inner);
    // SAFETY: the rows cover both arrays, and `out` is new.
    unsafe { launch.run(threads.blocks(outer * inner)) }.map(|()| out)
}

/// Normalises each group of a contiguous `[outer, groups, inner]`. Also returns the statistics, `[groups, NORM_STATISTICS]`.
pub(crate) fn normalize(gpu: &Gpu, norm: Norm, x: &Array, weight: &Array, bias: &Array) -> Result<[Array; 2]> {
    let (out, moments) =
        (output(gpu, x.sizes(), x.dtype())?, output(gpu, &[x.sizes()[1], NORM_STATISTICS], DType::F64)?);
    let source = source!("offset_calculator.cuh", "thread_group.cuh" => "norm.cuh", "normalize.cu");
    let (mut launch, blocks) = by_group(gpu, source, norm, [x, weight, bias]);
    launch.input("bias", bias).output("out", &out).output("moments", &moments);
    let Rescaling { limit, boost } = Rescaling::of(x.dtype());
    launch.float("eps", norm.eps).float("limit", limit).float("boost", boost);
    // SAFETY: the groups cover the arrays, and the outputs are new.
    unsafe { launch.run(blocks) }.map(|()| [out, moments])
}

/// Returns the gradient of `x`, and those of the weight and the bias as the two rows of a matrix.
pub(crate) fn gradients(
    gpu: &Gpu,
    norm: Norm,
    x: &Array,
    weight: &Array,
    moments: &Array,
    g: &Array,
) -> Result<[Array; 2]> {
    let (dtype, groups, per_group) = (x.dtype(), x.sizes()[1], norm.affine == Affine::PerGroup);
    let (out, group_stats) =
        (output(gpu, x.sizes(), dtype)?, output(gpu, &[if per_group { 2 } else { 4 }, groups], dtype)?);
    let source = source!("offset_calculator.cuh", "thread_group.cuh" => "norm.cuh", "normalize_gradients.cu");
    let (mut launch, blocks) = by_group(gpu, source, norm, [x, weight, g]);
    launch.input("g", g).input("moments", moments).output("out", &out).output("group_stats", &group_stats);
    // SAFETY: the groups cover the arrays, and the outputs are new.
    unsafe { launch.run(blocks)? };
    if per_group {
        return Ok([out, group_stats]);
    }

    let grad_parameters = output(gpu, &[2, weight.numel()], dtype)?;
    let mut builder = KernelBuilder::over(gpu, x.layout());
    let [unit, origin, scale, shift] =
        [0, 1, 2, 3].map(|row| group_stats.view(|layout| layout.select(0, row).unsqueeze(1)));
    let [x, g, unit, origin, scale, shift] =
        [x, g, &unit, &origin, &scale, &shift].map(|array| builder.read(Input::Array(array), dtype));
    let deviation = builder.apply(Primitive::MulAdd, &[x, unit, origin]);
    let normalized = builder.apply(Primitive::MulAdd, &[deviation, scale, shift]);
    let terms = &[builder.apply(Primitive::Mul, &[normalized, g]), g];
    let results = &[0, 1].map(|row| grad_parameters.view(|layout| layout.select(0, row)));
    let axes = [0, 1].into_iter().collect();
    // SAFETY: the results are new.
    unsafe { builder.reduce(ReduceSpec { reduction: Reduction::Sum, axes, terms, results, divisor: 1 })? };
    Ok([out, grad_parameters])
}

/// Starts a launch with the parameters of `cu/norm.cuh`, and returns it with its number of blocks. `arrays` are `x`,
/// the weight, and one more input.
fn by_group<'a>(gpu: &'a Gpu, source: &'static Source, norm: Norm, arrays: [&Array; 3]) -> (Launch<'a>, usize) {
    let [x, weight, _] = arrays;
    let [outer, groups, inner] = x.sizes()[..].try_into().expect("three axes");
    let vec_size = vector_size(x.dtype(), inner, &arrays);
    let threads = ThreadGroup::contiguous(outer * inner / vec_size);
    let strides = Strides::from_iter([(groups * inner) as isize, 1]);
    let mut launch = Launch::new(gpu, source);
    launch
        .element("T", x.dtype())
        .constant("VEC_SIZE", vec_size)
        .constant("PER_GROUP", norm.affine == Affine::PerGroup);
    launch
        .input("x", x)
        .input("weight", weight)
        .count("is_centred", norm.is_centred)
        .constant("NORM_STATISTICS", NORM_STATISTICS);
    launch.thread_group(threads).count("groups", groups).count("inner", inner).count("count", outer * inner);
    launch
        .offset_calculators(&[("elements", &OffsetCalculator::row_major(Sizes::from_iter([outer, inner]), [strides]))]);
    (launch, threads.blocks(groups))
}
