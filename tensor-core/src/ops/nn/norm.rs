//! Layer and RMS normalisation, and the op behind all the norms, which differ only in their [`Grouping`].

use super::in_op_with;
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, WithAux, apply, expect_tensors, is_grad_enabled},
    device::{Grouping, Norm, NormSaved, Offer, fast_path},
    dtype::{Class, DType},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::Sizes,
    scalar::Rescaling,
};
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// Gives the last dims, whose sizes are `shape`, mean 0 and variance 1, and then applies a weight and a bias of
    /// that shape. In PyTorch `eps` is 1e-5 unless given.
    pub fn layer_norm(&self, shape: &[usize], weight: Option<&Self>, bias: Option<&Self>, eps: f64) -> Result<Self> {
        in_op_with("layer_norm", &[Some(self), weight, bias], || {
            Ok(self.normalize_last(true, shape, [weight, bias], eps)?.with_grad_fn("NativeLayerNormBackward0"))
        })
    }

    /// Divides the last dims, whose sizes are `shape`, by their root mean square, and then applies a weight of that
    /// shape.
    pub fn rms_norm(&self, shape: &[usize], weight: Option<&Self>, eps: f64) -> Result<Self> {
        in_op_with("rms_norm", &[Some(self), weight], || {
            Ok(self.normalize_last(false, shape, [weight, None], eps)?.with_grad_fn("RmsNormBackward0"))
        })
    }

    fn normalize_last(
        &self,
        is_centred: bool,
        shape: &[usize],
        [weight, bias]: [Option<&Self>; 2],
        eps: f64,
    ) -> Result<Self> {
        Class::Float.check(self.dtype())?;
        ensure!(!shape.is_empty(), Shape, "needs at least one dim to normalise");
        ensure!(self.size().ends_with(shape), Shape, "the input's shape must end with {shape:?}");
        self.check_parameter("weight", weight, shape)?;
        self.check_parameter("bias", bias, shape)?;
        let (samples, channels) = (self.size()[..self.ndim() - shape.len()].iter().product(), shape.iter().product());
        let grouping = Grouping { samples, runs: 1, groups: 1, channels, plane: 1 };
        Ok(self.apply_norm(Norm { grouping, is_centred, eps, keeps_moments: false }, [weight, bias])?.0)
    }

    /// Returns the result, and the [statistics](Norm::statistics) unless this tensor is empty.
    pub(super) fn apply_norm(&self, norm: Norm, [weight, bias]: [Option<&Self>; 2]) -> Result<(Self, Option<Self>)> {
        if self.numel() == 0 {
            // There is nothing to normalise, but the parameters still join the graph.
            let (x, parameter) = (norm.grouped(self, self.dtype())?, |p| norm.broadcastable(p, self.dtype()));
            let scaled = weight.map_or(Ok(x.alias()), |weight| x.mul(parameter(weight)?))?;
            let shifted = bias.map_or(Ok(scaled.alias()), |bias| scaled.add(parameter(bias)?))?;
            return Ok((shifted.reshape_to(self.sizes())?, None));
        }
        apply(norm, &mut [Arg::Borrowed(self), Arg::optional(weight, 1), Arg::optional(bias, 0)])
    }
}

