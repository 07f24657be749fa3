//! Transposed convolution, which runs as the gradient of the input of the convolution that it undoes in size.

use super::{ConvOptions, conv::transpose, in_op_with, windows::Axis};
use crate::{
    autograd::Op,
    device::{Conv, PerSpatialAxis, Sliding},
    dtype::Class,
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::{MemoryFormat, Sizes, checked_sizes},
};
use tenshape_macros::on_demand;

/// The options of a transposed convolution over `N` dims. They start as PyTorch's defaults.
///
/// A size `n` becomes `(n - 1) * stride + dilation * (kernel - 1) + 1 - 2 * padding + output_padding`.
///
/// ```
/// use tenshape::{nn::ConvTransposeOptions, prelude::*};
///
/// let (x, weight) = (ones![1, 5, 4, 4].into_dyn(), ones![5, 3, 3, 3].into_dyn());
/// let options = ConvTransposeOptions::new().stride([2, 2]).padding([1, 1]).output_padding([1, 0]);
/// assert_eq!(x.conv_transpose2d(&weight, None, options)?.size(), [1, 3, 8, 7]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ConvTransposeOptions<const N: usize> {
    conv: ConvOptions<N>,
    output_padding: [usize; N],
}

impl<const N: usize> Default for ConvTransposeOptions<N> {
    fn default() -> Self {
        Self { conv: ConvOptions::new(), output_padding: [0; N] }
    }
}

impl<const N: usize> ConvTransposeOptions<N> {
    /// A stride and dilation of 1, no padding, and one group.
    pub fn new() -> Self {
        Self::default()
    }

    /// How far the kernel moves over the output from one input to the next.
    pub fn stride(self, stride: [usize; N]) -> Self {
        Self { conv: self.conv.stride(stride), ..self }
    }

    /// The positions to crop from both ends of each dim of the output.
    pub fn padding(self, padding: [usize; N]) -> Self {
        Self { conv: self.conv.padding(padding), ..self }
    }

    /// The positions to add at the end of each dim of the output. It is less than the stride, or than the dilation.
    pub fn output_padding(self, output_padding: [usize; N]) -> Self {
        Self { output_padding, ..self }
    }

    /// Splits the channels into this many groups, each of which has its own share of the filters.
    pub fn groups(self, groups: usize) -> Self {
        Self { conv: self.conv.groups(groups), ..self }
    }

    /// How far apart the outputs under the kernel are.
    pub fn dilation(self, dilation: [usize; N]) -> Self {
        Self { conv: self.conv.dilation(dilation), ..self }
    }

    fn run(&self, x: &DynTensor, weight: &DynTensor, bias: Option<&DynTensor>) -> Result<DynTensor> {
        let axes = self.conv.axes(weight.kernel_sizes(N)?)?;
        x.conv_transpose(weight, bias, &axes, &self.output_padding, self.conv.groups)
    }
}

#[on_demand]
impl DynTensor {
    /// The transpose of [`conv1d`](Self::conv1d), for `[batch, channels, length]`. The weight is
    /// `[channels, filters / groups, length]`, and the bias `[filters]`. The batch dim is optional.
    pub fn conv_transpose1d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        options: ConvTransposeOptions<1>,
    ) -> Result<Self> {
        in_op_with("conv_transpose1d", &[Some(self), Some(weight), bias], || options.run(self, weight, bias))
    }

    /// The transpose of [`conv2d`](Self::conv2d), for `[batch, channels, height, width]`. The weight is
    /// `[channels, filters / groups, height, width]`, and the bias `[filters]`. The batch dim is optional.
    pub fn conv_transpose2d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        options: ConvTransposeOptions<2>,
    ) -> Result<Self> {
        in_op_with("conv_transpose2d", &[Some(self), Some(weight), bias], || options.run(self, weight, bias))
    }

    /// The transpose of [`conv3d`](Self::conv3d), for `[batch, channels, depth, height, width]`. The weight is
    /// `[channels, filters / groups, depth, height, width]`, and the bias `[filters]`. The batch dim is optional.
    pub fn conv_transpose3d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        options: ConvTransposeOptions<3>,
    ) -> Result<Self> {
        in_op_with("conv_transpose3d", &[Some(self), Some(weight), bias], || options.run(self, weight, bias))
    }

    fn conv_transpose(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        axes: &[Axis],
        output_padding: &[usize],
        groups: usize,
    ) -> Result<Self> {
        let lengths = self.spatial_sizes(axes.len())?;
        self.check_compatible(weight)?;
        Class::Numeric.check(self.dtype())?;
        ensure!(!lengths.contains(&0), Shape, "only the batch can be empty");
        let (channels, expected) = (self.size()[self.ndim() - axes.len() - 1], weight.size()[0]);
        let splits = expected > 0 && expected.is_multiple_of(groups);
        ensure!(splits, Shape, "the weight's {expected} channels do not split into {groups} groups");
        ensure!(channels == expected, Shape, "the weight takes {expected} channels, but the input has {channels}");
        let filters = weight.size()[1] * groups;
        self.check_parameter("bias", bias, &[filters])?;

        let batch = if self.ndim() == weight.ndim() { self.size()[0] } else { 1 };
        let (mut sizes, mut windows) = (Sizes::from_iter([batch, filters]), PerSpatialAxis::new());
        for ((&axis, &outputs), &extra) in axes.iter().zip(lengths).zip(output_padding) {
            let (span, Axis { taps, stride, dilation, padding: [padding, _] }) = (axis.span()?, axis);
            let most = stride.max(dilation) - 1;
            ensure!(extra <= most, Value, "this stride and dilation allow an output padding of {most}, not {extra}");
            let whole = (outputs - 1).saturating_mul(stride).saturating_add(span + extra);
            ensure!(whole > 2 * padding, Shape, "a padding of {padding} at both ends crops all {whole} positions");
            sizes.push(whole - 2 * padding);
            windows.push(Sliding { outputs, taps, start: -(padding as isize), stride, dilation });
        }
        let conv = Conv { groups, axes: windows, weight_format: MemoryFormat::of(weight.array.layout()) };
        let sizes = checked_sizes(&sizes)?;
        self.as_batch(&conv, &|x| Ok(transpose(conv, x, weight, bias, sizes)?.with_grad_fn(conv.grad_fn_name())))
    }
}
