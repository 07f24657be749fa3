//! Batch normalisation, whose running statistics change in a forward pass.

use tenshape_macros::brief_bounds;

use crate::{
    Dim, DynTensor, Float, Result, Shape, Tensor,
    dyn_tensor::in_op,
    error::ensure,
    nn::{Buffer, Mode, Module, default_init::Init},
    shape::{HasChannels, Images, Volumes},
};

/// [`BatchNorm`] for inputs of shape `[batch, C]` or `[batch, C, length]`.
///
/// ```
/// use tenshape::{nn::BatchNorm1d, prelude::*};
///
/// let norm = BatchNorm1d::new(dim![1]).eps(1e-30);
/// assert_eq!(norm.forward(&tensor![[1.0], [5.0]]), tensor![[-1.0], [1.0]]);
/// ```
pub type BatchNorm1d<C, T = f32> = BatchNorm<C, 1, T>;

/// [`BatchNorm`] for inputs of shape `[batch, C, height, width]`.
///
/// ```
/// use tenshape::{nn::BatchNorm2d, prelude::*};
///
/// let _: Tensor<shape![8, 3, 4, 4]> = BatchNorm2d::new(dim![3]).forward(&ones![8, 3, 4, 4]);
/// ```
pub type BatchNorm2d<C, T = f32> = BatchNorm<C, 2, T>;

/// [`BatchNorm`] for inputs of shape `[batch, C, depth, height, width]`.
///
/// ```
/// use tenshape::{nn::BatchNorm3d, prelude::*};
///
/// assert_eq!(BatchNorm3d::new(dim![3]).forward(&ones![8, 3, 2, 4, 4]), zeros![8, 3, 2, 4, 4]);
/// ```
pub type BatchNorm3d<C, T = f32> = BatchNorm<C, 3, T>;

/// Normalises each of the `C` channels of a batch, then scales and shifts it. Write it as [`BatchNorm1d`],
/// [`BatchNorm2d`] or [`BatchNorm3d`].
///
/// In training it uses the batch's statistics and updates their running averages, which evaluation then uses.
///
/// ```
/// use tenshape::{nn::BatchNorm1d, prelude::*};
///
/// let norm = BatchNorm1d::new(dim![3]).momentum(0.5);
/// assert_eq!(norm.forward(&ones![8, 3]), zeros![8, 3]);
/// assert_eq!(norm.running_mean(), Some(full!([3], 0.5)));
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct BatchNorm<C: Dim, const AXES: usize, T: Float = f32> {
    /// The scale of each channel.
    pub weight: Option<Tensor<(C,), T>>,
    /// The shift of each channel.
    pub bias: Option<Tensor<(C,), T>>,
    #[module(flatten)]
    running: Option<Running<C, T>>,
    #[module(skip)]
    channels: C,
    eps: f64,
    momentum: Option<f64>,
    mode: Mode,
}

#[derive(Clone, Debug, Module)]
#[module(crate = crate)]
pub(super) struct Running<C: Dim, T: Float> {
    pub(super) running_mean: Buffer<(C,), T>,
    pub(super) running_var: Buffer<(C,), T>,
    num_batches_tracked: Buffer<(), i64>,
}

impl<C: Dim, T: Float> Running<C, T> {
    #[track_caller]
    pub(super) fn new(channels: C) -> Self {
        Self {
            running_mean: Buffer::new(Init::Constant(0.0).parameter((channels,))),
            running_var: Buffer::new(Init::Constant(1.0).parameter((channels,))),
            num_batches_tracked: Buffer::counter(),
        }
    }
}

#[brief_bounds]
impl<C: Dim, const AXES: usize, T: Float> BatchNorm<C, AXES, T> {
    /// A layer with a weight of ones, a bias of zeros, an `eps` of 1e-5 and a momentum of 0.1.
    #[track_caller]
    pub fn new(num_features: C) -> Self {
        let [zeros, ones] = [0.0, 1.0].map(Init::Constant);
        let shape = (num_features,);
        Self {
            weight: Some(ones.parameter(shape)),
            bias: Some(zeros.parameter(shape)),
            running: Some(Running::new(num_features)),
            channels: num_features,
            eps: 1e-5,
            momentum: Some(0.1),
            mode: Mode::default(),
        }
    }

