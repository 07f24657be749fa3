//! Instance normalisation.

use super::{batch_norm::update_running, in_op_with};
use crate::{
    device::{Grouping, Norm},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::Sizes,
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Normalises each channel of each sample of `[batch, channels, ..]`, and then applies its weight and bias.
    ///
    /// With `use_input_stats` it uses that channel's own mean and variance, and moves the `running` ones the fraction
    /// `momentum` of the way to their average over the batch. Otherwise it uses the `running` ones. After an error,
    /// they are unchanged.
    pub fn instance_norm(
        &self,
        running: Option<(&mut Self, &mut Self)>,
        weight: Option<&Self>,
        bias: Option<&Self>,
        use_input_stats: bool,
        momentum: f64,
        eps: f64,
    ) -> Result<Self> {
        in_op_with("instance_norm", &[Some(self), weight, bias], || {
            if !use_input_stats {
                ensure!(running.is_some(), Value, "needs running statistics, unless it uses the input's");
                return self.batch_norm(running, weight, bias, false, momentum, eps);
            }
            self.check_channel_operands(running.as_ref(), [weight, bias])?;
            let (samples, groups, plane) = (self.size()[0], self.size()[1], self.size()[2..].iter().product());
            ensure!(plane != 1, Shape, "each channel of a sample needs more than one value");
            let grouping = Grouping { samples, runs: 1, groups, channels: 1, plane };
            let norm = Norm { grouping, is_centred: true, eps, keeps_moments: running.is_some() };
            let (out, statistics) = self.apply_norm(norm, [weight, bias])?;
            if let (Some((mean, variance)), Some(statistics)) = (running, statistics) {
                let average =
                    statistics.reshape_to(Sizes::from_iter([samples, groups, norm.statistics()[1]]))?.mean_dim(0)?;
                update_running([&mut mean.array, &mut variance.array], &average.array, momentum, plane)?;
            }
            Ok(out.with_grad_fn("InstanceNormBackward0"))
        })
    }
}
