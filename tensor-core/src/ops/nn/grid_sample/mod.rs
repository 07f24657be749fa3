//! Reading an image or a volume at the points of a grid, and the grid of an affine map.

mod corners;

use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors, is_grad_enabled},
    device::{Array, GridSampleOptions, Offer, fast_path},
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{Sizes, checked_sizes},
    ops::scatter::Scatter,
};
use corners::Corners;
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Reads `[batch, channels, height, width]` at the points of `grid`, which is `[batch, rows, columns, 2]`, and
    /// gives `[batch, channels, rows, columns]`. A point is `(x, y)`, and each runs from -1 to 1 across the image. A
    /// volume and its grid have one more dim, and points `(x, y, z)`.
    pub fn grid_sample(&self, grid: &Self, options: impl Into<GridSampleOptions>) -> Result<Self> {
        self.sample_at(grid, options.into())
    }

    fn sample_at(&self, grid: &Self, options: GridSampleOptions) -> Result<Self> {
        in_op("grid_sample", &[self, grid], || GridSample(options).apply([self, grid]))
    }

    /// The grid for [`grid_sample`](Self::grid_sample) that applies these affine matrices, `[batch, 2, 3]` or
    /// `[batch, 3, 4]`, to the position of each pixel of an output of `size`, which is `[batch, channels, ..]`.
    pub fn affine_grid(&self, size: &[usize], align_corners: bool) -> Result<Self> {
        in_op("affine_grid", &[self], || {
            Class::Float.check(self.dtype())?;
            ensure!(matches!(size.len(), 4 | 5), Shape, "the size must have 4 or 5 dims, not {size:?}");
            ensure!(!size.contains(&0), Shape, "the sizes must be above 0, not {size:?}");
            let (batch, pixels, axes) = (size[0], &size[2..], size.len() - 2);
            let wanted = [batch, axes, axes + 1];
            ensure!(self.size() == wanted, Shape, "for the size {size:?}, the matrices must have shape {wanted:?}");
            Array::check_room(&checked_sizes(&[&[batch], pixels, &[axes]].concat())?, self.dtype(), self.device())?;

            let (theta, mut column_sizes) = (self.widened()?, vec![1; axes + 2]);
            (column_sizes[0], column_sizes[axes + 1]) = (batch, axes);
            let column = |column: usize| theta.select(2, column as isize)?.reshape_to(checked_sizes(&column_sizes)?);
            // Each axis adds its term, so only the last sum has the size of the result.
            let mut grid = column(axes)?;
            for (axis, &count) in pixels.iter().enumerate() {
                let end = if align_corners && count > 1 { 1.0 } else { (count - 1) as f64 / count as f64 };
                let positions = Self::linspace(-end, end, count, theta.dtype(), theta.device())?;
                grid = grid.add_scaled(column(axes - 1 - axis)?, positions.view_along_axis(1 + axis, axes + 2)?)?;
            }
            Ok(grid.into_dtype(self.dtype())?.with_grad_fn("AffineGridGeneratorBackward0"))
        })
    }
}

/// The inputs are the image and the grid.
struct GridSample(GridSampleOptions);

/// The sizes of the result of reading `x` at `grid`.
#[on_demand]
fn sampled_sizes(x: &DynTensor, grid: &DynTensor) -> Result<Sizes> {
    checked_sizes(&[&x.size()[..2], &grid.size()[1..grid.ndim() - 1]].concat())
}

