//! The options of a pool, and the checks and geometry that all pools share.

use super::windows::Axis;
use crate::{
    device::{Device, Sliding, Windows},
    dtype::Class,
    dyn_tensor::DynTensor,
    error::{Result, ensure, try_with_capacity},
    layout::{Sizes, checked_sizes},
};

/// The windows of a pool. The options start as PyTorch's defaults.
///
/// ```
/// use tenshape::{nn::PoolOptions, prelude::*};
///
/// let x = tensor![[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]].into_dyn();
/// assert_eq!(x.max_pool2d(PoolOptions::new([2, 2]).ceil_mode(true))?.to_vec::<f32>()?, [5.0, 6.0]);
/// assert_eq!(x.avg_pool2d(PoolOptions::new([2, 2]).stride([1, 1]))?.to_vec::<f32>()?, [3.0, 4.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct PoolOptions {
    kernel: [usize; 2],
    stride: [usize; 2],
    pub(super) padding: [usize; 2],
    pub(super) dilation: [usize; 2],
    ceil_mode: bool,
    pub(super) count_include_pad: bool,
}

impl PoolOptions {
    /// Windows of this height and width, side by side, with no padding.
    pub fn new(kernel: [usize; 2]) -> Self {
        Self { kernel, stride: kernel, padding: [0; 2], dilation: [1; 2], ceil_mode: false, count_include_pad: true }
    }

    /// How far each window is from the one before.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { stride, ..self }
    }

    /// The positions to add at both ends of each dim. It is at most half the kernel.
    pub fn padding(self, padding: [usize; 2]) -> Self {
        Self { padding, ..self }
    }

    /// How far apart the inputs of a window are. Only `max_pool2d` takes it.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { dilation, ..self }
    }

    /// Keeps a last window that hangs over the end.
    pub fn ceil_mode(self, ceil_mode: bool) -> Self {
        Self { ceil_mode, ..self }
    }

    /// Whether an average counts the padding as zeros, which it does unless told otherwise.
    pub fn count_include_pad(self, count_include_pad: bool) -> Self {
        Self { count_include_pad, ..self }
    }

    pub(super) fn over(&self, plane: [usize; 2]) -> Result<[Sliding; 2]> {
        let axis = |dim: usize| {
            let (taps, padding) = (self.kernel[dim], self.padding[dim]);
            ensure!(padding <= taps / 2, Value, "the padding {padding} is more than half the kernel size {taps}");
            Axis { taps, stride: self.stride[dim], dilation: self.dilation[dim], padding: [padding; 2] }
                .over(plane[dim], self.ceil_mode)
        };
        Ok([axis(0)?, axis(1)?])
    }
}

impl DynTensor {
    /// Checks the input of a pool, and returns its height and width.
    pub(super) fn check_pool_input(&self, class: Class) -> Result<[usize; 2]> {
        class.check(self.dtype())?;
        ensure!(matches!(self.ndim(), 3 | 4), Shape, "the input must have 3 or 4 dims, not {}", self.ndim());
        ensure!(!self.size()[self.ndim() - 3..].contains(&0), Shape, "only the batch can be empty");
        Ok(*self.size().last_chunk().expect("two dims"))
    }
}

/// The sizes of the result of pooling an input of `sizes`.
pub(super) fn pooled_sizes(sizes: &[usize], windows: &[Windows]) -> Result<Sizes> {
    let leading = sizes[..sizes.len() - windows.len()].iter().copied();
    checked_sizes(&leading.chain(windows.iter().map(Windows::outputs)).collect::<Sizes>())
}

/// For each window, the product of `counted(dim, position of the window along dim)` over both dims.
pub(super) fn window_counts(
    windows: [Windows; 2],
    counted: impl Fn(usize, usize) -> usize,
    device: Device,
) -> Result<DynTensor> {
    let side = |dim: usize| {
        let mut counts = try_with_capacity(windows[dim].outputs())?;
        counts.extend((0..windows[dim].outputs()).map(|output| counted(dim, output) as i64));
        DynTensor::from_vec(counts, &[windows[dim].outputs()])?.to(device)
    };
    side(0)?.outer(&side(1)?)
}
