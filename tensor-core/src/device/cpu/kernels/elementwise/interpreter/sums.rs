//! Sums a value as it is computed, for a fused reduction.
//!
//! Tiles that would add to the same elements each get their own partial sums, which an ordinary reduction adds up.
//! So no thread waits for another, long sums keep their precision, and the order of additions is fixed.

use crate::{
    device::{
        Array, Device, Epilogue, Input, Reduction,
        cpu::{
            kernels::{Shared, reduce::fold, tiles::Tiles, transfer::Tile},
            runtime::simd::vectorized,
        },
    },
    dtype::DType,
    error::Result,
    layout::{Layout, Sizes},
    scalar::{Lane, with_lane},
};

pub(super) struct Sum {
    pub(super) value: usize,
    /// Its position among the operands of the tiles.
    pub(super) operand: usize,
    sizes: Sizes,
    /// Each row is one partial sum of the whole result.
    partials: Array,
}

impl Sum {
    pub(super) fn new(value: usize, dtype: DType, sizes: Sizes, tiles: &Tiles, operand: usize) -> Result<Self> {
        let layout = Layout::contiguous([tiles.repeats(operand), sizes.iter().product()].into_iter().collect());
        Ok(Self {
            value,
            operand,
            sizes,
            partials: Array::filled(Input::Scalar(0.into()), layout, dtype, Device::Cpu)?,
        })
    }

    /// The partial sum that tile `number` adds to, before its offset is applied.
    pub(super) fn partial_for(&self, tiles: &Tiles, number: usize) -> Tile {
        let first =
            Tile { start: self.partials.start(), dtype: self.partials.dtype(), strides: tiles.strides(self.operand) };
        first.offset((tiles.repeat(self.operand, number) * self.partials.sizes()[1]) as isize)
    }

    pub(super) fn finish(self) -> Result<Array> {
        let (axes, dtype) = ([0].into_iter().collect(), self.partials.dtype());
        let flat = self.partials.sizes()[1..].iter().copied().collect();
        Device::Cpu
            .backend()
            .reduce(Reduction::Sum, &self.partials, axes, flat, Epilogue::total(dtype))?
            .reshape(self.sizes)
    }
}

/// Adds the rows of `from`, which are contiguous, to `to`, where a stride of 0 sums along that axis.
///
/// # Safety
/// Both tiles have the same dtype, `from` is readable, and nothing else uses `to`.
pub(super) unsafe fn accumulate(from: Tile, to: Tile, extent: [usize; 2]) {
    // SAFETY: the caller's promise.
    with_lane!(to.dtype, T => unsafe { add_rows::<T>(from, to, extent) }; F32 f32, F64 f64, I64 std::num::Wrapping<i64>)
}

unsafe fn add_rows<T: Lane>(from: Tile, to: Tile, [rows, columns]: [usize; 2]) {
    let is_one_run = to.strides == [0, 0] && from.strides[0] == columns as isize;
    let [rows, columns] = if is_one_run { [1, rows * columns] } else { [rows, columns] };
    let (source, target) = (Shared(from.start.cast::<T>()), Shared(to.start.cast::<T>()));
    // SAFETY: as for `accumulate`; every position is inside its tile.
    vectorized!(unsafe {
        for row in 0..rows as isize {
            let values = Shared(source.at(row * from.strides[0])).read(0, columns);
            let totals = target.at(row * to.strides[0]);
            match to.strides[1] {
                0 => *totals = *totals + fold::fold::<T, fold::Sum>(values),
                1 => {
                    for (total, &value) in std::slice::from_raw_parts_mut(totals, columns).iter_mut().zip(values) {
                        *total = *total + value;
                    }
                }
                stride => {
                    for (column, &value) in values.iter().enumerate() {
                        let total = totals.offset(column as isize * stride);
                        *total = *total + value;
                    }
                }
            }
        }
    });
}
