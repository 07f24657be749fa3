//! Reduces lists of a matrix's rows, each list to one row. One thread takes a list in order, so no write is shared.

use super::reduce::fold::{Fold, Max, Min};
use crate::{
    device::{
        ScatterMode,
        cpu::runtime::{
            cache::{LINE, prefetch},
            simd::vectorized,
            threads,
        },
    },
    scalar::FloatLane,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// Segment `i` has the entries `starts[i]..starts[i + 1]`. Entry `j` is the row `rows[j]` of `matrix`, times `weights[j]`.
#[derive(Clone, Copy)]
pub(super) struct Segments<'a, T> {
    pub(super) starts: &'a [i64],
    pub(super) rows: &'a [i64],
    pub(super) weights: Option<&'a [T]>,
    pub(super) matrix: &'a [T],
    pub(super) width: usize,
}

/// Calls `work` on ranges that cover the segments of `starts` once, each with a fair share of their entries.
#[on_demand]
pub(super) fn split_evenly(starts: &[i64], width: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    // A segment counts as one more entry, for its row of the result.
    let count = starts.len() - 1;
    let first_from = |unit: usize| {
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low.midpoint(high);
            if starts[middle] as usize + middle < unit { low = middle + 1 } else { high = middle }
        }
        low
    };
    threads::split(starts[count] as usize + count, width, &|units| {
        work(first_from(units.start)..first_from(units.end))
    });
}

impl<'a, T: FloatLane> Segments<'a, T> {
    /// Reduces a segment into `out`, whose elements take part.
    pub(super) fn reduce(&self, write: ScatterMode, segment: usize, out: &mut [T]) {
        /// A longer sum is taken in blocks, whose totals are added in `f64`.
        const BLOCK: usize = 128;
        let Range { mut start, end } = self.entries(segment);
        let mut totals = Vec::new();
        while write == ScatterMode::Add && end - start > BLOCK {
            self.combine(write, start..start + BLOCK, out);
            totals.resize(out.len(), 0.0);
            for (total, element) in totals.iter_mut().zip(&mut *out) {
                *total += std::mem::replace(element, T::of(0.0)).into();
            }
            start += BLOCK;
        }
        if start < end {
            self.combine(write, start..end, out);
        }
        for (total, element) in totals.iter().zip(out) {
            *element = T::of(total + (*element).into());
        }
    }

    #[inline(never)]
    fn combine(&self, write: ScatterMode, Range { mut start, end }: Range<usize>, out: &mut [T]) {
        vectorized!(@ false, out, out, {
            let out = &mut out[..self.width];
            // Four rows at a time spare `out` most of its loads and stores, and are still added in order.
            while write == ScatterMode::Add && start + 4 <= end {
                let ((a, u), (b, v)) = (self.entry(start), self.entry(start + 1));
                let ((c, w), (d, x)) = (self.entry(start + 2), self.entry(start + 3));
                for i in 0..out.len() {
                    out[i] = out[i] + a[i] * u + b[i] * v + c[i] * w + d[i] * x;
                }
                start += 4;
            }
            for entry in start..end {
                let (row, weight) = self.entry(entry);
                for i in 0..out.len() {
                    out[i] = match write {
                        ScatterMode::Max => Max::combine(out[i], row[i]),
                        ScatterMode::Min => Min::combine(out[i], row[i]),
                        _ => out[i] + row[i] * weight,
                    };
                }
            }
        });
    }

    /// Writes, for each column, the row in which a segment is first largest, unless it is empty. A NaN wins only if it
    /// comes first. `largest` is a row of scratch space.
    pub(super) fn argmax(&self, segment: usize, largest: &mut [T], out: &mut [i64]) {
        let Range { start, end } = self.entries(segment);
        if start == end {
            return;
        }
        largest.copy_from_slice(self.entry(start).0);
        out.fill(self.rows[start]);
        vectorized!(@ false, out, out, {
            let (out, largest) = (&mut out[..self.width], &mut largest[..self.width]);
            for entry in start + 1..end {
                let (row, number) = (self.entry(entry).0, self.rows[entry]);
                for i in 0..out.len() {
                    // With arithmetic, the compiler cannot choose a masked store, which is slow on AMD.
                    let wins = largest[i].less(row[i]);
                    out[i] ^= (out[i] ^ number) & std::hint::select_unpredictable(wins, -1, 0);
                    largest[i] = T::select(wins, row[i], largest[i]);
                }
            }
        });
    }

    fn entries(&self, segment: usize) -> Range<usize> {
        self.starts[segment] as usize..self.starts[segment + 1] as usize
    }

    /// An entry's row and weight. It also prefetches the start of a later row, which no processor could predict.
    #[cfg_attr(not(unoptimized), inline(always))]
    fn entry(&self, entry: usize) -> (&'a [T], T) {
        const DISTANCE: usize = 12;
        const MOST_BYTES: usize = 8 * LINE;
        if let Some(&later) = self.rows.get(entry + DISTANCE) {
            let start = self.matrix.as_ptr().wrapping_add(later as usize * self.width).cast::<u8>();
            let mut offset = 0;
            while offset < MOST_BYTES.min(self.width * size_of::<T>()) {
                prefetch::<true>(start.wrapping_add(offset));
                offset += LINE;
            }
        }
        let row = &self.matrix[self.rows[entry] as usize * self.width..][..self.width];
        (row, if let Some(weights) = self.weights { weights[entry] } else { T::of(1.0) })
    }
}
