//! Kernels that need a whole row at once: scans, argmax and argmin.

use super::{
    builder::combiner,
    launch::{Launch, source},
    output,
    thread_group::ThreadGroup,
};
use crate::{
    device::{Array, Reduction, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
};

/// The running `reduction` along the last axis.
pub(crate) fn scan(gpu: &Gpu, reduction: Reduction, x: &Array) -> Result<Array> {
    let out = output(gpu, x.sizes(), x.dtype())?;
    scan_into(gpu, reduction, x, x.sizes()[x.sizes().len() - 1], &out).map(|()| out)
}

/// The position of the first maximum or minimum along the last axis, or of the first NaN.
pub(crate) fn arg_extreme(gpu: &Gpu, reduction: Reduction, x: &Array) -> Result<Array> {
    positions(gpu, x, 1, &|length, out| arg_reduce(gpu, x, length, reduction == Reduction::Max, out))
}

/// Returns `count` positions for each row of `x`. `fill` gets the length of a row and the array to write them to.
pub(super) fn positions(
    gpu: &Gpu,
    x: &Array,
    count: usize,
    fill: &dyn Fn(usize, &Array) -> Result<()>,
) -> Result<Array> {
    let (leading, &[length]) = x.sizes().split_last_chunk().expect("an axis");
    let out = output(gpu, &[leading, &[count]].concat(), DType::I64)?;
    fill(length, &out)?;
    // SAFETY: each is a position in a row.
    unsafe { out.note_bounds(Some(0..=length as i64 - 1)) };
    Ok(out)
}

/// Rows split into enough chunks to keep the GPU busy, with a thread group for each chunk.
#[derive(Clone, Copy)]
struct Chunks {
    threads: ThreadGroup,
    rows: usize,
    per_row: usize,
    span: usize,
}

impl Chunks {
    /// Splits `rows` rows of `length`, for a kernel in which each thread loads `items_per_thread` elements at a time.
    fn split(rows: usize, length: usize, items_per_thread: usize) -> Self {
        let loads = length.div_ceil(items_per_thread);
        let threads = ThreadGroup::contiguous(loads);
        let span = length.div_ceil(threads.chunks(rows, loads));
        Self { threads, rows, per_row: length.div_ceil(span), span }
    }

    /// # Safety
    /// As for [`Launch::run`].
    unsafe fn run(self, launch: &mut Launch<'_>) -> Result<()> {
        let total_chunks = self.rows * self.per_row;
        launch
            .thread_group(self.threads)
            .count("total_chunks", total_chunks)
            .count("chunks", self.per_row)
            .count("span", self.span);
        // SAFETY: the caller's promise.
        unsafe { launch.run(self.threads.blocks(total_chunks)) }
    }
}

/// Fills the new array `out`. Floats are accumulated in `f64`, since an `f32` sum would stall at 2^24.
pub(crate) fn scan_into(gpu: &Gpu, reduction: Reduction, x: &Array, length: usize, out: &Array) -> Result<()> {
    const ITEMS_PER_THREAD: usize = 4;
    // The product of a later part of a row can overflow where the running product does not, as after a 0. So one
    // thread multiplies all of a row of floats in order, one element at a time.
    let (rows, is_sequential) = (x.numel() / length, reduction == Reduction::Product && x.dtype().is_floating_point());
    let (items_per_thread, chunks) = match is_sequential {
        true => (1, Chunks { threads: ThreadGroup::contiguous(1), rows, per_row: 1, span: length }),
        false => (ITEMS_PER_THREAD, Chunks::split(rows, length, ITEMS_PER_THREAD)),
    };
    let total = if x.dtype().is_floating_point() { DType::F64 } else { DType::I64 };
    let scan = |out: &Array, only_totals: bool, carries: Option<&Array>| {
        let mut launch = Launch::new(gpu, source!("thread_group.cuh" => "scan.cu"));
        launch.element("Total", total).element("Out", out.dtype());
        launch.alias("Op", combiner(reduction));
        launch.constant("ITEMS_PER_THREAD", items_per_thread).constant("ONLY_TOTALS", only_totals);
        launch.input("x", x).input_as("carries", carries, total).output("out", out).count("length", length);
        // SAFETY: the chunks cover `x`, and `out` is new, with room for each element or each chunk.
        unsafe { chunks.run(&mut launch) }
    };
    if chunks.per_row == 1 {
        return scan(out, false, None);
    }
    let per_chunk = || output(gpu, &[chunks.rows, chunks.per_row], total);
    let (totals, carries) = (per_chunk()?, per_chunk()?);
    scan(&totals, true, None)?;
    scan_into(gpu, reduction, &totals, chunks.per_row, &carries)?;
    scan(out, false, Some(&carries))
}

fn arg_reduce(gpu: &Gpu, x: &Array, length: usize, largest: bool, out: &Array) -> Result<()> {
    let (mut shortlist, mut count) = (None, length);
    loop {
        let chunks = Chunks::split(out.numel(), count, 1);
        let winners =
            (chunks.per_row > 1).then(|| output(gpu, &[chunks.rows, chunks.per_row], DType::I64)).transpose()?;
        let mut launch = Launch::new(gpu, source!("thread_group.cuh" => "arg_reduce.cu"));
        launch.element("T", x.dtype()).constant("LARGEST", largest).input("x", x).count("length", length);
        launch.input_as("shortlist", shortlist.as_ref(), DType::I64).count("count", count);
        // SAFETY: candidates are positions in a row, and the output is new, with room for each chunk.
        unsafe { chunks.run(launch.output("out", winners.as_ref().unwrap_or(out)))? };
        if winners.is_none() {
            return Ok(());
        }
        (shortlist, count) = (winners, chunks.per_row);
    }
}
