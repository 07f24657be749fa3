//! Pooling over the last two dims.

use super::windows::Axis;
use crate::{
    autograd::is_grad_enabled,
    device::{Array, Device, PoolOp, Sliding, Windows},
    dtype::{Class, DType, Scalar},
    dyn_tensor::{DynTensor, attempt},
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
    padding: [usize; 2],
    dilation: [usize; 2],
    ceil_mode: bool,
    count_include_pad: bool,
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

    fn over(&self, plane: [usize; 2]) -> Result<[Sliding; 2]> {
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
    /// The largest element of each window of `[batch, channels, height, width]`. The batch dim is optional.
    pub fn max_pool2d(&self, options: PoolOptions) -> Result<Self> {
        attempt("max_pool2d", &[self], || {
            let plane = self.plane(Class::Numeric)?;
            let windows = options.over(plane)?.map(Windows::Sliding);
            let wide = self.array.cast(self.dtype().compute())?;
            // Only the gradient needs the positions, which take twice the memory of an `f32` result.
            let mut out = if self.requires_grad() && is_grad_enabled() {
                let positions = pool(PoolOp::Locate, &wide, windows)?;
                let index = Self::untracked(positions.clone()).flatten(-2, -1)?;
                self.flatten(-2, -1)?.gather_checked(self.ndim() - 2, &index)?.reshape_to(*positions.sizes())?
            } else {
                Self::untracked(pool(PoolOp::Max, &wide, windows)?.cast(self.dtype())?)
            };
            // A dilated window can step over the whole input.
            let covered = |dim: usize, output| windows[dim].covered(output, plane[dim]).1;
            if (0..2).any(|dim| (0..windows[dim].outputs()).any(|output| covered(dim, output) == 0)) {
                let lowest =
                    self.dtype().integer_range().map_or(f64::NEG_INFINITY.into(), |all| Scalar::Int(*all.start()));
                out = out.masked_fill(&areas(windows, covered, self.device())?.eq(0)?, lowest)?;
            }
            Ok(out.named("MaxPool2DWithIndicesBackward0"))
        })
    }

    /// The mean of each window of `[batch, channels, height, width]`. The batch dim is optional.
    pub fn avg_pool2d(&self, options: PoolOptions) -> Result<Self> {
        attempt("avg_pool2d", &[self], || {
            ensure!(options.dilation == [1, 1], Value, "takes no dilation");
            let plane = self.plane(Class::Numeric)?;
            let axes = options.over(plane)?;
            let counted = |dim: usize, output: usize| match options.count_include_pad {
                true => axes[dim].taps.min(plane[dim] + 2 * options.padding[dim] - output * axes[dim].stride),
                false => Windows::Sliding(axes[dim]).covered(output, plane[dim]).1,
            };
            Ok(self.window_means(axes.map(Windows::Sliding), counted)?.named("AvgPool2DBackward0"))
        })
    }

    /// The means of as many evenly spread windows as give the last two dims these `sizes`.
    pub fn adaptive_avg_pool2d(&self, sizes: [usize; 2]) -> Result<Self> {
        attempt("adaptive_avg_pool2d", &[self], || {
            let (plane, windows) = (self.plane(Class::Float)?, sizes.map(Windows::Adaptive));
            if sizes == [1, 1] {
                return self.mean_dims(&[-2, -1], true);
            }
            let means = self.window_means(windows, |dim, output| windows[dim].covered(output, plane[dim]).1)?;
            Ok(means.named("AdaptiveAvgPool2DBackward0"))
        })
    }

    /// The height and width of an input to a pool.
    fn plane(&self, class: Class) -> Result<[usize; 2]> {
        class.check(self.dtype())?;
        ensure!(matches!(self.ndim(), 3 | 4), Shape, "the input must have 3 or 4 dims, not {}", self.ndim());
        ensure!(!self.size()[self.ndim() - 3..].contains(&0), Shape, "only the batch can be empty");
        Ok(*self.size().last_chunk().expect("two dims"))
    }

    fn window_means(&self, windows: [Windows; 2], counted: impl Fn(usize, usize) -> usize) -> Result<Self> {
        let compute = self.dtype().sum().compute();
        let sums = self.to_dtype(compute)?.window_sums(PoolOp::Sum, windows)?;
        let areas = areas(windows, counted, self.device())?.to_dtype(compute)?;
        let means = if compute.is_floating_point() { (sums / areas)? } else { sums.div_trunc(areas)? };
        means.into_dtype(self.dtype())
    }

    fn window_sums(&self, op: PoolOp, windows: [Windows; 2]) -> Result<Self> {
        let plane = *self.size().last_chunk().expect("two dims");
        let reverse = if let PoolOp::Sum = op { PoolOp::Spread(plane) } else { PoolOp::Sum };
        let sums = pool(op, &self.array, windows)?;
        Ok(self.derive("AvgPool2DBackward0", sums, &[], move |g, _| g.window_sums(reverse, windows)))
    }
}

/// Runs `op` on each plane of `x`.
fn pool(op: PoolOp, x: &Array, windows: [Windows; 2]) -> Result<Array> {
    let (leading, &[height, width]) = x.sizes().split_last_chunk().expect("two dims");
    let plane = if let PoolOp::Spread(plane) = op { plane } else { windows.map(|axis| axis.outputs()) };
    let sizes = checked_sizes(&leading.iter().copied().chain(plane).collect::<Sizes>())?;
    let dtype = if let PoolOp::Locate = op { DType::I64 } else { x.dtype() };
    if x.numel() == 0 || sizes.contains(&0) {
        return Ok(DynTensor::zeros(&sizes, dtype, x.device())?.array);
    }
    Array::check_room(&sizes, dtype, x.device())?;
    let planes = x.contiguous()?.reshape([leading.iter().product(), height, width].into_iter().collect())?;
    x.device().backend().pool(op, &planes, windows)?.reshape(sizes)
}

/// For each window, the product of what `counted` gives for its dim 0 and 1 and its position there.
fn areas(windows: [Windows; 2], counted: impl Fn(usize, usize) -> usize, device: Device) -> Result<DynTensor> {
    let side = |dim: usize| {
        let mut counts = try_with_capacity(windows[dim].outputs())?;
        counts.extend((0..windows[dim].outputs()).map(|output| counted(dim, output) as i64));
        DynTensor::from_vec(counts, &[windows[dim].outputs()])?.to(device)
    };
    side(0)?.outer(&side(1)?)
}
