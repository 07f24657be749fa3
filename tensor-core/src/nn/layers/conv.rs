//! Convolutional layers.

use std::{fmt, marker::PhantomData};

use tenshape_macros::brief_bounds;

use crate::{
    Dim, DynTensor, Float, Result, Shape, Tensor,
    catch::require,
    nn::{Module, default_init::Init, part::Setting},
    ops::PadMode,
    seal::Seal,
    shape::{Convolve, Fixed, Generic, Sizes, Slides, Window},
    tensor::{ConvWindow, assert_windows_fit},
};

/// A 1-D convolution.
///
/// ```
/// use tenshape::{nn::Conv1d, prelude::*};
///
/// dims!(Seq);
/// // Kernel 5, stride 1 and padding 2 keep every size, and so its name.
/// let conv = Conv1d::<_, _, 5, 1, 2>::new(dim![4], dim![8]);
/// let _: Tensor<shape![1, 8, Seq]> = conv.forward(&zeros![1, 4, Seq(100)]);
/// ```
pub type Conv1d<
    In,
    Out,
    const KERNEL: usize,
    const STRIDE: usize = 1,
    const PADDING: usize = 0,
    const DILATION: usize = 1,
    T = f32,
> = Conv<In, Out, (Window<KERNEL, STRIDE, PADDING, DILATION>,), T>;

/// A 2-D convolution with a square kernel. See [`Window`] for the output sizes.
///
/// ```
/// use tenshape::{nn::Conv2d, prelude::*};
///
/// let conv = Conv2d::<_, _, 3, 2, 1>::new(dim![3], dim![8]);
/// let _: Tensor<shape![2, 8, 16, 16]> = conv.forward(&zeros![2, 3, 32, 32]);
/// ```
pub type Conv2d<
    In,
    Out,
    const KERNEL: usize,
    const STRIDE: usize = 1,
    const PADDING: usize = 0,
    const DILATION: usize = 1,
    T = f32,
> = Conv<In, Out, (Window<KERNEL, STRIDE, PADDING, DILATION>, Window<KERNEL, STRIDE, PADDING, DILATION>), T>;

/// A 3-D convolution with a cubic kernel.
///
/// ```
/// use tenshape::{nn::Conv3d, prelude::*};
///
/// let conv = Conv3d::<_, _, 3, 2, 1>::new(dim![1], dim![8]);
/// let _: Tensor<shape![2, 8, 4, 6, 6]> = conv.forward(&zeros![2, 1, 8, 12, 12]);
/// ```
pub type Conv3d<
    In,
    Out,
    const KERNEL: usize,
    const STRIDE: usize = 1,
    const PADDING: usize = 0,
    const DILATION: usize = 1,
    T = f32,
> = Conv<
    In,
    Out,
    (
        Window<KERNEL, STRIDE, PADDING, DILATION>,
        Window<KERNEL, STRIDE, PADDING, DILATION>,
        Window<KERNEL, STRIDE, PADDING, DILATION>,
    ),
    T,
>;

/// A convolution from `In` channels to `Out`, with a [`Window`] for each axis. [`Conv1d`], [`Conv2d`] and [`Conv3d`] are
/// the usual cases.
///
/// ```
/// use tenshape::{nn::{Conv, Window}, prelude::*};
///
/// let along_rows = Conv::<_, _, (Window<1, 1>, Window<7, 1>)>::new(dim![3], dim![8]);
/// let _: Tensor<shape![8, 32, 26]> = along_rows.forward(&zeros![3, 32, 32]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct Conv<In: Dim, Out: Dim, W: ConvAxes, T: Float = f32> {
    /// The filters: `[Out, In / groups, kernel..]`. Every size after `Out` is a `usize`.
    pub weight: Tensor<W::Weight<Out>, T>,
    /// Added to each output channel.
    pub bias: Option<Tensor<(Out,), T>>,
    window: W,
    padding_mode: PadMode,
    #[module(skip)]
    groups: usize,
    in_channels: PhantomData<In>,
}

#[brief_bounds]
impl<In: Dim, Out: Dim, W: ConvAxes, T: Float> Conv<In, Out, W, T> {
    /// A layer whose weight and bias are uniform in `±1 / sqrt(fan_in)`, as in PyTorch.
    #[track_caller]
    pub fn new(in_channels: In, out_channels: Out) -> Self {
        Self::grouped(in_channels, out_channels, 1)
    }

