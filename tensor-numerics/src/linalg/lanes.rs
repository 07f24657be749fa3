//! SIMD vectors with operators, over the instruction sets that faer chooses among at run time.

use super::Real;
use faer::traits::pulp::{
    Arch, Simd, WithSimd,
    bytemuck::{self, Pod},
};
use std::{
    marker::PhantomData,
    ops::{Add, Div, Mul, Neg, Sub},
};

/// A loop on elements of `T`, written once for every instruction set.
pub(crate) trait Vectorized<T: Real>: Sized {
    type Output;

    /// It must be `#[inline(always)]`, as must all that it calls with vectors.
    fn run_with<V: Lanes<Element = T>>(self, zero: V) -> Self::Output;

    fn run(self) -> Self::Output {
        struct Dispatched<K, T>(K, PhantomData<T>);
        impl<K: Vectorized<T>, T: Real> WithSimd for Dispatched<K, T> {
            type Output = K::Output;

            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) -> K::Output {
                self.0.run_with(T::lanes(simd))
            }
        }
        Arch::new().dispatch(Dispatched(self, PhantomData))
    }
}

/// Every method is inlined, so that it is compiled for the instruction set of its caller.
pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    type Element: Real;
    /// The lanes as they lie in memory.
    type Raw: Pod;
    type Mask: Copy;
    const COUNT: usize;
    const EPSILON: f64 = <Self::Element as Real>::EPSILON;
    const MIN_POSITIVE: f64 = <Self::Element as Real>::MIN_POSITIVE;

    /// `value` in every lane. `self` only proves that the processor has the instructions.
    fn splat(self, value: f64) -> Self;
    fn elements(&mut self) -> &mut [Self::Element];
    fn load(self, raw: Self::Raw) -> Self;
    fn raw(self) -> Self::Raw;
    /// `self * factor + term`, fused if the processor can.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn sum(self) -> Self::Element;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn max(self, other: Self) -> Self;
    fn gt(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    /// Whether the magnitude is greater, where NaN is the greatest.
    fn outweighs(self, other: Self) -> Self::Mask;
    /// `self` where `mask` is set, and elsewhere `other`.
    fn select(self, mask: Self::Mask, other: Self) -> Self;
    fn any(self, mask: Self::Mask) -> bool;
    /// A power of two near the magnitude. It and its reciprocal are normal numbers, so scaling by either is exact.
    fn power_of_two(self) -> Self;

    /// `self`, negated where `sign` is negative.
    #[inline(always)]
    fn times_sign(self, sign: Self) -> Self {
        (-self).select(self.splat(0.0).gt(sign), self)
    }
}

/// The elements as vectors. They must fill a whole number of them.
#[inline(always)]
pub(super) fn vectors<V: Lanes>(elements: &[V::Element]) -> &[V::Raw] {
    bytemuck::cast_slice(elements)
}

#[inline(always)]
pub(super) fn vectors_mut<V: Lanes>(elements: &mut [V::Element]) -> &mut [V::Raw] {
    bytemuck::cast_slice_mut(elements)
}

#[inline(always)]
pub(super) fn dot<V: Lanes>(zero: V, x: &[V::Element], y: &[V::Element]) -> V::Element {
    dot_and_squares(zero, x, y).0
}

/// `x · y` and `x · x`.
#[inline(always)]
pub(super) fn dot_and_squares<V: Lanes>(zero: V, x: &[V::Element], y: &[V::Element]) -> (V::Element, V::Element) {
    let (whole, mut products, mut squares) = (x.len() - x.len() % V::COUNT, zero, zero);
    for (&x, &y) in vectors::<V>(&x[..whole]).iter().zip(vectors::<V>(&y[..whole])) {
        let (x, y) = (zero.load(x), zero.load(y));
        (products, squares) = (products + x * y, squares + x * x);
    }
    let rest = x[whole..].iter().zip(&y[whole..]);
    rest.fold((products.sum(), squares.sum()), |(products, squares), (&x, &y)| (products + x * y, squares + x * x))
}