#[on_demand]
impl Op for GridSample {
    fn grad_fn_name(&self) -> &'static str {
        "GridSamplerBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x, grid] = expect_tensors(inputs);
        Class::Float.check(x.dtype())?;
        x.check_compatible(grid)?;
        let rank = x.ndim();
        ensure!(matches!(rank, 4 | 5), Shape, "the input must have 4 or 5 dims, not {rank}");
        ensure!(grid.ndim() == rank, Shape, "the grid must have {rank} dims, as the input has, not {}", grid.ndim());
        let (batch, coordinates) = (grid.size()[0], grid.size()[rank - 1]);
        ensure!(batch == x.size()[0], Shape, "the input has a batch of {}, but the grid of {batch}", x.size()[0]);
        ensure!(coordinates == rank - 2, Shape, "the grid's last size must be {}, not {coordinates}", rank - 2);
        ensure!(!x.size()[2..].contains(&0), Shape, "the input's spatial dims cannot be empty");
        Array::check_room(&sampled_sizes(x, grid)?, x.dtype(), x.device())
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [x, grid] = expect_tensors(inputs);
        fast_path!(x.device(), grid_sample(self.0, &x.array, &grid.array))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x, grid] = expect_tensors(inputs);
        let (corners, pixels) = (Corners::new(self.0, x.size(), grid, false)?, x.flatten(2, -1)?);
        let mut sum = DynTensor::zeros(&corners.sizes, x.dtype().compute(), x.device())?;
        for corner in 0..corners.count() {
            let (values, weight) =
                (pixels.gather_unchecked(2, &corners.index(corner)?)?, corners.weight(corner, None)?);
            sum.add_scaled_(weight.eq(0.0)?.where_cond(0, values.widened()?)?, weight)?;
        }
        sum.array.cast(x.dtype())?.reshape(sampled_sizes(x, grid)?)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.merged(self, inputs, &[Some(0), Some(0)], 0)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
        saver.save_input(1);
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (x, grid) = (&saved[0], &saved[1]);
        // A kernel records nothing, so a pass that will be differentiated again takes the default.
        sink.accumulate_with(0, || {
            let offer = || fast_path!(x.device(), grid_sample_input_gradient(self.0, &g.array, &x.array, &grid.array));
            match if is_grad_enabled() { None } else { offer()? } {
                Some(gradient) => Ok(DynTensor::untracked(gradient)),
                None => self.input_gradient(&g, x, grid),
            }
        })?;
        sink.accumulate_with(1, || {
            let offer = || fast_path!(x.device(), grid_sample_grid_gradient(self.0, &g.array, &x.array, &grid.array));
            match if is_grad_enabled() { None } else { offer()? } {
                Some(gradient) => Ok(DynTensor::untracked(gradient)),
                None => self.grid_gradient(&g, x, grid),
            }
        })
    }
}

#[on_demand]
impl GridSample {
    fn input_gradient(&self, g: &DynTensor, x: &DynTensor, grid: &DynTensor) -> Result<DynTensor> {
        let (corners, g) = (Corners::new(self.0, x.size(), grid, false)?, g.flatten(2, -1)?.widened()?);
        let mut sum = g.new_zeros(&[x.size()[0], x.size()[1], x.size()[2..].iter().product()])?;
        for corner in 0..corners.count() {
            // A point that has a NaN reads no pixel.
            let weight = corners.weight(corner, None)?;
            let terms = weight.isnan()?.where_cond(0, weight)?.mul_or_zero(&g)?;
            sum = Scatter::adding(2).onto(&mut sum, &corners.index(corner)?, &terms)?;
        }
        sum.into_dtype(x.dtype())?.reshape_to(x.sizes())
    }

    fn grid_gradient(&self, g: &DynTensor, x: &DynTensor, grid: &DynTensor) -> Result<DynTensor> {
        if self.0.mode.taps().len() == 1 {
            return grid.new_zeros(grid.size());
        }
        let (corners, g) = (Corners::new(self.0, x.size(), grid, true)?, g.flatten(2, -1)?.widened()?);
        let (pixels, mut sums) = (x.flatten(2, -1)?, Vec::new());
        for _ in 2..x.ndim() {
            sums.push(g.new_zeros(&[])?);
        }
        for corner in 0..corners.count() {
            let product = g.mul(pixels.gather_unchecked(2, &corners.index(corner)?)?.widened()?)?.sum_keepdim(1)?;
            for (coordinate, sum) in sums.iter_mut().enumerate() {
                *sum = (corners.weight(corner, Some(coordinate))?.mul_or_zero(&product)? + &*sum)?;
            }
        }
        DynTensor::stack(&sums, -1)?.into_dtype(grid.dtype())?.reshape_to(grid.sizes())
    }
}
