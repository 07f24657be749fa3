//! Cross-entropy from logits.

use super::{LossOptions, Reduction, in_op_with};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, WithAux, apply, expect_tensors, is_grad_enabled, would_record},
    device::{CrossEntropy, CrossEntropyOperands, Offer, fast_path},
    dtype::DType,
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::Sizes,
    ops::elementwise::table,
};
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// The mean cross-entropy of these logits, which are `[batch, classes, ..]` or `[classes]`.
    ///
    /// The target is either labels, in that shape without the classes, or probabilities in the very same shape.
    ///
    /// Only the logits and a few numbers for each row are kept for the backward pass. If the logits have been dropped
    /// by then, their gradient takes over their memory.
    pub fn cross_entropy(&self, target: &Self) -> Result<Self> {
        self.cross_entropy_using(target, None, LossOptions::new())
    }

    /// As [`cross_entropy`](Self::cross_entropy), with a weight for each class and with options.
    pub fn cross_entropy_using(&self, target: &Self, weight: Option<&Self>, options: LossOptions) -> Result<Self> {
        in_op_with("cross_entropy", &[Some(self), Some(target), weight], || {
            let LossOptions { reduction, ignore_index, label_smoothing } = options;
            let dim = self.class_dim(target, weight, options)?;
            // A mean over labels divides by the sum of their weights, where a mean over probabilities counts rows.
            let (target, is_plain_mean) = if target.dtype().is_floating_point() {
                self.check_probabilities(target, ignore_index)?;
                (target.alias(), true)
            } else {
                let labels = self.shaped_labels(dim, target)?;
                let all_count = labels.check_labels(self.size()[dim as usize], ignore_index)?;
                (labels, all_count && weight.is_none())
            };

            let op = CrossEntropy { ignore_index, smoothing: label_smoothing };
            let operands = Operands { logits: self, target: &target, weight };
            // The op has no gradient but that of the logits.
            let (losses, statistics) = match self.numel() == 0 || would_record([&target].into_iter().chain(weight)) {
                true => (op.losses(operands)?, None),
                false => apply(op, &mut [Arg::Borrowed(self), Arg::Borrowed(&target), Arg::optional(weight, 1)])?,
            };
            let loss = match statistics {
                _ if reduction != Reduction::Mean || is_plain_mean => reduction.of(losses)?,
                Some(statistics) => (losses.sum()? / statistics.select(1, -1)?.sum()?)?,
                None => (losses.sum()? / op.row_weights(operands)?.sum()?)?,
            };
            Ok(loss.into_dtype(self.dtype())?.with_grad_fn("NllLossBackward0"))
        })
    }

    fn check_probabilities(&self, target: &Self, ignore_index: i64) -> Result<()> {
        self.check_compatible(target)?;
        let fits = target.size() == self.size();
        ensure!(fits, Shape, "probabilities must have the input's shape; for labels, convert to i64 with `to_dtype`");
        ensure!(ignore_index < 0, Value, "`ignore_index` needs labels, not probabilities");
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Operands<'a> {
    logits: &'a DynTensor,
    target: &'a DynTensor,
    weight: Option<&'a DynTensor>,
}

#[on_demand(unoptimized)]
impl<'a> Operands<'a> {
    fn of_inputs(inputs: &'a [Arg<'_>]) -> Self {
        let [logits, target] = expect_tensors(inputs);
        Self { logits, target, weight: inputs[2].tensor() }
    }

    /// The saved tensors are the operands and then the statistics.
    fn of_saved(saved: &'a [DynTensor]) -> Self {
        Self { logits: &saved[0], target: &saved[1], weight: saved[..saved.len() - 1].get(2) }
    }

    fn class_dim(self) -> isize {
        isize::from(self.logits.ndim() > 1)
    }

    fn for_kernel(self) -> CrossEntropyOperands {
        CrossEntropyOperands { target: self.target.array.clone(), weight: self.weight.map(|w| w.array.clone()) }
    }
}

