//! Kernels that need a whole row at once: cumsum, argmax and argmin, and argsort.

use super::{
    launch::{Launch, source},
    output,
    thread_group::ThreadGroup,
};
use crate::{
    device::{Array, RowOp, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
};

/// See [`Backend::rows`](crate::device::Backend::rows).
pub(crate) fn rows(gpu: &Gpu, op: RowOp, x: &Array) -> Result<Array> {
    let (leading, &[length]) = x.sizes().split_last_chunk().expect("an axis");
    let sizes = [leading, &[op.width(length)]].concat();
    let out = output(gpu, &sizes, if let RowOp::Cumsum = op { x.dtype() } else { DType::I64 })?;
    match op {
        RowOp::Cumsum => return running_sums(gpu, x, length, &out).map(|()| out),
        RowOp::Extreme { largest } => arg_reduce(gpu, x, length, largest, &out)?,
        RowOp::Order { count, descending } => order(gpu, x, [length, count], descending, &out)?,
    }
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

/// Fills the new array `out`. Floats are added in `f64`, or an `f32` total would stall at 2^24.
pub(crate) fn running_sums(gpu: &Gpu, x: &Array, length: usize, out: &Array) -> Result<()> {
    const ITEMS_PER_THREAD: usize = 4;
    let chunks = Chunks::split(x.numel() / length, length, ITEMS_PER_THREAD);
    let total = if x.dtype().is_floating_point() { DType::F64 } else { DType::I64 };
    let scan = |out: &Array, only_totals: bool, carries: Option<&Array>| {
        let mut launch = Launch::new(gpu, source!("thread_group.cuh" => "scan.cu"));
        launch.element("Total", total).element("Out", out.dtype());
        launch.constant("ITEMS_PER_THREAD", ITEMS_PER_THREAD).constant("ONLY_TOTALS", only_totals);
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
    running_sums(gpu, &totals, chunks.per_row, &carries)?;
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

fn order(gpu: &Gpu, x: &Array, [length, count]: [usize; 2], descending: bool, out: &Array) -> Result<()> {
    /// The length of the runs that the first pass sorts, by comparing every pair.
    const FIRST_RUN: usize = 32;
    let (mut runs, mut sorted) = (None, FIRST_RUN);
    loop {
        let merged = (sorted < length).then(|| output(gpu, x.sizes(), DType::I64)).transpose()?;
        let mut launch = Launch::new(gpu, source!(=> "sort.cu"));
        launch.element("T", x.dtype()).input("x", x).count("rows", x.numel() / length).count("length", length);
        launch.count("count", count).count("descending", descending).input_as("runs", runs.as_ref(), DType::I64);
        launch.count("width", if runs.is_some() { sorted / 2 } else { sorted });
        launch
            .output("out", merged.as_ref().unwrap_or(out))
            .count("pitch", if merged.is_some() { length } else { count });
        // SAFETY: the order is strict, so each kept position has a place of its own in the new output.
        unsafe { launch.run_threads(x.numel())? };
        if merged.is_none() {
            return Ok(());
        }
        (runs, sorted) = (merged, 2 * sorted);
    }
}
