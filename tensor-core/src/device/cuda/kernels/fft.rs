//! Gives cuFFT its signals in the one layout that it never restricts: contiguous, along the last axes.

use super::output;
use crate::{
    device::{
        Array, Backend, Fft, FftKind, Input,
        cuda::runtime::{FftProblem, FftType, Gpu},
    },
    dtype::DType,
    error::Result,
    layout::{Layout, Sizes},
};

/// See [`Fft::run`]. As in PyTorch, the result has the transformed axes last in memory.
pub(crate) fn fft(gpu: &Gpu, fft: &Fft, x: &Array) -> Result<Array> {
    let (kind, axes) = (fft.kind, fft.axes(x.sizes().len()));
    let along_others = |x: Array, others: &[usize]| {
        others.rchunks(FftProblem::MAX_RANK).try_fold(x, |x, group| {
            let length = x.sizes()[group[group.len() - 1]];
            transform(gpu, kind.complex(), x, group, length)
        })
    };
    let out = if kind == FftKind::RealInverse {
        // cuFFT's result is undefined unless the input has Hermitian symmetry, which is easy to give it along one axis.
        let (others, last) = axes.split_at(axes.len() - 1);
        transform(gpu, kind, along_others(x.clone(), others)?, last, fft.length)?
    } else {
        let (others, last) = axes.split_at(axes.len().saturating_sub(FftProblem::MAX_RANK));
        along_others(transform(gpu, kind, x.clone(), last, fft.length)?, others)?
    };
    if fft.scale != 1.0 {
        // SAFETY: `out` is new and dense.
        unsafe { gpu.scale_all(&[&out.as_reals()], &Array::full(fft.scale, Sizes::new(), DType::F64, x.device())?)? };
    }
    Ok(out)
}

/// One call of cuFFT, along at most three `axes`. The signal has `length` along the last of them.
fn transform(gpu: &Gpu, kind: FftKind, mut x: Array, axes: &[usize], length: usize) -> Result<Array> {
    let (rank, dtype) = (x.sizes().len(), x.dtype());
    let order: Sizes = (0..rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
    let may_overwrite = x.is_unshared();
    let mut x = x.view(|layout| layout.permute(&order));
    let is_aligned = x.start().addr().is_multiple_of(2 * dtype.to_real().itemsize());
    if !x.layout().is_contiguous() || !is_aligned || (kind == FftKind::RealInverse && !may_overwrite) {
        x = Array::filled(Input::Array(&x), Layout::contiguous(*x.sizes()), dtype, x.device())?;
    }
    if kind == FftKind::RealInverse {
        let [_, imaginary] = x.parts();
        let (count, step) = if length.is_multiple_of(2) { (2, length / 2) } else { (1, 1) };
        let real_bins = imaginary.layout().narrow(rank - 1, 0, count, step);
        // SAFETY: the buffer is this call's alone.
        unsafe { gpu.copy(Input::Scalar(0.into()), &imaginary, &real_bins)? };
    }

    let (mut sizes, mut lengths) = (*x.sizes(), [0; FftProblem::MAX_RANK]);
    sizes[rank - 1] = length;
    let (batch, signal) = sizes.split_at(rank - axes.len());
    lengths.iter_mut().zip(signal).for_each(|(length, &size)| *length = size as i64);
    let types = match (kind, dtype.to_real() == DType::F32) {
        (FftKind::Complex | FftKind::ComplexInverse, true) => FftType::C2C,
        (FftKind::Complex | FftKind::ComplexInverse, false) => FftType::Z2Z,
        (FftKind::Real, true) => FftType::R2C,
        (FftKind::Real, false) => FftType::D2Z,
        (FftKind::RealInverse, true) => FftType::C2R,
        (FftKind::RealInverse, false) => FftType::Z2D,
    };
    let problem = FftProblem { types, rank: axes.len(), lengths, batch: batch.iter().product() };
    sizes[rank - 1] = kind.sizes(length)[1];
    let out = output(gpu, &sizes, kind.output_dtype(dtype))?;
    // SAFETY: both are contiguous and aligned, `out` is new, and an input that cuFFT overwrites is this call's alone.
    unsafe { gpu.fft(&problem, kind.is_inverse(), [x.start().addr() as u64, out.address_to_write(out.layout())])? };
    Ok(out.view(|layout| layout.unpermute(&order)))
}
