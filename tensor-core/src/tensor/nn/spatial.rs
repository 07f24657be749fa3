//! Convolution and pooling.

use tenshape_macros::brief_bounds;

use super::{ConvWindow, PoolWindow};
use crate::{
    DynTensor, Element, Float, Result,
    dyn_tensor::in_op,
    error::ensure,
    ops::nn::ConvOptions,
    seal::Seal,
    shape::{Convolve, Dim, PoolTo, SameShape, Shape, Slides},
    tensor::{Tensor, shape_check::OrPanic},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Convolves `[batch, in, length]` or `[in, length]` with a weight `[out, in / groups, kernel]`.
    ///
    /// ```
    /// # use tenshape::{nn::Window, prelude::*};
    /// let slopes = tensor![[1.0, 4.0, 9.0]].conv1d(&tensor![[[-1.0, 1.0]]], None, Window::<2, 1>);
    /// assert_eq!(slopes, tensor![[3.0, 5.0]]);
    /// ```
    #[track_caller]
    pub fn conv1d<O: Dim, I: Dim, K: Dim, W: ConvWindow<1>, Mixed, Out: Shape>(
        &self,
        weight: &Tensor<(O, I, K), T>,
        bias: Option<&Tensor<(O,), T>>,
        window: W,
    ) -> Tensor<Out, T>
    where
        (K,): SameShape<W::Kernel>,
        S: Convolve<(O, W::Channels<I>, K), Out = Mixed>,
        Mixed: Slides<W::Each, Out = Out>,
        T: Float,
    {
        let options = checked_options("conv1d", &weight.untyped, window.untyped(Seal)).or_panic();
        Tensor::verified("conv1d", self.untyped.conv1d(&weight.untyped, bias.map(Tensor::as_dyn), options))
    }

    /// Convolves `[batch, in, height, width]` or `[in, height, width]` with a weight `[out, in / groups, kernel..]`.
    ///
    /// ```
    /// # use tenshape::{nn::{ConvOptions, Window}, prelude::*};
    /// let (x, weight) = (ones![1, 3, 32, 32], ones![8, 3, 3, 3]);
    /// let fixed: Tensor<shape![1, 8, 16, 16]> = x.conv2d(&weight, None, Window::<3, 2, 1>);
    /// let options = ConvOptions::new().stride([2, 2]).padding([1, 1]);
    /// let any: Tensor<shape![1, 8, usize, usize]> = x.conv2d(&weight, None, options);
    /// assert_eq!(any, fixed);
    /// ```
    #[track_caller]
    pub fn conv2d<O: Dim, I: Dim, KH: Dim, KW: Dim, W: ConvWindow<2>, Mixed, Out: Shape>(
        &self,
        weight: &Tensor<(O, I, KH, KW), T>,
        bias: Option<&Tensor<(O,), T>>,
        window: W,
    ) -> Tensor<Out, T>
    where
        (KH, KW): SameShape<W::Kernel>,
        S: Convolve<(O, W::Channels<I>, KH, KW), Out = Mixed>,
        Mixed: Slides<W::Each, Out = Out>,
        T: Float,
    {
        let options = checked_options("conv2d", &weight.untyped, window.untyped(Seal)).or_panic();
        Tensor::verified("conv2d", self.untyped.conv2d(&weight.untyped, bias.map(Tensor::as_dyn), options))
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
        Tensor::from_op(self.untyped.max_pool2d(window.untyped(Seal)))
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
        Tensor::from_op(self.untyped.avg_pool2d(window.untyped(Seal)))
    }

    /// Average pooling over the last two axes, with windows chosen to give `output_size`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[[1.0, 2.0], [4.0, 3.0]]].adaptive_avg_pool2d(size![2, 1]), tensor![[[1.5], [3.5]]]);
    /// ```
    #[track_caller]
    pub fn adaptive_avg_pool2d<H: Dim, W: Dim, Out: Shape>(&self, output_size: (H, W)) -> Tensor<Out, T>
    where
        S: PoolTo<H, W, Out = Out>,
        T: Float,
    {
        let (height, width) = output_size;
        Tensor::verified("adaptive_avg_pool2d", self.untyped.adaptive_avg_pool2d([height.size(), width.size()]))
    }
}

/// Returns `options`, after checking that `weight` has the window's kernel size. A `usize` size could differ.
fn checked_options<const AXES: usize>(
    op: &'static str,
    weight: &DynTensor,
    (options, kernel): (ConvOptions<AXES>, Option<[usize; AXES]>),
) -> Result<ConvOptions<AXES>> {
    in_op(op, &[weight], || {
        if let Some(kernel) = kernel {
            ensure!(weight.size().ends_with(&kernel), Shape, "the window needs a weight whose kernel is {kernel:?}");
        }
        Ok(options)
    })
}
