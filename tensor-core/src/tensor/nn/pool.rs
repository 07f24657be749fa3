//! Pooling.

use tenshape_macros::brief_bounds;

use super::PoolWindow;
use crate::{
    Element, Float,
    seal::Seal,
    shape::{Dim, PoolTo, PoolToLength, PoolToVolume, Shape, Slides},
    tensor::{Tensor, assert_windows_fit},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Max pooling over the last axis.
    ///
    /// ```
    /// # use tenshape::{nn::Window, prelude::*};
    /// assert_eq!(tensor![[1.0, 2.0, 4.0, 3.0]].max_pool1d(Window::<2, 2>), tensor![[2.0, 4.0]]);
    /// ```
    #[track_caller]
    pub fn max_pool1d<W: PoolWindow<1>, Out: Shape>(&self, window: W) -> Tensor<Out, T>
    where
        S: Slides<W::Each, Out = Out>,
        T: Float,
    {
        const { assert_windows_fit(S::KINDS, Out::KINDS, 1) };
        Tensor::from_op(self.untyped.max_pool1d(window.untyped(Seal)))
    }

    /// Max pooling over the last two axes.
    ///
    /// ```
    /// # use tenshape::{nn::Window, prelude::*};
    /// assert_eq!(tensor![[[1.0, 2.0], [4.0, 3.0]]].max_pool2d(Window::<2, 2>), tensor![[[4.0]]]);
    /// ```
    #[track_caller]
    pub fn max_pool2d<W: PoolWindow, Out: Shape>(&self, window: W) -> Tensor<Out, T>
    where
        S: Slides<W::Each, Out = Out>,
        T: Float,
    {
        const { assert_windows_fit(S::KINDS, Out::KINDS, 2) };
        Tensor::from_op(self.untyped.max_pool2d(window.untyped(Seal)))
    }

    /// Max pooling over the last three axes.
    ///
    /// ```
    /// # use tenshape::{nn::Window, prelude::*};
    /// let windows = (Window::<2, 2>, Window::<1, 1>, Window::<2, 2>);
    /// assert_eq!(tensor![[[[1.0, 2.0]], [[4.0, 3.0]]]].max_pool3d(windows), tensor![[[[4.0]]]]);
    /// ```
    #[track_caller]
    pub fn max_pool3d<W: PoolWindow<3>, Out: Shape>(&self, window: W) -> Tensor<Out, T>
    where
        S: Slides<W::Each, Out = Out>,
        T: Float,
    {
        const { assert_windows_fit(S::KINDS, Out::KINDS, 3) };
        Tensor::from_op(self.untyped.max_pool3d(window.untyped(Seal)))
    }

    /// Average pooling over the last axis.
    ///
    /// ```
    /// # use tenshape::{nn::Window, prelude::*};
    /// assert_eq!(tensor![[1.0, 2.0, 4.0, 3.0]].avg_pool1d(Window::<2, 2>), tensor![[1.5, 3.5]]);
    /// ```
    #[track_caller]
    pub fn avg_pool1d<W: PoolWindow<1>, Out: Shape>(&self, window: W) -> Tensor<Out, T>
    where
        S: Slides<W::Each, Out = Out>,
        T: Float,
    {
        const { assert_windows_fit(S::KINDS, Out::KINDS, 1) };
        Tensor::from_op(self.untyped.avg_pool1d(window.untyped(Seal)))
    }

    /// Average pooling over the last two axes.
    ///
    /// ```
    /// # use tenshape::{nn::Window, prelude::*};
    /// assert_eq!(tensor![[[1.0, 2.0], [4.0, 3.0]]].avg_pool2d(Window::<2, 2>), tensor![[[2.5]]]);
    /// ```
    #[track_caller]
    pub fn avg_pool2d<W: PoolWindow, Out: Shape>(&self, window: W) -> Tensor<Out, T>
    where
        S: Slides<W::Each, Out = Out>,
        T: Float,
    {
        const { assert_windows_fit(S::KINDS, Out::KINDS, 2) };
        Tensor::from_op(self.untyped.avg_pool2d(window.untyped(Seal)))
    }

    /// Average pooling over the last three axes.
    ///
    /// ```
    /// # use tenshape::{nn::Window, prelude::*};
    /// let windows = (Window::<2, 2>, Window::<1, 1>, Window::<2, 2>);
    /// assert_eq!(tensor![[[[1.0, 2.0]], [[4.0, 3.0]]]].avg_pool3d(windows), tensor![[[[2.5]]]]);
    /// ```
    #[track_caller]
    pub fn avg_pool3d<W: PoolWindow<3>, Out: Shape>(&self, window: W) -> Tensor<Out, T>
    where
        S: Slides<W::Each, Out = Out>,
        T: Float,
    {
        const { assert_windows_fit(S::KINDS, Out::KINDS, 3) };
        Tensor::from_op(self.untyped.avg_pool3d(window.untyped(Seal)))
    }

    /// Max pooling over the last axis, with windows chosen to give `output_size`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = tensor![[1.0, 2.0, 4.0, 3.0]];
    /// assert_eq!(x.adaptive_max_pool1d(size![2]), tensor![[2.0, 4.0]]);
    /// ```
    #[track_caller]
    pub fn adaptive_max_pool1d<L: Dim, Out: Shape>(&self, output_size: (L,)) -> Tensor<Out, T>
    where
        S: PoolToLength<L, Out = Out>,
        T: Float,
    {
        Tensor::verified("adaptive_max_pool1d", self.untyped.adaptive_max_pool1d([output_size.0.size()]))
    }

    /// Max pooling over the last two axes, with windows chosen to give `output_size`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = tensor![[[1.0, 2.0], [4.0, 3.0]]];
    /// assert_eq!(x.adaptive_max_pool2d(size![2, 1]), tensor![[[2.0], [4.0]]]);
    /// ```
    #[track_caller]
    pub fn adaptive_max_pool2d<H: Dim, W: Dim, Out: Shape>(&self, output_size: (H, W)) -> Tensor<Out, T>
    where
        S: PoolTo<H, W, Out = Out>,
        T: Float,
    {
        Tensor::verified(
            "adaptive_max_pool2d",
            self.untyped.adaptive_max_pool2d([output_size.0.size(), output_size.1.size()]),
        )
    }

    /// Max pooling over the last three axes, with windows chosen to give `output_size`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = tensor![[[[1.0, 2.0]], [[4.0, 3.0]]]];
    /// assert_eq!(x.adaptive_max_pool3d(size![1, 1, 2]), tensor![[[[4.0, 3.0]]]]);
    /// ```
    #[track_caller]
    pub fn adaptive_max_pool3d<D: Dim, H: Dim, W: Dim, Out: Shape>(&self, output_size: (D, H, W)) -> Tensor<Out, T>
    where
        S: PoolToVolume<D, H, W, Out = Out>,
        T: Float,
    {
        Tensor::verified(
            "adaptive_max_pool3d",
            self.untyped.adaptive_max_pool3d([output_size.0.size(), output_size.1.size(), output_size.2.size()]),
        )
    }

    /// Average pooling over the last axis, with windows chosen to give `output_size`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = tensor![[1.0, 2.0, 4.0, 3.0]];
    /// assert_eq!(x.adaptive_avg_pool1d(size![2]), tensor![[1.5, 3.5]]);
    /// ```
    #[track_caller]
    pub fn adaptive_avg_pool1d<L: Dim, Out: Shape>(&self, output_size: (L,)) -> Tensor<Out, T>
    where
        S: PoolToLength<L, Out = Out>,
        T: Float,
    {
        Tensor::verified("adaptive_avg_pool1d", self.untyped.adaptive_avg_pool1d([output_size.0.size()]))
    }

    /// Average pooling over the last two axes, with windows chosen to give `output_size`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = tensor![[[1.0, 2.0], [4.0, 3.0]]];
    /// assert_eq!(x.adaptive_avg_pool2d(size![2, 1]), tensor![[[1.5], [3.5]]]);
    /// ```
    #[track_caller]
    pub fn adaptive_avg_pool2d<H: Dim, W: Dim, Out: Shape>(&self, output_size: (H, W)) -> Tensor<Out, T>
    where
        S: PoolTo<H, W, Out = Out>,
        T: Float,
    {
        Tensor::verified(
            "adaptive_avg_pool2d",
            self.untyped.adaptive_avg_pool2d([output_size.0.size(), output_size.1.size()]),
        )
    }

    /// Average pooling over the last three axes, with windows chosen to give `output_size`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = tensor![[[[1.0, 2.0]], [[4.0, 3.0]]]];
    /// assert_eq!(x.adaptive_avg_pool3d(size![1, 1, 2]), tensor![[[[2.5, 2.5]]]]);
    /// ```
    #[track_caller]
    pub fn adaptive_avg_pool3d<D: Dim, H: Dim, W: Dim, Out: Shape>(&self, output_size: (D, H, W)) -> Tensor<Out, T>
    where
        S: PoolToVolume<D, H, W, Out = Out>,
        T: Float,
    {
        Tensor::verified(
            "adaptive_avg_pool3d",
            self.untyped.adaptive_avg_pool3d([output_size.0.size(), output_size.1.size(), output_size.2.size()]),
        )
    }
}
