//! Matrix products and pairwise distances.

use tenshape_macros::brief_bounds;

use super::{Tensor, operand::Accepts, shape_check::check_operands};
use crate::{
    Element, Float, NumericOrComplex,
    shape::{Bmm, Cdist, Dot, Matmul, Mm, Mv, Outer, Shape},
};

macro_rules! products {
    ($($(#[$doc:meta])* $name:ident: $rule:ident, $class:ident;)*) => {
        #[brief_bounds]
        impl<S: Shape, T: Element> Tensor<S, T> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<R: Shape, U: Element, Out: Shape>(&self, other: &Tensor<R, U>) -> Tensor<Out, T>
            where
                S: $rule<R, Out = Out>,
                T: $class + Accepts<U>,
            {
                // Only the axes before the last two can broadcast.
                check_operands!(check_broadcast(stringify!($name), S: self.size(), R: other.size(); 2));
                Tensor::from_op(self.untyped.$name(&other.untyped))
            }
        )*}
    };
}

products! {
    /// The matrix product. Either side may be a vector, and any axes before the last two are batches that broadcast.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(ones![5, 2, 3].matmul(&ones![3, 4]), full!([5, 2, 4], 3.0));
    /// ```
    matmul: Matmul, NumericOrComplex;

    /// The product of two matrices.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2]].mm(&tensor![[3], [4]]), tensor![[11]]);
    /// ```
    mm: Mm, NumericOrComplex;

    /// The products of two batches of matrices, which do not broadcast.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(ones![5, 2, 3].bmm(&ones![5, 3, 4]), full!([5, 2, 4], 3.0));
    /// ```
    bmm: Bmm, NumericOrComplex;

    /// The product of a matrix and a vector.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].mv(&tensor![1, 1]), tensor![3, 7]);
    /// ```
    mv: Mv, NumericOrComplex;

    /// The inner product of two vectors.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].dot(&tensor![3, 4]).item(), 11);
    /// ```
    dot: Dot, NumericOrComplex;

    /// The inner product of two vectors, of which the first is conjugated if they are complex.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let z = tensor![Complex::new(3.0, 4.0)];
    /// assert_eq!(z.vdot(&z).item(), Complex::new(25.0, 0.0));
    /// ```
    vdot: Dot, NumericOrComplex;

    /// The outer product of two vectors.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].outer(&tensor![3, 4]), tensor![[3, 4], [6, 8]]);
    /// ```
    outer: Outer, Element;

    /// The Euclidean distance from each row of `[.., rows, width]` to each of `[.., others, width]`.
    ///
    /// With more than 25 rows it uses a matrix product, as PyTorch does. Distances that are much smaller than the rows'
    /// norms then lose precision.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[0.0, 0.0], [3.0, 0.0]].cdist(&tensor![[3.0, 4.0]]), tensor![[5.0], [4.0]]);
    /// ```
    cdist: Cdist, Float;
}

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// [`cdist`](Self::cdist) in the `p`-norm. A `p` of 0 counts the elements that differ, and an infinite one picks the
    /// largest difference.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[0.0, 0.0], [3.0, 0.0]].cdist_using(&tensor![[3.0, 4.0]], 1.0), tensor![[7.0], [4.0]]);
    /// ```
    #[track_caller]
    pub fn cdist_using<R: Shape, U: Element, Out: Shape>(&self, other: &Tensor<R, U>, p: f64) -> Tensor<Out, T>
    where
        S: Cdist<R, Out = Out>,
        T: Float + Accepts<U>,
    {
        check_operands!(check_broadcast("cdist", S: self.size(), R: other.size(); 2));
        Tensor::from_op(self.untyped.cdist_using(&other.untyped, p))
    }
}

/// This file's row of the table on `Tensor`'s page.
macro_rules! product_links {
    () => {
        links!(matmul mm bmm mv dot outer addmm baddbmm kron tensordot trace cdist pairwise_distance)
    };
}
pub(super) use product_links;
