//! The activations that look at a dim, and so are not in the op table.

use crate::{
    autograd::Arg,
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::axis,
    ops::elementwise::{
        fusion::{self, FinalReduction, Step},
        table,
    },
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// The gated linear unit: the first half of `dim` times the sigmoid of the second.
    pub fn glu(&self, dim: isize) -> Result<Self> {
        in_op("glu", &[self], || {
            Class::Float.check(self.dtype())?;
            let size = self.size()[axis(dim, self.ndim())?];
            ensure!(size.is_multiple_of(2), Shape, "cannot halve dim {dim}, of size {size}");
            let halves = self.split_with_sizes(&[size / 2; 2], dim)?;
            // Values are numbered: first the arguments, and then the steps.
            let [values, logits, gates, result] = [0, 1, 2, 3];
            let steps = [Step::Apply(&table::Sigmoid, &[logits]), Step::Apply(&table::Mul, &[values, gates])];
            let args = [Arg::Borrowed(&halves[0]), Arg::Borrowed(&halves[1])];
            Ok(fusion::evaluate(&args, &steps, result, FinalReduction::None)?.with_grad_fn("GluBackward0"))
        })
    }

    /// [`leaky_relu`](Self::leaky_relu) whose `weight` holds one slope, or one for each channel of dim 1.
    pub fn prelu(&self, weight: &Self) -> Result<Self> {
        in_op("prelu", &[self, weight], || {
            let channels = self.size().get(1).copied().unwrap_or(1);
            let fits = weight.ndim() <= 1 && [1, channels].contains(&weight.numel());
            ensure!(
                fits,
                Shape,
                "the weight must hold one slope, or be a vector with one for each of {channels} channels"
            );
            Ok(self.leaky_relu(weight.view_along_axis(1, self.ndim())?)?.with_grad_fn("PreluKernelBackward0"))
        })
    }
}