macro_rules! lanes {
    ($($Name:ident: $T:ident, $vector:ident, $mask:ident, $count:ident, [$($Operator:ident $method:ident $call:ident),*],
       $splat:ident $neg:ident $abs:ident $sqrt:ident $min:ident $max:ident $and:ident $mul_add:ident $sum:ident
       $gt:ident $eq:ident $gt_bits:ident $select:ident $first_true:ident;)*) => {$(
        #[derive(Clone, Copy)]
        pub(crate) struct $Name<S: Simd>(S, S::$vector);

        impl<S: Simd> $Name<S> {
            #[inline(always)]
            pub(crate) fn zero(simd: S) -> Self {
                Self(simd, simd.$splat(0.0))
            }
        }

        $(impl<S: Simd> $Operator for $Name<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$call(self.1, other.1))
            }
        })*

        impl<S: Simd> Neg for $Name<S> {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self(self.0, self.0.$neg(self.1))
            }
        }

        impl<S: Simd> Lanes for $Name<S> {
            type Element = $T;
            type Raw = S::$vector;
            type Mask = S::$mask;
            const COUNT: usize = S::$count;

            #[inline(always)]
            fn splat(self, value: f64) -> Self {
                Self(self.0, self.0.$splat(value as $T))
            }

            #[inline(always)]
            fn elements(&mut self) -> &mut [$T] {
                bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.1))
            }

            #[inline(always)]
            fn load(self, raw: S::$vector) -> Self {
                Self(self.0, raw)
            }

            #[inline(always)]
            fn raw(self) -> S::$vector {
                self.1
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                Self(self.0, self.0.$mul_add(self.1, factor.1, term.1))
            }

            #[inline(always)]
            fn sum(self) -> $T {
                self.0.$sum(self.1)
            }

            #[inline(always)]
            fn abs(self) -> Self {
                Self(self.0, self.0.$abs(self.1))
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                Self(self.0, self.0.$sqrt(self.1))
            }

            #[inline(always)]
            fn max(self, other: Self) -> Self {
                Self(self.0, self.0.$max(self.1, other.1))
            }

            #[inline(always)]
            fn gt(self, other: Self) -> S::$mask {
                self.0.$gt(self.1, other.1)
            }

            #[inline(always)]
            fn eq(self, other: Self) -> S::$mask {
                self.0.$eq(self.1, other.1)
            }

            #[inline(always)]
            fn outweighs(self, other: Self) -> S::$mask {
                self.0.$gt_bits(bytemuck::cast(self.abs().1), bytemuck::cast(other.abs().1))
            }

            #[inline(always)]
            fn select(self, mask: S::$mask, other: Self) -> Self {
                Self(self.0, self.0.$select(mask, self.1, other.1))
            }

            #[inline(always)]
            fn any(self, mask: S::$mask) -> bool {
                self.0.$first_true(mask) < Self::COUNT
            }

            #[inline(always)]
            fn power_of_two(self) -> Self {
                // Infinity has every bit of the exponent set, and no other.
                let power = Self(self.0, self.0.$and(self.1, self.0.$splat($T::INFINITY)));
                let [least, greatest] = [self.splat(Self::MIN_POSITIVE), self.splat(1.0 / Self::MIN_POSITIVE)];
                Self(self.0, self.0.$min(power.max(least).1, greatest.1))
            }
        }
    )*};
}

lanes! {
    F32s: f32, f32s, m32s, F32_LANES, [Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s],
        splat_f32s neg_f32s abs_f32s sqrt_f32s min_f32s max_f32s and_f32s mul_add_e_f32s reduce_sum_f32s
        greater_than_f32s equal_f32s greater_than_i32s select_f32s first_true_m32s;
    F64s: f64, f64s, m64s, F64_LANES, [Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s],
        splat_f64s neg_f64s abs_f64s sqrt_f64s min_f64s max_f64s and_f64s mul_add_e_f64s reduce_sum_f64s
        greater_than_f64s equal_f64s greater_than_i64s select_f64s first_true_m64s;
}
