//! Convolution, its transpose, and the gradient of its weight. The gradients of each of the three ops are the other two.

use super::{ConvOptions, in_op_with, unfold::Unfold, windows::Axis};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, apply, expect_tensors},
    device::{Array, Conv, Device, Offer, PerSpatialAxis, Sliding, Windows, fast_path},
    dtype::Class,
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::{MemoryFormat, Sizes, checked_sizes},
    ops::PadMode,
};
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// Convolves `[batch, channels, length]` with a weight of `[filters, channels / groups, kernel]`, and adds a bias
    /// of `[filters]`. The batch dim is optional.
    pub fn conv1d(&self, weight: &Self, bias: Option<&Self>, options: ConvOptions<1>) -> Result<Self> {
        in_op_with("conv1d", &[Some(self), Some(weight), bias], || self.conv(weight, bias, options))
    }

    /// Convolves `[batch, channels, height, width]` with a weight of `[filters, channels / groups, height, width]`,
    /// and adds a bias of `[filters]`. The batch dim is optional.
    pub fn conv2d(&self, weight: &Self, bias: Option<&Self>, options: ConvOptions<2>) -> Result<Self> {
        in_op_with("conv2d", &[Some(self), Some(weight), bias], || self.conv(weight, bias, options))
    }

    /// Convolves `[batch, channels, depth, height, width]` with a weight of `[filters, channels / groups, depth, height,
    /// width]`, and adds a bias of `[filters]`. The batch dim is optional.
    pub fn conv3d(&self, weight: &Self, bias: Option<&Self>, options: ConvOptions<3>) -> Result<Self> {
        in_op_with("conv3d", &[Some(self), Some(weight), bias], || self.conv(weight, bias, options))
    }

    fn conv<const N: usize>(&self, weight: &Self, bias: Option<&Self>, options: ConvOptions<N>) -> Result<Self> {
        self.conv_over(weight, bias, &options.axes(weight.kernel_sizes(N)?)?, options.groups, options.padding_mode)
    }

    fn conv_over(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        axes: &[Axis],
        groups: usize,
        mode: PadMode,
    ) -> Result<Self> {
        let (x, axes) = self.windows(axes, mode)?;
        let conv = Conv { groups, axes, weight_format: MemoryFormat::of(weight.array.layout()) };
        x.as_batch(&conv, &|x| convolve(conv, x, weight, bias))
    }

    /// The spatial sizes of a weight, which must have so many spatial `dims`.
    pub(super) fn kernel_sizes(&self, dims: usize) -> Result<&[usize]> {
        ensure!(self.ndim() == dims + 2, Shape, "the weight must have {} dims, not {}", dims + 2, self.ndim());
        Ok(&self.size()[2..])
    }

    /// Runs `op` on the input of `conv`, with a batch dim of size 1 if it has none.
    pub(super) fn as_batch(&self, conv: &Conv, op: &dyn Fn(&Self) -> Result<Self>) -> Result<Self> {
        if self.ndim() == conv.axes.len() + 2 {
            return op(self);
        }
        Ok(op(&self.unsqueeze(0)?)?.squeeze(0)?.with_grad_fn(conv.grad_fn_name()))
    }
}

#[on_demand(unoptimized)]
fn convolve(conv: Conv, x: &DynTensor, weight: &DynTensor, bias: Option<&DynTensor>) -> Result<DynTensor> {
    apply(conv, &mut [Arg::Borrowed(x), Arg::Borrowed(weight), Arg::optional(bias, 0)])
}