/// The inputs are `x`, which must not be empty, the weight and the bias. The auxiliary output is the statistics.
#[on_demand(unoptimized)]
impl Op<WithAux> for Norm {
    fn grad_fn_name(&self) -> &'static str {
        "NormBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer<WithAux> {
        let [x] = expect_tensors(inputs);
        let [weight, bias] = [1, 2].map(|input| inputs[input].tensor().map(|parameter| &parameter.array));
        let outputs = fast_path!(x.device(), norm(*self, &x.array, weight, bias))?;
        Ok(outputs.map(|[result, statistics]| (result, Some(statistics))))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<WithAux> {
        let [x] = expect_tensors(inputs);
        let (wide, compute) = (self.grouped(x, DType::F64)?, x.dtype().compute());
        let rescaling = Rescaling::of(compute);
        let unit_of = |x: &DynTensor| (group_mean(&x.square()?)? + self.eps.abs())?.rescaling_factor(rescaling);
        let per_group = [self.grouping.samples, 1, self.grouping.groups, 1, 1];
        let centre_of = |x: &DynTensor| if self.is_centred { group_mean(x) } else { x.new_zeros(&per_group) };
        // The sum of the values can overflow too. A second pass removes most of the mean's rounding error.
        let unit = unit_of(&wide)?;
        let scaled = wide.mul(&unit)?;
        let rough = centre_of(&scaled)?;
        let mean = ((centre_of(&scaled.sub(&rough)?)? + rough)? / unit)?;

        let unit = unit_of(&wide.sub(&mean)?)?;
        let centre = mean.mul(&unit)?;
        let deviations = (wide.mul(&unit)? - &centre)?;
        let deviations = deviations.sub(centre_of(&deviations)?)?;
        let variance = group_mean(&deviations.square()?)?;
        let scale = (unit.mul(self.eps)?.mul(&unit)? + &variance)?.rsqrt()?;
        let mut out = (deviations * &scale)?;
        if let Some(weight) = inputs[1].tensor() {
            out.mul_(self.broadcastable(weight, DType::F64)?)?;
        }
        if let Some(bias) = inputs[2].tensor() {
            out.add_(self.broadcastable(bias, DType::F64)?)?;
        }

        let rounded = centre.to_dtype(compute)?.into_dtype(DType::F64)?;
        let (shift, variance) = ((rounded.sub(centre)? * &scale)?, variance.div(&unit)?.div(&unit)?);
        let columns = [unit, (-rounded)?, scale, shift, mean, variance];
        let sizes @ [_, kept] = self.statistics();
        let statistics = DynTensor::cat(&columns[..kept], -1)?.array.cast(compute)?.reshape(Sizes::from_iter(sizes))?;
        Ok((out.array.cast(x.dtype())?.reshape(x.sizes())?, Some(statistics.contiguous()?)))
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<WithAux> {
        // Kernels take several runs only of one sample, as batch norm has them.
        if self.grouping.runs > 1 {
            return Ok(None);
        }
        let grouping = Grouping { samples: self.grouping.samples.saturating_mul(batch.count()), ..self.grouping };
        batch.merged(&mut Self { grouping, ..*self }, inputs, &[Some(0)], 0)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
        saver.save_input(1);
        saver.save_aux();
    }

    fn backward(&self, mut g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (x, weight, statistics) = match saved {
            [x, weight, statistics] => (x, Some(weight), statistics),
            _ => (&saved[0], None, &saved[1]),
        };
        // A kernel records nothing, so a pass that will be differentiated again takes the default.
        let fast = if is_grad_enabled() {
            None
        } else {
            let (weight, wants_parameters) = (weight.map(|weight| &weight.array), sink.wants(1) || sink.wants(2));
            let saved = NormSaved { x: &x.array, weight, statistics: &statistics.array, wants_parameters };
            fast_path!(x.device(), norm_gradients(*self, &mut g.array, saved))?
        };
        let (grad_x, grad_parameters) = match fast {
            Some((grad_x, parameters)) => (DynTensor::untracked(grad_x), parameters.map(DynTensor::untracked)),
            None => self.gradients(&g, x, weight, statistics).map(|[grad_x, parameters]| (grad_x, Some(parameters)))?,
        };
        for (input, row) in [(1, 0), (2, 1)] {
            if let Some(both) = grad_parameters.as_ref().filter(|_| sink.wants(input)) {
                sink.accumulate(input, both.select(0, row)?.reshape_to(sink.input_sizes(input))?)?;
            }
        }
        sink.accumulate(0, grad_x)
    }
}

#[on_demand(unoptimized)]
fn group_mean(x: &DynTensor) -> Result<DynTensor> {
    x.mean_dims(&[1, 3, 4], true)
}

#[on_demand(unoptimized)]
impl Norm {
    /// `x` as `[samples, runs, groups, channels, plane]`.
    fn grouped(self, x: &DynTensor, dtype: DType) -> Result<DynTensor> {
        let Grouping { samples, runs, groups, channels, plane } = self.grouping;
        x.to_dtype(dtype)?.reshape_to(Sizes::from_iter([samples, runs, groups, channels, plane]))
    }

    /// A weight or a bias, in the shape that broadcasts over a [grouped](Self::grouped) tensor.
    fn broadcastable(self, parameter: &DynTensor, dtype: DType) -> Result<DynTensor> {
        parameter.to_dtype(dtype)?.reshape_to(Sizes::from_iter([self.grouping.groups, self.grouping.channels, 1]))
    }

    /// The gradient of `input`, and those of the weight and the bias as the two rows of a matrix.
    fn gradients(
        self,
        g: &DynTensor,
        input: &DynTensor,
        weight: Option<&DynTensor>,
        statistics: &DynTensor,
    ) -> Result<[DynTensor; 2]> {
        let compute = input.dtype().compute();
        let (g, x) = (self.grouped(g, compute)?, self.grouped(input, compute)?);
        let centred = |x: &DynTensor| if self.is_centred { x.sub(group_mean(x)?) } else { Ok(x.alias()) };
        // Shifting and scaling by constants changes no derivative, and brings the deviations near 1, where their powers
        // neither overflow nor underflow.
        let per_group = Sizes::from_iter([self.grouping.samples, 1, self.grouping.groups, 1, 1]);
        let statistic = |column: isize| statistics.select(1, column)?.reshape_to(per_group);
        let (unit, origin, scale) = (statistic(0)?, statistic(1)?, statistic(2)?);
        let inverse_deviation = (unit.to_dtype(DType::F64)? * scale.to_dtype(DType::F64)?)?;
        let eps = (inverse_deviation * self.eps.abs().sqrt())?.square()?.mul(self.eps.signum())?.to_dtype(compute)?;
        let deviations = centred(&((x.mul(&unit)? + origin)? * &scale)?)?;
        let correction = (group_mean(&deviations.square()?)? + eps)?.rsqrt()?;
        let normalized = deviations.mul(&correction)?;
        let weighted = weight.map_or(Ok(g.alias()), |weight| g.mul(self.broadcastable(weight, compute)?))?;
        let grad_x = centred(&weighted)?.sub_scaled(&normalized, group_mean(&weighted.mul(&normalized)?)?)?;
        let grad_x = (((grad_x * correction)? * scale)? * unit)?;
        let per_channel = |x: &DynTensor| x.sum_dims(&[0, 1, 4], false)?.flatten(0, 1);
        let grad_parameters = [per_channel(&g.mul(&normalized)?)?, per_channel(&g)?];
        Ok([
            grad_x.into_dtype(input.dtype())?.reshape_to(input.sizes())?,
            DynTensor::stack(&grad_parameters, 0)?.into_dtype(input.dtype())?,
        ])
    }
}
