//! The elementwise methods: those of the op table, and the few that select or write.

use tenshape_macros::brief_bounds;

use super::{
    MaskElement, Tensor,
    operand::{Accepts, CommonDType, Divisor, FloatOperand, FloatOrComplexOperand, Operand, Seal},
    shape_check::{OrPanic, check_operands},
};
use crate::{
    Bitwise, Element, Float, FloatOrComplex, Integer, Numeric, NumericOrComplex, Ordered,
    catch::require,
    scalar::table::op_table,
    shape::{Broadcast, BroadcastInto, SameShape, Shape},
};

/// Turns entries of the op table into methods. `$here` is a token from outside any macro, for `brief_bounds`.
macro_rules! methods {
    ($here:tt $(
        $(#[$doc:meta])* $Op:ident: $class:ident -> $output:ident, $names:tt $operands:tt $definition:tt
    )*) => {
        impl<S: Shape, T: Element> Tensor<S, T> {
            $(by_arity! { $here $Op [$(#[$doc])*] $class $output $names $operands })*
        }
    };
}

macro_rules! dtype {
    (Same) => {
        T
    };
    (Real) => {
        T::Real
    };
    (Bool) => {
        bool
    };
}

/// Generates an entry's methods according to its arity. The dtype bounds go on the methods, for clearer errors.
macro_rules! by_arity {
    // A real result can replace only a real tensor.
    ($here:tt $Op:ident $docs:tt $class:ident Real $names:tt ($x:ident)) => {
        unary! { $here $docs $class Numeric Real $names }
    };
    ($here:tt $Op:ident $docs:tt $class:ident $output:ident $names:tt ($x:ident)) => {
        unary! { $here $docs $class $class $output $names }
    };
    // `div` has its own bound, so that dividing integers gives one error that names the alternatives.
    ($here:tt Div $docs:tt $class:ident $output:ident $names:tt ($x:ident, $other:ident)) => {
        binary! { $here $docs [R::DType: Divisor<T>] $output $names $other }
    };
    // So has an op on floats, since an integer tensor and a float operand would otherwise break two.
    ($here:tt $Op:ident $docs:tt Float $output:ident $names:tt ($x:ident, $other:ident)) => {
        binary! { $here $docs [R::DType: FloatOperand<T>] $output $names $other }
    };
    ($here:tt $Op:ident $docs:tt $class:ident $output:ident $names:tt ($x:ident, $other:ident)) => {
        binary! { $here $docs [T: $class + Accepts<R::DType>] $output $names $other }
    };
    ($here:tt $Op:ident $docs:tt Float $output:ident $names:tt ($x:ident, $a:ident, $b:ident)) => {
        ternary! { $here $docs [A::DType: FloatOperand<T, Out = U>] $output $names $a $b }
    };
    ($here:tt $Op:ident $docs:tt FloatOrComplex $output:ident $names:tt ($x:ident, $a:ident, $b:ident)) => {
        ternary! { $here $docs [A::DType: FloatOrComplexOperand<T, Out = U>] $output $names $a $b }
    };
    ($here:tt $Op:ident $docs:tt $class:ident $output:ident $names:tt ($x:ident, $a:ident, $b:ident)) => {
        ternary! { $here $docs [T: $class + CommonDType<A::DType, Out = U>] $output $names $a $b }
    };
}

macro_rules! unary {
    ($here:tt [$($doc:tt)*] $class:ident $in_place_class:ident $output:ident [$name:ident $(, $in_place:ident)?]) => {
        $($doc)*
        #[brief_bounds($here)]
        #[track_caller]
        pub fn $name(&self) -> Tensor<S, dtype!($output)>
        where
            T: $class,
        {
            Tensor::from_op(self.untyped.$name())
        }

        $(
            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), in place.")]
            #[brief_bounds($here)]
            #[track_caller]
            pub fn $in_place(&mut self) -> &mut Self
            where
                T: $in_place_class,
            {
                self.untyped.$in_place().or_panic();
                self
            }
        )?
    };
}

macro_rules! ternary {
    ($here:tt [$($doc:tt)*] [$($dtypes:tt)*] $output:ident [$name:ident, $in_place:ident] $a:ident $b:ident) => {
        $($doc)*
        #[brief_bounds($here)]
        #[track_caller]
        pub fn $name<A: Operand, B: Operand, U, Both, Out: Shape>(&self, $a: A, $b: B) -> Tensor<Out, dtype!($output)>
        where
            $($dtypes)*,
            U: Accepts<B::DType>,
            S: Broadcast<A::Shape, Out = Both>,
            Both: Broadcast<B::Shape, Out = Out>,
        {
            check_operands!(check_broadcast(
                stringify!($name), S: self.size(), A::Shape: $a.sizes(Seal), B::Shape: $b.sizes(Seal); 0
            ));
            Tensor::from_op(self.untyped.$name($a.untyped(Seal), $b.untyped(Seal)))
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), in place.")]
        #[brief_bounds($here)]
        #[track_caller]
        pub fn $in_place<A: Operand, B: Operand, U, Both>(&mut self, $a: A, $b: B) -> &mut Self
        where
            $($dtypes)*,
            U: Accepts<B::DType>,
            A::Shape: Broadcast<B::Shape, Out = Both>,
            Both: BroadcastInto<S>,
        {
            check_operands!(check_broadcast(
                stringify!($in_place), S: self.size(), A::Shape: $a.sizes(Seal), B::Shape: $b.sizes(Seal); 0
            ));
            self.untyped.$in_place($a.untyped(Seal), $b.untyped(Seal)).or_panic();
            self
        }
    };
}

macro_rules! binary {
    ($here:tt [$($doc:tt)*] [$($dtypes:tt)*] $output:ident [$name:ident, $in_place:ident] $other:ident) => {
        $($doc)*
        #[brief_bounds($here)]
        #[track_caller]
        pub fn $name<R: Operand, Out: Shape>(&self, $other: R) -> Tensor<Out, dtype!($output)>
        where
            $($dtypes)*,
            S: Broadcast<R::Shape, Out = Out>,
        {
            check_operands!(check_broadcast(stringify!($name), S: self.size(), R::Shape: $other.sizes(Seal); 0));
            Tensor::from_op(self.untyped.$name($other.untyped(Seal)))
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), in place.")]
        #[brief_bounds($here)]
        #[track_caller]
        pub fn $in_place<R: Operand>(&mut self, $other: R) -> &mut Self
        where
            $($dtypes)*,
            R::Shape: BroadcastInto<S>,
        {
            check_operands!(check_broadcast(stringify!($in_place), S: self.size(), R::Shape: $other.sizes(Seal); 0));
            self.untyped.$in_place($other.untyped(Seal)).or_panic();
            self
        }
    };
    ($here:tt $docs:tt [$($dtypes:tt)*] $output:ident [$name:ident, $in_place:ident, $out:ident] $other:ident) => {
        binary! { $here $docs [$($dtypes)*] $output [$name, $in_place] $other }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), written into `out`.")]
        #[brief_bounds($here)]
        #[track_caller]
        pub fn $out<R: Operand, Both, Out: Shape, U: Accepts<T>>(&self, $other: R, out: &mut Tensor<Out, U>)
        where
            $($dtypes)*,
            S: Broadcast<R::Shape, Out = Both>,
            Both: SameShape<Out>,
        {
            check_operands!(check_broadcast(
                stringify!($out), S: self.size(), R::Shape: $other.sizes(Seal), Out: out.size(); 0
            ));
            self.untyped.$out($other.untyped(Seal), &mut out.untyped).or_panic();
        }
    };
}

op_table!(methods here);

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Selects `input` where this mask is true and `other` elsewhere: PyTorch's `where`. Either may be a number.
    /// Two numbers give `f32`, `i64` or `bool`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = tensor![-1.0, 2.0];
    /// assert_eq!(x.gt(0.0).where_cond(&x, 0.0), tensor![0.0, 2.0]);
    /// assert_eq!(x.gt(0.0).where_cond(1.0, -1.0), tensor![-1.0, 1.0]);
    /// ```
    #[doc(alias = "where")]
    #[track_caller]
    pub fn where_cond<A: Operand, B: Operand, Both, Out: Shape, U: Element>(&self, input: A, other: B) -> Tensor<Out, U>
    where
        T: MaskElement,
        A::DType: CommonDType<B::DType, Out = U>,
        S: Broadcast<A::Shape, Out = Both>,
        Both: Broadcast<B::Shape, Out = Out>,
    {
        check_operands!(check_broadcast(
            "where_cond", S: self.size(), A::Shape: input.sizes(Seal), B::Shape: other.sizes(Seal); 0
        ));
        let chosen = self.untyped.where_cond(input.untyped(Seal), other.untyped(Seal)).or_panic();
        // The runtime takes an integer beyond `i64` for a float.
        require!(chosen.dtype() == U::DTYPE, Value, "where_cond: a number does not fit in {}", U::DTYPE);
        Tensor::trusted(chosen)
    }

    /// Returns this tensor with `value` wherever `mask` is true. `value` is a number or a scalar tensor.
    ///
    /// A finite number outside the dtype's range, such as -1e9 for `f16`, is an error. An infinity is not.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(ones![2, 2].masked_fill(&tensor![true, false], 0.0), tensor![[0.0, 1.0], [0.0, 1.0]]);
    /// ```
    #[track_caller]
    pub fn masked_fill<M: Shape, U: MaskElement, R: Operand, Out: Shape>(
        &self,
        mask: &Tensor<M, U>,
        value: R,
    ) -> Tensor<Out, T>
    where
        T: Accepts<R::DType>,
        R::Shape: BroadcastInto<()>,
        S: Broadcast<M, Out = Out>,
    {
        check_operands!(check_broadcast("masked_fill", S: self.size(), M: mask.size(); 0));
        Tensor::from_op(self.untyped.masked_fill(&mask.untyped, value.untyped(Seal)))
    }

    /// [`masked_fill`](Self::masked_fill), in place.
    #[track_caller]
    pub fn masked_fill_<M, U: MaskElement, R: Operand>(&mut self, mask: &Tensor<M, U>, value: R) -> &mut Self
    where
        T: Accepts<R::DType>,
        R::Shape: BroadcastInto<()>,
        M: Shape + BroadcastInto<S>,
    {
        check_operands!(check_broadcast("masked_fill_", S: self.size(), M: mask.size(); 0));
        self.untyped.masked_fill_(&mask.untyped, value.untyped(Seal)).or_panic();
        self
    }

    /// Replaces NaN with `nan`, and the infinities with `posinf` and `neginf`, or else with the dtype's largest and lowest
    /// finite values. In PyTorch `nan` is 0 unless given.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = tensor![f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 2.0];
    /// assert_eq!(x.nan_to_num(0.0, Some(9.0), None), tensor![0.0, 9.0, f32::MIN, 2.0]);
    /// ```
    #[track_caller]
    pub fn nan_to_num(&self, nan: f64, posinf: Option<f64>, neginf: Option<f64>) -> Self {
        Self::from_op(self.untyped.nan_to_num(nan, posinf, neginf))
    }

    /// [`nan_to_num`](Self::nan_to_num), in place.
    #[track_caller]
    pub fn nan_to_num_(&mut self, nan: f64, posinf: Option<f64>, neginf: Option<f64>) -> &mut Self {
        self.untyped.nan_to_num_(nan, posinf, neginf).or_panic();
        self
    }

    /// Overwrites the elements with those of `source`, which is broadcast.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let mut x = zeros![2, 2];
    /// x.copy_(&tensor![1.0, 2.0]);
    /// assert_eq!(x, tensor![[1.0, 2.0], [1.0, 2.0]]);
    /// ```
    #[track_caller]
    pub fn copy_<R: Operand>(&mut self, source: R) -> &mut Self
    where
        T: Accepts<R::DType>,
        R::Shape: BroadcastInto<S>,
    {
        check_operands!(check_broadcast("copy_", S: self.size(), R::Shape: source.sizes(Seal); 0));
        self.untyped.copy_(source.untyped(Seal)).or_panic();
        self
    }

    /// Sets every element to a number.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(*zeros![2].fill_(7), tensor![7.0, 7.0]);
    /// ```
    #[track_caller]
    pub fn fill_(&mut self, value: impl Into<crate::Scalar>) -> &mut Self {
        self.untyped.fill_(value.into()).or_panic();
        self
    }

    /// Sets every element to zero.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(*ones![2].zero_(), zeros![2]);
    /// ```
    #[track_caller]
    pub fn zero_(&mut self) -> &mut Self {
        self.untyped.zero_().or_panic();
        self
    }
}
