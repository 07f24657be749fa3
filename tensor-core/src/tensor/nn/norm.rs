//! Normalisation.

use tenshape_macros::brief_bounds;

use crate::{
    Element, Float,
    shape::{CutAxis, Dim, Normalize, Shape},
    tensor::Tensor,
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Normalises the trailing axes, whose sizes are `normalized_shape`, to mean 0 and variance 1. Then scales by
    /// `weight` and shifts by `bias`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1.0, 5.0]].layer_norm(size![2], None, None, 0.0), tensor![[-1.0, 1.0]]);
    /// ```
    #[track_caller]
    pub fn layer_norm<Last: Shape>(
        &self,
        normalized_shape: Last,
        weight: Option<&Tensor<Last, T>>,
        bias: Option<&Tensor<Last, T>>,
        eps: f64,
    ) -> Self
    where
        S: Normalize<Last>,
        T: Float,
    {
        let (weight, bias) = (weight.map(Tensor::as_dyn), bias.map(Tensor::as_dyn));
        Self::from_op(self.untyped.layer_norm(normalized_shape.to_array().as_ref(), weight, bias, eps))
    }

    /// Divides the trailing axes, whose sizes are `normalized_shape`, by their root mean square. Then scales by
    /// `weight`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[-4.0, 4.0]].rms_norm(size![2], None, 0.0), tensor![[-1.0, 1.0]]);
    /// ```
    #[track_caller]
    pub fn rms_norm<Last: Shape>(&self, normalized_shape: Last, weight: Option<&Tensor<Last, T>>, eps: f64) -> Self
    where
        S: Normalize<Last>,
        T: Float,
    {
        Self::from_op(self.untyped.rms_norm(normalized_shape.to_array().as_ref(), weight.map(Tensor::as_dyn), eps))
    }

    /// Splits the channels, which are axis 1, into `num_groups`, and normalises each group of each sample to mean 0 and
    /// variance 1. Then scales and shifts each channel.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1.0, 5.0, 20.0, 10.0]].group_norm(2, None, None, 0.0), tensor![[-1.0, 1.0, 1.0, -1.0]]);
    /// ```
    #[track_caller]
    pub fn group_norm<Channels: Dim>(
        &self,
        num_groups: usize,
        weight: Option<&Tensor<(Channels,), T>>,
        bias: Option<&Tensor<(Channels,), T>>,
        eps: f64,
    ) -> Self
    where
        S: CutAxis<1, Size = Channels>,
        T: Float,
    {
        Self::from_op(self.untyped.group_norm(num_groups, weight.map(Tensor::as_dyn), bias.map(Tensor::as_dyn), eps))
    }

    /// Normalises each channel, along axis 1, then scales and shifts it.
    ///
    /// If `training`, it uses the batch's mean and variance, and updates the `running` mean and variance with
    /// `momentum`. Otherwise it uses the `running` ones.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let (mut mean, mut var) = (zeros![1], ones![1]);
    /// let y = tensor![[1.0], [5.0]].batch_norm(Some((&mut mean, &mut var)), None, None, true, 0.5, 1e-30);
    /// assert_eq!((y, mean), (tensor![[-1.0], [1.0]], tensor![1.5]));
    /// ```
    #[track_caller]
    #[allow(clippy::type_complexity, reason = "an alias would hide the pair from the docs")]
    pub fn batch_norm<Channels: Dim>(
        &self,
        running: Option<(&mut Tensor<(Channels,), T>, &mut Tensor<(Channels,), T>)>,
        weight: Option<&Tensor<(Channels,), T>>,
        bias: Option<&Tensor<(Channels,), T>>,
        training: bool,
        momentum: f64,
        eps: f64,
    ) -> Self
    where
        S: CutAxis<1, Size = Channels>,
        T: Float,
    {
        let running = running.map(|(mean, var)| (&mut mean.untyped, &mut var.untyped));
        let (weight, bias) = (weight.map(Tensor::as_dyn), bias.map(Tensor::as_dyn));
        Self::from_op(self.untyped.batch_norm(running, weight, bias, training, momentum, eps))
    }

    /// Normalises each channel, along axis 1, of each sample, then scales and shifts it.
    ///
    /// If `use_input_stats`, it uses that channel's own mean and variance, and updates the `running` mean and variance
    /// with `momentum`. Otherwise it uses the `running` ones.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let y = tensor![[[1.0, 5.0]], [[20.0, 10.0]]].instance_norm(None, None, None, true, 0.1, 0.0);
    /// assert_eq!(y, tensor![[[-1.0, 1.0]], [[1.0, -1.0]]]);
    /// ```
    #[track_caller]
    #[allow(clippy::type_complexity, reason = "an alias would hide the pair from the docs")]
    pub fn instance_norm<Channels: Dim>(
        &self,
        running: Option<(&mut Tensor<(Channels,), T>, &mut Tensor<(Channels,), T>)>,
        weight: Option<&Tensor<(Channels,), T>>,
        bias: Option<&Tensor<(Channels,), T>>,
        use_input_stats: bool,
        momentum: f64,
        eps: f64,
    ) -> Self
    where
        S: CutAxis<1, Size = Channels>,
        T: Float,
    {
        let running = running.map(|(mean, var)| (&mut mean.untyped, &mut var.untyped));
        let (weight, bias) = (weight.map(Tensor::as_dyn), bias.map(Tensor::as_dyn));
        Self::from_op(self.untyped.instance_norm(running, weight, bias, use_input_stats, momentum, eps))
    }
}
