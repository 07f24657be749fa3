//! Tiles, grids, diagonals and differences.

use tenshape_macros::{brief_bounds, by_name};

use super::{
    Tensor,
    assertions::assert_possible,
    operand::Seal,
    shape_check::{OrPanic, check_operands},
};
use crate::{
    DynTensor, Element, NumericOrComplex,
    error::error,
    shape::{Along, CutAxis, Diag, Dim, Embed, One, Resized, SameShape, Shape, SizeAt, Sizes, Tile},
};

/// `S` with one element fewer on the axis `DIM`.
type Differences<S, const DIM: isize> = Resized<S, DIM, <SizeAt<S, DIM> as Dim>::Minus<One>>;

/// A tuple of two to four references to vectors of `T`, as [`meshgrid`](Tensor::meshgrid) takes. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "cannot make a grid from `{Self}`",
    label = "expected a tuple of two to four references to vectors of one dtype, as in `(&rows, &columns)`"
)]
pub trait GridAxes<T, const COUNT: usize> {
    /// The lengths of the vectors.
    type Grid: Shape;
    /// The same, with the first two swapped.
    type Swapped: Shape;
    #[doc(hidden)]
    fn vectors(&self, _: Seal) -> [&DynTensor; COUNT];
}

macro_rules! grid_axes {
    ($($count:literal: $($size:ident $position:tt)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T, A: Dim, B: Dim, $($size: Dim),*> GridAxes<T, $count> for (&Tensor<(A,), T>, &Tensor<(B,), T>, $(&Tensor<($size,), T>),*) {
            type Grid = (A, B, $($size),*);
            type Swapped = (B, A, $($size),*);

            fn vectors(&self, _: Seal) -> [&DynTensor; $count] {
                [&self.0.untyped, &self.1.untyped, $(&self.$position.untyped),*]
            }
        }
    )*};
}

grid_axes! {
    2: ;
    3: C 2;
    4: C 2 D 3;
}

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Spreads each vector over a grid that has one axis for each, in their order: PyTorch's `indexing="ij"`. The results
    /// take no memory of their own.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let [rows, columns] = Tensor::meshgrid((&arange!(2), &arange!(3)));
    /// assert_eq!((rows, columns), (tensor![[0, 0, 0], [1, 1, 1]], tensor![[0, 1, 2], [0, 1, 2]]));
    /// ```
    #[track_caller]
    pub fn meshgrid<const COUNT: usize>(vectors: impl GridAxes<T, COUNT, Grid = S>) -> [Self; COUNT] {
        Self::grids(DynTensor::meshgrid(&vectors.vectors(Seal)).or_panic())
    }

    /// As [`meshgrid`](Self::meshgrid) with the first two axes swapped: PyTorch's `indexing="xy"`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let [x, y] = Tensor::meshgrid_xy((&arange!(3), &arange!(2)));
    /// assert_eq!((x, y), (tensor![[0, 1, 2], [0, 1, 2]], tensor![[0, 0, 0], [1, 1, 1]]));
    /// ```
    #[track_caller]
    pub fn meshgrid_xy<const COUNT: usize>(vectors: impl GridAxes<T, COUNT, Swapped = S>) -> [Self; COUNT] {
        Self::grids(DynTensor::meshgrid_xy(&vectors.vectors(Seal)).or_panic())
    }

    #[track_caller]
    fn grids<const COUNT: usize>(grids: Vec<DynTensor>) -> [Self; COUNT] {
        check_operands!(check_names("meshgrid", S: grids[0].size()));
        <[_; COUNT]>::try_from(grids).expect("a grid for each vector").map(Self::trusted)
    }

    /// As [`repeat!`](crate::repeat), but `repeats` may be shorter than the shape, and then applies to the last axes.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1], [2]].tile(size![2]), tensor![[1, 1], [2, 2]]);
    /// ```
    #[track_caller]
    pub fn tile<R: Shape, Out: Shape>(&self, repeats: R) -> Tensor<Out, T>
    where
        S: Tile<R, Out = Out>,
    {
        let repeats = repeats.to_array();
        check_operands!(check_names("tile", S: self.size(), R: repeats.as_ref()));
        Tensor::verified("tile", self.untyped.tile(repeats.as_ref()))
    }

    /// For a vector, the square matrix that has it on its diagonal. For a square matrix, that diagonal. Other diagonals
    /// come from [`diagonal!`](crate::diagonal) and [`diag_embed_above`](Self::diag_embed_above).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].diag(), tensor![[1, 0], [0, 2]]);
    /// assert_eq!(tensor![[1, 2], [3, 4]].diag(), tensor![1, 4]);
    /// ```
    #[track_caller]
    pub fn diag<Out: Shape>(&self) -> Tensor<Out, T>
    where
        S: Diag<Out = Out>,
    {
        Tensor::from_op(match *self.size() {
            [rows, columns] if rows != columns => {
                Err(error!(Shape, "the matrix is not square").in_op("diag", [self.typed_sizes().to_string()]))
            }
            _ => self.untyped.diag(0),
        })
    }

    /// Turns each vector along the last axis into the matrix that has it on its diagonal.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2]].diag_embed(), tensor![[[1, 0], [0, 2]]]);
    /// ```
    #[track_caller]
    pub fn diag_embed<N: Dim, Out: Shape>(&self) -> Tensor<Out, T>
    where
        S: CutAxis<-1, Size = N> + Embed<N, Out = Out>,
    {
        Tensor::from_op(self.untyped.diag_embed(0, -2, -1))
    }

    /// As [`diag_embed`](Self::diag_embed), for the diagonal that lies `offset` above the main one. For one below it,
    /// transpose the result.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].diag_embed_above(dim![1]), tensor![[0, 1, 0], [0, 0, 2], [0, 0, 0]]);
    /// ```
    #[track_caller]
    pub fn diag_embed_above<K: Dim, N: Dim, Out: Shape>(&self, offset: K) -> Tensor<Out, T>
    where
        S: CutAxis<-1, Size = N>,
        S::With<N::Plus<K>>: Embed<N::Plus<K>, Out = Out>,
    {
        let offset = offset.size().try_into().unwrap_or(isize::MAX);
        Tensor::verified("diag_embed", self.untyped.diag_embed(offset, -2, -1))
    }

    /// The sum of a matrix's main diagonal, in `i64` for integers.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].trace().item(), 5);
    /// ```
    #[track_caller]
    pub fn trace(&self) -> Tensor<(), T::Sum>
    where
        S: SameShape<(usize, usize)>,
        T: NumericOrComplex,
    {
        Tensor::from_op(self.untyped.trace())
    }

    /// The difference of each element from the one before it along the axis `DIM`, or for bools, whether they differ.
    ///
    /// For PyTorch's `n`, use [`nth_diff`](crate::AlongAxis::nth_diff), and for `prepend` and `append`, [`cat!`](crate::cat).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 4, 9].diff::<0>(), tensor![3, 5]);
    /// ```
    #[by_name]
    #[track_caller]
    pub fn diff<const DIM: isize>(&self) -> Tensor<Differences<Along<S, DIM>, DIM>, T>
    where
        S: CutAxis<DIM>,
    {
        const { assert_possible(<Differences<S, DIM>>::KINDS) };
        Tensor::verified("diff", self.untyped.diff(1, DIM))
    }
}
