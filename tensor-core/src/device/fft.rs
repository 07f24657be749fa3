//! The primitive of the Fourier transforms, for which each device calls a library.

use super::{Array, Kernels, cpu};
use crate::{dtype::DType, error::Result, layout::Sizes};

/// What a transform does along the last of its axes. Along the others it is complex, in the same direction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum FftKind {
    Complex,
    ComplexInverse,
    /// From `n` real samples to the `n / 2 + 1` bins that are not mirror images of others.
    Real,
    /// From those bins to the samples. It ignores the imaginary parts that a real signal cannot have.
    RealInverse,
}

impl FftKind {
    pub(crate) fn is_inverse(self) -> bool {
        matches!(self, Self::ComplexInverse | Self::RealInverse)
    }

    /// The complex transform in the same direction.
    pub(crate) fn complex(self) -> Self {
        if self.is_inverse() { Self::ComplexInverse } else { Self::Complex }
    }

    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::Complex => Self::ComplexInverse,
            Self::ComplexInverse => Self::Complex,
            Self::Real => Self::RealInverse,
            Self::RealInverse => Self::Real,
        }
    }

    /// The sizes of the input and of the output, for a signal of `length`.
    pub(crate) fn sizes(self, length: usize) -> [usize; 2] {
        match self {
            Self::Complex | Self::ComplexInverse => [length, length],
            Self::Real => [length, length / 2 + 1],
            Self::RealInverse => [length / 2 + 1, length],
        }
    }

    /// The dtype of the output, for an input of `dtype`.
    pub(crate) fn output_dtype(self, dtype: DType) -> DType {
        if self == Self::RealInverse { dtype.to_real() } else { dtype.to_complex().expect("f32, f64 or complex") }
    }
}

/// A discrete Fourier transform.
#[derive(Clone, Copy)]
pub(crate) struct Fft {
    pub(crate) kind: FftKind,
    /// Counted from the last, which is 0. There is at least one, and none is listed twice.
    pub(crate) axes_from_end: Sizes,
    /// The signal's length along the last axis in that list.
    pub(crate) length: usize,
    /// What the plain sums are multiplied by.
    pub(crate) scale: f64,
}

impl Fft {
    pub(crate) fn axes(&self, rank: usize) -> Sizes {
        self.axes_from_end.iter().map(|from_end| rank - 1 - from_end).collect()
    }

    pub(crate) fn last_axis(&self, rank: usize) -> usize {
        rank - 1 - self.axes_from_end[self.axes_from_end.len() - 1]
    }

    pub(crate) fn output_sizes(&self, x: &Array) -> Sizes {
        let mut sizes = *x.sizes();
        sizes[self.last_axis(x.sizes().len())] = self.kind.sizes(self.length)[1];
        sizes
    }

    /// Transforms `x`, which has any strides. It has the dtype and the size that the kind takes, and is not empty.
    pub(crate) fn run(&self, x: &Array) -> Result<Array> {
        match x.device().kernels() {
            Kernels::Cpu(_) => cpu::fft(self, x),
            #[cfg(feature = "cuda")]
            Kernels::Cuda(gpu) => super::cuda::fft(gpu, self, x),
        }
    }
}
