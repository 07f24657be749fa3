//! Instance normalisation.

use tenshape_macros::brief_bounds;

use super::batch_norm::{Running, check_channels};
use crate::{
    Dim, DynTensor, Float, Result, Shape, Tensor,
    nn::{Mode, Module, default_init::Init},
    shape::Instances,
};

/// [`InstanceNorm`] for inputs of shape `[batch, C, length]`.
///
/// ```
/// use tenshape::{nn::InstanceNorm1d, prelude::*};
///
/// assert_eq!(InstanceNorm1d::new(dim![1]).eps(0.0).forward(&tensor![[[1.0, 5.0]]]), tensor![[[-1.0, 1.0]]]);
/// ```
pub type InstanceNorm1d<C, T = f32> = InstanceNorm<C, 1, T>;

/// [`InstanceNorm`] for inputs of shape `[batch, C, height, width]`.
///
/// ```
/// use tenshape::{nn::InstanceNorm2d, prelude::*};
///
/// assert_eq!(InstanceNorm2d::new(dim![3]).forward(&ones![8, 3, 4, 4]), zeros![8, 3, 4, 4]);
/// ```
pub type InstanceNorm2d<C, T = f32> = InstanceNorm<C, 2, T>;

/// [`InstanceNorm`] for inputs of shape `[batch, C, depth, height, width]`.
///
/// ```
/// use tenshape::{nn::InstanceNorm3d, prelude::*};
///
/// assert_eq!(InstanceNorm3d::new(dim![3]).forward(&ones![8, 3, 2, 4, 4]), zeros![8, 3, 2, 4, 4]);
/// ```
pub type InstanceNorm3d<C, T = f32> = InstanceNorm<C, 3, T>;

/// Normalises each of the `C` channels of each sample. Write it as [`InstanceNorm1d`], [`InstanceNorm2d`] or
/// [`InstanceNorm3d`].
///
/// As in PyTorch, it has no parameters and no running statistics unless they are asked for.
///
/// ```
/// use tenshape::{nn::{InstanceNorm1d, Module}, prelude::*};
///
/// let norm = InstanceNorm1d::new(dim![3]).with_affine().with_running_stats().momentum(0.5);
/// assert_eq!(norm.forward(&ones![8, 3, 5]), zeros![8, 3, 5]);
/// assert_eq!((norm.running_mean(), norm.num_parameters()), (Some(full!([3], 0.5)), 6));
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct InstanceNorm<C: Dim, const AXES: usize, T: Float = f32> {
    /// The scale of each channel.
    pub weight: Option<Tensor<(C,), T>>,
    /// The shift of each channel.
    pub bias: Option<Tensor<(C,), T>>,
    /// Its count of batches is saved but stays as it is, as in PyTorch.
    #[module(flatten)]
    running: Option<Running<C, T>>,
    #[module(skip)]
    channels: C,
    eps: f64,
    momentum: f64,
    mode: Mode,
}

#[brief_bounds]
impl<C: Dim, const AXES: usize, T: Float> InstanceNorm<C, AXES, T> {
    /// A layer with an `eps` of 1e-5 and a momentum of 0.1.
    pub fn new(num_features: C) -> Self {
        let mode = Mode::default();
        Self { weight: None, bias: None, running: None, channels: num_features, eps: 1e-5, momentum: 0.1, mode }
    }

    /// Sets the `eps` that is added to the variance.
    #[must_use]
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// Sets the weight of each new batch in the running statistics.
    #[must_use]
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// Adds a weight of ones and a bias of zeros: PyTorch's `affine=True`.
    #[must_use]
    #[track_caller]
    pub fn with_affine(self) -> Self {
        let shape = (self.channels,);
        Self {
            weight: Some(Init::Constant(1.0).parameter(shape)),
            bias: Some(Init::Constant(0.0).parameter(shape)),
            ..self
        }
    }

    /// Adds running statistics, which training updates and evaluation uses: PyTorch's `track_running_stats=True`.
    #[must_use]
    #[track_caller]
    pub fn with_running_stats(self) -> Self {
        Self { running: Some(Running::new(self.channels)), ..self }
    }

    /// The running mean of each channel.
    #[track_caller]
    pub fn running_mean(&self) -> Option<Tensor<(C,), T>> {
        self.running.as_ref().map(|running| running.running_mean.get())
    }

    /// The running variance of each channel.
    #[track_caller]
    pub fn running_var(&self) -> Option<Tensor<(C,), T>> {
        self.running.as_ref().map(|running| running.running_var.get())
    }

    /// Normalises `[batch, C, sizes..]`. The batch axis is optional.
    #[track_caller]
    pub fn forward<S: Shape + Instances<C, AXES>>(&self, x: &Tensor<S, T>) -> Tensor<S, T> {
        let x = x.as_dyn();
        let unbatched = || self.normalize(&x.unsqueeze(0)?)?.reshape_to(x.sizes());
        Tensor::from_op(if x.ndim() == AXES + 1 { unbatched() } else { self.normalize(x) })
    }

    fn normalize(&self, x: &DynTensor) -> Result<DynTensor> {
        check_channels("InstanceNorm", x, self.channels.size())?;
        let (weight, bias) = (self.weight.as_ref().map(Tensor::as_dyn), self.bias.as_ref().map(Tensor::as_dyn));
        let normalize = |running: Option<(&mut DynTensor, &mut DynTensor)>, use_input_stats| {
            x.instance_norm(running, weight, bias, use_input_stats, self.momentum, self.eps)
        };
        match &self.running {
            None => normalize(None, true),
            Some(Running { running_mean: mean, running_var: var, .. }) if self.mode.is_training() => {
                normalize(Some((&mut mean.state.lock(), &mut var.state.lock())), true)
            }
            Some(Running { running_mean: mean, running_var: var, .. }) => {
                normalize(Some((&mut mean.get().into_dyn(), &mut var.get().into_dyn())), false)
            }
        }
    }
}
