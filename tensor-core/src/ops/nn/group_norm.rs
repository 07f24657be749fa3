//! Group normalisation.

use super::in_op_with;
use crate::{
    device::{Grouping, Norm},
    dtype::Class,
    dyn_tensor::DynTensor,
    error::{Result, ensure},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Cuts the channels of `[batch, channels, ..]` into `num_groups`, gives each group of each sample mean 0 and
    /// variance 1, and then applies each channel's weight and bias. In PyTorch `eps` is 1e-5 unless given.
    pub fn group_norm(&self, num_groups: usize, weight: Option<&Self>, bias: Option<&Self>, eps: f64) -> Result<Self> {
        in_op_with("group_norm", &[Some(self), weight, bias], || {
            Class::Float.check(self.dtype())?;
            ensure!(self.ndim() >= 2, Shape, "the input must have a batch dim and a dim of channels");
            let (batch, channels) = (self.size()[0], self.size()[1]);
            let divides = num_groups > 0 && channels.is_multiple_of(num_groups);
            ensure!(divides, Shape, "{channels} channels do not divide into {num_groups} groups");
            self.check_parameter("weight", weight, &[channels])?;
            self.check_parameter("bias", bias, &[channels])?;

            let (channels, plane) = (channels / num_groups, self.size()[2..].iter().product());
            let grouping = Grouping { samples: batch, runs: 1, groups: num_groups, channels, plane };
            let norm = Norm { grouping, is_centred: true, eps, keeps_moments: false };
            Ok(self.apply_norm(norm, [weight, bias])?.0.with_grad_fn("NativeGroupNormBackward0"))
        })
    }
}