#[on_demand(unoptimized)]
impl CrossEntropy {
    /// The factor `q` of each log-probability.
    fn coefficients(self, operands: Operands<'_>) -> Result<DynTensor> {
        let (Operands { logits, target, weight }, dim) = (operands, operands.class_dim());
        let classes = logits.size()[dim as usize];
        let labels = (!target.dtype().is_floating_point()).then(|| target.unsqueeze(dim)).transpose()?;
        let mut q = match &labels {
            Some(labels) => {
                let all = DynTensor::arange(0, classes as i64, 1, DType::I64, logits.device())?;
                labels.eq(all.view_along_axis(dim as usize, logits.ndim())?)?.to_dtype(logits.dtype().compute())?
            }
            None => target.widened()?,
        };
        if self.smoothing > 0.0 {
            q = ((q * (1.0 - self.smoothing))? + self.smoothing / classes as f64)?;
        }
        q = q.weighted_classes(dim, weight.map(DynTensor::widened).transpose()?)?;
        // Masking comes last, so that an ignored label gives the weight no gradient even when all are ignored.
        labels.map_or(Ok(q.alias()), |labels| labels.ne(self.ignore_index)?.where_cond(&q, 0))
    }

    fn losses(self, operands: Operands<'_>) -> Result<DynTensor> {
        let (dim, logs) = (operands.class_dim(), operands.logits.widened()?.log_softmax(operands.class_dim())?);
        (-logs)?.mul_or_zero(self.coefficients(operands)?)?.sum_dim(dim)
    }

    /// The weight of each row in a mean over labels.
    fn row_weights(self, operands: Operands<'_>) -> Result<DynTensor> {
        Self { smoothing: 0.0, ..self }.coefficients(operands)?.sum_dim(operands.class_dim())
    }
}

/// The inputs are the logits, which must not be empty, the target and the weight. The result is the loss of each row,
/// in the dtype that the logits are computed in. The auxiliary output is the statistics.
#[on_demand(unoptimized)]
impl Op<WithAux> for CrossEntropy {
    fn grad_fn_name(&self) -> &'static str {
        "NllLossBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer<WithAux> {
        let operands @ Operands { logits, .. } = Operands::of_inputs(inputs);
        let outputs = fast_path!(logits.device(), cross_entropy(*self, &logits.array, &operands.for_kernel()))?;
        Ok(outputs.map(|[losses, statistics]| (losses, Some(statistics))))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<WithAux> {
        let operands = Operands::of_inputs(inputs);
        let (logits, dim) = (operands.logits.widened()?, operands.class_dim());
        let largest = logits.amax_keepdim(dim)?;
        let total = (logits - &largest)?.exp()?.sum_dim(dim)?;
        let columns: [_; Self::STATISTICS] =
            [largest.squeeze(dim)?, total, self.coefficients(operands)?.sum_dim(dim)?, self.row_weights(operands)?];
        let sizes = Sizes::from_iter([columns[0].numel(), Self::STATISTICS]);
        Ok((self.losses(operands)?.array, Some(DynTensor::stack(&columns, -1)?.array.contiguous()?.reshape(sizes)?)))
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<WithAux> {
        let Operands { logits, target, weight } = Operands::of_inputs(inputs);
        if logits.ndim() > 1 {
            return batch.merged(self, inputs, &[Some(0), Some(0)], 0);
        }
        let (logits, target) = (logits.unsqueeze(0)?, target.unsqueeze(0)?);
        let inputs = &mut [Arg::Borrowed(&logits), Arg::Borrowed(&target), Arg::optional(weight, 1)];
        let Some((losses, statistics)) = batch.merged(self, inputs, &[Some(0), Some(0)], 0)? else { return Ok(None) };
        Ok(Some((losses.reshape(Sizes::new())?, statistics)))
    }

    fn is_differentiable(&self, input: usize) -> bool {
        input == 0
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        (0..3).for_each(|input| saver.save_input(input));
        saver.save_aux();
    }

    fn backward_in_place(&self, g: DynTensor, saved: &mut [DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        // A kernel records nothing, so a pass that will be differentiated again takes the default.
        if !is_grad_enabled() {
            let (operands, statistics) = (Operands::of_saved(saved).for_kernel(), saved[saved.len() - 1].array.clone());
            let logits = &mut saved[0].array;
            let fast = fast_path!(g.device(), cross_entropy_gradient(*self, logits, &operands, &statistics, &g.array))?;
            if let Some(gradient) = fast {
                return sink.accumulate(0, DynTensor::untracked(gradient));
            }
        }
        self.backward(g, saved, sink)
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let operands = Operands::of_saved(saved);
        let (dim, logs) = (operands.class_dim(), operands.logits.widened()?.log_softmax(operands.class_dim())?);
        let incoming = self.coefficients(operands)?.mul_or_zero((-g)?.unsqueeze(dim)?)?;
        let total = incoming.sum_keepdim(dim)?;
        let gradient = table::LogSoftmaxGradient.apply(&mut [&incoming, &logs, &total].map(Arg::Borrowed))?;
        sink.accumulate(0, gradient.into_dtype(operands.logits.dtype())?)
    }
}
