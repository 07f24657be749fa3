//! Products whose right operand fits in the cache as it is, so that the libraries' packing would only cost time.

use super::{Product, Products};
use crate::{
    backend::cpu::{
        panel::{Multiply, Panel, ROWS, per_row},
        transfer::{Tile, transfer},
    },
    dtype::{DType, Element},
};
use smallvec::SmallVec;

const MOST_RIGHT_BYTES: usize = 256 << 10;
/// Each element is one chain of additions, whose error grows with its length.
const LONGEST_INNER: usize = 1024;

pub(super) fn suits([_, k, n]: [usize; 3], dtype: DType) -> bool {
    static LIMIT: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::env::var("SMALL").map_or(MOST_RIGHT_BYTES, |v| v.parse().unwrap())); // EXPERIMENT
    k <= LONGEST_INNER && k * n * dtype.itemsize() <= *LIMIT
}

/// # Safety
/// Each product describes valid memory, and has an output whose rows are contiguous.
pub(super) unsafe fn multiply<T: Multiply + Element>(products: Products<'_, T>) {
    let (mut steps, mut spacing) = (SmallVec::<[[isize; 2]; 128]>::new(), None);
    let mut turned = Vec::<T>::new();
    for Product { m, k, n, left, right, out } in products {
        let (mut first_row, mut row_stride) = (right.start, right.row_stride);
        if right.column_stride != 1 {
            turned.reserve(k * n);
            (first_row, row_stride) = (turned.as_mut_ptr(), n as isize);
            let from =
                Tile { start: right.start.cast(), dtype: T::DTYPE, strides: [right.row_stride, right.column_stride] };
            // SAFETY: the caller's promise, and there is room for the copy.
            unsafe { transfer(from, Tile::packed(first_row.cast(), T::DTYPE, n), [k, n]) };
        }
        if spacing.replace(row_stride) != Some(row_stride) {
            steps = (0..k as isize).map(|step| [step * left.column_stride, step * row_stride]).collect();
        }
        for top in (0..m).step_by(ROWS) {
            let rows = ROWS.min(m - top);
            let panel = Panel {
                rows,
                columns: n,
                steps: &steps,
                left: per_row(rows, |row| left.at(top + row, 0).cast_const()),
                right: first_row,
                initial: [T::of(0.0); ROWS],
                out: out.at(top, 0),
                out_stride: out.row_stride as usize,
                accumulates: false,
            };
            // SAFETY: the caller's promise.
            unsafe { T::multiply(&panel) };
        }
    }
}
