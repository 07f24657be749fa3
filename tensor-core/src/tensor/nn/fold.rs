//! Copies the windows of images to columns, and back.

use tenshape_macros::brief_bounds;

use super::ConvWindow;
use crate::{
    Element,
    seal::Seal,
    shape::{Dim, Fixed, FixedDim, FromColumns, Shape, Slides, ToColumns},
    tensor::{Tensor, assertions::assert_possible},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Copies each window of `[batch, channels, height, width]` to a column of `[batch, channels * taps, windows]`:
    /// PyTorch's `nn.functional.unfold`. The batch axis is optional.
    ///
    /// For a window that is set at run time, call [`DynTensor::unfold2d`](crate::DynTensor::unfold2d).
    ///
    /// ```
    /// # use tenshape::{nn::Window, prelude::*};
    /// let x = tensor![[[1, 2, 3], [4, 5, 6]]];
    /// assert_eq!(x.unfold2d(Window::<2, 1>), tensor![[1, 2], [2, 3], [4, 5], [5, 6]]);
    /// let _patches: Tensor<shape![8, 768, 4]> = zeros![8, 3, 32, 32].unfold2d(Window::<16, 16>);
    /// ```
    #[track_caller]
    pub fn unfold2d<W, KH: FixedDim, KW: FixedDim, Slid, Out: Shape>(&self, window: W) -> Tensor<Out, T>
    where
        W: ConvWindow<2, Kernel = (KH, KW)>,
        S: Slides<W::Each, Out = Slid>,
        Slid: ToColumns<KH::Times<KW>, Out = Out>,
    {
        let kernel = [KH::default().size(), KW::default().size()];
        Tensor::verified("unfold2d", self.untyped.unfold2d(kernel, window.untyped(Seal).0))
    }

    /// The transpose of [`unfold2d`](Self::unfold2d): adds each column of `[batch, channels * taps, windows]` to its
    /// window of images of `output_size`. It is PyTorch's `nn.functional.fold`. The batch axis is optional.
    ///
    /// ```
    /// # use tenshape::{nn::Window, prelude::*};
    /// assert_eq!(ones![4, 2].fold2d(size![2, 3], Window::<2, 1>), tensor![[[1.0, 2.0, 1.0], [1.0, 2.0, 1.0]]]);
    /// ```
    #[track_caller]
    pub fn fold2d<Height: Dim, Width: Dim, W, KH: FixedDim, KW: FixedDim, Down: Dim, Across: Dim, Out: Shape>(
        &self,
        output_size: (Height, Width),
        window: W,
    ) -> Tensor<Out, T>
    where
        W: ConvWindow<2, Kernel = (KH, KW)>,
        (Fixed<1>, Height, Width): Slides<W::Each, Out = (Fixed<1>, Down, Across)>,
        S: FromColumns<KH::Times<KW>, Down::Times<Across>, (Height, Width), Out = Out>,
    {
        const { assert_possible(Out::KINDS) };
        let (sizes, kernel) =
            ([output_size.0.size(), output_size.1.size()], [KH::default().size(), KW::default().size()]);
        Tensor::verified("fold2d", self.untyped.fold2d(sizes, kernel, window.untyped(Seal).0))
    }
}
