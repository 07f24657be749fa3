//! The discrete Fourier transforms.

use super::{Norm, check_dtype};
use crate::{
    autograd::{Arg, Batch, Op, Sink, expect_tensors},
    device::{Array, Fft, FftKind, Input, Offer},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::{AxisSet, Sizes, axis, checked_sizes},
};

/// One of PyTorch's transforms, over any number of dims.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transform {
    Fft,
    Ifft,
    Rfft,
    Irfft,
    Hfft,
    Ihfft,
}

impl Transform {
    /// `hfft` and `ihfft` are the real transforms of the other direction, with the complex side conjugated.
    fn kind(self) -> FftKind {
        match self {
            Self::Fft => FftKind::Complex,
            Self::Ifft => FftKind::ComplexInverse,
            Self::Rfft | Self::Ihfft => FftKind::Real,
            Self::Irfft | Self::Hfft => FftKind::RealInverse,
        }
    }

    fn is_inverse(self) -> bool {
        matches!(self, Self::Ifft | Self::Irfft | Self::Ihfft)
    }
}

/// Declares a transform along one dim, and any forms of it along two and along any number.
macro_rules! transforms {
    ($($(#[$doc:meta])* $Transform:ident: $one:ident $(, $two:ident, $many:ident)?;)*) => {
        impl DynTensor {$(
            $(#[$doc])*
            pub fn $one(&self, n: Option<usize>, dim: isize, norm: Norm) -> Result<Self> {
                let s = n.as_ref().map(std::slice::from_ref);
                self.transformed(stringify!($one), Transform::$Transform, s, Some(&[dim]), norm)
            }
            $(
                #[doc = concat!("[`", stringify!($one), "`](Self::", stringify!($one), ") along two dims.")]
                pub fn $two(&self, s: Option<[usize; 2]>, dim: [isize; 2], norm: Norm) -> Result<Self> {
                    let s = s.as_ref().map(|s| &s[..]);
                    self.transformed(stringify!($two), Transform::$Transform, s, Some(&dim), norm)
                }

                #[doc = concat!("[`", stringify!($one), "`](Self::", stringify!($one), ") along any dims.")]
                #[doc = "Without `dim`, they are the last `s.len()`, or else all."]
                pub fn $many(&self, s: Option<&[usize]>, dim: Option<&[isize]>, norm: Norm) -> Result<Self> {
                    self.transformed(stringify!($many), Transform::$Transform, s, dim, norm)
                }
            )?
        )*}
    };
}

transforms! {
    /// The discrete Fourier transform along `dim`, which is first cut or padded with zeros to `n`.
    Fft: fft, fft2, fftn;
    /// The inverse of [`fft`](Self::fft).
    Ifft: ifft, ifft2, ifftn;
    /// The first `n / 2 + 1` bins of the [`fft`](Self::fft) of a real signal.
    Rfft: rfft, rfft2, rfftn;
    /// The inverse of [`rfft`](Self::rfft), as `n` real samples. Without `n`, `m` bins give `2 * (m - 1)`.
    Irfft: irfft, irfft2, irfftn;
    /// The `n` real bins of a signal with Hermitian symmetry, of which this is the first half. `n` is as for
    /// [`irfft`](Self::irfft).
    Hfft: hfft;
    /// The inverse of [`hfft`](Self::hfft).
    Ihfft: ihfft;
}

impl DynTensor {
    /// Runs `transform` as the op `name`.
    pub(crate) fn transformed(
        &self,
        name: &'static str,
        transform: Transform,
        lengths: Option<&[usize]>,
        dims: Option<&[isize]>,
        norm: Norm,
    ) -> Result<Self> {
        in_op(name, &[self], || {
            let (kind, dtype, rank) = (transform.kind(), self.dtype(), self.ndim());
            check_dtype(dtype)?;
            ensure!(kind != FftKind::Real || !dtype.is_complex(), DType, "needs a real input, not {dtype}");
            let axes = self.transformed_axes(lengths.map(<[usize]>::len), dims)?;
            let Some(&last) = axes.last() else {
                ensure!(kind == kind.complex(), Shape, "needs at least one dim to transform");
                return self.to_complex();
            };

            let mut sizes = self.sizes();
            if kind == FftKind::RealInverse {
                sizes[last] = sizes[last].saturating_sub(1) * 2;
            }
            axes.iter().zip(lengths.unwrap_or_default()).for_each(|(&axis, &length)| sizes[axis] = length);
            if let Some(axis) = axes.iter().find(|&&axis| sizes[axis] == 0) {
                bail!(Value, "the signal would have no points along dim {axis}");
            }
            checked_sizes(&sizes)?;
            let (length, points) = (sizes[last], axes.iter().map(|&axis| sizes[axis] as f64).product());
            sizes[last] = kind.sizes(length)[0];

            let x = self.cut_or_padded(sizes)?;
            let x = if kind == FftKind::Real || dtype.is_complex() { x } else { x.to_complex()? };
            let x = if transform == Transform::Hfft { x.conj()? } else { x };
            let axes_from_end = axes.iter().map(|axis| rank - 1 - axis).collect();
            let scale = norm.scale(points, transform.is_inverse());
            let y = Fft { kind, axes_from_end, length, scale }.apply([&x])?;
            if transform == Transform::Ihfft { y.conj() } else { Ok(y) }
        })
    }

    /// The axes for `dims`, and for so many `lengths`.
    fn transformed_axes(&self, lengths: Option<usize>, dims: Option<&[isize]>) -> Result<Sizes> {
        let rank = self.ndim();
        let Some(dims) = dims else {
            let count = lengths.unwrap_or(rank);
            ensure!(count <= rank, Shape, "there are {count} lengths, but only {rank} dims");
            return Ok((rank - count..rank).collect());
        };
        AxisSet::parse(dims, rank)?;
        let axes = dims.iter().map(|&dim| axis(dim, rank)).collect::<Result<Sizes>>()?;
        let count = lengths.unwrap_or(dims.len());
        ensure!(count == dims.len(), Shape, "needs one length for each of the dims {dims:?}, not {count}");
        Ok(axes)
    }

    /// Cuts the end of each dim, or pads it with zeros, to `sizes`, which must be [checked](checked_sizes).
    pub(super) fn cut_or_padded(&self, sizes: Sizes) -> Result<Self> {
        let mut x = self.alias();
        for (axis, &size) in sizes.iter().enumerate().filter(|&(axis, &size)| size < self.size()[axis]) {
            x = x.narrow(axis as isize, 0, size)?;
        }
        if x.sizes() == sizes {
            return Ok(x);
        }
        let amounts = sizes.iter().zip(x.size()).rev().flat_map(|(size, own)| [0, (size - own) as isize]);
        x.constant_pad_nd(&Vec::from_iter(amounts), 0)
    }
}

impl Op for Fft {
    fn grad_fn_name(&self) -> &'static str {
        match self.kind {
            FftKind::Complex | FftKind::ComplexInverse => "FftC2CBackward0",
            FftKind::Real => "FftR2CBackward0",
            FftKind::RealInverse => "FftC2RBackward0",
        }
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        match x.numel() {
            0 => Array::full(0, self.output_sizes(&x.array), self.kind.output_dtype(x.dtype()), x.device()),
            _ => self.run(&x.array),
        }
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.leading(self, inputs)
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, self.adjoint(&g)?)
    }
}

impl Fft {
    /// The adjoint of a transform is the opposite one. But the inverse real transform counts each bin that has a mirror
    /// image twice, and the forward one once.
    pub(super) fn adjoint(&self, g: &DynTensor) -> Result<DynTensor> {
        let opposite = Self { kind: self.kind.opposite(), ..*self };
        match self.kind {
            FftKind::Complex | FftKind::ComplexInverse => opposite.apply([g]),
            FftKind::Real => opposite.apply([&self.scale_mirrored_bins(g, 0.5)?]),
            FftKind::RealInverse => self.scale_mirrored_bins(&opposite.apply([g])?, 2.0),
        }
    }

    /// Multiplies the bins of a one-sided spectrum that have a mirror image by `factor`.
    fn scale_mirrored_bins(&self, spectrum: &DynTensor, factor: f64) -> Result<DynTensor> {
        let (rank, mirrored) = (spectrum.ndim(), (self.length - 1) / 2);
        let mut factors = DynTensor::ones(&[self.length / 2 + 1], spectrum.dtype().to_real(), spectrum.device())?;
        factors.array.write(|layout| layout.narrow(0, 1, mirrored, 1), Input::Scalar(factor.into()))?;
        spectrum.scale(&factors.view_along_axis(self.last_axis(rank), rank)?)
    }
}
