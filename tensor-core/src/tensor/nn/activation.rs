//! The activations that look at an axis.

use tenshape_macros::{brief_bounds, by_name};

use crate::{
    Element, Float,
    shape::{Along, CutAxis, Dim, Fixed, Resized, Shape, SizeAt, Sizes, Slopes},
    tensor::{Tensor, assertions::assert_possible, shape_check::check_operands},
};

/// `S` with half the size on the axis `DIM`.
type Halved<S, const DIM: isize> = Resized<S, DIM, <SizeAt<S, DIM> as Dim>::DividedBy<Fixed<2>>>;

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// The gated linear unit: the first half of the axis `DIM` times the sigmoid of the second.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[2.0, 6.0, 0.0, 99.0]].glu::<-1>(), tensor![[1.0, 6.0]]);
    /// ```
    #[by_name]
    #[track_caller]
    pub fn glu<const DIM: isize>(&self) -> Tensor<Halved<Along<S, DIM>, DIM>, T>
    where
        S: CutAxis<DIM>,
        T: Float,
    {
        const { assert_possible(<Halved<S, DIM>>::KINDS) };
        Tensor::verified("glu", self.untyped.glu(DIM))
    }

    /// [`leaky_relu`](Self::leaky_relu) whose `weight` holds one slope, or one for each channel of `[batch, channels, ..]`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[-2.0, -2.0], [3.0, -4.0]].prelu(&tensor![0.5, 0.25]), tensor![[-1.0, -0.5], [3.0, -1.0]]);
    /// ```
    #[track_caller]
    pub fn prelu<W: Shape>(&self, weight: &Tensor<W, T>) -> Self
    where
        S: Slopes<W>,
        T: Float,
    {
        check_operands!(check_names("prelu", S: self.size(), W: weight.size()));
        Self::from_op(self.untyped.prelu(&weight.untyped))
    }
}
