//! Pooling layers.

use tenshape_macros::brief_bounds;

use crate::{
    Dim, Float, Shape, Tensor,
    nn::{Module, part::Setting},
    seal::Seal,
    shape::{PoolTo, Slides, Window},
    tensor::PoolWindow,
};

impl<const K: usize, const S: usize, const P: usize, const D: usize, const CEIL: bool> Setting
    for Window<K, S, P, D, CEIL>
{
}

type Square<W> = (W, W);

/// Max pooling with a square [`Window`]. For other windows, call [`Tensor::max_pool2d`].
///
/// ```
/// use tenshape::{nn::MaxPool2d, prelude::*};
///
/// let _: Tensor<shape![1, 8, 14, 14]> = MaxPool2d::<2>::new().forward(&zeros![1, 8, 28, 28]);
/// ```
#[derive(Clone, Debug, Default, Module)]
#[module(crate = crate)]
pub struct MaxPool2d<
    const KERNEL: usize,
    const STRIDE: usize = KERNEL,
    const PADDING: usize = 0,
    const DILATION: usize = 1,
    const CEIL_MODE: bool = false,
> {
    window: Window<KERNEL, STRIDE, PADDING, DILATION, CEIL_MODE>,
}

#[brief_bounds]
impl<const K: usize, const S: usize, const P: usize, const D: usize, const CEIL: bool> MaxPool2d<K, S, P, D, CEIL> {
    /// Makes the layer. All its settings are in its type.
    pub fn new() -> Self {
        Self::default()
    }

    /// Pools `[batch, channels, height, width]`. The batch axis is optional.
    #[track_caller]
    pub fn forward<X, T: Float, R: Shape>(&self, x: &Tensor<X, T>) -> Tensor<R, T>
    where
        X: Shape + Slides<Square<Window<K, S, P, D, CEIL>>, Out = R>,
    {
        x.max_pool2d(self.window)
    }
}

/// Average pooling with a square [`Window`]. For other windows, call [`Tensor::avg_pool2d`].
///
/// ```
/// use tenshape::{nn::AvgPool2d, prelude::*};
///
/// let pool = AvgPool2d::<3, 2, 1>::new().count_include_pad(false);
/// assert_eq!(pool.forward(&ones![1, 4, 4]), ones![1, 2, 2]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate)]
pub struct AvgPool2d<
    const KERNEL: usize,
    const STRIDE: usize = KERNEL,
    const PADDING: usize = 0,
    const CEIL_MODE: bool = false,
> {
    window: Window<KERNEL, STRIDE, PADDING, 1, CEIL_MODE>,
    count_include_pad: bool,
}

#[brief_bounds]
impl<const K: usize, const S: usize, const P: usize, const CEIL: bool> AvgPool2d<K, S, P, CEIL> {
    /// A layer that counts the padding's zeros in each mean.
    pub fn new() -> Self {
        Self { window: Window, count_include_pad: true }
    }

    /// Sets whether the padding's zeros count in each mean.
    #[must_use]
    pub fn count_include_pad(self, count_include_pad: bool) -> Self {
        Self { count_include_pad, ..self }
    }

    /// Pools `[batch, channels, height, width]`. The batch axis is optional.
    #[track_caller]
    pub fn forward<X, T: Float, R: Shape>(&self, x: &Tensor<X, T>) -> Tensor<R, T>
    where
        X: Shape + Slides<Square<Window<K, S, P, 1, CEIL>>, Out = R>,
    {
        Tensor::from_op(x.as_dyn().avg_pool2d(self.window.untyped(Seal).count_include_pad(self.count_include_pad)))
    }
}

impl<const K: usize, const S: usize, const P: usize, const CEIL: bool> Default for AvgPool2d<K, S, P, CEIL> {
    fn default() -> Self {
        Self::new()
    }
}

/// Averages images of any size down to a height of `H` and a width of `W`.
///
/// ```
/// use tenshape::{nn::AdaptiveAvgPool2d, prelude::*};
///
/// let pool = AdaptiveAvgPool2d::new(dim![1], dim![1]);
/// assert_eq!(pool.forward(&ones![2, 8, 7, 5]), ones![2, 8, 1, 1]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate)]
pub struct AdaptiveAvgPool2d<H: Dim, W: Dim> {
    height: H,
    width: W,
}

#[brief_bounds]
impl<H: Dim, W: Dim> AdaptiveAvgPool2d<H, W> {
    /// A layer with these output sizes.
    pub fn new(height: H, width: W) -> Self {
        Self { height, width }
    }

    /// Pools `[batch, channels, height, width]`. The batch axis is optional.
    #[track_caller]
    pub fn forward<S: Shape + PoolTo<H, W, Out = R>, T: Float, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T> {
        x.adaptive_avg_pool2d((self.height, self.width))
    }
}
