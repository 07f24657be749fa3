//! Group normalisation.

use tenshape_macros::brief_bounds;

use super::batch_norm::check_channels;
use crate::{
    Dim, Float, Shape, Tensor,
    catch::require,
    nn::{Module, default_init::Init},
    shape::HasChannels,
    tensor::OrPanic,
};

/// Normalises each sample's `C` channels in groups, then scales and shifts each channel.
///
/// ```
/// use tenshape::{nn::GroupNorm, prelude::*};
///
/// let norm = GroupNorm::new(2, dim![4]).eps(0.0);
/// assert_eq!(norm.forward(&tensor![[1.0, 5.0, 20.0, 10.0]]), tensor![[-1.0, 1.0, 1.0, -1.0]]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct GroupNorm<C: Dim, T: Float = f32> {
    /// The scale of each channel.
    pub weight: Option<Tensor<(C,), T>>,
    /// The shift of each channel.
    pub bias: Option<Tensor<(C,), T>>,
    num_groups: usize,
    #[module(skip)]
    channels: C,
    eps: f64,
}

#[brief_bounds]
impl<C: Dim, T: Float> GroupNorm<C, T> {
    /// A layer with a weight of ones, a bias of zeros and an `eps` of 1e-5. It panics unless `num_groups` divides
    /// `num_channels`.
    #[track_caller]
    pub fn new(num_groups: usize, num_channels: C) -> Self {
        let count = num_channels.size();
        require!(
            num_groups > 0 && count.is_multiple_of(num_groups),
            Shape,
            "GroupNorm: {count} channels do not divide into {num_groups} groups"
        );
        let shape = (num_channels,);
        let (weight, bias) = (Init::Constant(1.0).parameter(shape), Init::Constant(0.0).parameter(shape));
        Self { weight: Some(weight), bias: Some(bias), num_groups, channels: num_channels, eps: 1e-5 }
    }

    /// Sets the `eps` that is added to the variance.
    #[must_use]
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// Removes the weight and the bias: PyTorch's `affine=False`.
    #[must_use]
    pub fn without_affine(self) -> Self {
        Self { weight: None, bias: None, ..self }
    }

    /// Normalises `[batch, C, ..]`.
    #[track_caller]
    pub fn forward<S: Shape + HasChannels<C>>(&self, x: &Tensor<S, T>) -> Tensor<S, T> {
        check_channels("GroupNorm", x.as_dyn(), self.channels.size()).or_panic();
        let [weight, bias] = [&self.weight, &self.bias].map(|affine| affine.as_ref().map(Tensor::as_dyn));
        Tensor::from_op(x.as_dyn().group_norm(self.num_groups, weight, bias, self.eps))
    }
}
