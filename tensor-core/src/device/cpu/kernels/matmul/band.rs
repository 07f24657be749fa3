//! Rows of a matrix product whose right operand has been packed. Packing costs a copy, which many rows repay: every
//! load is then aligned, and its address is a constant away from the last.

use super::block::Block;
use crate::{
    device::cpu::{
        kernels::transfer::{Tile, transfer},
        runtime::{
            cache::prefetch_burst,
            simd::InstructionSet,
            vector::{Packed, Vector, VectorKernel},
        },
    },
    scalar::Lane,
};

/// The rows of a block. With four vectors across, or two where there are only 16 registers, that fills them.
pub(crate) const HEIGHT: usize = 6;
/// The steps taken at once, since counting would take issue slots from the multiplications.
const UNROLLED: usize = 4;

/// How a right operand is packed for one instruction set: in strips as wide as a block, each with its rows in order.
#[derive(Clone, Copy)]
pub(crate) struct Strips(pub(crate) InstructionSet);

impl Strips {
    pub(crate) fn width<T>(self) -> usize {
        match self.0 {
            InstructionSet::Avx512 => 4 * 64 / size_of::<T>(),
            InstructionSet::Avx2 => 2 * 32 / size_of::<T>(),
            InstructionSet::Neon => 4 * 16 / size_of::<T>(),
            InstructionSet::Portable => 2 * 4,
        }
    }

    /// Copies a matrix into strips at `start`, and pads the last with zeros.
    ///
    /// # Safety
    /// The matrix is readable and holds `T`s, and there is room for whole strips.
    pub(crate) unsafe fn pack<T>(self, matrix: Tile, [rows, columns]: [usize; 2], start: *mut T) {
        let width = self.width::<T>();
        for column in (0..columns).step_by(width) {
            // SAFETY: the caller's promise, and zero bits are the number 0.
            unsafe {
                let strip = start.add(column * rows);
                if columns - column < width {
                    strip.write_bytes(0, rows * width);
                }
                let strip = Tile::packed(strip.cast(), matrix.dtype, width);
                transfer(matrix.at([0, column]), strip, [rows, width.min(columns - column)]);
            }
        }
    }

    /// # Safety
    /// The band describes valid memory, and these strips packed its right operand.
    pub(crate) unsafe fn multiply<T: Packed>(self, band: &Band<'_, T, impl Left<T>>) {
        // SAFETY: the caller's promise.
        unsafe { T::run_on(self.0, band) }
    }
}

/// What [`Strips::width`] is for the set that has these vectors.
const fn strip_width<V: Vector>() -> usize {
    V::LANES * if is_wide::<V>() { 4 } else { 2 }
}

const fn is_wide<V: Vector>() -> bool {
    V::SET.registers() == 32
}

/// A left operand, whose element is at `row(i).offset(column(j))`.
pub(crate) trait Left<T> {
    unsafe fn row(&self, row: usize) -> *const T;
    unsafe fn column(&self, column: usize) -> isize;
}

/// `out = left * right`, where `left` is `rows` by `depth` and `right` is `depth` by `columns`. No size is 0.
pub(crate) struct Band<'a, T, L> {
    pub(crate) rows: usize,
    pub(crate) depth: usize,
    pub(crate) columns: usize,
    pub(crate) left: L,
    /// In [`Strips`].
    pub(crate) right: *const T,
    pub(crate) out: *mut T,
    pub(crate) out_stride: usize,
    /// Whether the result is added to what `out` holds.
    pub(crate) accumulates: bool,
    /// Bursts to prefetch meanwhile, at an even pace.
    pub(crate) wanted: &'a [*const u8],
}

impl<T: Lane, L: Left<T>> VectorKernel<T> for Band<'_, T, L> {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = T>>(&self) {
        let Self { rows, depth, columns, wanted, .. } = *self;
        let width = strip_width::<V>();
        let share = wanted.len().div_ceil(rows.div_ceil(HEIGHT) * columns.div_ceil(width)).max(1);
        let (mut shares, pace) = (wanted.chunks(share), (depth / UNROLLED / share).max(1) * UNROLLED);
        for top in (0..rows).step_by(HEIGHT) {
            for column in (0..columns).step_by(width) {
                let (corner, wanted) = ([top, column], shares.next().unwrap_or_default());
                // SAFETY: the caller's promise, and the block starts inside the product.
                unsafe {
                    match (rows - top, (columns - column).div_ceil(V::LANES)) {
                        (_, 1) => self.block::<V, HEIGHT, 1>(corner, wanted, pace),
                        (_, 3) if const { is_wide::<V>() } => self.block::<V, HEIGHT, 3>(corner, wanted, pace),
                        (..=2, 4..) if const { is_wide::<V>() } => self.block::<V, 2, 4>(corner, wanted, pace),
                        (_, 4..) if const { is_wide::<V>() } => self.block::<V, HEIGHT, 4>(corner, wanted, pace),
                        _ => self.block::<V, HEIGHT, 2>(corner, wanted, pace),
                    }
                }
            }
        }
    }
}

impl<T: Lane, L: Left<T>> Band<'_, T, L> {
    /// Computes the block at a corner, and prefetches one of `wanted` every `pace` steps.
    #[inline(always)]
    unsafe fn block<V: Vector<Element = T>, const ROWS: usize, const WIDTH: usize>(
        &self,
        [top, column]: [usize; 2],
        wanted: &[*const u8],
        pace: usize,
    ) {
        let (&Self { rows, depth, columns, ref left, .. }, width) = (self, strip_width::<V>());
        // SAFETY: the caller's promise. Spare rows repeat the last, spare columns are the strip's padding, and
        // neither are stored.
        unsafe {
            let starts: [_; ROWS] = std::array::from_fn(|row| left.row((top + row).min(rows - 1)));
            let strip = self.right.add(column * depth);
            let (mut block, mut wanted) = (Block([[V::splat(T::of(0.0)); WIDTH]; ROWS]), wanted.iter());
            let (mut step, whole) = (0, depth - depth % UNROLLED);
            while step < whole {
                let mut end = whole;
                if let Some(&address) = wanted.next() {
                    prefetch_burst::<false>(address);
                    end = whole.min(step + pace);
                }
                while step < end {
                    for step in [step, step + 1, step + 2, step + 3] {
                        block.add_terms(&starts, left.column(step), strip.add(step * width), None);
                    }
                    step += UNROLLED;
                }
            }
            for step in whole..depth {
                block.add_terms(&starts, left.column(step), strip.add(step * width), None);
            }
            let last_lanes = columns - column - (WIDTH - 1) * V::LANES;
            let mask = if last_lanes < V::LANES { Some(V::mask(last_lanes)) } else { None };
            let out = self.out.add(top * self.out_stride + column);
            block.store(out, self.out_stride, rows - top, mask, self.accumulates);
        }
    }
}

/// A length of at most `most` that cuts `length` into even parts, and so leaves no sliver. `unit` divides both.
pub(crate) fn even_part(length: usize, most: usize, unit: usize) -> usize {
    length.div_ceil(length.div_ceil(most)).next_multiple_of(unit)
}
