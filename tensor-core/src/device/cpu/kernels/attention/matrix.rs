//! The scratch matrices that tiles are computed in.

use crate::{
    device::{
        Array,
        cpu::{
            kernels::{
                transfer::{Tile, repack},
                workspace,
            },
            runtime::{half::WIDEST, simd::vectorized},
        },
    },
    dtype::DType,
    error::Result,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// The columns of a strip: a cache line, and a whole number of vectors.
pub(super) const STRIP: usize = WIDEST;

/// One row of a strip.
pub(super) type Line = [f32; STRIP];

/// A part of a matrix, and its extent.
pub(super) type View = (Tile, [usize; 2]);

/// Builds a [`Line`], with a loop that the compiler turns into vector instructions.
macro_rules! each_lane {
    (|$lane:ident| $value:expr) => {{
        let (mut line, mut $lane) = ([0.0_f32; STRIP], 0);
        while $lane < STRIP {
            line[$lane] = $value;
            $lane += 1;
        }
        line
    }};
}
pub(super) use each_lane;

/// A matrix of `f32` whose rows are padded to whole strips. It starts as zeros.
pub(super) struct Matrix {
    array: Array,
    /// The lines from one row to the next. It is odd, so that the rows of a strip fall into different cache sets.
    pitch: usize,
}

#[on_demand(unoptimized)]
impl Matrix {
    pub(super) fn zeros(rows: usize, columns: usize) -> Result<Self> {
        let pitch = columns.div_ceil(STRIP) | 1;
        let array = workspace(&[rows, pitch * STRIP], DType::F32)?;
        // SAFETY: the array is new, and zero bits are the number 0.
        unsafe { array.start().cast::<f32>().write_bytes(0, array.numel()) };
        Ok(Self { array, pitch })
    }

    /// For kernels that take pointers. They may write through it only while nothing borrows the elements.
    pub(super) fn tile(&self) -> Tile {
        Tile::contiguous(self.array.start(), DType::F32, self.pitch * STRIP)
    }

    /// The top left corner.
    pub(super) fn view(&self, rows: usize, columns: usize) -> View {
        assert!(rows <= self.array.sizes()[0] && columns <= self.pitch * STRIP);
        (self.tile(), [rows, columns])
    }

    #[inline(always)]
    fn lines(&self, rows: Range<usize>) -> &[Line] {
        // SAFETY: the array is contiguous and initialised, and only this matrix refers to it.
        let lines = unsafe { std::slice::from_raw_parts(self.array.start().cast(), self.array.numel() / STRIP) };
        &lines[rows.start * self.pitch..rows.end * self.pitch]
    }

    #[inline(always)]
    fn lines_mut(&mut self, rows: Range<usize>) -> &mut [Line] {
        // SAFETY: as for `lines`.
        let lines = unsafe { std::slice::from_raw_parts_mut(self.array.start().cast(), self.array.numel() / STRIP) };
        &mut lines[rows.start * self.pitch..rows.end * self.pitch]
    }

    /// These rows, with their padding.
    #[inline(always)]
    pub(super) fn rows(&self, rows: Range<usize>) -> &[f32] {
        self.lines(rows).as_flattened()
    }

    #[inline(always)]
    pub(super) fn rows_mut(&mut self, rows: Range<usize>) -> &mut [f32] {
        self.lines_mut(rows).as_flattened_mut()
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[f32] {
        self.rows(row..row + 1)
    }

    #[inline(always)]
    pub(super) fn row_mut(&mut self, row: usize) -> &mut [f32] {
        self.rows_mut(row..row + 1)
    }

    /// One strip of these rows.
    #[inline(always)]
    pub(super) fn strip(&self, strip: usize, rows: Range<usize>) -> impl Iterator<Item = &Line> {
        self.lines(rows).chunks_exact(self.pitch).map(move |row| &row[strip])
    }

    #[inline(always)]
    pub(super) fn strip_mut(&mut self, strip: usize, rows: Range<usize>) -> impl Iterator<Item = &mut Line> {
        let pitch = self.pitch;
        self.lines_mut(rows).chunks_exact_mut(pitch).map(move |row| &mut row[strip])
    }

    /// Copies `from`, which has this `extent`, to the top left corner.
    ///
    /// # Safety
    /// `from` is readable, and is no part of this matrix.
    pub(super) unsafe fn load(&mut self, from: Tile, [rows, columns]: [usize; 2]) {
        let (to, extent) = self.view(rows, columns);
        // SAFETY: the caller's promise, and the matrix has room.
        unsafe { repack(from, to, extent) }
    }

    /// Sets the top left corner, which has this `extent`, to the transpose of `other`.
    pub(super) fn transpose_from(&mut self, other: &Self, extent @ [rows, columns]: [usize; 2]) {
        // SAFETY: that much of `other` exists.
        unsafe { self.load(other.view(columns, rows).0.transposed(), extent) }
    }

    /// Multiplies the first `rows` by `factor`.
    pub(super) fn scale(&mut self, rows: usize, factor: f32) {
        if factor == 1.0 {
            return;
        }
        let values = self.rows_mut(0..rows);
        vectorized!(writing values, for value in values {
            *value *= factor;
        });
    }

    /// Multiplies each column of one strip of the first `rows` by its own factor.
    pub(super) fn scale_strip(&mut self, strip: usize, rows: usize, factors: Line) {
        vectorized!(for line in self.strip_mut(strip, 0..rows) {
            *line = each_lane!(|lane| line[lane] * factors[lane]);
        });
    }

    pub(super) fn clear_strip(&mut self, strip: usize, rows: Range<usize>) {
        self.strip_mut(strip, rows).for_each(|line| *line = [0.0; STRIP]);
    }

    /// Multiplies the first `rows` by those of `other`, which has as many columns, element by element.
    pub(super) fn multiply_by(&mut self, other: &Self, rows: usize) {
        let (values, factors) = (self.rows_mut(0..rows), other.rows(0..rows));
        vectorized!(writing values, for (value, factor) in values.iter_mut().zip(factors) {
            *value *= factor;
        });
    }

    pub(super) fn is_finite(&self, rows: usize) -> bool {
        let values = self.rows(0..rows);
        vectorized!(values.iter().fold(0, |largest, value| value.abs().to_bits().max(largest)))
            < f32::INFINITY.to_bits()
    }
}
