//! The operators of arithmetic and of bits, on owned and borrowed tensors and on numbers.

use std::iter::Sum;
use std::ops::{
    Add, AddAssign, BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Div, DivAssign, Mul, MulAssign,
    Neg, Not, Rem, RemAssign, Shl, ShlAssign, Shr, ShrAssign, Sub, SubAssign,
};

use super::{
    Tensor,
    operand::{Accepts, Divisor, Operand, Seal, Subtrahend},
    shape_check::{OrPanic, check_operands},
};
use crate::{
    Bitwise, Complex, ComplexPart, Element, Integer, Numeric, NumericOrComplex, Scalar,
    shape::{Broadcast, BroadcastInto, Shape},
};

/// Implements an operator, with the bounds `$dtypes` on the tensor's dtype `T` and the other operand's dtype `D`.
macro_rules! operator {
    ($Trait:ident::$method:ident, $Assign:ident::$assign:ident = $in_place:ident, where $($dtypes:tt)*) => {
        operator!(@left $Trait::$method, Tensor<S, T>, $($dtypes)*);
        operator!(@left $Trait::$method, &Tensor<S, T>, $($dtypes)*);

        // Only `f64` and `i64` can be on the left. With a second float or integer type, `(2.0 * &x).sum()` would not
        // infer.
        operator!(@right $Trait::$method, f64, Tensor<S, T>, $($dtypes)*);
        operator!(@right $Trait::$method, f64, &Tensor<S, T>, $($dtypes)*);
        operator!(@right $Trait::$method, i64, Tensor<S, T>, $($dtypes)*);
        operator!(@right $Trait::$method, i64, &Tensor<S, T>, $($dtypes)*);

        impl<S: Shape, T: Element, R: Operand<DType = D>, D> $Assign<R> for Tensor<S, T>
        where
            R::Shape: BroadcastInto<S>,
            $($dtypes)*
        {
            #[inline]
            #[track_caller]
            fn $assign(&mut self, other: R) {
                check_operands!(check_broadcast(stringify!($in_place), S: self.size(), R::Shape: other.sizes(Seal); 0));
                self.untyped.$in_place(other.untyped(Seal)).or_panic();
            }
        }
    };
    (@left $Trait:ident::$method:ident, $tensor:ty, $($dtypes:tt)*) => {
        impl<S: Shape, T: Element, R: Operand<DType = D>, D, Out: Shape> $Trait<R> for $tensor
        where
            S: Broadcast<R::Shape, Out = Out>,
            $($dtypes)*
        {
            type Output = Tensor<Out, T>;

            #[inline]
            #[track_caller]
            fn $method(self, other: R) -> Tensor<Out, T> {
                check_operands!(check_broadcast(stringify!($method), S: self.size(), R::Shape: other.sizes(Seal); 0));
                Tensor::from_op($Trait::$method(self.untyped(Seal), other.untyped(Seal)))
            }
        }
    };
    (@right $Trait:ident::$method:ident, $number:ty, $tensor:ty, $($dtypes:tt)*) => {
        impl<S: Shape, T: Element, D> $Trait<$tensor> for $number
        where
            $number: Operand<DType = D>,
            $($dtypes)*
        {
            type Output = Tensor<S, T>;

            #[inline]
            #[track_caller]
            fn $method(self, tensor: $tensor) -> Tensor<S, T> {
                Tensor::from_op($Trait::$method(Scalar::from(self), tensor.untyped(Seal)))
            }
        }
    };
}

operator!(Add::add, AddAssign::add_assign = add_, where T: Accepts<D>);
operator!(Sub::sub, SubAssign::sub_assign = sub_, where D: Subtrahend<T>);
operator!(Mul::mul, MulAssign::mul_assign = mul_, where T: Accepts<D>);
operator!(Div::div, DivAssign::div_assign = div_, where D: Divisor<T>);
operator!(Rem::rem, RemAssign::rem_assign = remainder_, where T: Numeric + Accepts<D>);
operator!(BitAnd::bitand, BitAndAssign::bitand_assign = bitwise_and_, where T: Bitwise + Accepts<D>);
operator!(BitOr::bitor, BitOrAssign::bitor_assign = bitwise_or_, where T: Bitwise + Accepts<D>);
operator!(BitXor::bitxor, BitXorAssign::bitxor_assign = bitwise_xor_, where T: Bitwise + Accepts<D>);
operator!(Shl::shl, ShlAssign::shl_assign = bitwise_left_shift_, where T: Integer + Accepts<D>);
operator!(Shr::shr, ShrAssign::shr_assign = bitwise_right_shift_, where T: Integer + Accepts<D>);

/// Lets a complex number be on the left of a complex tensor.
macro_rules! complex_operator {
    ($($Trait:ident::$method:ident),*) => {$(
        complex_operator!($Trait::$method for Tensor<S, Complex<P>>);
        complex_operator!($Trait::$method for &Tensor<S, Complex<P>>);
    )*};
    ($Trait:ident::$method:ident for $tensor:ty) => {
        impl<S: Shape, P: ComplexPart, N: ComplexPart> $Trait<$tensor> for Complex<N> {
            type Output = Tensor<S, Complex<P>>;

            #[track_caller]
            fn $method(self, tensor: $tensor) -> Self::Output {
                Tensor::from_op($Trait::$method(Scalar::from(self), tensor.untyped(Seal)))
            }
        }
    };
}

complex_operator!(Add::add, Sub::sub, Mul::mul, Div::div);

macro_rules! unary_operator {
    ($Trait:ident::$method:ident, $class:ident) => {
        unary_operator!($Trait::$method, $class, Tensor<S, T>);
        unary_operator!($Trait::$method, $class, &Tensor<S, T>);
    };
    ($Trait:ident::$method:ident, $class:ident, $tensor:ty) => {
        impl<S: Shape, T: $class> $Trait for $tensor {
            type Output = Tensor<S, T>;

            #[track_caller]
            fn $method(self) -> Tensor<S, T> {
                Tensor::from_op($Trait::$method(self.untyped(Seal)))
            }
        }
    };
}

unary_operator!(Neg::neg, NumericOrComplex);
unary_operator!(Not::not, Bitwise);

/// Adds up scalar tensors, such as the terms of a loss. An empty sum is a 0 on the CPU.
///
/// ```
/// # use tenshape::prelude::*;
/// let penalty: Tensor<shape![]> = [ones![2], ones![2]].iter().map(|weight| weight.square().sum()).sum();
/// assert_eq!(penalty.item(), 4.0);
/// ```
impl<T: NumericOrComplex> Sum for Tensor<(), T> {
    #[track_caller]
    fn sum<I: Iterator<Item = Self>>(mut terms: I) -> Self {
        let Some(first) = terms.next() else { return Self::scalar(T::default()) };
        Self::from_op(terms.try_fold(first.untyped, |sum, term| sum + term.untyped))
    }
}
