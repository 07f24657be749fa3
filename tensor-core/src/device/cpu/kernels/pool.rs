//! Pooling, one plane at a time.

use super::{Shared, build};
use crate::{
    device::{Array, PoolOp, Windows},
    dtype::DType,
    error::{Result, try_with_capacity},
    layout::checked_sizes,
    scalar::{Lane, with_lane},
};
use std::{hint::select_unpredictable, mem::MaybeUninit};

/// The windows over one plane.
struct Grid {
    /// For the rows and then the columns: the first input of each window, and how many it has.
    covered: [Vec<(usize, usize)>; 2],
    steps: [usize; 2],
    width: usize,
}

/// The inputs of one window.
#[derive(Clone, Copy)]
struct Window {
    first: usize,
    counts: [usize; 2],
    strides: [usize; 2],
}

impl Grid {
    fn new(windows: [Windows; 2], sizes: [usize; 2]) -> Result<Self> {
        let covered = |axis: usize| {
            let mut covered = try_with_capacity(windows[axis].outputs())?;
            covered.extend((0..windows[axis].outputs()).map(|output| windows[axis].covered(output, sizes[axis])));
            Ok(covered)
        };
        Ok(Self { covered: [covered(0)?, covered(1)?], steps: windows.map(|axis| axis.step()), width: sizes[1] })
    }

    /// Calls `visit` with each window and its number.
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(usize, Window)) {
        let ([down, across], strides) = (&self.covered, [self.steps[0] * self.width, self.steps[1]]);
        for (row, &(top, rows)) in down.iter().enumerate() {
            for (column, &(left, columns)) in across.iter().enumerate() {
                let window = Window { first: top * self.width + left, counts: [rows, columns], strides };
                // With the common sizes as constants, the loops over a window unroll.
                match window.counts {
                    [2, 2] => visit(row * across.len() + column, Window { counts: [2, 2], ..window }),
                    [3, 3] => visit(row * across.len() + column, Window { counts: [3, 3], ..window }),
                    _ => visit(row * across.len() + column, window),
                }
            }
        }
    }
}

impl Window {
    /// Calls `visit` with each position, in row-major order.
    #[inline(always)]
    fn each(self, mut visit: impl FnMut(usize)) {
        for row in 0..self.counts[0] {
            for column in 0..self.counts[1] {
                visit(self.first + row * self.strides[0] + column * self.strides[1]);
            }
        }
    }
}

/// Runs `op` on each plane of `[planes, height, width]`, which is contiguous and not empty.
pub(crate) fn pool(op: PoolOp, x: &Array, windows: [Windows; 2]) -> Result<Array> {
    assert!(x.layout().is_contiguous() && x.numel() > 0);
    let (dtype, outputs) = (x.dtype(), windows.map(|axis| axis.outputs()));
    let grid =
        &Grid::new(windows, if let PoolOp::SumBackward(sizes) = op { sizes } else { [x.sizes()[1], x.sizes()[2]] })?;
    // SAFETY: each kernel writes all of its plane, with the types that the dtypes beside it name.
    unsafe {
        with_lane!(dtype, T => match op {
            PoolOp::ArgMax => each_plane(x, DType::I64, outputs, |plane, out| largest::<T, _>(grid, plane, out, |at| at as i64)),
            PoolOp::Max => each_plane(x, dtype, outputs, |plane, out| largest::<T, T>(grid, plane, out, |at| plane[at])),
            PoolOp::Sum => each_plane(x, dtype, outputs, |plane, out| sum::<T>(grid, plane, out)),
            PoolOp::SumBackward(sizes) => each_plane(x, dtype, sizes, |plane, out| spread::<T>(grid, plane, out)),
        })
    }
}

/// # Safety
/// `T` and `U` are the element types, and `kernel` writes every element.
unsafe fn each_plane<T, U>(
    x: &Array,
    dtype: DType,
    [height, width]: [usize; 2],
    kernel: impl Fn(&[T], &mut [MaybeUninit<U>]) + Sync,
) -> Result<Array> {
    let (planes, input) = (x.sizes()[0], Shared::start_of(x));
    let sizes = checked_sizes(&[planes, height, width])?;
    let (read, written) = (x.numel() / planes, height * width);
    // SAFETY: planes do not overlap.
    unsafe {
        build(sizes, dtype, (planes, read.max(written).saturating_mul(4)), |planes, out| {
            planes.for_each(|plane| kernel(input.read(plane * read, read), out.write(plane * written, written)));
        })
    }
}

/// Writes what `result` makes of the position of each window's largest element.
fn largest<T: Lane, U>(grid: &Grid, plane: &[T], out: &mut [MaybeUninit<U>], result: impl Fn(usize) -> U) {
    grid.each(
        #[inline(always)]
        |number, window| {
            // SAFETY: windows cover only positions inside the plane.
            let at = |position: usize| unsafe { *plane.get_unchecked(position) };
            let (mut best, mut largest, mut has_nan) = (window.first, at(window.first), false);
            window.each(|position| {
                let is_larger = largest.less(at(position));
                (best, has_nan) = (select_unpredictable(is_larger, position, best), has_nan | at(position).is_nan());
                largest = at(best);
            });
            if has_nan {
                window.each(|position| best = if at(position).is_nan() { position } else { best });
            }
            out[number].write(result(best));
        },
    );
}

fn sum<T: Lane>(grid: &Grid, plane: &[T], out: &mut [MaybeUninit<T>]) {
    grid.each(
        #[inline(always)]
        |number, window| {
            // Row by row, so that a large window keeps its precision.
            let mut total = T::of(0.0);
            Window { counts: [window.counts[0], 1], ..window }.each(|first| {
                let mut row = T::of(0.0);
                Window { first, counts: [1, window.counts[1]], ..window }.each(|position| row = row + plane[position]);
                total = total + row;
            });
            out[number].write(total);
        },
    );
}

fn spread<T: Lane>(grid: &Grid, plane: &[T], out: &mut [MaybeUninit<T>]) {
    out.fill(MaybeUninit::new(T::of(0.0)));
    // SAFETY: just written.
    let out = unsafe { out.assume_init_mut() };
    grid.each(
        #[inline(always)]
        |number, window| window.each(|position| out[position] = out[position] + plane[number]),
    );
}
