//! The products that are composed of `mul` and `matmul`.

use tenshape_macros::brief_bounds;

use super::{Tensor, operand::Accepts, shape_check::check_operands};
use crate::{
    Element, NumericOrComplex, Scalar,
    shape::{AxisList, Bmm, BroadcastInto, Contract, HasAxes, Mm, Shape, Tile},
};

/// Declares the two forms of an op that adds a product.
macro_rules! added_products {
    ($($(#[$doc:meta])* $name:ident, $scaled:ident($left:ident, $right:ident): $rule:ident;)*) => {
        #[brief_bounds]
        impl<S: Shape, T: Element> Tensor<S, T> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<A, B: Shape, Out: Shape>(&self, $left: &Tensor<A, T>, $right: &Tensor<B, T>) -> Tensor<Out, T>
            where
                A: Shape + $rule<B, Out = Out>,
                S: BroadcastInto<Out>,
                T: NumericOrComplex,
            {
                self.added_to(stringify!($name), Tensor::verified(stringify!($name), self.untyped.$name(&$left.untyped, &$right.untyped)))
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), with this tensor times `beta` and the product times `alpha`. A `beta` of 0 cancels even an infinity or NaN.")]
            #[track_caller]
            pub fn $scaled<A, B: Shape, Out: Shape>(
                &self,
                $left: &Tensor<A, T>,
                $right: &Tensor<B, T>,
                beta: impl Into<Scalar>,
                alpha: impl Into<Scalar>,
            ) -> Tensor<Out, T>
            where
                A: Shape + $rule<B, Out = Out>,
                S: BroadcastInto<Out>,
                T: NumericOrComplex,
            {
                let sum = self.untyped.$scaled(&$left.untyped, &$right.untyped, beta, alpha);
                self.added_to(stringify!($scaled), Tensor::verified(stringify!($scaled), sum))
            }
        )*}
    };
}

added_products! {
    /// `self + mat1.mm(mat2)`. This tensor broadcasts to the product.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let (mat1, mat2) = (tensor![[1, 2]], tensor![[3], [4]]);
    /// assert_eq!(tensor![100].addmm(&mat1, &mat2), tensor![[111]]);
    /// assert_eq!(tensor![100].addmm_scaled(&mat1, &mat2, 2, -1), tensor![[189]]);
    /// ```
    addmm, addmm_scaled(mat1, mat2): Mm;

    /// `self + batch1.bmm(batch2)`. This tensor broadcasts to the product.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(ones![4].baddbmm(&ones![5, 2, 3], &ones![5, 3, 4]), full!([5, 2, 4], 4.0));
    /// ```
    baddbmm, baddbmm_scaled(batch1, batch2): Bmm;
}

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// The Kronecker product: a block for each element of this tensor, which is that element times `other`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1], [10]].kron(&tensor![[1, 2]]), tensor![[1, 2], [10, 20]]);
    /// ```
    #[track_caller]
    pub fn kron<R: Shape, U: Element, Out: Shape>(&self, other: &Tensor<R, U>) -> Tensor<Out, T>
    where
        S: Tile<R, Out = Out>,
        T: Accepts<U>,
    {
        check_operands!(check_names("kron", S: self.size(), R: other.size()));
        Tensor::verified("kron", self.untyped.kron(&other.untyped))
    }

    /// Multiplies, and sums over some [`axes!`](crate::axes) of this tensor, each paired with one of `other`. The result has
    /// this tensor's remaining axes and then those of `other`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(ones![2, 3, 4].tensordot(&ones![4, 5, 3], axes![1, 2], axes![2, 0]), full!([2, 5], 12.0));
    /// ```
    #[track_caller]
    pub fn tensordot<R, U: Element, A, B, Own: AxisList, Others: AxisList, Out: Shape>(
        &self,
        other: &Tensor<R, U>,
        _axes: A,
        _other_axes: B,
    ) -> Tensor<Out, T>
    where
        S: HasAxes<A, Axes = Own> + Contract<R, Own, Others, Out = Out>,
        R: Shape + HasAxes<B, Axes = Others>,
        T: NumericOrComplex + Accepts<U>,
    {
        const { assert!(!Own::KEEPDIM && !Others::KEEPDIM, "`tensordot` cannot keep the axes that it sums over") };
        check_operands!(check_names("tensordot", S: self.size(), R: other.size()));
        Tensor::from_op(self.untyped.tensordot(&other.untyped, Own::DIMS, Others::DIMS))
    }

    /// Returns `sum`, after checking that no named size of this tensor was broadcast to it.
    #[track_caller]
    fn added_to<Out: Shape>(&self, op: &'static str, sum: Tensor<Out, T>) -> Tensor<Out, T> {
        check_operands!(check_broadcast(op, S: self.size(), Out: sum.size(); 0));
        sum
    }
}
