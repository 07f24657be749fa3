//! Average pooling.

use super::{
    PoolOptions,
    pool_options::{pooled_sizes, window_counts},
    unfold::Unfold,
    windows::Axis,
};
use crate::{
    autograd::{Arg, Batch, Op, Sink, expect_tensors},
    device::{Array, Offer, Windows, fast_path},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::Sizes,
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// The mean of each window of `[batch, channels, length]`. The batch dim is optional.
    pub fn avg_pool1d(&self, options: PoolOptions<1>) -> Result<Self> {
        self.avg_pool("avg_pool1d", &options.axes(), options.ceil_mode, options.count_include_pad)
    }

    /// The mean of each window of `[batch, channels, height, width]`. The batch dim is optional.
    pub fn avg_pool2d(&self, options: PoolOptions<2>) -> Result<Self> {
        self.avg_pool("avg_pool2d", &options.axes(), options.ceil_mode, options.count_include_pad)
    }

    /// The mean of each window of `[batch, channels, depth, height, width]`. The batch dim is optional.
    pub fn avg_pool3d(&self, options: PoolOptions<3>) -> Result<Self> {
        self.avg_pool("avg_pool3d", &options.axes(), options.ceil_mode, options.count_include_pad)
    }

    /// The means of as many evenly spread windows as give the last dim this size.
    pub fn adaptive_avg_pool1d(&self, sizes: [usize; 1]) -> Result<Self> {
        self.adaptive_avg_pool("adaptive_avg_pool1d", &sizes)
    }

    /// The means of as many evenly spread windows as give the last two dims these sizes.
    pub fn adaptive_avg_pool2d(&self, sizes: [usize; 2]) -> Result<Self> {
        self.adaptive_avg_pool("adaptive_avg_pool2d", &sizes)
    }

    /// The means of as many evenly spread windows as give the last three dims these sizes.
    pub fn adaptive_avg_pool3d(&self, sizes: [usize; 3]) -> Result<Self> {
        self.adaptive_avg_pool("adaptive_avg_pool3d", &sizes)
    }

    fn avg_pool(&self, name: &'static str, axes: &[Axis], ceil_mode: bool, count_include_pad: bool) -> Result<Self> {
        in_op(name, &[self], || {
            ensure!(axes.iter().all(|axis| axis.dilation == 1), Value, "takes no dilation");
            let (windows, lengths) = (self.pool_windows(axes, ceil_mode)?, self.spatial_sizes(axes.len())?);
            // PyTorch asks this only of volumes.
            let fits = axes.len() < 3 || axes.iter().zip(lengths).all(|(axis, &length)| axis.taps <= length);
            ensure!(fits, Shape, "the kernel must fit in the input without its padding");
            let counted = |dim: usize, output: usize| match (count_include_pad, axes[dim]) {
                (true, Axis { taps, stride, padding, .. }) => taps.min(lengths[dim] + 2 * padding[0] - output * stride),
                (false, _) => windows[dim].covered(output, lengths[dim]).1,
            };
            let grad_fn = if axes.len() == 3 { "AvgPool3DBackward0" } else { "AvgPool2DBackward0" };
            Ok(self.window_means(&windows, &counted)?.with_grad_fn(grad_fn))
        })
    }

    pub(super) fn adaptive_avg_pool(&self, name: &'static str, sizes: &[usize]) -> Result<Self> {
        in_op(name, &[self], || {
            let (windows, lengths) = (self.adaptive_windows(sizes)?, self.spatial_sizes(sizes.len())?);
            if sizes.iter().all(|&size| size == 1) {
                return self.mean_dims(&[-3, -2, -1][3 - sizes.len()..], true);
            }
            let means = self.window_means(&windows, &|dim, output| windows[dim].covered(output, lengths[dim]).1)?;
            let grad_fn = if sizes.len() == 3 { "AdaptiveAvgPool3DBackward0" } else { "AdaptiveAvgPool2DBackward0" };
            Ok(means.with_grad_fn(grad_fn))
        })
    }

    /// `counted(dim, window)` is the size along `dim` that a window's sum is divided by.
    fn window_means(&self, windows: &[Windows], counted: &dyn Fn(usize, usize) -> usize) -> Result<Self> {
        let sums = self.pool_by_planes(windows, &|x, windows| SumPool(windows).apply([x]))?;
        let areas = window_counts(windows, counted, self.device())?.to_dtype(sums.dtype())?;
        let means = if sums.dtype().is_floating_point() { (sums / areas)? } else { sums.div_trunc(areas)? };
        means.into_dtype(self.dtype())
    }
}

/// The sum of each window, in `f32` for halves and in `i64` for integers.
struct SumPool([Windows; 2]);

#[on_demand]
impl Op for SumPool {
    fn grad_fn_name(&self) -> &'static str {
        "AvgPool2DBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [x] = expect_tensors(inputs);
        fast_path!(x.device(), sum_pool(&x.array, &self.0))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        let (sizes, dtype) = (pooled_sizes(x.size(), &self.0)?, x.dtype().accumulator());
        if sizes.contains(&0) {
            return Array::full(0, sizes, dtype, x.device());
        }
        let columns = Unfold::new(&self.0, x.size(), x.device())?.columns(&x.to_dtype(dtype)?, 0.into())?;
        Ok(columns.sum_dim(-1)?.reshape_to(sizes)?.array)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.merged(self, inputs, &[Some(0)], 0)
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, SumPoolGradient(self.0, sink.input_sizes(0), sink.input_dtype(0)).apply([&g])?)
    }
}

/// Adds each element to every position of its window, in zeros of these sizes, and rounds the sums to this dtype.
struct SumPoolGradient([Windows; 2], Sizes, DType);

#[on_demand]
impl Op for SumPoolGradient {
    fn grad_fn_name(&self) -> &'static str {
        "AvgPool2DBackwardBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [g] = expect_tensors(inputs);
        fast_path!(g.device(), sum_pool_gradient(&g.array, &self.0, self.1, self.2))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [g] = expect_tensors(inputs);
        if g.numel() == 0 {
            return Array::full(0, self.1, self.2, g.device());
        }
        let unfold = Unfold::new(&self.0, &self.1, g.device())?;
        let columns = g.reshape(&[-1, 1])?.expand(&[-1, unfold.positions.size()[1] as isize])?;
        unfold.summed(&columns, self.1)?.array.cast(self.2)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        let Self(windows, mut sizes, dtype) = *self;
        sizes[0] = sizes[0].saturating_mul(batch.count());
        batch.merged(&mut Self(windows, sizes, dtype), inputs, &[Some(0)], 0)
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, SumPool(self.0).apply([&g])?)
    }
}
