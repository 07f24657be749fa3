//! Layers of transposed convolution.

use std::{fmt, marker::PhantomData};

use tenshape_macros::brief_bounds;

use super::conv::check_groups;
use crate::{
    Dim, DynTensor, Float, Result, Shape, Tensor,
    nn::{Module, default_init::Init, part::Setting},
    seal::Seal,
    shape::{ConvolveTransposed, Fixed, Generic, Sizes, Slides, TransposedWindow},
    tensor::{ConvTransposeWindow, assert_windows_fit},
};

/// A 1-D transposed convolution.
///
/// ```
/// use tenshape::{nn::ConvTranspose1d, prelude::*};
///
/// let up = ConvTranspose1d::<_, _, 16, 8, 4>::new(dim![8], dim![3]);
/// let _: Tensor<shape![2, 3, 80]> = up.forward(&zeros![2, 8, 10]);
/// ```
pub type ConvTranspose1d<
    In,
    Out,
    const KERNEL: usize,
    const STRIDE: usize = 1,
    const PADDING: usize = 0,
    const OUTPUT_PADDING: usize = 0,
    const DILATION: usize = 1,
    T = f32,
> = ConvTranspose<In, Out, (TransposedWindow<KERNEL, STRIDE, PADDING, OUTPUT_PADDING, DILATION>,), T>;

/// A 2-D transposed convolution with a square kernel. See [`TransposedWindow`] for the output sizes.
///
/// ```
/// use tenshape::{nn::ConvTranspose2d, prelude::*};
///
/// let up = ConvTranspose2d::<_, _, 4, 2, 1>::new(dim![8], dim![3]);
/// let _: Tensor<shape![2, 3, 32, 32]> = up.forward(&zeros![2, 8, 16, 16]);
/// ```
pub type ConvTranspose2d<
    In,
    Out,
    const KERNEL: usize,
    const STRIDE: usize = 1,
    const PADDING: usize = 0,
    const OUTPUT_PADDING: usize = 0,
    const DILATION: usize = 1,
    T = f32,
> = ConvTranspose<
    In,
    Out,
    (
        TransposedWindow<KERNEL, STRIDE, PADDING, OUTPUT_PADDING, DILATION>,
        TransposedWindow<KERNEL, STRIDE, PADDING, OUTPUT_PADDING, DILATION>,
    ),
    T,
>;

/// A 3-D transposed convolution with a cubic kernel.
///
/// ```
/// use tenshape::{nn::ConvTranspose3d, prelude::*};
///
/// let up = ConvTranspose3d::<_, _, 2, 2>::new(dim![8], dim![3]);
/// let _: Tensor<shape![2, 3, 4, 8, 8]> = up.forward(&zeros![2, 8, 2, 4, 4]);
/// ```
pub type ConvTranspose3d<
    In,
    Out,
    const KERNEL: usize,
    const STRIDE: usize = 1,
    const PADDING: usize = 0,
    const OUTPUT_PADDING: usize = 0,
    const DILATION: usize = 1,
    T = f32,
> = ConvTranspose<
    In,
    Out,
    (
        TransposedWindow<KERNEL, STRIDE, PADDING, OUTPUT_PADDING, DILATION>,
        TransposedWindow<KERNEL, STRIDE, PADDING, OUTPUT_PADDING, DILATION>,
        TransposedWindow<KERNEL, STRIDE, PADDING, OUTPUT_PADDING, DILATION>,
    ),
    T,
>;

/// A transposed convolution from `In` channels to `Out`, with a [`TransposedWindow`] for each axis.
/// [`ConvTranspose1d`], [`ConvTranspose2d`] and [`ConvTranspose3d`] are the usual cases.
///
/// ```
/// use tenshape::{nn::{ConvTranspose, TransposedWindow}, prelude::*};
///
/// let widen = ConvTranspose::<_, _, (TransposedWindow<1, 1>, TransposedWindow<2, 2>)>::new(dim![8], dim![3]);
/// let _: Tensor<shape![3, 5, 10]> = widen.forward(&zeros![8, 5, 5]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct ConvTranspose<In: Dim, Out: Dim, W: ConvTransposeAxes, T: Float = f32> {
    /// The filters: `[In, Out / groups, kernel..]`. Every size after `In` is a `usize`.
    pub weight: Tensor<W::Weight<In>, T>,
    /// Added to each output channel.
    pub bias: Option<Tensor<(Out,), T>>,
    window: W,
    #[module(skip)]
    groups: usize,
    out_channels: PhantomData<Out>,
}

#[brief_bounds]
impl<In: Dim, Out: Dim, W: ConvTransposeAxes, T: Float> ConvTranspose<In, Out, W, T> {
    /// A layer whose weight and bias are uniform in `±1 / sqrt(n)`. As in PyTorch, `n` is the output channels of a
    /// group times the elements of the kernel.
    #[track_caller]
    pub fn new(in_channels: In, out_channels: Out) -> Self {
        Self::grouped(in_channels, out_channels, 1)
    }

