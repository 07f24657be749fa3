//! Convolutions. Each of a convolution and its two gradients has the other two as its own gradients.

use super::{attempt_with, windows::Axis};
use crate::{
    autograd::Recording,
    device::{Conv2d, Sliding},
    dtype::{Class, DType},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::checked_sizes,
};

/// The options of a convolution over `N` dims. They start as PyTorch's defaults.
///
/// ```
/// use tenshape::{nn::ConvOptions, prelude::*};
///
/// let (x, weight) = (ones![1, 3, 8, 8].into_dyn(), ones![5, 3, 3, 3].into_dyn());
/// let y = x.conv2d(&weight, None, ConvOptions::new().stride([2, 2]).padding([1, 1]))?;
/// assert_eq!(y.size(), [1, 5, 4, 4]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ConvOptions<const N: usize> {
    stride: [usize; N],
    /// `None` for whatever keeps the size.
    padding: Option<[usize; N]>,
    dilation: [usize; N],
    groups: usize,
}

impl<const N: usize> Default for ConvOptions<N> {
    fn default() -> Self {
        Self { stride: [1; N], padding: Some([0; N]), dilation: [1; N], groups: 1 }
    }
}

impl<const N: usize> ConvOptions<N> {
    /// A stride and dilation of 1, no padding, and one group.
    pub fn new() -> Self {
        Self::default()
    }

    /// How far the kernel moves from one output to the next.
    pub fn stride(self, stride: [usize; N]) -> Self {
        Self { stride, ..self }
    }

    /// The zeros to add at both ends of each dim.
    pub fn padding(self, padding: [usize; N]) -> Self {
        Self { padding: Some(padding), ..self }
    }

    /// Pads so that the output is as large as the input: PyTorch's `padding="same"`. The stride must be 1.
    pub fn same_padding(self) -> Self {
        Self { padding: None, ..self }
    }

    /// How far apart the inputs under the kernel are.
    pub fn dilation(self, dilation: [usize; N]) -> Self {
        Self { dilation, ..self }
    }

    /// Splits the channels into this many groups, each of which has its own share of the filters.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    fn axis(&self, dim: usize, taps: usize) -> Result<Axis> {
        let (stride, dilation) = (self.stride[dim], self.dilation[dim]);
        ensure!(self.padding.is_some() || stride == 1, Value, "same padding needs a stride of 1, not {stride}");
        let overhang = dilation.saturating_mul(taps.saturating_sub(1));
        let padding = self.padding.map_or([overhang / 2, overhang.div_ceil(2)], |padding| [padding[dim]; 2]);
        Ok(Axis { taps, stride, dilation, padding })
    }
}

impl DynTensor {
    /// Convolves `[batch, channels, length]` with a weight of `[filters, channels / groups, kernel]`, and adds a bias
    /// of `[filters]`. The batch dim is optional.
    pub fn conv1d(&self, weight: &Self, bias: Option<&Self>, options: ConvOptions<1>) -> Result<Self> {
        attempt_with("conv1d", &[Some(self), Some(weight), bias], || self.conv(weight, bias, options))
    }

    /// Convolves `[batch, channels, height, width]` with a weight of `[filters, channels / groups, height, width]`,
    /// and adds a bias of `[filters]`. The batch dim is optional.
    pub fn conv2d(&self, weight: &Self, bias: Option<&Self>, options: ConvOptions<2>) -> Result<Self> {
        attempt_with("conv2d", &[Some(self), Some(weight), bias], || self.conv(weight, bias, options))
    }

    fn conv<const N: usize>(&self, weight: &Self, bias: Option<&Self>, options: ConvOptions<N>) -> Result<Self> {
        self.check_compatible(weight)?;
        Class::Numeric.check(self.dtype())?;
        let (rank, groups) = (N + 2, options.groups);
        ensure!(weight.ndim() == rank, Shape, "the weight must have {rank} dims, not {}", weight.ndim());
        ensure!((N + 1..=rank).contains(&self.ndim()), Shape, "the input must have {} or {rank} dims", N + 1);
        let (channels, lengths) = self.size()[self.ndim() - N - 1..].split_first().expect("a dim of channels");
        let (filters, per_group) = (weight.size()[0], weight.size()[1]);
        ensure!(
            filters > 0 && filters.is_multiple_of(groups),
            Shape,
            "the weight's {filters} filters do not split into {groups} groups"
        );
        let expected = per_group * groups;
        ensure!(*channels == expected, Shape, "the weight takes {expected} channels, but the input has {channels}");
        self.check_parameter("bias", bias, &[filters])?;

        // One dim is two, of which the first has size 1.
        let mut axes = [Sliding { outputs: 1, taps: 1, start: 0, stride: 1, dilation: 1 }; 2];
        for (dim, &length) in lengths.iter().enumerate() {
            ensure!(length > 0, Shape, "only the batch and the channels can be empty");
            axes[2 - N + dim] = options.axis(dim, weight.size()[2 + dim])?.over(length, false)?;
        }
        let compute = if self.dtype().is_floating_point() { self.dtype().compute() } else { DType::I64 };
        let prepared = |x: &Self| {
            let x = if x.ndim() < rank { x.unsqueeze(0)? } else { x.alias() };
            if N == 1 { x.unsqueeze(2)? } else { x }.to_dtype(compute)
        };
        let bias = bias.map(|bias| bias.to_dtype(compute)).transpose()?;
        let out = Conv2d { groups, axes }.apply(&prepared(self)?, &prepared(weight)?, bias.as_ref())?;
        let out = if N == 1 { out.squeeze(2)? } else { out };
        let out = if self.ndim() < rank { out.squeeze(0)? } else { out };
        Ok(out.into_dtype(self.dtype())?.named("ConvolutionBackward0"))
    }
}

