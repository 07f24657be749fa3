//! Pooling over two spatial axes, one plane at a time. Halves are widened only in the cache.

mod by_taps;
mod by_windows;

use super::{
    Shared,
    transfer::{Tile, repack},
    try_build, workspace,
};
use crate::{
    device::{Array, Device, Offer, Windows},
    dtype::DType,
    error::Result,
    layout::{Sizes, checked_sizes},
    scalar::with_lane,
};
use by_windows::{Grid, largest, spread, sum};
use std::{mem::MaybeUninit, num::Wrapping};
use tenshape_macros::on_demand;

/// Takes the number, the input and the output of a plane.
type PlaneKernel<'a, T, U> = &'a (dyn Fn(usize, &[T], &mut [MaybeUninit<U>]) + Sync);

/// One pass of a pool, forward or backward.
struct Pass {
    /// It is contiguous and not empty.
    input: Array,
    windows: [Windows; 2],
    /// The height and width of the forward pass's input.
    plane: [usize; 2],
    /// The sizes of this pass's result.
    sizes: Sizes,
}

#[on_demand(unoptimized)]
impl Pass {
    /// A backward pass has the `input_sizes` of its forward pass. `None` for other than two axes, or for no elements.
    fn new(input: &Array, windows: &[Windows], input_sizes: Option<Sizes>) -> Result<Option<Self>> {
        let (Ok(windows), Some((leading, _))) = (<[_; 2]>::try_from(windows), input.sizes().split_last_chunk::<2>())
        else {
            return Ok(None);
        };
        let pooled: Sizes = leading.iter().copied().chain(windows.iter().map(Windows::outputs)).collect();
        let sizes = checked_sizes(&input_sizes.unwrap_or(pooled))?;
        if input.numel() == 0 || sizes.contains(&0) {
            return Ok(None);
        }
        // The windows are listed before the result is allocated.
        Array::check_room(&sizes, input.dtype(), Device::Cpu)?;
        let plane = *input_sizes.unwrap_or(*input.sizes()).last_chunk().expect("two axes");
        Ok(Some(Self { input: input.contiguous()?, windows, plane, sizes }))
    }

    /// The planes, and the elements of one in the input and in the result.
    fn counts(&self) -> [usize; 3] {
        let (leading, [height, width]) = self.sizes.split_last_chunk().expect("two axes");
        let planes = leading.iter().product();
        [planes, self.input.numel() / planes, height * width]
    }

    /// Runs `kernel` on each plane, for a result of `dtype`.
    ///
    /// # Safety
    /// `T` and `U` are what the input and the result are computed in, and `kernel` writes every element.
    unsafe fn each_plane<T, U>(&self, dtype: DType, kernel: PlaneKernel<'_, T, U>) -> Result<Array> {
        let [planes, read, written] = self.counts();
        let input = Tile::contiguous(self.input.start(), self.input.dtype(), read);
        let stage =
            |dtype: DType, length: usize| (dtype.itemsize() == 2).then(|| workspace(&[length], DType::F32)).transpose();
        let tile = |stage: &Array| Tile::contiguous(stage.start(), DType::F32, stage.numel());
        // SAFETY: planes do not overlap, and each stage holds one.
        unsafe {
            try_build::<u8>(self.sizes, dtype, (planes, read.max(written).saturating_mul(4)), |planes, out| {
                let (widened, unrounded) = (stage(input.dtype, read)?, stage(dtype, written)?);
                for plane in planes {
                    let (from, to) = (input.row(plane), Tile::contiguous(out.at(0), dtype, written).row(plane));
                    let (source, target) = (widened.as_ref().map_or(from, tile), unrounded.as_ref().map_or(to, tile));
                    if widened.is_some() {
                        repack(from, source, [1, read]);
                    }
                    let values = Shared(source.start.cast()).read(0, read);
                    kernel(plane, values, Shared(target.start.cast()).write(0, written));
                    if unrounded.is_some() {
                        repack(target, to, [1, written]);
                    }
                }
                Ok(())
            })
        }
    }
}

/// See [`FastPaths::max_pool`](crate::device::FastPaths::max_pool).
#[on_demand(unoptimized)]
pub(crate) fn max_pool(x: &Array, windows: &[Windows], return_indices: bool) -> Offer<(Array, Option<Array>)> {
    let Some(pass) = Pass::new(x, windows, None)? else { return Ok(None) };
    if let Some(axes) = by_taps::suitable_axes(&pass) {
        return by_taps::max_pool(&pass, axes, return_indices).map(Some);
    }
    let positions = return_indices.then(|| workspace(&pass.sizes, DType::I64)).transpose()?;
    let (grid, start) = (Grid::new(pass.windows, pass.plane)?, positions.as_ref().map(Shared::<i64>::start_of));
    // SAFETY: the kernel writes all of its plane, of the maxima and of the positions.
    let maxima = unsafe {
        with_lane!(x.dtype().compute(), T => pass.each_plane::<T, T>(x.dtype(), &|number, plane, out| {
            largest(&grid, plane, start.as_ref().map(|start| start.write(number * out.len(), out.len())), out);
        }))?
    };
    Ok(Some((maxima, positions)))
}

/// See [`FastPaths::max_pool_gradient`](crate::device::FastPaths::max_pool_gradient).
#[on_demand(unoptimized)]
pub(crate) fn max_pool_gradient(g: &Array, taps: &Array, windows: &[Windows], sizes: Sizes) -> Offer {
    let &[Windows::Sliding(down), Windows::Sliding(across)] = windows else { return Ok(None) };
    Pass::new(g, windows, Some(sizes))?.map(|pass| by_taps::gradient(&pass, [down, across], taps)).transpose()
}

/// See [`FastPaths::sum_pool`](crate::device::FastPaths::sum_pool).
#[on_demand(unoptimized)]
pub(crate) fn sum_pool(x: &Array, windows: &[Windows]) -> Offer {
    let dtype = x.dtype().accumulator();
    let x = if dtype.is_floating_point() { x } else { &x.cast(dtype)? };
    let Some(pass) = Pass::new(x, windows, None)? else { return Ok(None) };
    let grid = Grid::new(pass.windows, pass.plane)?;
    // SAFETY: the kernel writes all of its plane.
    unsafe {
        with_lane!(dtype, T => pass.each_plane::<T, T>(dtype, &|_, plane, out| sum(&grid, plane, out));
            F32 f32, F64 f64, I64 Wrapping<i64>)
        .map(Some)
    }
}

/// See [`FastPaths::sum_pool_gradient`](crate::device::FastPaths::sum_pool_gradient).
#[on_demand(unoptimized)]
pub(crate) fn sum_pool_gradient(g: &Array, windows: &[Windows], sizes: Sizes, dtype: DType) -> Offer {
    assert_eq!(g.dtype().compute(), dtype.compute());
    let Some(pass) = Pass::new(g, windows, Some(sizes))? else { return Ok(None) };
    let grid = Grid::new(pass.windows, pass.plane)?;
    // SAFETY: the kernel writes all of its plane.
    unsafe {
        with_lane!(dtype.compute(), float T => pass.each_plane::<T, T>(dtype, &|_, g, out| spread(&grid, g, out)))
            .map(Some)
    }
}
