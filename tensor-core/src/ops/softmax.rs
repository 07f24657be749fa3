//! Softmax and its logarithm.

use super::elementwise::table;
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors, is_grad_enabled},
    device::{Array, Offer, SoftmaxKind, fast_path},
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::Result,
    layout::scalar_axis,
};
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// `exp(x)`, scaled so that it sums to 1 along `dim`.
    pub fn softmax(&self, dim: isize) -> Result<Self> {
        in_op("softmax", &[self], || Softmax { kind: SoftmaxKind::Plain, dim }.apply([self]))
    }

    /// The logarithm of [`softmax`](Self::softmax), precise even where that is tiny.
    pub fn log_softmax(&self, dim: isize) -> Result<Self> {
        in_op("log_softmax", &[self], || Softmax { kind: SoftmaxKind::Log, dim }.apply([self]))
    }
}

pub(super) struct Softmax {
    pub(super) kind: SoftmaxKind,
    pub(super) dim: isize,
}

#[on_demand(unoptimized)]
impl Op for Softmax {
    fn grad_fn_name(&self) -> &'static str {
        if self.kind == SoftmaxKind::Log { "LogSoftmaxBackward0" } else { "SoftmaxBackward0" }
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = expect_tensors(inputs);
        Class::Float.check(x.dtype())?;
        scalar_axis(self.dim, x.ndim()).map(drop)
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [x] = expect_tensors(inputs);
        let axis = scalar_axis(self.dim, x.ndim())?;
        fast_path!(x.device(), softmax(self.kind, &x.array, axis))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        if x.numel() == 0 {
            return Ok(x.array.clone());
        }
        // Subtracting the maximum keeps `exp` from overflowing.
        let (wide, is_masked) = (x.widened()?, self.kind == SoftmaxKind::Masked);
        let mut largest = wide.amax_keepdim(self.dim)?;
        if is_masked {
            largest = largest.masked_fill(&largest.eq(f64::NEG_INFINITY)?, 0)?;
        }
        let shifted = (wide - largest)?;
        let exponentials = shifted.exp()?;
        let total = exponentials.sum_keepdim(self.dim)?;
        let result = match self.kind {
            SoftmaxKind::Plain => exponentials / total,
            SoftmaxKind::Masked => exponentials / total.masked_fill(&total.eq(0)?, 1)?,
            SoftmaxKind::Log => shifted - total.log()?,
        };
        result?.array.cast(x.dtype())
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.along(self, |op| &mut op.dim, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_results();
    }

    fn backward(&self, mut g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        // A kernel records nothing, so a pass that will be differentiated again takes the default.
        if !is_grad_enabled() {
            let (device, axis) = (g.device(), scalar_axis(self.dim, g.ndim())?);
            if let Some(fast) = fast_path!(device, softmax_gradient(self.kind, &mut g.array, &saved[0].array, axis))? {
                return sink.accumulate(0, DynTensor::untracked(fast));
            }
        }
        let (wide, out) = (g.widened()?, saved[0].widened()?);
        let gradient = if self.kind == SoftmaxKind::Log {
            let total = wide.sum_keepdim(self.dim)?;
            table::LogSoftmaxGradient.apply(&mut [&wide, &out, &total].map(Arg::Borrowed))?
        } else {
            // A masked position has the weight 0, and an infinite or NaN gradient there must not reach the others.
            let times_out =
                |x: DynTensor| if self.kind == SoftmaxKind::Masked { x.mul_or_zero(&out) } else { x * &out };
            times_out(wide.sub(times_out(wide.alias())?.sum_keepdim(self.dim)?)?)?
        };
        sink.accumulate(0, gradient.into_dtype(g.dtype())?)
    }
}