/// The inputs are `x`, the weight and the bias.
#[on_demand(unoptimized)]
impl Op for Conv {
    fn grad_fn_name(&self) -> &'static str {
        "ConvolutionBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let ([x, weight], groups) = (expect_tensors(inputs), self.groups);
        x.check_compatible(weight)?;
        Class::Numeric.check(x.dtype())?;
        let (channels, filters) = (x.size()[1], weight.size()[0]);
        let splits = filters > 0 && filters.is_multiple_of(groups);
        ensure!(splits, Shape, "the weight's {filters} filters do not split into {groups} groups");
        let expected = weight.size()[1] * groups;
        ensure!(channels == expected, Shape, "the weight takes {expected} channels, but the input has {channels}");
        x.check_parameter("bias", inputs[2].tensor(), &[filters])?;
        self.sizes([x.size()[0], filters], |axis| axis.outputs).map(drop)
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let ([x, weight], bias) = (expect_tensors(inputs), inputs[2].tensor());
        fast_path!(x.device(), conv(self, &x.array, &weight.array, bias.map(|bias| &bias.array)))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x, weight] = expect_tensors(inputs);
        let sizes = self.sizes([x.size()[0], weight.size()[0]], |axis| axis.outputs)?;
        let out = match x.numel() == 0 || weight.numel() == 0 {
            true => DynTensor::zeros(&sizes, x.dtype().accumulator(), x.device())?,
            false => self.filter_matrices(weight)?.matmul(&self.columns(x)?)?.reshape_to(sizes)?,
        };
        with_bias(out, inputs[2].tensor())?.array.cast(x.dtype())
    }

    /// The examples are more samples if they share the filters, and otherwise more groups.
    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        match batch.merged(self, inputs, &[Some(0)], 0)? {
            None => batch.merged(&mut self.with_groups_for(batch), inputs, &[Some(1), Some(0), Some(0)], 1),
            result => Ok(result),
        }
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_factors();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let g = accumulate_bias_gradient(g, sink)?;
        if sink.wants(1) {
            accumulate_weight_gradient(*self, [&saved[saved.len() - 1], &g], sink)?;
        }
        if sink.wants(0) {
            sink.accumulate(0, transpose(*self, &g, &saved[0], None, sink.input_sizes(0))?)?;
        }
        Ok(())
    }
}

/// Returns `g` dense, so that it is copied once here, and not by each of the two kernels that read it next.
#[on_demand(unoptimized)]
fn accumulate_bias_gradient(g: DynTensor, sink: &mut Sink<'_>) -> Result<DynTensor> {
    let g = if MemoryFormat::ChannelsLast.matches(g.array.layout()) { g } else { g.contiguous()? };
    sink.accumulate_with(2, || g.sum_axes((0..g.ndim()).filter(|&axis| axis != 1).collect(), false))?;
    Ok(g)
}

/// Gives input 1 the [`WeightGradient`] of these operands.
#[on_demand(unoptimized)]
fn accumulate_weight_gradient(conv: Conv, [x, g]: [&DynTensor; 2], sink: &mut Sink<'_>) -> Result<()> {
    let merged = sink.merge_examples(1, [(x, 0), (g, 0)])?;
    sink.accumulate(1, WeightGradient(conv).apply(merged.as_ref().map_or([x, g], <[_; 2]>::each_ref))?)
}

/// The gradient of the weight, from `x` and the gradient of the output.
struct WeightGradient(Conv);

#[on_demand(unoptimized)]
impl Op for WeightGradient {
    fn grad_fn_name(&self) -> &'static str {
        "ConvolutionBackwardBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [x, g] = expect_tensors(inputs);
        let gradient = fast_path!(x.device(), conv_weight_gradient(&self.0, &x.array, &g.array))?;
        gradient.map(|gradient| gradient.to_format(self.0.weight_format)).transpose()
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let ([x, g], conv) = (expect_tensors(inputs), self.0);
        let sizes = conv.sizes([g.size()[1], x.size()[1] / conv.groups], |axis| axis.taps)?;
        if x.numel() == 0 || g.numel() == 0 {
            return Array::full(0, sizes, x.dtype(), x.device());
        }
        // With the batch moved into the inner dim, the product sums over it.
        let g = conv.output_matrices(g)?.permute(&[1, 2, 0, 3])?.flatten(2, 3)?;
        let columns = conv.columns(x)?.permute(&[1, 0, 3, 2])?.flatten(1, 2)?;
        g.matmul(&columns)?.reshape_to(sizes)?.array.cast(x.dtype())?.to_format(conv.weight_format)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.merged(&mut Self(self.0.with_groups_for(batch)), inputs, &[Some(1), Some(1)], 0)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_factors();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        if sink.wants(0) {
            sink.accumulate(0, transpose(self.0, &saved[0], &g, None, sink.input_sizes(0))?)?;
        }
        sink.accumulate_with(1, || convolve(self.0, &saved[saved.len() - 1], &g, None))
    }
}

/// Runs [`Transpose`], on operands that have been checked.
#[on_demand(unoptimized)]
pub(super) fn transpose(
    conv: Conv,
    g: &DynTensor,
    weight: &DynTensor,
    bias: Option<&DynTensor>,
    sizes: Sizes,
) -> Result<DynTensor> {
    apply(Transpose(conv, sizes), &mut [Arg::Borrowed(g), Arg::Borrowed(weight), Arg::optional(bias, 0)])
}

