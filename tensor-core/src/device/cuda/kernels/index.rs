//! Gather, scatter, nonzero, and the bounds check of indices.

use super::{
    builder::{KernelBuilder, ReduceSpec},
    launch::{Launch, source},
    offset_calculator::OffsetCalculator,
    opaque_dtype, output,
    rows::{argsort, scan_into},
};
use crate::{
    device::{Array, Device, Input, Reduction, ScatterMode, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
    layout::{AxisSet, Layout, Sizes, Strides},
    scalar::Primitive,
};

/// See [`Backend::find_out_of_range`](crate::device::Backend::find_out_of_range). It synchronises with the GPU.
pub(crate) fn find_out_of_range(gpu: &Gpu, index: &Array, size: usize) -> Result<Option<i64>> {
    let (index, both) = (index.view(Layout::unexpanded), output(gpu, &[2], DType::I64)?);
    let mut builder = KernelBuilder::over(gpu, index.layout());
    // The maximum of -1 - i gives the minimum of i in the same launch. Unlike -i, it cannot overflow.
    let [value, minus_one] = [Input::Array(&index), Input::Scalar((-1).into())].map(|x| builder.read(x, DType::I64));
    let terms = &[value, builder.apply(Primitive::Sub, &[minus_one, value])];
    let results = &[0, 1].map(|which| both.view(|layout| layout.select(0, which)));
    // SAFETY: the results are new.
    unsafe {
        builder.reduce(ReduceSpec { reduction: Reduction::Max, axes: AxisSet::ALL, terms, results, divisor: 1 })?
    };
    let [largest, mirrored]: [i64; 2] = both.to(Device::Cpu)?.as_slice().try_into().expect("two totals");
    // SAFETY: these are the minimum and maximum of `index`.
    unsafe { index.note_bounds(Some(-1 - mirrored..=largest)) };
    Ok([largest, -1 - mirrored].into_iter().find(|&position| position as u64 >= size as u64))
}

/// See [`Backend::nonzero`](crate::device::Backend::nonzero). It synchronises to read the size of the result.
pub(crate) fn positions(gpu: &Gpu, mask: &Array) -> Result<Array> {
    let (count, sums) = (mask.numel(), output(gpu, &[mask.numel()], DType::I64)?);
    if count == 0 {
        return Ok(sums);
    }
    scan_into(gpu, Reduction::Sum, mask, count, &sums)?;
    let found: i64 = sums.view(|layout| layout.select(0, count - 1)).to(Device::Cpu)?.as_slice()[0];
    let out = output(gpu, &[found as usize], DType::I64)?;
    let mut launch = Launch::new(gpu, source!(=> "nonzero.cu"));
    launch.input("mask", mask).input("sums", &sums).output("out", &out).count("count", count);
    // SAFETY: each true element has its own sum, which is at most `found`.
    unsafe {
        launch.run_threads(if found == 0 { 0 } else { count })?;
        out.note_bounds(Some(0..=count as i64 - 1));
    }
    Ok(out)
}

/// Returns the strides of `array` with that of `axis` set to 0, and the stride of `axis`.
fn split_strides(array: &Array, axis: usize) -> (Strides, i64) {
    let mut strides = *array.layout().strides();
    let stride = std::mem::take(&mut strides[axis]);
    (strides, stride as i64)
}

/// See [`Backend::gather`](crate::device::Backend::gather).
pub(crate) fn gather(gpu: &Gpu, x: &Array, axis: usize, index: &Array) -> Result<Array> {
    let (out, dtype, (strides, stride)) =
        (output(gpu, index.sizes(), x.dtype())?, opaque_dtype(x.dtype()), split_strides(x, axis));
    let offsets = OffsetCalculator::row_major(*index.sizes(), [*index.layout().strides(), strides]);
    let mut launch = Launch::new(gpu, source!("offset_calculator.cuh" => "gather.cu"));
    launch.input_as("x", Some(x), dtype).input("index", index).output_as("out", Some(&out), dtype);
    launch.integer("stride", stride).count("count", out.numel()).offset_calculators(&[("offsets", &offsets)]);
    // SAFETY: the indices are in range, and `out` is new. It holds nothing but values of `x`.
    unsafe {
        launch.run_threads(out.numel())?;
        out.note_bounds(x.bounds());
    }
    Ok(out)
}

/// See [`Backend::scatter`](crate::device::Backend::scatter).
pub(crate) unsafe fn scatter(
    gpu: &Gpu,
    write: ScatterMode,
    out: &Array,
    axis: usize,
    index: &Array,
    source: &Array,
) -> Result<()> {
    let (mut sizes, length) = (*index.sizes(), index.sizes()[axis]);
    let is_atomic = write == ScatterMode::Add && matches!(out.dtype(), DType::I64 | DType::I32);
    let order = if is_atomic { None } else { argsort_if_few_rows(gpu, index, axis)? };
    let none: Strides = sizes.iter().map(|_| 0).collect();
    let (mut in_order, mut in_row) = (none, none);
    match &order {
        Some(order) => (in_order, in_row[axis]) = (split_strides(order, axis).0, 1),
        None if is_atomic => in_row[axis] = 1,
        None => sizes[axis] = 1,
    }
    let [(in_out, out_stride), (in_index, index_stride), (in_source, source_stride)] =
        [out, index, source].map(|array| split_strides(array, axis));
    let offsets = OffsetCalculator::row_major(sizes, [in_out, in_index, in_source, in_order, in_row]);

    let dtype = if write == ScatterMode::Add { out.dtype() } else { opaque_dtype(out.dtype()) };
    let mut launch = Launch::new(gpu, source!("offset_calculator.cuh" => "scatter.cu"));
    launch.element("T", dtype).constant("ADDS", write == ScatterMode::Add).constant("ATOMIC", is_atomic);
    launch.output_as("out", Some(out), dtype).integer("out_stride", out_stride);
    launch.input("index", index).integer("index_stride", index_stride).input_as("order", order.as_ref(), DType::I64);
    launch.input_as("source", Some(source), dtype).integer("source_stride", source_stride);
    launch.count("length", length).count("count", offsets.count()).offset_calculators(&[("offsets", &offsets)]);
    // SAFETY: the caller's promise, and the writes to an element are atomic or come from one thread.
    unsafe { launch.run_threads(offsets.count()) }
}

/// The stable argsort of `index` along `axis`, contiguous along that axis. Returns `None` if the rows are short or
/// many, since one thread for each row is then fast enough.
fn argsort_if_few_rows(gpu: &Gpu, index: &Array, axis: usize) -> Result<Option<Array>> {
    const SHORT_ROW: usize = 256;
    const MANY_ROWS: usize = 1024;
    let (mut distinct, length) = (index.layout().unexpanded(), index.sizes()[axis]);
    let mut sizes = *distinct.sizes();
    sizes[axis] = length;
    distinct = distinct.expand(sizes);
    if length <= SHORT_ROW || distinct.numel() / length >= MANY_ROWS {
        return Ok(None);
    }
    let axis_last: Sizes = (0..sizes.len()).filter(|&other| other != axis).chain([axis]).collect();
    let index_rows = index.view(|_| distinct.permute(&axis_last)).contiguous()?;
    let order = argsort(gpu, &index_rows, length, false)?;
    Ok(Some(order.view(|layout| layout.unpermute(&axis_last).expand(*index.sizes()))))
}