impl Conv2d {
    fn apply(self, x: &DynTensor, weight: &DynTensor, bias: Option<&DynTensor>) -> Result<DynTensor> {
        let sizes = checked_sizes(&[x.size()[0], weight.size()[0], self.axes[0].outputs, self.axes[1].outputs])?;
        let mut out = if x.numel() == 0 || weight.numel() == 0 {
            let zeros = DynTensor::zeros(&sizes, x.dtype(), x.device())?;
            match bias {
                Some(bias) => (zeros + bias.detach().unsqueeze(1)?.unsqueeze(2)?)?,
                None => zeros,
            }
        } else {
            let (x, weight) = (x.array.contiguous()?, weight.array.contiguous()?);
            let bias = bias.map(|bias| bias.array.contiguous()).transpose()?;
            DynTensor::untracked(x.device().backend().convolve(self, &x, &weight, bias.as_ref())?)
        };
        if let Some(mut recording) = Recording::start([Some(x), Some(weight), bias].into_iter()) {
            recording.save_factors(x, weight);
            let plane = [x.size()[2], x.size()[3]];
            recording.finish("ConvolutionBackward0", &mut out, move |g, saved, sink| {
                let g = g.contiguous()?;
                sink.give_with(2, || g.sum_dims(&[0, 2, 3], false))?;
                sink.give_with(1, || self.weight_gradient(&saved[saved.len() - 1], &g))?;
                sink.give_with(0, || self.input_gradient(&g, &saved[0], plane))
            });
        }
        Ok(out)
    }

    fn weight_gradient(self, x: &DynTensor, g: &DynTensor) -> Result<DynTensor> {
        let mut out = if x.numel() == 0 || g.numel() == 0 {
            let sizes = [g.size()[1], x.size()[1] / self.groups, self.axes[0].taps, self.axes[1].taps];
            DynTensor::zeros(&sizes, x.dtype(), x.device())?
        } else {
            let (x, g) = (x.array.contiguous()?, g.array.contiguous()?);
            DynTensor::untracked(x.device().backend().weight_gradient(self, &x, &g)?)
        };
        if let Some(mut recording) = Recording::start([Some(x), Some(g)].into_iter()) {
            recording.save_factors(x, g);
            let plane = [x.size()[2], x.size()[3]];
            recording.finish("ConvolutionBackwardBackward0", &mut out, move |weight, saved, sink| {
                sink.give_with(0, || self.input_gradient(&saved[0], &weight, plane))?;
                sink.give_with(1, || self.apply(&saved[saved.len() - 1], &weight, None))
            });
        }
        Ok(out)
    }

    /// `plane` is the height and width of the input.
    fn input_gradient(self, g: &DynTensor, weight: &DynTensor, plane: [usize; 2]) -> Result<DynTensor> {
        let mut out = if g.numel() == 0 || weight.numel() == 0 {
            DynTensor::zeros(&[g.size()[0], self.groups * weight.size()[1], plane[0], plane[1]], g.dtype(), g.device())?
        } else {
            let (g, weight) = (g.array.contiguous()?, weight.array.contiguous()?);
            DynTensor::untracked(g.device().backend().input_gradient(self, &weight, &g, plane)?)
        };
        if let Some(mut recording) = Recording::start([Some(g), Some(weight)].into_iter()) {
            recording.save_factors(g, weight);
            recording.finish("ConvolutionBackwardBackward0", &mut out, move |x, saved, sink| {
                sink.give_with(0, || self.apply(&x, &saved[0], None))?;
                sink.give_with(1, || self.weight_gradient(&x, &saved[saved.len() - 1]))
            });
        }
        Ok(out)
    }
}
