//! Complex tensors: to and from their parts, and the ops that only they need.

use tenshape_macros::brief_bounds;

use super::{Tensor, operand::Accepts, shape_check::check_operands};
use crate::{
    Complex, ComplexPart, DynTensor, Element, FloatOrComplex,
    shape::{Broadcast, EndsWith, Fixed, LeadingAxes, Shape, Transpose},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Complex numbers with these parts, which broadcast.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let z = Tensor::complex(&tensor![1.0, 2.0], &tensor![3.0]);
    /// assert_eq!(z.to_vec(), [Complex::new(1.0, 3.0), Complex::new(2.0, 3.0)]);
    /// ```
    #[track_caller]
    pub fn complex<R: Shape, U: Element, Out: Shape>(real: &Self, imag: &Tensor<R, U>) -> Tensor<Out, Complex<T>>
    where
        S: Broadcast<R, Out = Out>,
        T: ComplexPart + Accepts<U>,
    {
        check_operands!(check_broadcast("complex", S: real.size(), R: imag.size(); 0));
        Tensor::from_op(DynTensor::complex(&real.untyped, &imag.untyped))
    }

    /// Complex numbers with these absolute values and angles, which broadcast.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let z = Tensor::polar(&tensor![2.0], &tensor![std::f32::consts::FRAC_PI_2]);
    /// assert!((z.item() - Complex::new(0.0, 2.0)).norm() < 1e-6);
    /// ```
    #[track_caller]
    pub fn polar<R: Shape, U: Element, Out: Shape>(abs: &Self, angle: &Tensor<R, U>) -> Tensor<Out, Complex<T>>
    where
        S: Broadcast<R, Out = Out>,
        T: ComplexPart + Accepts<U>,
    {
        check_operands!(check_broadcast("polar", S: abs.size(), R: angle.size(); 0));
        Tensor::from_op(DynTensor::polar(&abs.untyped, &angle.untyped))
    }

    /// The elements as complex numbers of the same precision. A complex tensor stays as it is.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![2.0].to_complex().item(), Complex::new(2.0, 0.0));
    /// ```
    #[track_caller]
    pub fn to_complex(&self) -> Tensor<S, Complex<T::Real>>
    where
        T::Real: ComplexPart,
    {
        Tensor::from_op(self.untyped.to_complex())
    }

    /// Takes each pair along the last axis for a real part and an imaginary one. It is a view where PyTorch's is, and
    /// where PyTorch refuses the strides, a copy.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1.0, 2.0]].view_as_complex().item(), Complex::new(1.0, 2.0));
    /// ```
    #[track_caller]
    pub fn view_as_complex<Out>(&self) -> Tensor<Out, Complex<T>>
    where
        S: EndsWith<Fixed<2>, Leading = Out>,
        Out: LeadingAxes<Then<Fixed<2>> = S>,
        T: ComplexPart,
    {
        Tensor::from_op(self.untyped.view_as_complex())
    }

    /// A view of the real parts. A real tensor stays as it is.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![Complex::new(1.0, 2.0)].real(), tensor![1.0]);
    /// ```
    #[track_caller]
    pub fn real(&self) -> Tensor<S, T::Real> {
        Tensor::from_op(self.untyped.real())
    }

    /// The complex conjugates, which are computed at once, where PyTorch marks a view. A real tensor stays as it is.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![Complex::new(1.0, 2.0)].conj().item(), Complex::new(1.0, -2.0));
    /// ```
    #[doc(alias("conj_physical", "resolve_conj"))]
    #[track_caller]
    pub fn conj(&self) -> Self {
        Self::from_op(self.untyped.conj())
    }

    /// The conjugate transpose of the last two axes: PyTorch's `mH`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let i = Complex::<f32>::I;
    /// assert_eq!(tensor![[i, 2.0]].adjoint(), tensor![[-i], [2.0]]);
    /// ```
    #[doc(alias("mH", "H"))]
    #[track_caller]
    pub fn adjoint<Out: Shape>(&self) -> Tensor<Out, T>
    where
        S: Transpose<-2, -1, Out = Out>,
    {
        Tensor::from_op(self.untyped.adjoint())
    }

    /// The angle of each element, from -π to π. That of a float is 0 or π.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![Complex::<f32>::I].angle().item(), std::f32::consts::FRAC_PI_2);
    /// ```
    #[doc(alias("arg", "phase"))]
    #[track_caller]
    pub fn angle(&self) -> Tensor<S, T::Real>
    where
        T: FloatOrComplex,
    {
        Tensor::from_op(self.untyped.angle())
    }

    /// Each element over its absolute value, or 0 at 0. For a real tensor it is [`sign`](Self::sign).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![Complex::new(0.0, -3.0)].sgn().item(), Complex::new(0.0, -1.0));
    /// ```
    #[track_caller]
    pub fn sgn(&self) -> Self {
        Self::from_op(self.untyped.sgn())
    }
}

macro_rules! with_real {
    ($($(#[$doc:meta])* $name:ident;)*) => {
        #[brief_bounds]
        impl<S: Shape, P: ComplexPart> Tensor<S, Complex<P>> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<R: Shape, U: Element, Out: Shape>(&self, other: &Tensor<R, U>) -> Tensor<Out, Complex<P>>
            where
                S: Broadcast<R, Out = Out>,
                P: Accepts<U>,
            {
                check_operands!(check_broadcast(stringify!($name), S: self.size(), R: other.size(); 0));
                Tensor::from_op(self.untyped.$name(&other.untyped))
            }
        )*}
    };
}

with_real! {
    /// Multiplies by a real tensor, such as a window or a mask, with broadcasting.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![Complex::<f32>::new(1.0, 2.0)].scale(&tensor![3.0]).item(), Complex::new(3.0, 6.0));
    /// ```
    scale;

    /// Divides by a real tensor, with broadcasting.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![Complex::<f32>::new(3.0, 6.0)].unscale(&tensor![3.0]).item(), Complex::new(1.0, 2.0));
    /// ```
    unscale;
}

#[brief_bounds]
impl<S: Shape, P: ComplexPart> Tensor<S, Complex<P>> {
    /// A view of the imaginary parts.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![Complex::new(1.0, 2.0)].imag(), tensor![2.0]);
    /// ```
    #[track_caller]
    pub fn imag(&self) -> Tensor<S, P> {
        Tensor::from_op(self.untyped.imag())
    }

    /// A view with one more axis, which holds each real part and its imaginary part.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![Complex::new(1.0, 2.0)].view_as_real(), tensor![[1.0, 2.0]]);
    /// ```
    #[track_caller]
    pub fn view_as_real(&self) -> Tensor<S::Then<Fixed<2>>, P>
    where
        S: LeadingAxes,
    {
        Tensor::from_op(self.untyped.view_as_real())
    }
}
