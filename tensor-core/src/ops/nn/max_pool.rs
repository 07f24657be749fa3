//! Max pooling.

use super::{
    PoolOptions,
    pool_options::{areas, pooled_sizes},
    unfold::Unfold,
};
use crate::{
    autograd::{Arg, Op, Saver, Sink, WithByProduct, tensors},
    device::{Offer, PerSpatialAxis, Windows, fast_path},
    dtype::{Class, DType, Scalar},
    dyn_tensor::{DynTensor, attempt},
    error::Result,
    ops::scatter::Scatter,
};

impl DynTensor {
    /// The largest element of each window of `[batch, channels, height, width]`. The batch dim is optional.
    pub fn max_pool2d(&self, options: PoolOptions) -> Result<Self> {
        attempt("max_pool2d", &[self], || {
            let plane = self.plane(Class::Numeric)?;
            let windows = options.over(plane)?.map(Windows::Sliding);
            let (mut out, _) = MaxPool { windows: windows.into_iter().collect(), with_positions: false }.of([self])?;
            // A dilated window can step over the whole input.
            let covered = |dim: usize, output| windows[dim].covered(output, plane[dim]).1;
            if (0..2).any(|dim| (0..windows[dim].outputs()).any(|output| covered(dim, output) == 0)) {
                out = out.masked_fill(&areas(windows, covered, self.device())?.eq(0)?, lowest(self.dtype()))?;
            }
            Ok(out.named("MaxPool2DWithIndicesBackward0"))
        })
    }
}

fn lowest(dtype: DType) -> Scalar {
    dtype.integer_range().map_or(f64::NEG_INFINITY.into(), |range| Scalar::Int(*range.start()))
}

/// The first largest element of each window, or its last NaN. A window of nothing but padding gives any element.
struct MaxPool {
    windows: PerSpatialAxis<Windows>,
    /// Whether the by-product is each element's position in the flattened spatial axes. Only the gradient needs those,
    /// and they take twice the memory of an `f32` result.
    with_positions: bool,
}

impl MaxPool {
    fn flattened(&self, x: &DynTensor) -> Result<DynTensor> {
        x.flatten(-(self.windows.len() as isize), -1)
    }
}

impl Op<WithByProduct> for MaxPool {
    fn grad_fn(&self) -> &'static str {
        "MaxPool2DWithIndicesBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer<WithByProduct> {
        let [x] = tensors(inputs);
        fast_path!(x.device(), max_pool(&x.array, &self.windows, self.with_positions))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<WithByProduct> {
        let [x] = tensors(inputs);
        let sizes = pooled_sizes(x.size(), &self.windows)?;
        let positions = if sizes.contains(&0) {
            DynTensor::zeros(&sizes, DType::I64, x.device())?
        } else {
            let unfold = Unfold::new(&self.windows, x.size(), x.device())?;
            let (columns, size) = (unfold.columns(x, lowest(x.dtype()))?, self.flattened(x)?.length(-1)?);
            // Padding has the position `size`, so it loses a tie with any element.
            let is_largest = columns.eq(columns.amax_keepdim(-1)?)?;
            let first_largest = is_largest.where_cond(&unfold.positions, size)?.amin_dim(-1)?;
            let last_nan = columns.ne(&columns)?.where_cond(&unfold.positions, -1)?.amax_dim(-1)?;
            last_nan.ge(0)?.where_cond(last_nan, first_largest.clamp_max(size - 1)?)?.reshape_to(sizes)?
        };
        let (flat, index) = (self.flattened(x)?, self.flattened(&positions)?);
        let maxima = flat.gather_checked(flat.ndim() - 1, &index)?.reshape_to(sizes)?;
        Ok((maxima.array, self.with_positions.then_some(positions.array)))
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        self.with_positions = true;
        saver.save_by_product();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (sizes, index) = (sink.sizes(0), self.flattened(&saved[0])?);
        let mut zeros = self.flattened(&g.new_zeros(&sizes)?)?;
        let gradient = Scatter::adding(index.ndim() - 1).onto(&mut zeros, &index, &self.flattened(&g)?)?;
        sink.give(0, gradient.reshape_to(sizes)?)
    }
}
