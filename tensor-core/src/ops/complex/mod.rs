//! Complex tensors: to and from their parts, and the ops that only they need.

mod products;

use super::elementwise::complex::{Function, functions};
use crate::{
    autograd::{Arg, Batch, Op, Sink, expect_tensors},
    device::{Array, Offer},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op, in_view_op},
    error::{Result, ensure, error},
    layout::MAX_RANK,
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Complex numbers with these parts, which are `f32` or `f64`, and broadcast.
    pub fn complex(real: &Self, imag: &Self) -> Result<Self> {
        in_op("complex", &[real, imag], || real.joined_with(imag, &functions::COMPLEX, "ComplexBackward0"))
    }

    /// Complex numbers with these absolute values and angles, which are `f32` or `f64`, and broadcast.
    pub fn polar(abs: &Self, angle: &Self) -> Result<Self> {
        in_op("polar", &[abs, angle], || abs.joined_with(angle, &functions::POLAR, "PolarBackward0"))
    }

    /// `f32`s or `f64`s as complex numbers of the same precision. A complex tensor stays as it is.
    #[track_caller]
    pub fn to_complex(&self) -> Result<Self> {
        self.to_dtype(in_op("to_complex", &[self], || complex_dtype(self.dtype().to_real()))?)
    }

    /// A view of the real parts. A real tensor stays as it is.
    #[track_caller]
    pub fn real(&self) -> Result<Self> {
        in_view_op("real", self, || if self.dtype().is_complex() { View::Real.apply([self]) } else { Ok(self.alias()) })
    }

    /// A view of the imaginary parts of a complex tensor.
    #[track_caller]
    pub fn imag(&self) -> Result<Self> {
        in_view_op("imag", self, || View::Imaginary.apply([self]))
    }

    /// A view of a complex tensor with one more dim, which holds each real part and its imaginary part.
    #[track_caller]
    pub fn view_as_real(&self) -> Result<Self> {
        in_view_op("view_as_real", self, || View::Pairs.apply([self]))
    }

    /// Undoes [`view_as_real`](Self::view_as_real). Where PyTorch refuses the strides, this copies.
    #[track_caller]
    pub fn view_as_complex(&self) -> Result<Self> {
        in_view_op("view_as_complex", self, || View::Complex.apply([self]))
    }

    /// The complex conjugates. A real tensor stays as it is.
    pub fn conj(&self) -> Result<Self> {
        in_op("conj", &[self], || match self.dtype().is_complex() {
            true => functions::CONJ.call("ConjBackward0", &[self]),
            false => Ok(self.snapshot()),
        })
    }

    /// The conjugate transpose of the last two dims.
    #[doc(alias("mH", "H"))]
    #[track_caller]
    pub fn adjoint(&self) -> Result<Self> {
        in_view_op("adjoint", self, || {
            ensure!(self.ndim() >= 2, Shape, "needs at least 2 dims; for a vector, use `conj`");
            self.conj()?.transpose(-2, -1)
        })
    }

    /// The angle of each complex number or float, from -π to π.
    pub fn angle(&self) -> Result<Self> {
        in_op("angle", &[self], || {
            Class::FloatOrComplex.check(self.dtype())?;
            match self.dtype().is_complex() {
                true => functions::ANGLE.call("AngleBackward0", &[self]),
                // `sign` keeps the graph, with a gradient of 0, but takes NaN for 0.
                false => {
                    (self.sign()?.clamp_max(0)?.abs()? * std::f64::consts::PI)?.masked_fill(&self.isnan()?, f64::NAN)
                }
            }
        })
    }

    /// Each element over its absolute value, or 0 at 0. For a real tensor it is [`sign`](Self::sign).
    pub fn sgn(&self) -> Result<Self> {
        in_op("sgn", &[self], || match self.dtype().is_complex() {
            true => functions::SGN.call("SgnBackward0", &[self]),
            false => self.sign(),
        })
    }

    /// Multiplies a complex tensor by a real one of the same precision, with broadcasting.
    pub fn scale(&self, factors: &Self) -> Result<Self> {
        in_op("scale", &[self, factors], || self.with_real(factors, &functions::SCALE, "MulBackward0"))
    }

    /// Divides a complex tensor by a real one of the same precision, with broadcasting.
    pub fn unscale(&self, divisors: &Self) -> Result<Self> {
        in_op("unscale", &[self, divisors], || self.with_real(divisors, &functions::UNSCALE, "DivBackward0"))
    }

    /// The inner product of two vectors, of which the first is conjugated.
    pub fn vdot(&self, other: &Self) -> Result<Self> {
        in_op("vdot", &[self, other], || self.conj()?.dot(other))
    }

    fn joined_with(&self, other: &Self, function: &'static Function, grad_fn: &'static str) -> Result<Self> {
        complex_dtype(self.dtype())?;
        self.check_compatible(other)?;
        function.call(grad_fn, &[self, other])
    }

    fn with_real(&self, other: &Self, function: &'static Function, grad_fn: &'static str) -> Result<Self> {
        Class::Complex.check(self.dtype())?;
        let (wanted, found) = (self.dtype().to_real(), other.dtype());
        ensure!(wanted == found, DType, "the second operand must be {wanted}, not {found}");
        self.check_same_device(other)?;
        function.call(grad_fn, &[self, other])
    }
}

fn complex_dtype(parts: DType) -> Result<DType> {
    let dtype = parts.to_complex().filter(|_| !parts.is_complex());
    dtype.ok_or_else(|| error!(DType, "the parts of complex numbers are f32 or f64, not {parts}"))
}

#[derive(Clone, Copy)]
enum View {
    Real,
    Imaginary,
    Pairs,
    Complex,
}

impl Op for View {
    fn grad_fn_name(&self) -> &'static str {
        match self {
            Self::Real | Self::Imaginary => "SelectBackward0",
            Self::Pairs => "ViewAsRealBackward0",
            Self::Complex => "ViewAsComplexBackward0",
        }
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = expect_tensors(inputs);
        let Self::Complex = self else { return Class::Complex.check(x.dtype()) };
        complex_dtype(x.dtype())?;
        ensure!(x.size().last() == Some(&2), Shape, "the last size must be 2, for a real part and an imaginary one");
        Ok(())
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [DynTensor { array, .. }] = expect_tensors(inputs);
        match self {
            Self::Real => Ok(array.parts()[0].clone()),
            Self::Imaginary => Ok(array.parts()[1].clone()),
            Self::Pairs => array.pairs(),
            Self::Complex => array.as_complex(),
        }
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        // The pairs take one more axis.
        if batch.rank() + expect_tensors::<1>(inputs)[0].ndim() < MAX_RANK {
            batch.leading(self, inputs)
        } else {
            Ok(None)
        }
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let gradient = match self {
            Self::Real => g.to_complex(),
            Self::Imaginary => DynTensor::complex(&g.new_zeros(&[])?, &g),
            Self::Pairs => g.view_as_complex(),
            Self::Complex => g.view_as_real(),
        };
        sink.accumulate(0, gradient?)
    }
}
