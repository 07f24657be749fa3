//! Pools one plane, a window at a time.

use crate::{
    device::Windows,
    error::{Result, try_with_capacity},
    scalar::Lane,
};
use std::{hint::select_unpredictable, mem::MaybeUninit};
use tenshape_macros::on_demand;

/// The windows over one plane.
pub(super) struct Grid {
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

#[on_demand(unoptimized)]
impl Grid {
    pub(super) fn new(windows: [Windows; 2], sizes: [usize; 2]) -> Result<Self> {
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

/// Writes each window's first largest element or last NaN, and its position. An empty window gives position 0.
pub(super) fn largest<T: Lane>(
    grid: &Grid,
    plane: &[T],
    mut positions: Option<&mut [MaybeUninit<i64>]>,
    out: &mut [MaybeUninit<T>],
) {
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
            out[number].write(at(best));
            if let Some(positions) = &mut positions {
                positions[number].write(best as i64);
            }
        },
    );
}

pub(super) fn sum<T: Lane>(grid: &Grid, plane: &[T], out: &mut [MaybeUninit<T>]) {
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

pub(super) fn zeroed<T: Lane>(out: &mut [MaybeUninit<T>]) -> &mut [T] {
    out.fill(MaybeUninit::new(T::of(0.0)));
    // SAFETY: just written.
    unsafe { out.assume_init_mut() }
}

/// The transpose of [`sum`]: adds each element to every position of its window.
pub(super) fn spread<T: Lane>(grid: &Grid, plane: &[T], out: &mut [MaybeUninit<T>]) {
    let out = zeroed(out);
    grid.each(
        #[inline(always)]
        |number, window| window.each(|position| out[position] = out[position] + plane[number]),
    );
}
