//! Reads and writes at positions that a tensor of indices gives.

use super::{
    launch::{Launch, source},
    moved_as, output,
    pass::{Fold, Pass},
    rows::{rows, running_sums},
    walk::Walk,
};
use crate::{
    device::{Array, Device, Input, Reduction, RowOp, Write, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
    layout::{AxisSet, Layout, Sizes, Strides},
    scalar::Primitive,
};

/// See [`Backend::find_out_of_range`](crate::device::Backend::find_out_of_range). It waits for the answer.
pub(crate) fn find_out_of_range(gpu: &Gpu, index: &Array, size: usize) -> Result<Option<i64>> {
    let (index, both) = (index.view(Layout::unexpanded), output(gpu, &[2], DType::I64)?);
    let mut pass = Pass::over(gpu, index.layout());
    // The largest of -1 - i gives the smallest i, and cannot overflow.
    let [value, minus_one] = [Input::Array(&index), Input::Scalar((-1).into())].map(|x| pass.read(x, DType::I64));
    let terms = &[value, pass.apply(Primitive::Sub, &[minus_one, value])];
    let results = &[0, 1].map(|which| both.view(|layout| layout.select(0, which)));
    // SAFETY: the results are new.
    unsafe { pass.fold(Fold { reduction: Reduction::Max, axes: AxisSet::ALL, terms, results, divisor: 1 })? };
    let [largest, mirrored]: [i64; 2] = both.to(Device::Cpu)?.as_slice().try_into().expect("two totals");
    // SAFETY: these are its extremes.
    unsafe { index.note_bounds(Some(-1 - mirrored..=largest)) };
    Ok([largest, -1 - mirrored].into_iter().find(|&position| position as u64 >= size as u64))
}

/// See [`Backend::positions`](crate::device::Backend::positions). It waits to learn how many there are.
pub(crate) fn positions(gpu: &Gpu, mask: &Array) -> Result<Array> {
    let (count, sums) = (mask.numel(), output(gpu, &[mask.numel()], DType::I64)?);
    if count == 0 {
        return Ok(sums);
    }
    running_sums(gpu, mask, count, &sums)?;
    let found: i64 = sums.view(|layout| layout.select(0, count - 1)).to(Device::Cpu)?.as_slice()[0];
    let out = output(gpu, &[found as usize], DType::I64)?;
    let mut launch = Launch::new(gpu, source!(=> "positions.cu"));
    launch.input("mask", mask).input("sums", &sums).output("out", &out).count("count", count);
    // SAFETY: each true element has its own sum, which is at most `found`.
    unsafe {
        launch.run_threads(if found == 0 { 0 } else { count })?;
        out.note_bounds(Some(0..=count as i64 - 1));
    }
    Ok(out)
}

/// An array's strides, with that of `axis` taken out.
fn split_off(array: &Array, axis: usize) -> (Strides, i64) {
    let mut strides = *array.layout().strides();
    let step = std::mem::take(&mut strides[axis]);
    (strides, step as i64)
}

/// See [`Backend::gather`](crate::device::Backend::gather).
pub(crate) fn gather(gpu: &Gpu, x: &Array, axis: usize, index: &Array) -> Result<Array> {
    let (out, dtype, (strides, step)) =
        (output(gpu, index.sizes(), x.dtype())?, moved_as(x.dtype()), split_off(x, axis));
    let walk = Walk::row_major(*index.sizes(), [*index.layout().strides(), strides]);
    let mut launch = Launch::new(gpu, source!("walk.cuh" => "gather.cu"));
    launch.input_as("x", Some(x), dtype).input("index", index).output_as("out", Some(&out), dtype);
    launch.integer("step", step).count("count", out.numel()).walks(&[("walk", &walk)]);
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
    write: Write,
    out: &Array,
    axis: usize,
    index: &Array,
    source: &Array,
) -> Result<()> {
    let (mut sizes, length) = (*index.sizes(), index.sizes()[axis]);
    let is_atomic = write == Write::Add && matches!(out.dtype(), DType::I64 | DType::I32);
    let order = if is_atomic { None } else { order_if_worth_it(gpu, index, axis)? };
    let none: Strides = sizes.iter().map(|_| 0).collect();
    let (mut in_order, mut place) = (none, none);
    match &order {
        Some(order) => (in_order, place[axis]) = (split_off(order, axis).0, 1),
        None if is_atomic => place[axis] = 1,
        None => sizes[axis] = 1,
    }
    let [(in_out, out_step), (in_index, index_step), (in_source, source_step)] =
        [out, index, source].map(|array| split_off(array, axis));
    let walk = Walk::row_major(sizes, [in_out, in_index, in_source, in_order, place]);

    let dtype = if write == Write::Add { out.dtype() } else { moved_as(out.dtype()) };
    let mut launch = Launch::new(gpu, source!("walk.cuh" => "scatter.cu"));
    launch.element("T", dtype).constant("ADDS", write == Write::Add).constant("ATOMIC", is_atomic);
    launch.output_as("out", Some(out), dtype).integer("out_step", out_step);
    launch.input("index", index).integer("index_step", index_step).input_as("order", order.as_ref(), DType::I64);
    launch.input_as("source", Some(source), dtype).integer("source_step", source_step);
    launch.count("length", length).count("count", walk.count()).walks(&[("walk", &walk)]);
    // SAFETY: the caller's promise, and the writes to a place are atomic or come from one thread.
    unsafe { launch.run_threads(walk.count()) }
}

/// The stable order of `index` along `axis`, in which it is contiguous, if there are too few lines for their length.
fn order_if_worth_it(gpu: &Gpu, index: &Array, axis: usize) -> Result<Option<Array>> {
    const SHORT_LINE: usize = 256;
    const MANY_LINES: usize = 1024;
    let (mut distinct, length) = (index.layout().unexpanded(), index.sizes()[axis]);
    let mut sizes = *distinct.sizes();
    sizes[axis] = length;
    distinct = distinct.expand(sizes);
    if length <= SHORT_LINE || distinct.numel() / length >= MANY_LINES {
        return Ok(None);
    }
    let axis_last: Sizes = (0..sizes.len()).filter(|&other| other != axis).chain([axis]).collect();
    let lines = index.view(|_| distinct.permute(&axis_last)).contiguous()?;
    let order = rows(gpu, RowOp::Order { count: length, descending: false }, &lines)?;
    Ok(Some(order.view(|layout| layout.unpermute(&axis_last).expand(*index.sizes()))))
}
