//! The methods that reorder, add and remove axes. Their results share the tensor's buffer where strides allow.

use tenshape_macros::{brief_bounds, by_name, hint};

use super::{Tensor, shape_check::OrPanic};
use crate::{
    Element,
    error::error,
    shape::{
        Along, CutAxis, Flatten, Flattened, Kind, MatrixTranspose, MoveAxis, NewAxis, One, Shape, Square, Squeeze,
        SqueezeAll, Squeezed, Transpose,
    },
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// The transpose of a matrix. A vector or a scalar stays as it is.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2]].t(), tensor![[1], [2]]);
    /// ```
    #[track_caller]
    pub fn t<Out: Shape>(&self) -> Tensor<Out, T>
    where
        S: MatrixTranspose<Out = Out>,
    {
        Tensor::from_op(self.untyped.t())
    }

    /// [`t`](Self::t), in place. The matrix must be square, since a tensor cannot change its type.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(*tensor![[1, 2], [3, 4]].t_(), tensor![[1, 3], [2, 4]]);
    /// ```
    #[track_caller]
    pub fn t_(&mut self) -> &mut Self
    where
        S: Square,
    {
        self.untyped.t_().or_panic();
        self
    }

    /// Swaps the axes `A` and `B`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(zeros![2, 3, 4].transpose::<0, -1>(), zeros![4, 3, 2]);
    /// ```
    #[by_name]
    #[hint("write `x.transpose::<1, 2>()`, or `x.transpose_dims(axes![Seq, Heads])`")]
    #[track_caller]
    pub fn transpose<const A: isize, const B: isize>(&self) -> Tensor<<Along<S, A> as Transpose<A, B>>::Out, T>
    where
        S: Transpose<A, B>,
    {
        Tensor::from_op(self.untyped.transpose(A, B))
    }

    /// Moves the axis `FROM` to `TO`, keeping the others in order. To move several, use [`permute!`](crate::permute).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(zeros![2, 3, 4].movedim::<0, -1>(), zeros![3, 4, 2]);
    /// ```
    #[by_name]
    #[hint("write `x.movedim::<1, 0>()`, or `x.movedim_dims(axes![Seq, 0])`")]
    #[track_caller]
    pub fn movedim<const FROM: isize, const TO: isize>(&self) -> Tensor<<Along<S, FROM> as MoveAxis<FROM, TO>>::Out, T>
    where
        S: MoveAxis<FROM, TO>,
    {
        Tensor::from_op(self.untyped.movedim(&[FROM], &[TO]))
    }

    /// Merges the axes from `START` to `END`, both included. [`unflatten!`](crate::unflatten) undoes it.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(zeros![2, 3, 4].flatten::<1, -1>(), zeros![2, 12]);
    /// ```
    #[by_name]
    #[hint("write the first and the last axis: `x.flatten::<1, -1>()`, or `x.flatten::<0, -1>()` for all")]
    #[track_caller]
    pub fn flatten<const START: isize, const END: isize>(
        &self,
    ) -> Tensor<<Flattened<S, START> as Flatten<START, END>>::Out, T>
    where
        S: Flatten<START, END>,
    {
        Tensor::from_op(self.untyped.flatten(START, END))
    }

    /// Adds an axis of size 1, which becomes the axis `DIM`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].unsqueeze::<-1>(), tensor![[1], [2]]);
    /// ```
    #[by_name]
    #[hint("write `x.unsqueeze::<0>()`, or `x.unsqueeze_dims(axes![Seq])`")]
    #[track_caller]
    pub fn unsqueeze<const DIM: isize>(&self) -> Tensor<<Along<S, DIM> as NewAxis<DIM>>::Inserted<One>, T>
    where
        S: NewAxis<DIM>,
    {
        Tensor::from_op(self.untyped.unsqueeze(DIM))
    }

    /// Removes the axis `DIM`, whose size must be 1. PyTorch would silently keep an axis of any other size.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(zeros![1, 3, 1].squeeze::<0>(), zeros![3, 1]);
    /// ```
    #[by_name]
    #[hint("write `x.squeeze::<0>()` for one axis, or `x.squeeze_all()` for all of size 1")]
    #[track_caller]
    pub fn squeeze<const DIM: isize>(&self) -> Tensor<<Squeezed<S, DIM> as Squeeze<DIM>>::Out, T>
    where
        S: Squeeze<DIM>,
    {
        let squeezed = self.untyped.squeeze(DIM).and_then(|squeezed| match squeezed.ndim() {
            rank if rank == S::RANK.saturating_sub(1) => Ok(squeezed),
            _ => {
                Err(error!(Shape, "the size of dim {DIM} is not 1").in_op("squeeze", [self.typed_sizes().to_string()]))
            }
        });
        Tensor::from_op(squeezed)
    }

    /// Removes every axis whose size is fixed at 1. A named size or a `usize` stays, whatever its value.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(zeros![1, 3, 1].squeeze_all(), zeros![3]);
    /// ```
    #[track_caller]
    pub fn squeeze_all<Out: Shape>(&self) -> Tensor<Out, T>
    where
        S: SqueezeAll<Out = Out>,
    {
        let ones: Vec<isize> =
            (0..).zip(S::KINDS).filter(|(_, kind)| **kind == Kind::Fixed(1)).map(|(dim, _)| dim).collect();
        Tensor::from_op(self.untyped.squeeze_dims(&ones))
    }

    /// Selects position `index` along the axis `DIM`, and removes that axis. A negative index counts from the end.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].select::<1>(-1), tensor![2, 4]);
    /// ```
    #[by_name]
    #[hint("write `x.select::<0>(index)`, or `x.select_dims(axes![Seq], index)`")]
    #[track_caller]
    pub fn select<const DIM: isize>(&self, index: isize) -> Tensor<S::Slice, T>
    where
        S: CutAxis<DIM>,
    {
        Tensor::from_op(self.untyped.select(DIM, index))
    }

    /// Splits the tensor into its slices along the axis `DIM`, which is removed. For an array, use
    /// [`unbind!`](crate::unbind).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].unbind::<0>(), [tensor![1, 2], tensor![3, 4]]);
    /// ```
    #[doc(alias = "iter")]
    #[by_name]
    #[hint("write `x.unbind::<0>()`, or `x.unbind_dims(axes![Seq])`")]
    #[track_caller]
    pub fn unbind<const DIM: isize>(&self) -> Vec<Tensor<<Along<S, DIM> as CutAxis<DIM>>::Slice, T>>
    where
        S: CutAxis<DIM>,
    {
        self.untyped.unbind(DIM).or_panic().into_iter().map(Tensor::trusted).collect()
    }
}
