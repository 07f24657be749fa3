//! PyTorch's `nn.functional.unfold` and `fold`. They take one slice for each tap, along one dim and then the other.

use super::{ConvOptions, windows::Axis};
use crate::{
    device::{Array, PerSpatialAxis, Sliding},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{Sizes, checked_sizes},
    ops::{Index, PadMode, region::Region},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Copies each window of `[batch, channels, height, width]` to a column of `[batch, channels * taps, windows]`:
    /// PyTorch's `nn.functional.unfold`. The batch dim is optional, and there is one group.
    pub fn unfold2d(&self, kernel_size: [usize; 2], options: ConvOptions<2>) -> Result<Self> {
        in_op("unfold2d", &[self], || {
            let axes = ungrouped_axes(kernel_size, options)?;
            let (_, windows) = self.windows(&axes, PadMode::Zeros)?;
            let (&[down, across], leading) =
                (windows.first_chunk().expect("two axes"), &self.size()[..self.ndim() - 2]);
            ensure!(leading[leading.len() - 1] > 0, Shape, "only the batch can be empty");
            let sizes = joined(leading, &[down.taps, across.taps, down.outputs, across.outputs])?;
            Array::check_room(&sizes, self.dtype(), self.device())?;
            let rows = self.padded_for(&axes, options.padding_mode)?.stack_taps(down, 1)?;
            Ok(rows.stack_taps(across, 0)?.flatten(-2, -1)?.flatten(-4, -2)?.with_grad_fn("Im2ColBackward0"))
        })
    }

    /// The transpose of [`unfold2d`](Self::unfold2d): adds each column of `[batch, channels * taps, windows]` to its
    /// window of images of `output_size`. It is PyTorch's `nn.functional.fold`. The batch dim is optional, there is one
    /// group, and the padding is cropped.
    pub fn fold2d(&self, output_size: [usize; 2], kernel_size: [usize; 2], options: ConvOptions<2>) -> Result<Self> {
        in_op("fold2d", &[self], || {
            let axes = ungrouped_axes(kernel_size, options)?;
            ensure!(options.padding_mode == PadMode::Zeros, Value, "takes no padding mode");
            let (columns, rows) = (self.spatial_sizes(1)?[0], self.size()[self.ndim() - 2]);
            let [height, width] = *checked_sizes(&output_size)?.first_chunk().expect("two sizes");
            let (down, across) = (axes[0].over(height, false)?, axes[1].over(width, false)?);
            let (taps, windows) = (down.taps * across.taps, down.outputs.saturating_mul(across.outputs));
            let splits = rows > 0 && rows.is_multiple_of(taps);
            ensure!(splits, Shape, "the {rows} rows do not split into channels of {taps} taps");
            ensure!(
                columns == windows,
                Shape,
                "{output_size:?} has {windows} windows, but there are {columns} columns"
            );

            let leading = &self.size()[..self.ndim() - 2];
            // Before the first step spends time and memory on a result that cannot exist.
            Array::check_room(&joined(leading, &[rows / taps, height, width])?, self.dtype(), self.device())?;
            let split = [rows / taps, down.taps, across.taps, down.outputs, across.outputs];
            let sums = if self.dtype().is_floating_point() { self.dtype().compute() } else { self.dtype() };
            let by_taps = self.to_dtype(sums)?.reshape_to(joined(leading, &split)?)?;
            let images = by_taps.add_taps(across, 0, width)?.add_taps(down, 1, height)?;
            Ok(images.into_dtype(self.dtype())?.with_grad_fn("Col2ImBackward0"))
        })
    }

    /// Stacks what each tap reads along the padded dim that has so many dims `after` it, into a new dim -3.
    fn stack_taps(&self, windows: Sliding, after: usize) -> Result<Self> {
        let mut parts = Vec::new();
        for tap in 0..windows.taps {
            parts.push(self.slice(&along(after, tap * windows.dilation, windows.outputs, windows.stride))?);
        }
        Self::stack(&parts, -3)
    }

    /// The transpose of [`stack_taps`](Self::stack_taps), into a dim of `size` that has no padding.
    fn add_taps(&self, windows: Sliding, after: usize, size: usize) -> Result<Self> {
        let mut sizes = self.sizes();
        sizes.remove(self.ndim() - 3);
        sizes[self.ndim() - 2 - after] = size;
        let mut total = self.new_zeros(&sizes)?;
        for tap in 0..windows.taps {
            // Even a tap that reads only padding is added, so that the result always has a gradient.
            let inside = windows.reading_inside(tap, size);
            let first = if inside.is_empty() { 0 } else { windows.input(inside.start, tap) as usize };
            let part =
                self.select(-3, tap as isize)?.narrow(-1 - after as isize, inside.start as isize, inside.len())?;
            let region = Region::Indexed(along(after, first, inside.len(), windows.stride).into_iter().collect());
            total.add_to_region(&region, &part)?;
        }
        Ok(total)
    }
}

#[on_demand]
fn ungrouped_axes(kernel_size: [usize; 2], options: ConvOptions<2>) -> Result<PerSpatialAxis<Axis>> {
    ensure!(options.groups == 1, Value, "takes no groups");
    options.axes(&kernel_size)
}

#[on_demand]
fn joined(leading: &[usize], rest: &[usize]) -> Result<Sizes> {
    checked_sizes(&[leading, rest].concat())
}

/// Picks `count` positions that are `step` apart, in the last dim or the one before it.
#[on_demand]
fn along(after: usize, first: usize, count: usize, step: usize) -> [Index; 3] {
    let end = first + if count == 0 { 0 } else { (count - 1) * step + 1 };
    let picked = Index::Range { start: Some(first as isize), end: Some(end as isize), step };
    let whole = Index::Range { start: None, end: None, step: 1 };
    if after == 0 { [Index::Ellipsis, whole, picked] } else { [Index::Ellipsis, picked, whole] }
}
