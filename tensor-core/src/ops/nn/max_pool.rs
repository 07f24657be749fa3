//! Max pooling.

use super::{
    PoolOptions,
    pool_options::{pooled_sizes, window_counts},
    unfold::Unfold,
    windows::Axis,
};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, WithAux, expect_tensors, is_grad_enabled},
    device::{Offer, Windows, fast_path},
    dtype::{DType, Scalar},
    dyn_tensor::{DynTensor, in_op},
    error::Result,
    ops::scatter::Scatter,
};
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// The largest element of each window of `[batch, channels, length]`. The batch dim is optional.
    pub fn max_pool1d(&self, options: PoolOptions<1>) -> Result<Self> {
        self.max_pool("max_pool1d", &options.axes(), options.ceil_mode)
    }

    /// The largest element of each window of `[batch, channels, height, width]`. The batch dim is optional.
    pub fn max_pool2d(&self, options: PoolOptions<2>) -> Result<Self> {
        self.max_pool("max_pool2d", &options.axes(), options.ceil_mode)
    }

    /// The largest element of each window of `[batch, channels, depth, height, width]`. The batch dim is optional.
    pub fn max_pool3d(&self, options: PoolOptions<3>) -> Result<Self> {
        self.max_pool("max_pool3d", &options.axes(), options.ceil_mode)
    }

    /// The maxima of as many evenly spread windows as give the last dim this size.
    pub fn adaptive_max_pool1d(&self, sizes: [usize; 1]) -> Result<Self> {
        self.adaptive_max_pool("adaptive_max_pool1d", &sizes)
    }

    /// The maxima of as many evenly spread windows as give the last two dims these sizes.
    pub fn adaptive_max_pool2d(&self, sizes: [usize; 2]) -> Result<Self> {
        self.adaptive_max_pool("adaptive_max_pool2d", &sizes)
    }

    /// The maxima of as many evenly spread windows as give the last three dims these sizes.
    pub fn adaptive_max_pool3d(&self, sizes: [usize; 3]) -> Result<Self> {
        self.adaptive_max_pool("adaptive_max_pool3d", &sizes)
    }

    fn max_pool(&self, name: &'static str, axes: &[Axis], ceil_mode: bool) -> Result<Self> {
        in_op(name, &[self], || {
            let grad_fn =
                if axes.len() == 3 { "MaxPool3DWithIndicesBackward0" } else { "MaxPool2DWithIndicesBackward0" };
            Ok(self.pool_by_planes(&self.pool_windows(axes, ceil_mode)?, &Self::plane_maxima)?.with_grad_fn(grad_fn))
        })
    }

    fn adaptive_max_pool(&self, name: &'static str, sizes: &[usize]) -> Result<Self> {
        in_op(name, &[self], || {
            let grad_fn = if sizes.len() == 3 { "AdaptiveMaxPool3DBackward0" } else { "AdaptiveMaxPool2DBackward0" };
            Ok(self.pool_by_planes(&self.adaptive_windows(sizes)?, &Self::plane_maxima)?.with_grad_fn(grad_fn))
        })
    }

    fn plane_maxima(&self, windows: [Windows; 2]) -> Result<Self> {
        let (out, _) = MaxPool { windows, return_indices: false }.apply([self])?;
        // With dilation, a window may hold only padding. Its result is the dtype's lowest value.
        let valid_taps = |dim: usize, output| windows[dim].covered(output, self.size()[self.ndim() - 2 + dim]).1;
        let has_empty =
            |dim: usize| windows[dim].step() > 1 && (0..windows[dim].outputs()).any(|at| valid_taps(dim, at) == 0);
        if !has_empty(0) && !has_empty(1) {
            return Ok(out);
        }
        out.masked_fill(&window_counts(&windows, &valid_taps, self.device())?.eq(0)?, lowest(self.dtype()))
    }
}

#[on_demand(unoptimized)]
fn lowest(dtype: DType) -> Scalar {
    dtype.integer_range().map_or(f64::NEG_INFINITY.into(), |range| Scalar::Int(*range.start()))
}

