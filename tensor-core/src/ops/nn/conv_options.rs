//! The options of a convolution.

use super::windows::Axis;
use crate::{
    device::PerSpatialAxis,
    error::{Result, ensure},
    ops::PadMode,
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
    pub(super) groups: usize,
    pub(super) padding_mode: PadMode,
}

impl<const N: usize> Default for ConvOptions<N> {
    fn default() -> Self {
        Self { stride: [1; N], padding: Some([0; N]), dilation: [1; N], groups: 1, padding_mode: PadMode::Zeros }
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

    /// The positions to add at both ends of each dim.
    pub fn padding(self, padding: [usize; N]) -> Self {
        Self { padding: Some(padding), ..self }
    }

    /// Pads so that the output is as large as the input: PyTorch's `padding="same"`. The stride must be 1.
    pub fn same_padding(self) -> Self {
        Self { padding: None, ..self }
    }

    /// What the padding holds, which is zeros unless told otherwise.
    pub fn padding_mode(self, padding_mode: PadMode) -> Self {
        Self { padding_mode, ..self }
    }

    /// How far apart the inputs under the kernel are.
    pub fn dilation(self, dilation: [usize; N]) -> Self {
        Self { dilation, ..self }
    }

    /// Splits the channels into this many groups, each of which has its own share of the filters.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// The geometry of each dim, for a `kernel` of these sizes.
    pub(super) fn axes(&self, kernel: &[usize]) -> Result<PerSpatialAxis<Axis>> {
        let mut axes = PerSpatialAxis::new();
        for (dim, &taps) in kernel.iter().enumerate() {
            let (stride, dilation) = (self.stride[dim], self.dilation[dim]);
            ensure!(self.padding.is_some() || stride == 1, Value, "same padding needs a stride of 1, not {stride}");
            let overhang = dilation.saturating_mul(taps.saturating_sub(1));
            let padding = self.padding.map_or([overhang / 2, overhang.div_ceil(2)], |padding| [padding[dim]; 2]);
            axes.push(Axis { taps, stride, dilation, padding });
        }
        Ok(axes)
    }
}
