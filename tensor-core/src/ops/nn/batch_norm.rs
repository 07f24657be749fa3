//! Batch normalisation, and its running statistics.

use super::in_op_with;
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, apply, expect_tensors},
    device::{Action, Array, Formula, FusedKernel, FusedValue, Grouping, Input, Norm, Offer},
    dtype::Class,
    dyn_tensor::DynTensor,
    error::{Result, bail, ensure},
    layout::Layout,
    ops::elementwise::table,
    scalar::{Real, RealFormula},
};
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// Normalises each channel of `[batch, channels, ..]`, and then applies its weight and bias.
    ///
    /// In `training` it uses the batch's own mean and variance, and moves the `running` ones the fraction `momentum` of
    /// the way to them. Otherwise it uses the `running` ones. After an error, they are unchanged.
    ///
    /// A channels-last input gives a channels-last result.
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
            self.check_channel_operands(running.as_ref(), [weight, bias])?;
            ensure!(eps > 0.0 || (eps == 0.0 && !training), Value, "eps must be above 0, not {eps}");

            let out = match running {
                running if training => self.normalize_batch(running, [weight, bias], momentum, eps)?,
                Some((mean, variance)) => {
                    let channels = &self.size()[1..2];
                    let or = |parameter: Option<&Self>, absent: i64| match parameter {
                        Some(parameter) => parameter.widened(),
                        None => Self::full(channels, absent, self.dtype().compute(), self.device()),
                    };
                    let scale = (or(weight, 1)? / (variance.widened()? + eps)?.sqrt()?)?;
                    let shift = or(bias, 0)?.sub_scaled(mean.widened()?, &scale)?.view_along_axis(1, self.ndim())?;
                    ScaleAndShift.apply([self, &scale.view_along_axis(1, self.ndim())?, &shift])?
                }
                None => bail!(Value, "needs running statistics, unless it is training"),
            };
            Ok(out.with_grad_fn("NativeBatchNormBackward0"))
        })
    }

    /// Checks the input of a batch or instance norm, and the operands that have a value for each channel.
    pub(super) fn check_channel_operands(
        &self,
        running: Option<&(&mut Self, &mut Self)>,
        [weight, bias]: [Option<&Self>; 2],
    ) -> Result<()> {
        Class::Float.check(self.dtype())?;
        ensure!(self.ndim() >= 2, Shape, "the input must have a batch dim and a dim of channels");
        let (mean, variance) = running.map(|(mean, variance)| (&**mean, &**variance)).unzip();
        for (role, parameter) in
            [("weight", weight), ("bias", bias), ("running mean", mean), ("running variance", variance)]
        {
            self.check_parameter(role, parameter, &self.size()[1..2])?;
        }
        let is_tracked = [mean, variance].into_iter().flatten().any(Self::requires_grad);
        ensure!(!is_tracked, Autograd, "the running statistics cannot have gradients; `detach` them");
        Ok(())
    }

    fn normalize_batch(
        &self,
        running: Option<(&mut Self, &mut Self)>,
        parameters: [Option<&Self>; 2],
        momentum: f64,
        eps: f64,
    ) -> Result<Self> {
        let (runs, groups, plane) = (self.size()[0], self.size()[1], self.size()[2..].iter().product());
        let (grouping, count) = (Grouping { samples: 1, runs, groups, channels: 1, plane }, runs * plane);
        ensure!(count != 1, Shape, "training needs more than one value for each channel");
        let norm = Norm { grouping, is_centred: true, eps, keeps_moments: running.is_some() };
        let (out, statistics) = self.apply_norm(norm, parameters)?;
        if let (Some((mean, variance)), Some(statistics)) = (running, statistics) {
            update_running([&mut mean.array, &mut variance.array], &statistics.array, momentum, count)?;
        }
        Ok(out)
    }
}