/// The first largest element of each window, or its last NaN. A window of only padding gives an arbitrary element,
/// which the caller overwrites.
struct MaxPool {
    windows: [Windows; 2],
    /// Whether to return where each maximum was, as the auxiliary output: its `i64` position in the flattened spatial
    /// axes, or from a fast path its tap. `save` sets it, since only the gradient needs that.
    return_indices: bool,
}

#[on_demand(unoptimized)]
impl MaxPool {
    fn flatten_spatial(&self, x: &DynTensor) -> Result<DynTensor> {
        x.flatten(-(self.windows.len() as isize), -1)
    }

    /// The positions that `taps` name, in an input of `sizes`. A tap that reads padding gets an arbitrary position.
    fn positions_of(&self, taps: &DynTensor, sizes: &[usize]) -> Result<DynTensor> {
        let plane_len: usize = sizes[sizes.len() - self.windows.len()..].iter().product();
        let by_tap = Unfold::new(&self.windows, sizes, taps.device())?.positions.clamp_max(plane_len - 1)?.t()?;
        let index = taps.to_dtype(DType::I64)?.reshape(&[-1, by_tap.size()[1] as isize])?;
        by_tap.gather_unchecked(0, &index)?.reshape_to(taps.sizes())
    }
}

#[on_demand(unoptimized)]
impl Op<WithAux> for MaxPool {
    fn grad_fn_name(&self) -> &'static str {
        "MaxPool2DWithIndicesBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer<WithAux> {
        let [x] = expect_tensors(inputs);
        fast_path!(x.device(), max_pool(&x.array, &self.windows, self.return_indices))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<WithAux> {
        let [x] = expect_tensors(inputs);
        let sizes = pooled_sizes(x.size(), &self.windows)?;
        let positions = if sizes.contains(&0) {
            DynTensor::zeros(&sizes, DType::I64, x.device())?
        } else {
            let unfold = Unfold::new(&self.windows, x.size(), x.device())?;
            let (columns, plane_len) = (unfold.columns(x, lowest(x.dtype()))?, self.flatten_spatial(x)?.dim_size(-1)?);
            // Padding has the position `plane_len`, so it loses a tie with any element.
            let is_largest = columns.eq(columns.amax_keepdim(-1)?)?;
            let first_largest = is_largest.where_cond(&unfold.positions, plane_len)?.amin_dim(-1)?;
            // `isnan` for any dtype.
            let is_nan = columns.ne(&columns)?;
            let last_nan = is_nan.where_cond(&unfold.positions, -1)?.amax_dim(-1)?;
            last_nan.ge(0)?.where_cond(last_nan, first_largest.clamp_max(plane_len - 1)?)?.reshape_to(sizes)?
        };
        let (flat, index) = (self.flatten_spatial(x)?, self.flatten_spatial(&positions)?);
        let maxima = flat.gather_unchecked(flat.ndim() - 1, &index)?.reshape_to(sizes)?;
        Ok((maxima.array, self.return_indices.then_some(positions.array)))
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<WithAux> {
        batch.merged(self, inputs, &[Some(0)], 0)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        self.return_indices = true;
        saver.save_aux();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (sizes, places) = (sink.input_sizes(0), &saved[0]);
        let are_taps = places.dtype() != DType::I64;
        if are_taps
            && !is_grad_enabled()
            && let Some(gradient) =
                fast_path!(g.device(), max_pool_gradient(&g.array, &places.array, &self.windows, sizes))?
        {
            return sink.accumulate(0, DynTensor::untracked(gradient));
        }
        let index =
            self.flatten_spatial(&if are_taps { self.positions_of(places, &sizes)? } else { places.alias() })?;
        let mut zeros = self.flatten_spatial(&g.new_zeros(&sizes)?)?;
        let gradient = Scatter::adding(index.ndim() - 1).onto(&mut zeros, &index, &self.flatten_spatial(&g)?)?;
        sink.accumulate(0, gradient.reshape_to(sizes)?)
    }
}