    /// Sets the `eps` that is added to the variance.
    #[must_use]
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// Sets the weight of each new batch in the running statistics. With `None`, they are the mean over all batches.
    #[must_use]
    pub fn momentum(self, momentum: impl Into<Option<f64>>) -> Self {
        Self { momentum: momentum.into(), ..self }
    }

    /// Removes the weight and the bias: PyTorch's `affine=False`.
    #[must_use]
    pub fn without_affine(self) -> Self {
        Self { weight: None, bias: None, ..self }
    }

    /// Removes the running statistics, so that evaluation also uses the batch's: PyTorch's `track_running_stats=False`.
    #[must_use]
    pub fn without_running_stats(self) -> Self {
        Self { running: None, ..self }
    }

    /// The running mean of each channel.
    #[track_caller]
    pub fn running_mean(&self) -> Option<Tensor<(C,), T>> {
        Some(self.running.as_ref()?.running_mean.get())
    }

    /// The running variance of each channel.
    #[track_caller]
    pub fn running_var(&self) -> Option<Tensor<(C,), T>> {
        Some(self.running.as_ref()?.running_var.get())
    }

    fn normalize(&self, op: &'static str, x: &DynTensor) -> Result<DynTensor> {
        check_channels(op, x, self.channels.size())?;
        let [weight, bias] = [&self.weight, &self.bias].map(|affine| affine.as_ref().map(Tensor::as_dyn));
        let Some(Running { running_mean, running_var, num_batches_tracked }) = &self.running else {
            return x.batch_norm(None, weight, bias, true, 0.0, self.eps);
        };
        if !self.mode.is_training() {
            // No lock is held, so threads that share the model do not wait for each other.
            let running = (&mut running_mean.get().into_dyn(), &mut running_var.get().into_dyn());
            return x.batch_norm(Some(running), weight, bias, false, 0.0, self.eps);
        }
        let (mut mean, mut var) = (running_mean.state.lock(), running_var.state.lock());
        let mut batches = num_batches_tracked.state.lock();
        let momentum = match self.momentum {
            Some(momentum) => momentum,
            None => (batches.item::<i64>()? as f64 + 1.0).recip(),
        };
        let y = x.batch_norm(Some((&mut mean, &mut var)), weight, bias, true, momentum, self.eps)?;
        batches.add_(1)?;
        Ok(y)
    }
}

#[brief_bounds]
impl<C: Dim, T: Float> BatchNorm<C, 1, T> {
    /// Normalises `[batch, C]` or `[batch, C, length]`.
    #[track_caller]
    pub fn forward<S: Shape + HasChannels<C>>(&self, x: &Tensor<S, T>) -> Tensor<S, T> {
        Tensor::from_op(self.normalize("BatchNorm1d", x.as_dyn()))
    }
}

#[brief_bounds]
impl<C: Dim, T: Float> BatchNorm<C, 2, T> {
    /// Normalises `[batch, C, height, width]`.
    #[track_caller]
    pub fn forward<S: Shape + Images<C>>(&self, x: &Tensor<S, T>) -> Tensor<S, T> {
        Tensor::from_op(self.normalize("BatchNorm2d", x.as_dyn()))
    }
}

#[brief_bounds]
impl<C: Dim, T: Float> BatchNorm<C, 3, T> {
    /// Normalises `[batch, C, depth, height, width]`.
    #[track_caller]
    pub fn forward<S: Shape + Volumes<C>>(&self, x: &Tensor<S, T>) -> Tensor<S, T> {
        Tensor::from_op(self.normalize("BatchNorm3d", x.as_dyn()))
    }
}

/// Checks that `x` has `channels` channels. The op cannot check this for a layer that has no parameters.
pub(super) fn check_channels(op: &'static str, x: &DynTensor, channels: usize) -> Result<()> {
    in_op(op, &[x], || {
        ensure!(x.size()[1] == channels, Shape, "the layer has {channels} channels");
        Ok(())
    })
}