/// Moves the running mean and variance towards those of a batch of `count` values, in one kernel.
#[on_demand(unoptimized)]
pub(super) fn update_running(
    mut running: [&mut Array; 2],
    statistics: &Array,
    momentum: f64,
    count: usize,
) -> Result<()> {
    struct Blend;
    impl RealFormula<4> for Blend {
        #[inline(always)]
        fn apply<V: Real>([old, old_share, new, new_share]: [V; 4]) -> V {
            new.mul_add(new_share, old * old_share)
        }
    }
    static BLEND: Formula = Formula::of_reals::<Blend, 4>(false);

    let unbiasing = count as f64 / (count - 1) as f64;
    if statistics.is_batched() || running.iter().any(|old| old.is_batched()) {
        return update_batched(running, statistics, momentum, unbiasing);
    }
    let (order, device) = (Layout::contiguous(*running[0].sizes()), statistics.device());
    let target = |old: &mut Array| {
        // SAFETY: the kernel writes every element.
        if old.is_writable() { Ok(old.clone()) } else { unsafe { Array::uninit(order, old.dtype(), device) } }
    };
    let targets = [target(running[0])?, target(running[1])?];
    let moments = Norm::MOMENTS.map(|column| statistics.view(|layout| layout.select(1, column)));
    let number = |value: f64| Action::Read(Input::Scalar(value.into()));
    let steps = [
        number(1.0 - momentum),
        Action::Read(Input::Array(running[0])),
        Action::Read(Input::Array(&moments[0])),
        number(momentum),
        Action::Apply(&BLEND, [1, 0, 2, 3].into()),
        Action::Read(Input::Array(running[1])),
        Action::Read(Input::Array(&moments[1])),
        number(momentum * unbiasing),
        Action::Apply(&BLEND, [5, 0, 6, 7].into()),
    ];
    let steps = &steps.map(|action| FusedValue { action, dtype: statistics.dtype() });
    let kernel = FusedKernel { order: &order, steps, stores: &[(4, &targets[0]), (8, &targets[1])], sums: &[] };
    // SAFETY: each target is dense, and is new or is the only holder of an operand's buffer.
    unsafe { device.backend().fuse(&kernel, &[])? };
    running.iter_mut().zip(targets).for_each(|(old, new)| old.assign(new));
    Ok(())
}

/// As in PyTorch, `vmap` can update running statistics only if each example has its own.
#[on_demand(unoptimized)]
fn update_batched(running: [&mut Array; 2], statistics: &Array, momentum: f64, unbiasing: f64) -> Result<()> {
    ensure!(
        running.iter().all(|old| statistics.levels().iter().all(|level| old.levels().contains(level))),
        Vmap,
        "vmap cannot update running statistics that the examples share; use `eval` mode, a layer that tracks none, \
         or a group norm"
    );
    for ((old, column), share) in running.into_iter().zip(Norm::MOMENTS).zip([momentum, momentum * unbiasing]) {
        let new = DynTensor::untracked(statistics.view(|layout| layout.select(1, column)));
        let kept = (DynTensor::untracked(old.cast(new.dtype())?) * (1.0 - momentum))?;
        old.assign(kept.add_scaled(new, share)?.array.cast(old.dtype())?);
    }
    Ok(())
}

/// `x * scale + shift`, in the dtype and layout of `x`. The other two broadcast, and have the dtype that `x` is
/// computed in, so halves need no widened copy.
struct ScaleAndShift;

#[on_demand(unoptimized)]
impl Op for ScaleAndShift {
    fn grad_fn_name(&self) -> &'static str {
        "NativeBatchNormBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let ([x], operands) = (expect_tensors(inputs), [2, 0, 1].map(|input| inputs[input].input()));
        // SAFETY: the array is new, and `map` writes every element.
        unsafe {
            let out = Array::uninit(x.array.layout().packed(), x.dtype(), x.device())?;
            x.device().backend().map(table::AddScaled.formula(), x.dtype().compute(), &operands, &out)?;
            Ok(out)
        }
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.broadcast(self, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_factors();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate_with(1, || g.widened()? * saved[saved.len() - 1].widened()?)?;
        sink.accumulate_with(2, || g.widened())?;
        sink.accumulate_with(0, || {
            apply(Self, &mut [Arg::Borrowed(&g), Arg::Borrowed(&saved[0]), Arg::Number(0.into())])
        })
    }
}
