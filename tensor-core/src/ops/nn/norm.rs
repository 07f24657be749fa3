//! Layer, RMS and batch normalisation, which differ in what they group and where their parameters apply.

use super::in_op_with;
use crate::{
    autograd::{Arg, Op, Saver, Sink, WithAux, apply, expect_tensors, is_grad_enabled, no_grad},
    device::{Affine, NORM_STATISTICS, Norm, Offer, fast_path},
    dtype::{Class, DType},
    dyn_tensor::DynTensor,
    error::{Result, bail, ensure},
    layout::Sizes,
    scalar::Rescaling,
};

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

    /// Normalises each channel of `[batch, channels, ..]`, and then applies its weight and bias.
    ///
    /// In `training` it uses the batch's own mean and variance, and moves the `running` ones the fraction `momentum` of
    /// the way to them. Otherwise it uses the `running` ones. After an error, they are unchanged.
    pub fn batch_norm(
        &self,
        running: Option<(&mut Self, &mut Self)>,
        weight: Option<&Self>,
        bias: Option<&Self>,
        training: bool,
        momentum: f64,
        eps: f64,
    ) -> Result<Self> {
        in_op_with("batch_norm", &[Some(self), weight, bias], || {
            Class::Float.check(self.dtype())?;
            ensure!(self.ndim() >= 2, Shape, "the input must have a batch dim and a dim of channels");
            ensure!(eps > 0.0 || (eps == 0.0 && !training), Value, "eps must be above 0, not {eps}");
            let (mean, variance) = running.as_ref().map(|(mean, variance)| (&**mean, &**variance)).unzip();
            let channels = &self.size()[1..2];
            for (role, parameter) in
                [("weight", weight), ("bias", bias), ("running mean", mean), ("running variance", variance)]
            {
                self.check_parameter(role, parameter, channels)?;
            }
            let is_tracked = [mean, variance].into_iter().flatten().any(Self::requires_grad);
            ensure!(!is_tracked, Autograd, "the running statistics cannot have gradients; `detach` them");

            let out = match running {
                running if training => self.normalize_batch(running, [weight, bias], momentum, eps)?,
                Some((mean, variance)) => {
                    let or = |parameter: Option<&Self>, absent: i64| match parameter {
                        Some(parameter) => parameter.widened(),
                        None => Self::full(channels, absent, self.dtype().compute(), self.device()),
                    };
                    let scale = (or(weight, 1)? / (variance.widened()? + eps)?.sqrt()?)?;
                    let shift = or(bias, 0)?.sub_scaled(mean.widened()?, &scale)?.view_along_axis(1, self.ndim())?;
                    shift.add_scaled(self.widened()?, scale.view_along_axis(1, self.ndim())?)?
                }
                None => bail!(Value, "needs running statistics, unless it is training"),
            };
            Ok(out.into_dtype(self.dtype())?.with_grad_fn("NativeBatchNormBackward0"))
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
        let (rows, width) = (self.size()[..self.ndim() - shape.len()].iter().product(), shape.iter().product());
        let norm = Norm { is_centred, affine: Affine::PerPosition, eps, grouped: [1, rows, width] };
        Ok(self.normalize(norm, [weight, bias])?.0)
    }

    fn normalize_batch(
        &self,
        running: Option<(&mut Self, &mut Self)>,
        parameters: [Option<&Self>; 2],
        momentum: f64,
        eps: f64,
    ) -> Result<Self> {
        let grouped @ [batch, _, inner] = [self.size()[0], self.size()[1], self.size()[2..].iter().product()];
        let count = batch * inner;
        ensure!(count != 1, Shape, "training needs more than one value for each channel");
        let norm = Norm { is_centred: true, affine: Affine::PerGroup, eps, grouped };
        let (out, moments) = self.normalize(norm, parameters)?;
        if let (Some((mean, variance)), Some(moments)) = (running, moments) {
            let blended = |old: &Self, new: Self| {
                (old.to_dtype(new.dtype())? * (1.0 - momentum))?.add_scaled(new, momentum)?.to_dtype(old.dtype())
            };
            let unbiased = (moments.select(1, 1)? * (count as f64 / (count - 1) as f64))?;
            let (new_mean, new_variance) = (blended(mean, moments.select(1, 0)?)?, blended(variance, unbiased)?);
            no_grad(|| mean.copy_(new_mean).and_then(|_| variance.copy_(new_variance)))?;
        }
        Ok(out)
    }

    fn normalize(&self, norm: Norm, [weight, bias]: [Option<&Self>; 2]) -> Result<(Self, Option<Self>)> {
        if self.numel() == 0 {
            // There is nothing to normalise, but the parameters still join the graph.
            let (x, parameter) = (norm.group(self, self.dtype())?, |p| norm.broadcastable(p, self.dtype()));
            let scaled = weight.map_or(Ok(x.alias()), |weight| x.mul(parameter(weight)?))?;
            let shifted = bias.map_or(Ok(scaled.alias()), |bias| scaled.add(parameter(bias)?))?;
            return Ok((shifted.reshape_to(self.sizes())?, None));
        }
        apply(norm, &mut [Arg::Borrowed(self), Arg::optional(weight, 1), Arg::optional(bias, 0)])
    }
}

/// The inputs are `x`, which must not be empty, the weight and the bias. The auxiliary output is `[groups, NORM_STATISTICS]`.
impl Op<WithAux> for Norm {
    fn grad_fn_name(&self) -> &'static str {
        "NormBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer<WithAux> {
        let [x] = expect_tensors(inputs);
        let [weight, bias] = [1, 2].map(|input| inputs[input].tensor().map(|parameter| &parameter.array));
        let outputs = fast_path!(x.device(), norm(*self, &x.array, weight, bias))?;
        Ok(outputs.map(|[result, moments]| (result, Some(moments))))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<WithAux> {
        let [x] = expect_tensors(inputs);
        let (wide, rescaling) = (self.group(x, DType::F64)?, Rescaling::of(x.dtype().compute()));
        let unit_of = |x: &DynTensor| (group_mean(&x.square()?)? + self.eps.abs())?.rescaling_factor(rescaling);
        let centre_of =
            |x: &DynTensor| if self.is_centred { group_mean(x) } else { x.new_zeros(&[1, self.grouped[1], 1]) };
        // The sum of the values can overflow too. A second pass removes most of the mean's rounding error.
        let unit = unit_of(&wide)?;
        let scaled = wide.mul(&unit)?;
        let rough = centre_of(&scaled)?;
        let mean = ((centre_of(&scaled.sub(&rough)?)? + rough)? / unit)?;

        let unit = unit_of(&wide.sub(&mean)?)?;
        let deviations = (wide.mul(&unit)? - mean.mul(&unit)?)?;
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
        let moments: [_; NORM_STATISTICS] = [mean, variance.div(&unit)?.div(&unit)?, unit, scale];
        Ok((out.array.cast(x.dtype())?.reshape(x.sizes())?, Some(DynTensor::cat(&moments, 2)?.squeeze(0)?.array)))
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
        saver.save_input(1);
        saver.save_aux();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (x, weight, moments) = match saved {
            [x, weight, moments] => (x, Some(weight), moments),
            _ => (&saved[0], None, &saved[1]),
        };
        // A kernel records nothing, so a pass that will be differentiated again takes the default.
        let fast = if is_grad_enabled() {
            None
        } else {
            let weight = weight.map(|weight| &weight.array);
            fast_path!(x.device(), norm_gradients(*self, &g.array, &x.array, weight, &moments.array))?
        };
        let [grad_x, grad_parameters] = match fast {
            Some(gradients) => gradients.map(DynTensor::untracked),
            None => self.gradients(&g, x, weight, moments)?,
        };
        for (input, row) in [(1, 0), (2, 1)] {
            if sink.wants(input) {
                sink.accumulate(input, grad_parameters.select(0, row)?.reshape_to(sink.input_sizes(input))?)?;
            }
        }
        sink.accumulate(0, grad_x)
    }
}

fn group_mean(x: &DynTensor) -> Result<DynTensor> {
    x.mean_dims(&[0, 2], true)
}

impl Norm {
    /// `x` as `[outer, groups, inner]`.
    fn group(self, x: &DynTensor, dtype: DType) -> Result<DynTensor> {
        x.to_dtype(dtype)?.reshape_to(Sizes::from_iter(self.grouped))
    }

    /// A weight or a bias, in the shape that broadcasts over `[outer, groups, inner]`.
    fn broadcastable(self, parameter: &DynTensor, dtype: DType) -> Result<DynTensor> {
        parameter.to_dtype(dtype)?.view_along_axis(if self.affine == Affine::PerGroup { 1 } else { 2 }, 3)
    }

    /// The gradient of `input`, and those of the weight and the bias as the two rows of a matrix.
    fn gradients(
        self,
        g: &DynTensor,
        input: &DynTensor,
        weight: Option<&DynTensor>,
        moments: &DynTensor,
    ) -> Result<[DynTensor; 2]> {
        let compute = input.dtype().compute();
        let (g, x) = (self.group(g, compute)?, self.group(input, compute)?);
        let centred = |x: &DynTensor| if self.is_centred { x.sub(group_mean(x)?) } else { Ok(x.alias()) };
        // Shifting and scaling by constants changes no derivative, and brings the deviations near 1, where their powers
        // neither overflow nor underflow.
        let moment = |column: isize| moments.narrow(1, column, 1);
        let (centre, unit, scale) = (moment(0)?, moment(2)?, moment(3)?);
        let eps = (unit.mul(&scale)? * self.eps.abs().sqrt())?.square()?.mul(self.eps.signum())?.to_dtype(compute)?;
        let centre = centre.mul(&unit)?.to_dtype(compute)?;
        let (unit, scale) = (unit.to_dtype(compute)?, scale.to_dtype(compute)?);
        let deviations = centred(&((x.mul(&unit)? - centre)? * &scale)?)?;
        let correction = (group_mean(&deviations.square()?)? + eps)?.rsqrt()?;
        let normalized = deviations.mul(&correction)?;
        let weighted = weight.map_or(Ok(g.alias()), |weight| g.mul(self.broadcastable(weight, compute)?))?;
        let grad_x = centred(&weighted)?.sub_scaled(&normalized, group_mean(&weighted.mul(&normalized)?)?)?;
        let grad_x = (((grad_x * correction)? * scale)? * unit)?;
        let shared = if self.affine == Affine::PerGroup { [0, 2] } else { [0, 1] };
        let grad_parameters = [g.mul(&normalized)?.sum_dims(&shared, false)?, g.sum_dims(&shared, false)?];
        Ok([
            grad_x.into_dtype(input.dtype())?.reshape_to(input.sizes())?,
            DynTensor::stack(&grad_parameters, 0)?.into_dtype(input.dtype())?,
        ])
    }
}