    /// A grouped convolution. Panics unless `groups` divides both `in_channels` and `out_channels`.
    #[track_caller]
    pub fn grouped(in_channels: In, out_channels: Out, groups: usize) -> Self {
        let (inputs, outputs) = (in_channels.size(), out_channels.size());
        check_groups("Conv", inputs, outputs, groups);
        let shape = W::weight(out_channels, inputs / groups, Seal);
        let init = Init::for_fan_in(shape.to_array().as_ref()[1..].iter().product());
        let (weight, bias) = (init.parameter(shape), Some(init.parameter((out_channels,))));
        Self { weight, bias, window: W::default(), padding_mode: PadMode::Zeros, groups, in_channels: PhantomData }
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// Sets what the padding holds, which is zeros unless told otherwise.
    ///
    /// ```
    /// use tenshape::{nn::{Conv1d, PadMode}, prelude::*};
    ///
    /// let conv = Conv1d::<_, _, 3, 1, 1>::new(dim![1], dim![1]).padding_mode(PadMode::Replicate);
    /// let y = conv.forward(&ones![1, 4]).to_vec();
    /// assert_eq!(y[0], y[1]);
    /// ```
    #[must_use]
    pub fn padding_mode(self, padding_mode: PadMode) -> Self {
        Self { padding_mode, ..self }
    }

    /// Maps `[batch, In, sizes..]` to `[batch, Out, new sizes..]`. The batch axis is optional.
    #[track_caller]
    pub fn forward<S, Mixed, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T>
    where
        S: Shape + Convolve<W::Filters<Out, In>, Out = Mixed>,
        Mixed: Slides<W, Out = R>,
    {
        self.convolve(x)
    }

    /// [`forward`](Self::forward) for generic sizes. [`Generic`] says what they become.
    ///
    /// ```
    /// use tenshape::{nn::Conv1d, prelude::*};
    ///
    /// fn halve<L: Dim>(x: &Tensor<shape![4, L]>) -> Tensor<shape![8, floor((L + 1) / 2)]> {
    ///     Conv1d::<_, _, 3, 2, 1>::new(dim![4], dim![8]).forward_generic(x)
    /// }
    ///
    /// let _: Tensor<shape![8, 5]> = halve(&zeros![4, 9]);
    /// ```
    #[track_caller]
    pub fn forward_generic<S, Mixed, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T>
    where
        S: Shape + Convolve<W::Filters<Out, In>, Out = Mixed>,
        Mixed: Slides<Generic<W>, Out = R>,
    {
        const { assert_windows_fit(S::KINDS, R::KINDS, <W::Weight<usize>>::RANK - 2) };
        self.convolve(x)
    }

    #[track_caller]
    fn convolve<S: Shape, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T> {
        let (weight, bias) = (self.weight.as_dyn(), self.bias.as_ref().map(Tensor::as_dyn));
        Tensor::verified("Conv", self.window.convolve(x.as_dyn(), weight, bias, self.groups, self.padding_mode, Seal))
    }
}

#[track_caller]
pub(super) fn check_groups(layer: &str, inputs: usize, outputs: usize, groups: usize) {
    require!(
        groups > 0 && inputs.is_multiple_of(groups) && outputs.is_multiple_of(groups),
        Shape,
        "{layer}: {inputs} input and {outputs} output channels do not divide into {groups} groups"
    );
}

impl Setting for PadMode {
    fn shown(&self) -> Option<&dyn fmt::Debug> {
        if *self == Self::Zeros { None } else { Some(self) }
    }
}

/// The windows of a [`Conv`]: a tuple of one to three [`Window`]s. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "cannot use `{Self}` as the windows of a convolution",
    label = "expected a tuple of one to three `Window`s"
)]
pub trait ConvAxes: Copy + Default + fmt::Debug + Setting {
    /// The shape of the weight.
    type Weight<Out: Dim>: Shape;
    /// The shape that the weight would have with one group. Inputs are checked against it.
    #[doc(hidden)]
    type Filters<Out, In>;
    #[doc(hidden)]
    fn weight<Out: Dim>(out_channels: Out, group_inputs: usize, _: Seal) -> Self::Weight<Out>;
    #[doc(hidden)]
    fn convolve(
        self,
        x: &DynTensor,
        weight: &DynTensor,
        bias: Option<&DynTensor>,
        groups: usize,
        padding_mode: PadMode,
        _: Seal,
    ) -> Result<DynTensor>;
}

macro_rules! conv_axes {
    ($($op:ident: $([$k:ident $s:ident $p:ident $d:ident] $any:ty),+;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$(const $k: usize, const $s: usize, const $p: usize, const $d: usize),+> ConvAxes
            for ($(Window<$k, $s, $p, $d>,)+)
        {
            type Weight<Out: Dim> = (Out, usize, $($any),+);
            type Filters<Out, In> = (Out, In, $(Fixed<$k>),+);

            fn weight<Out: Dim>(out_channels: Out, group_inputs: usize, _: Seal) -> Self::Weight<Out> {
                (out_channels, group_inputs, $($k),+)
            }

            fn convolve(
                self,
                x: &DynTensor,
                weight: &DynTensor,
                bias: Option<&DynTensor>,
                groups: usize,
                padding_mode: PadMode,
                _: Seal,
            ) -> Result<DynTensor> {
                x.$op(weight, bias, ConvWindow::untyped(self, Seal).0.groups(groups).padding_mode(padding_mode))
            }
        }

        impl<$(const $k: usize, const $s: usize, const $p: usize, const $d: usize),+> Setting
            for ($(Window<$k, $s, $p, $d>,)+)
        {
            fn shown(&self) -> Option<&dyn fmt::Debug> {
                let is_square = [$([$k, $s, $p, $d]),+].windows(2).all(|axes| axes[0] == axes[1]);
                Some(if is_square { &self.0 } else { self })
            }
        }
    )*};
}

conv_axes! {
    conv1d: [K S P D] usize;
    conv2d: [KH SH PH DH] usize, [KW SW PW DW] usize;
    conv3d: [KD SD PD DD] usize, [KH SH PH DH] usize, [KW SW PW DW] usize;
}
