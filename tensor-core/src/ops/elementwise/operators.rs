//! Operators on untyped tensors. They give a `Result`, as the methods do.

use super::table;
use crate::{
    dtype::Scalar,
    dyn_tensor::DynTensor,
    error::Result,
    ops::{DynOperand, operand::sealed::Sealed},
};
use std::ops;

macro_rules! binary_operators {
    ($($Trait:ident $method:ident),*) => {$(
        binary_operators!($Trait $method: [R: DynOperand] DynTensor, R; [R: DynOperand] &DynTensor, R);
        binary_operators!($Trait $method: [] f64, DynTensor; [] f64, &DynTensor; [] i64, DynTensor; [] i64, &DynTensor);
        binary_operators!($Trait $method: [] Scalar, DynTensor; [] Scalar, &DynTensor);
    )*};
    ($Trait:ident $method:ident: $([$($generics:tt)*] $Left:ty, $Right:ty);*) => {$(
        impl<$($generics)*> ops::$Trait<$Right> for $Left {
            type Output = Result<DynTensor>;

            #[inline]
            fn $method(mut self, mut right: $Right) -> Result<DynTensor> {
                table::$Trait.apply(&mut [Sealed::arg(&mut self), Sealed::arg(&mut right)])
            }
        }
    )*};
}
binary_operators!(Add add, Sub sub, Mul mul, Div div);

macro_rules! negations {
    ($($Tensor:ty),*) => {$(
        impl ops::Neg for $Tensor {
            type Output = Result<DynTensor>;

            #[inline]
            fn neg(mut self) -> Result<DynTensor> {
                table::Neg.apply(&mut [Sealed::arg(&mut self)])
            }
        }
    )*};
}
negations!(DynTensor, &DynTensor);
