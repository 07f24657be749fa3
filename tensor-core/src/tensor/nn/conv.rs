//! Convolution and transposed convolution.

use tenshape_macros::brief_bounds;

use super::{ConvTransposeWindow, ConvWindow};
use crate::{
    DynTensor, Element, Float, Result,
    dyn_tensor::in_op,
    error::ensure,
    seal::Seal,
    shape::{Convolve, ConvolveTransposed, Dim, SameShape, Shape, Slides},
    tensor::{Tensor, assert_windows_fit, shape_check::OrPanic},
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
        const { assert_windows_fit(S::KINDS, Out::KINDS, 1) };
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
        const { assert_windows_fit(S::KINDS, Out::KINDS, 2) };
        let options = checked_options("conv2d", &weight.untyped, window.untyped(Seal)).or_panic();
        Tensor::verified("conv2d", self.untyped.conv2d(&weight.untyped, bias.map(Tensor::as_dyn), options))
    }

    /// Convolves `[batch, in, depth, height, width]` with a weight `[out, in / groups, kernel..]`. The batch axis is
    /// optional.
    ///
    /// ```
    /// # use tenshape::{nn::Window, prelude::*};
    /// let (clip, weight) = (ones![1, 3, 8, 16, 16], ones![4, 3, 3, 5, 5]);
    /// let windows = (Window::<3, 1, 1>, Window::<5, 2, 2>, Window::<5, 2, 2>);
    /// let _: Tensor<shape![1, 4, 8, 8, 8]> = clip.conv3d(&weight, None, windows);
    /// ```
    #[track_caller]
    pub fn conv3d<O: Dim, I: Dim, KD: Dim, KH: Dim, KW: Dim, W: ConvWindow<3>, Mixed, Out: Shape>(
        &self,
        weight: &Tensor<(O, I, KD, KH, KW), T>,
        bias: Option<&Tensor<(O,), T>>,
        window: W,
    ) -> Tensor<Out, T>
    where
        (KD, KH, KW): SameShape<W::Kernel>,
        S: Convolve<(O, W::Channels<I>, KD, KH, KW), Out = Mixed>,
        Mixed: Slides<W::Each, Out = Out>,
        T: Float,
    {
        const { assert_windows_fit(S::KINDS, Out::KINDS, 3) };
        let options = checked_options("conv3d", &weight.untyped, window.untyped(Seal)).or_panic();
        Tensor::verified("conv3d", self.untyped.conv3d(&weight.untyped, bias.map(Tensor::as_dyn), options))
    }

    /// The transpose of [`conv1d`](Self::conv1d): each element of `[batch, in, length]` or `[in, length]` adds a multiple
    /// of the weight `[in, out / groups, kernel]` to the output.
    ///
    /// ```
    /// # use tenshape::{nn::TransposedWindow, prelude::*};
    /// let y = tensor![[1.0, 10.0]].conv_transpose1d(&tensor![[[1.0, 2.0, 3.0]]], None, TransposedWindow::<3, 2>);
    /// assert_eq!(y, tensor![[1.0, 2.0, 13.0, 20.0, 30.0]]);
    /// ```
    #[track_caller]
    pub fn conv_transpose1d<I: Dim, O: Dim, K: Dim, W: ConvTransposeWindow<1>, Mixed, Out: Shape>(
        &self,
        weight: &Tensor<(I, O, K), T>,
        bias: Option<&Tensor<(W::Channels<O>,), T>>,
        window: W,
    ) -> Tensor<Out, T>
    where
        (K,): SameShape<W::Kernel>,
        S: ConvolveTransposed<(I, W::Channels<O>, K), Out = Mixed>,
        Mixed: Slides<W::Each, Out = Out>,
        T: Float,
    {
        const { assert_windows_fit(S::KINDS, Out::KINDS, 1) };
        let options = checked_options("conv_transpose1d", &weight.untyped, window.untyped(Seal)).or_panic();
        Tensor::verified(
            "conv_transpose1d",
            self.untyped.conv_transpose1d(&weight.untyped, bias.map(Tensor::as_dyn), options),
        )
    }

    /// The transpose of [`conv2d`](Self::conv2d), with a weight `[in, out / groups, kernel..]`. A stride makes images larger.
    ///
    /// ```
    /// # use tenshape::{nn::{ConvTransposeOptions, TransposedWindow}, prelude::*};
    /// let (x, weight) = (ones![1, 8, 16, 16], ones![8, 3, 4, 4]);
    /// let fixed: Tensor<shape![1, 3, 32, 32]> = x.conv_transpose2d(&weight, None, TransposedWindow::<4, 2, 1>);
    /// let options = ConvTransposeOptions::new().stride([2, 2]).padding([1, 1]);
    /// let any: Tensor<shape![1, usize, usize, usize]> = x.conv_transpose2d(&weight, None, options);
    /// assert_eq!(any, fixed);
    /// ```
    #[track_caller]
    pub fn conv_transpose2d<I: Dim, O: Dim, KH: Dim, KW: Dim, W: ConvTransposeWindow<2>, Mixed, Out: Shape>(
        &self,
        weight: &Tensor<(I, O, KH, KW), T>,
        bias: Option<&Tensor<(W::Channels<O>,), T>>,
        window: W,
    ) -> Tensor<Out, T>
    where
        (KH, KW): SameShape<W::Kernel>,
        S: ConvolveTransposed<(I, W::Channels<O>, KH, KW), Out = Mixed>,
        Mixed: Slides<W::Each, Out = Out>,
        T: Float,
    {
        const { assert_windows_fit(S::KINDS, Out::KINDS, 2) };
        let options = checked_options("conv_transpose2d", &weight.untyped, window.untyped(Seal)).or_panic();
        Tensor::verified(
            "conv_transpose2d",
            self.untyped.conv_transpose2d(&weight.untyped, bias.map(Tensor::as_dyn), options),
        )
    }

    /// The transpose of [`conv3d`](Self::conv3d), with a weight `[in, out / groups, kernel..]`.
    ///
    /// ```
    /// # use tenshape::{nn::TransposedWindow, prelude::*};
    /// let y = ones![4, 2, 3, 5].conv_transpose3d(&ones![4, 1, 2, 2, 2], None, TransposedWindow::<2, 2>);
    /// assert_eq!(y, full!([1, 4, 6, 10], 4.0));
    /// ```
    #[track_caller]
    pub fn conv_transpose3d<I: Dim, O: Dim, KD: Dim, KH: Dim, KW: Dim, W: ConvTransposeWindow<3>, Mixed, Out: Shape>(
        &self,
        weight: &Tensor<(I, O, KD, KH, KW), T>,
        bias: Option<&Tensor<(W::Channels<O>,), T>>,
        window: W,
    ) -> Tensor<Out, T>
    where
        (KD, KH, KW): SameShape<W::Kernel>,
        S: ConvolveTransposed<(I, W::Channels<O>, KD, KH, KW), Out = Mixed>,
        Mixed: Slides<W::Each, Out = Out>,
        T: Float,
    {
        const { assert_windows_fit(S::KINDS, Out::KINDS, 3) };
        let options = checked_options("conv_transpose3d", &weight.untyped, window.untyped(Seal)).or_panic();
        Tensor::verified(
            "conv_transpose3d",
            self.untyped.conv_transpose3d(&weight.untyped, bias.map(Tensor::as_dyn), options),
        )
    }
}

/// Returns `options`, after checking that `weight` has the window's kernel size. A `usize` size could differ.
fn checked_options<Options, const AXES: usize>(
    op: &'static str,
    weight: &DynTensor,
    (options, kernel): (Options, Option<[usize; AXES]>),
) -> Result<Options> {
    in_op(op, &[weight], || {
        if let Some(kernel) = kernel {
            ensure!(weight.size().ends_with(&kernel), Shape, "the window needs a weight whose kernel is {kernel:?}");
        }
        Ok(options)
    })
}
