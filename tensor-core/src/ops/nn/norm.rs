//! Layer, RMS and batch normalisation, which differ in what they group and where their parameters apply.

use super::attempt_with;
use crate::{
    autograd::{Recording, is_grad_enabled, no_grad},
    device::{Affine, Norm},
    dtype::Class,
    dyn_tensor::DynTensor,
    error::{Result, bail, ensure},
    layout::Sizes,
};

/// Runs shorter than this are gathered first, since the kernel would spend its time between them.
const SHORTEST_RUN: usize = 32;

impl DynTensor {
    /// Gives the last dims, whose sizes are `shape`, mean 0 and variance 1, and then applies a weight and a bias of
    /// that shape. In PyTorch `eps` is 1e-5 unless given.
    pub fn layer_norm(&self, shape: &[usize], weight: Option<&Self>, bias: Option<&Self>, eps: f64) -> Result<Self> {
        attempt_with("layer_norm", &[Some(self), weight, bias], || {
            let norm = Norm { is_centred: true, affine: Affine::PerPosition, eps };
            Ok(self.normalize_last(norm, shape, weight, bias)?.named("NativeLayerNormBackward0"))
        })
    }

    /// Divides the last dims, whose sizes are `shape`, by their root mean square, and then applies a weight of that
    /// shape.
    pub fn rms_norm(&self, shape: &[usize], weight: Option<&Self>, eps: f64) -> Result<Self> {
        attempt_with("rms_norm", &[Some(self), weight], || {
            let norm = Norm { is_centred: false, affine: Affine::PerPosition, eps };
            Ok(self.normalize_last(norm, shape, weight, None)?.named("RmsNormBackward0"))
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
        attempt_with("batch_norm", &[Some(self), weight, bias], || {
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
            let (weight, bias) = (self.parameter_or(1, weight, channels[0])?, self.parameter_or(0, bias, channels[0])?);

            let out = match running {
                running if training => self.widened()?.normalize_batch(running, &weight, &bias, momentum, eps)?,
                Some((mean, variance)) => {
                    let scale = (weight / (variance.widened()? + eps)?.sqrt()?)?;
                    let per_channel: Sizes =
                        (1..self.ndim()).map(|dim| if dim == 1 { channels[0] } else { 1 }).collect();
                    let shift = bias.sub_scaled(mean.widened()?, &scale)?.reshape_to(per_channel)?;
                    shift.add_scaled(self.widened()?, scale.reshape_to(per_channel)?)?
                }
                None => bail!(Value, "needs running statistics, unless it is training"),
            };
            Ok(out.into_dtype(self.dtype())?.named("NativeBatchNormBackward0"))
        })
    }

    fn normalize_last(&self, norm: Norm, shape: &[usize], weight: Option<&Self>, bias: Option<&Self>) -> Result<Self> {
        Class::Float.check(self.dtype())?;
        ensure!(!shape.is_empty(), Shape, "needs at least one dim to normalise");
        ensure!(self.size().ends_with(shape), Shape, "the input's shape must end with {shape:?}");
        self.check_parameter("weight", weight, shape)?;
        self.check_parameter("bias", bias, shape)?;
        let (rows, width) = (self.size()[..self.ndim() - shape.len()].iter().product(), shape.iter().product());
        let (weight, bias) = (self.parameter_or(1, weight, width)?, self.parameter_or(0, bias, width)?);
        let (out, _) = norm.apply(&self.widened()?, [1, rows, width], &weight, &bias)?;
        out.into_dtype(self.dtype())
    }

    fn normalize_batch(
        &self,
        running: Option<(&mut Self, &mut Self)>,
        weight: &Self,
        bias: &Self,
        momentum: f64,
        eps: f64,
    ) -> Result<Self> {
        let (batch, channels, inner) = (self.size()[0], self.size()[1], self.size()[2..].iter().product::<usize>());
        let (count, norm) = (batch * inner, Norm { is_centred: true, affine: Affine::PerGroup, eps });
        ensure!(count != 1, Shape, "training needs more than one value for each channel");
        let (out, moments) = if inner < SHORTEST_RUN {
            let (out, moments) =
                norm.apply(&self.transpose(0, 1)?.contiguous()?, [1, channels, count], weight, bias)?;
            (out.transpose(0, 1)?.contiguous()?, moments)
        } else {
            norm.apply(self, [batch, channels, inner], weight, bias)?
        };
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

    /// A parameter as a vector in the type that this tensor is computed in, or `absent` repeated.
    fn parameter_or(&self, absent: i64, parameter: Option<&Self>, length: usize) -> Result<Self> {
        match parameter {
            Some(parameter) if parameter.ndim() == 1 => parameter.widened(),
            Some(parameter) => parameter.flatten(0, -1)?.widened(),
            None => Self::full(&[length], absent, self.dtype().compute(), self.device()),
        }
    }
}

impl Norm {
    /// Normalises `x` as `[outer, groups, inner]`. Also gives each group's `MOMENTS`, if there are elements.
    fn apply(
        self,
        x: &DynTensor,
        sizes: [usize; 3],
        weight: &DynTensor,
        bias: &DynTensor,
    ) -> Result<(DynTensor, Option<DynTensor>)> {
        let sizes: Sizes = sizes.into_iter().collect();
        if x.numel() == 0 {
            let out = self.spread(bias)?.add_scaled(x.reshape_to(sizes)?, self.spread(weight)?)?;
            return Ok((out.reshape_to(x.sizes())?, None));
        }
        let grouped = move |x: &DynTensor| x.array.contiguous()?.reshape(sizes);
        let backend = x.device().backend();
        let [out, moments] =
            backend.normalize(self, &grouped(x)?, &weight.array.contiguous()?, &bias.array.contiguous()?)?;
        let (mut out, moments) = (DynTensor::untracked(out.reshape(x.sizes())?), DynTensor::untracked(moments));
        if let Some(mut recording) = Recording::start([Some(x), Some(weight), Some(bias)].into_iter()) {
            [x, weight, &moments].into_iter().for_each(|tensor| recording.save(tensor));
            recording.finish("NormBackward0", &mut out, move |g, saved, sink| {
                let [x, weight, moments] = saved else { unreachable!("three were saved") };
                let [of_x, of_parameters] = if is_grad_enabled() {
                    self.recorded_gradients(&x.reshape_to(sizes)?, weight, moments, &g.reshape_to(sizes)?)?
                } else {
                    let (backend, weight) = (x.device().backend(), weight.array.contiguous()?);
                    let both =
                        backend.normalize_gradients(self, &grouped(x)?, &weight, &moments.array, &grouped(&g)?)?;
                    both.map(DynTensor::untracked)
                };
                sink.give_with(0, || of_x.reshape_to(x.sizes()))?;
                sink.give_with(1, || of_parameters.select(0, 0))?;
                sink.give_with(2, || of_parameters.select(0, 1))
            });
        }
        Ok((out, Some(moments)))
    }

    /// A parameter in the shape that broadcasts over `[outer, groups, inner]`.
    fn spread(self, parameter: &DynTensor) -> Result<DynTensor> {
        parameter.unsqueeze(if self.affine == Affine::PerGroup { 1 } else { 0 })
    }

    /// What the kernel for gradients gives, from ops that can be differentiated again.
    fn recorded_gradients(
        self,
        x: &DynTensor,
        weight: &DynTensor,
        moments: &DynTensor,
        g: &DynTensor,
    ) -> Result<[DynTensor; 2]> {
        let mean = |x: &DynTensor| x.mean_dims(&[0, 2], true);
        let centred = |x: &DynTensor| if self.is_centred { x.sub(mean(x)?) } else { Ok(x.alias()) };
        // Shifting and scaling by constants changes no derivative, and brings the deviations near 1, where their powers
        // neither overflow nor underflow.
        let moment = |column: isize| moments.narrow(1, column, 1);
        let (centre, unit, scale) = (moment(0)?, moment(2)?, moment(3)?);
        let eps = (unit.mul(&scale)? * self.eps.abs().sqrt())?.square()?.mul(self.eps.signum())?.to_dtype(x.dtype())?;
        let centre = centre.mul(&unit)?.to_dtype(x.dtype())?;
        let (unit, scale) = (unit.to_dtype(x.dtype())?, scale.to_dtype(x.dtype())?);
        let deviations = centred(&((x.mul(&unit)? - centre)? * &scale)?)?;
        let correction = (mean(&deviations.square()?)? + eps)?.rsqrt()?;
        let (normalized, weighted) = (deviations.mul(&correction)?, g.mul(self.spread(weight)?)?);
        let of_x = centred(&weighted)?.sub_scaled(&normalized, mean(&weighted.mul(&normalized)?)?)?;
        let of_x = (((of_x * correction)? * scale)? * unit)?;
        let shared = if self.affine == Affine::PerGroup { [0, 2] } else { [0, 1] };
        let of_parameters = [g.mul(&normalized)?.sum_dims(&shared, false)?, g.sum_dims(&shared, false)?];
        Ok([of_x, DynTensor::stack(&of_parameters, 0)?])
    }
}