    /// A grouped layer. Panics unless `groups` divides both `in_channels` and `out_channels`.
    #[track_caller]
    pub fn grouped(in_channels: In, out_channels: Out, groups: usize) -> Self {
        check_groups("ConvTranspose", in_channels.size(), out_channels.size(), groups);
        let shape = W::weight(in_channels, out_channels.size() / groups, Seal);
        let init = Init::for_fan_in(shape.to_array().as_ref()[1..].iter().product());
        let (weight, bias) = (init.parameter(shape), Some(init.parameter((out_channels,))));
        Self { weight, bias, window: W::default(), groups, out_channels: PhantomData }
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// Maps `[batch, In, sizes..]` to `[batch, Out, new sizes..]`. The batch axis is optional.
    #[track_caller]
    pub fn forward<S, Mixed, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T>
    where
        S: Shape + ConvolveTransposed<W::Filters<In, Out>, Out = Mixed>,
        Mixed: Slides<W, Out = R>,
    {
        self.convolve(x)
    }

    /// [`forward`](Self::forward) for generic sizes. [`Generic`] says what they become.
    ///
    /// ```
    /// use tenshape::{nn::ConvTranspose1d, prelude::*};
    ///
    /// fn double<L: Dim>(x: &Tensor<shape![8, L]>) -> Tensor<shape![4, 2 * L]> {
    ///     ConvTranspose1d::<_, _, 4, 2, 1>::new(dim![8], dim![4]).forward_generic(x)
    /// }
    ///
    /// let _: Tensor<shape![4, 10]> = double(&zeros![8, 5]);
    /// ```
    #[track_caller]
    pub fn forward_generic<S, Mixed, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T>
    where
        S: Shape + ConvolveTransposed<W::Filters<In, Out>, Out = Mixed>,
        Mixed: Slides<Generic<W>, Out = R>,
    {
        const { assert_windows_fit(S::KINDS, R::KINDS, <W::Weight<usize>>::RANK - 2) };
        self.convolve(x)
    }

    #[track_caller]
    fn convolve<S: Shape, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T> {
        let (weight, bias) = (self.weight.as_dyn(), self.bias.as_ref().map(Tensor::as_dyn));
        Tensor::verified("ConvTranspose", self.window.convolve(x.as_dyn(), weight, bias, self.groups, Seal))
    }
}

/// The windows of a [`ConvTranspose`]: a tuple of one to three [`TransposedWindow`]s. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "cannot use `{Self}` as the windows of a transposed convolution",
    label = "expected a tuple of one to three `TransposedWindow`s"
)]
pub trait ConvTransposeAxes: Copy + Default + fmt::Debug + Setting {
    /// The shape of the weight.
    type Weight<In: Dim>: Shape;
    /// The shape that the weight would have with one group. Inputs are checked against it.
    #[doc(hidden)]
    type Filters<In, Out>;
    #[doc(hidden)]
    fn weight<In: Dim>(in_channels: In, group_outputs: usize, _: Seal) -> Self::Weight<In>;
    #[doc(hidden)]
    fn convolve(
        self,
        x: &DynTensor,
        weight: &DynTensor,
        bias: Option<&DynTensor>,
        groups: usize,
        _: Seal,
    ) -> Result<DynTensor>;
}

macro_rules! transposed_axes {
    ($($op:ident: $([$k:ident $($rest:ident)+] $any:ty),+;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$(const $k: usize, $(const $rest: usize),+),+> ConvTransposeAxes
            for ($(TransposedWindow<$k, $($rest),+>,)+)
        {
            type Weight<In: Dim> = (In, usize, $($any),+);
            type Filters<In, Out> = (In, Out, $(Fixed<$k>),+);

            fn weight<In: Dim>(in_channels: In, group_outputs: usize, _: Seal) -> Self::Weight<In> {
                (in_channels, group_outputs, $($k),+)
            }

            fn convolve(
                self,
                x: &DynTensor,
                weight: &DynTensor,
                bias: Option<&DynTensor>,
                groups: usize,
                _: Seal,
            ) -> Result<DynTensor> {
                x.$op(weight, bias, ConvTransposeWindow::untyped(self, Seal).0.groups(groups))
            }
        }

        impl<$(const $k: usize, $(const $rest: usize),+),+> Setting for ($(TransposedWindow<$k, $($rest),+>,)+) {
            fn shown(&self) -> Option<&dyn fmt::Debug> {
                let is_square = [$([$k, $($rest),+]),+].windows(2).all(|axes| axes[0] == axes[1]);
                Some(if is_square { &self.0 } else { self })
            }
        }
    )*};
}

transposed_axes! {
    conv_transpose1d: [K S P O D] usize;
    conv_transpose2d: [KH SH PH OH DH] usize, [KW SW PW OW DW] usize;
    conv_transpose3d: [KD SD PD OD DD] usize, [KH SH PH OH DH] usize, [KW SW PW OW DW] usize;
}