/// The gradient of an `x` of these sizes, from the gradient of the output and the weight, plus a bias. An element of
/// the weight that is infinite or NaN reaches only the inputs that it multiplied.
#[derive(Clone, Copy)]
struct Transpose(Conv, Sizes);

#[on_demand(unoptimized)]
impl Op for Transpose {
    fn grad_fn_name(&self) -> &'static str {
        "ConvolutionBackwardBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let ([g, weight], bias) = (expect_tensors(inputs), inputs[2].tensor());
        fast_path!(g.device(), conv_transpose(&self.0, &g.array, &weight.array, bias.map(|bias| &bias.array), self.1))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let ([g, weight], Self(conv, sizes)) = (expect_tensors(inputs), *self);
        let out = if sizes.contains(&0) || g.numel() == 0 {
            DynTensor::zeros(&sizes, g.dtype().accumulator(), g.device())?
        } else {
            let columns = conv.filter_matrices(weight)?.transpose(1, 2)?.matmul(&conv.output_matrices(g)?)?;
            let columns = columns.unflatten(2, &[weight.size()[1] as isize, -1])?.transpose(3, 4)?;
            conv.unfold(&sizes, g.device())?.summed(&columns, sizes)?
        };
        with_bias(out, inputs[2].tensor())?.array.cast(g.dtype())
    }

    /// As for [`Conv`].
    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        let enlarged = |axis: usize| {
            let mut sizes = self.1;
            sizes[axis] = sizes[axis].saturating_mul(batch.count());
            checked_sizes(&sizes)
        };
        match batch.merged(&mut Self(self.0, enlarged(0)?), inputs, &[Some(0)], 0)? {
            None => {
                let op = &mut Self(self.0.with_groups_for(batch), enlarged(1)?);
                batch.merged(op, inputs, &[Some(1), Some(0), Some(0)], 1)
            }
            result => Ok(result),
        }
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_factors();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let g = accumulate_bias_gradient(g, sink)?;
        sink.accumulate_with(0, || convolve(self.0, &g, &saved[0], None))?;
        if sink.wants(1) {
            accumulate_weight_gradient(self.0, [&g, &saved[saved.len() - 1]], sink)?;
        }
        Ok(())
    }
}

/// The defaults treat a convolution as one matrix product for each group.
#[on_demand(unoptimized)]
impl Conv {
    fn with_groups_for(self, batch: &Batch) -> Self {
        Self { groups: self.groups.saturating_mul(batch.count()), ..self }
    }

    /// The `leading` sizes, and then one for each spatial axis.
    fn sizes(&self, leading: [usize; 2], spatial: fn(&Sliding) -> usize) -> Result<Sizes> {
        checked_sizes(&leading.into_iter().chain(self.axes.iter().map(spatial)).collect::<Sizes>())
    }

    fn unfold(&self, sizes: &[usize], device: Device) -> Result<Unfold> {
        Unfold::new(&self.axes.into_iter().map(Windows::Sliding).collect::<PerSpatialAxis<_>>(), sizes, device)
    }

    /// `x` as `[batch, groups, channels of a group * taps, outputs]`.
    fn columns(&self, x: &DynTensor) -> Result<DynTensor> {
        let columns = self.unfold(x.size(), x.device())?.columns(&to_accumulator_dtype(x)?, 0.into())?;
        columns.transpose(1, 2)?.reshape(&[x.size()[0] as isize, self.groups as isize, -1, columns.size()[1] as isize])
    }

    /// The weight as `[groups, filters of a group, channels of a group * taps]`.
    fn filter_matrices(&self, weight: &DynTensor) -> Result<DynTensor> {
        to_accumulator_dtype(weight)?.flatten(1, -1)?.unflatten(0, &[self.groups as isize, -1])
    }

    /// An output as `[batch, groups, filters of a group, outputs]`.
    fn output_matrices(&self, out: &DynTensor) -> Result<DynTensor> {
        to_accumulator_dtype(out)?.flatten(2, -1)?.unflatten(1, &[self.groups as isize, -1])
    }
}

/// Adds the bias of each channel to `sums`.
#[on_demand(unoptimized)]
fn with_bias(mut sums: DynTensor, bias: Option<&DynTensor>) -> Result<DynTensor> {
    if let Some(bias) = bias {
        let bias = to_accumulator_dtype(bias)?.view_along_axis(1, sums.ndim())?;
        sums.add_(bias)?;
    }
    Ok(sums)
}

#[on_demand(unoptimized)]
fn to_accumulator_dtype(x: &DynTensor) -> Result<DynTensor> {
    x.to_dtype(x.dtype().accumulator())
}
