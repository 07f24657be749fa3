//! Operators on untyped tensors. They give a `Result`, as the methods do.

use super::table;
use crate::{
    dtype::{Complex, Scalar},
    dyn_tensor::DynTensor,
    error::Result,
    ops::{DynOperand, operand::sealed::Sealed},
};
use std::ops;

macro_rules! binary_operators {
    ($($Trait:ident $method:ident $Op:ident),*) => {$(
        binary_operators!($Trait $method $Op: [R: DynOperand] DynTensor, R; [R: DynOperand] &DynTensor, R);
        binary_operators!($Trait $method $Op: [] f64, DynTensor; [] f64, &DynTensor; [] i64, DynTensor; [] i64, &DynTensor);
        binary_operators!($Trait $method $Op: [] Scalar, DynTensor; [] Scalar, &DynTensor);
        binary_operators!($Trait $method $Op: [] Complex<f64>, DynTensor; [] Complex<f64>, &DynTensor);
    )*};
    ($Trait:ident $method:ident $Op:ident: $([$($generics:tt)*] $Left:ty, $Right:ty);*) => {$(
        impl<$($generics)*> ops::$Trait<$Right> for $Left {
            type Output = Result<DynTensor>;

            #[inline]
            fn $method(mut self, mut right: $Right) -> Result<DynTensor> {
                table::$Op.apply(&mut [Sealed::arg(&mut self), Sealed::arg(&mut right)])
            }
        }
    )*};
}
binary_operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Remainder,
    BitAnd bitand BitwiseAnd, BitOr bitor BitwiseOr, BitXor bitxor BitwiseXor,
    Shl shl BitwiseLeftShift, Shr shr BitwiseRightShift
}

macro_rules! unary_operators {
    ($($Trait:ident $method:ident $Op:ident: $Tensor:ty),*) => {$(
        impl ops::$Trait for $Tensor {
            type Output = Result<DynTensor>;

            #[inline]
            fn $method(mut self) -> Result<DynTensor> {
                table::$Op.apply(&mut [Sealed::arg(&mut self)])
            }
        }
    )*};
}
unary_operators! {
    Neg neg Neg: DynTensor, Neg neg Neg: &DynTensor, Not not BitwiseNot: DynTensor, Not not BitwiseNot: &DynTensor
}
