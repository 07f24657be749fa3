//! Adds rows to a matrix in a wider type, with no wide copy of the matrix. An embedding's gradient is the usual case.

use super::{Shared, sparse};
use crate::{
    device::{
        Array, Offer, ScatterMode,
        cpu::runtime::{half::Half, threads},
    },
    dtype::DType,
};
use half::{bf16, f16};

/// See [`FastPaths::scatter_add`](crate::device::FastPaths::scatter_add). It serves only the adding of whole rows.
pub(crate) fn add_rows(target: &mut Array, axis: usize, index: &Array, source: &Array) -> Offer<()> {
    if sparse::can_scatter(ScatterMode::Add, target, axis, index, source) {
        target.make_writable()?;
        // SAFETY: the target is unshared, and still contiguous.
        return unsafe { sparse::scatter(ScatterMode::Add, target, index, source) }.map(Some);
    }
    let adds_rows = axis == 0 && index.sizes().len() == 2 && index.layout().strides()[1] == 0;
    let kernel = match target.dtype() {
        _ if !adds_rows || source.dtype() != target.dtype() || !target.layout().is_contiguous() => return Ok(None),
        DType::BF16 => add_runs::<bf16>,
        DType::F16 => add_runs::<f16>,
        _ => return Ok(None),
    };
    let (rows, source) = (index.view(|layout| layout.select(1, 0)).contiguous()?, source.contiguous()?);
    let order = rows.device().backend().argsort(&rows, 0, rows.numel(), false)?;
    let (rows, order) = (rows.as_slice::<i64>(), order.as_slice::<i64>());
    let runs = Vec::from_iter(order.chunk_by(|&one, &other| rows[one as usize] == rows[other as usize]));
    target.make_writable()?;
    // SAFETY: the target is unshared, and each run has a row of its own.
    threads::split(runs.len(), source.numel() / runs.len(), &|range| unsafe {
        kernel(target, rows, &source, &runs[range])
    });
    Ok(Some(()))
}

/// Each run lists the rows of `source` that go to one row of `target`.
///
/// # Safety
/// Nothing else uses those rows of `target`, whose strides are those of a contiguous matrix.
unsafe fn add_runs<H: Half>(target: &Array, rows: &[i64], source: &Array, runs: &[&[i64]]) {
    const BLOCK: usize = 512;
    let (width, stride, source) = (source.sizes()[1], target.sizes()[1], source.as_slice::<H>());
    for run in runs {
        let start = Shared::<H>::start_of(target).at(rows[run[0] as usize] as isize * stride as isize);
        // SAFETY: the caller's promise, and the op has checked the index and the width.
        let row = unsafe { std::slice::from_raw_parts_mut(start, width) };
        for (part, first) in row.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)) {
            let totals = &mut [-0.0; BLOCK][..part.len()];
            let terms = run.iter().map(|&position| &source[position as usize * width + first..]);
            for terms in [&*part].into_iter().chain(terms) {
                totals.iter_mut().zip(terms).for_each(|(total, term)| *total += f64::from(term.widened()));
            }
            part.iter_mut().zip(totals).for_each(|(element, total)| *element = H::rounded(*total as f32));
        }
    }
}
