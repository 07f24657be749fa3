//! Sums, products and extremes over any set of axes.
//!
//! Elements are folded in chunks of a fixed size, and then the chunks' results are, until one is left. So a long
//! sum keeps its precision, and the order of operations is the same on any number of threads.

use super::{
    Scratch, Shared, build,
    cache::{LINE, prefetch},
    simd::vectorized,
    transfer::{Tile, transfer},
};
use crate::{
    backend::Reduction,
    dtype::DType,
    error::Result,
    layout::{AxisSet, Sizes},
    scalar::{Lane, with_lane},
    storage::Array,
};
use std::{mem::MaybeUninit, ops::Range};

/// The longest contiguous run that is folded at once. It fits the scratch in the widest type.
pub(super) const RUN: usize = Scratch::BYTES / 8;
/// The most rows that are folded one after another.
const ROWS: usize = 128;
/// Narrow rows are folded side by side, as if they were rows about this wide.
const WIDE: usize = 128;

/// See [`Backend::reduce`](crate::backend::Backend::reduce).
pub(super) fn reduce(reduction: Reduction, x: &Array, axes: AxisSet, result: Sizes, compute: DType) -> Result<Array> {
    if !x.layout().is_contiguous() {
        let order = x.layout().memory_order();
        let axes: AxisSet = (0..order.len()).filter(|&position| axes.contains(order[position])).collect();
        let x = x.view(|layout| layout.permute(&order)).contiguous()?;
        let out = reduce(reduction, &x, axes, axes.reduce(x.sizes(), true), compute)?;
        return out.view(|layout| layout.unpermute(&order)).reshape(result);
    }
    let sizes = x.sizes();
    let Some(last) = (0..sizes.len()).rfind(|&axis| axes.contains(axis) && sizes[axis] > 1) else {
        return x.cast(compute)?.snapshot()?.reshape(result);
    };
    // Neighbouring axes fold as one.
    let first = (0..last).rfind(|&axis| !axes.contains(axis) && sizes[axis] > 1).map_or(0, |kept| kept + 1);
    let [outer, length, inner] =
        [&sizes[..first], &sizes[first..=last], &sizes[last + 1..]].map(|part| part.iter().product::<usize>());
    let abreast = (WIDE / inner).min(length / 8).max(1);
    let chunks = length.div_ceil(if inner == 1 { RUN } else { ROWS * abreast });
    let is_last_pass = outer * chunks * inner == result.iter().product::<usize>();
    let folded = if is_last_pass {
        result
    } else {
        let mut folded = *sizes;
        folded[first..last].fill(1);
        folded[last] = chunks;
        folded
    };

    let pass = Pass { x, compute, outer, length, chunks, inner, abreast };
    let out = with_lane!(compute, T => match reduction {
        Reduction::Sum => pass.run::<T, Sum>(folded),
        Reduction::Product => pass.run::<T, Product>(folded),
        Reduction::Max => pass.run::<T, Max>(folded),
        Reduction::Min => pass.run::<T, Min>(folded),
    })?;
    if is_last_pass { Ok(out) } else { reduce(reduction, &out, axes, result, compute) }
}

pub(super) trait Fold {
    fn combine<T: Lane>(left: T, right: T) -> T;
}

macro_rules! folds {
    ($($name:ident: |$left:ident, $right:ident| $result:expr;)*) => {$(
        pub(super) struct $name;
        impl Fold for $name {
            #[inline(always)]
            fn combine<T: Lane>($left: T, $right: T) -> T {
                $result
            }
        }
    )*};
}
folds! {
    Sum: |left, right| left + right;
    Product: |left, right| left * right;
    Max: |left, right| left.maximum(right);
    Min: |left, right| left.minimum(right);
    MaxOfNumbers: |left, right| T::select(left.less(right), right, left);
}

/// Folds a run that is not empty, in independent lanes where it is long enough.
#[inline(always)]
pub(super) fn fold<T: Lane, F: Fold>(values: &[T]) -> T {
    fold_prefetching::<T, F>(values, false)
}

/// As [`fold`], for values that may be beyond the core's caches, and followed by more.
#[inline(always)]
fn fold_prefetching<T: Lane, F: Fold>(values: &[T], is_distant: bool) -> T {
    #[inline(always)]
    fn into_lanes<T: Lane, F: Fold, const N: usize>(mut lanes: [T; N], groups: &[[T; N]]) -> [T; N] {
        for group in groups {
            for lane in 0..N {
                lanes[lane] = F::combine(lanes[lane], group[lane]);
            }
        }
        lanes
    }
    #[inline(always)]
    fn one_by_one<T: Lane, F: Fold>(mut result: T, values: &[T]) -> T {
        for &value in values {
            result = F::combine(result, value);
        }
        result
    }
    #[inline(always)]
    fn prefetch_after<T>(group: &[T; 64], is_distant: bool) {
        const AHEAD: usize = 3 << 10;
        let mut line = 0;
        while is_distant && line < size_of_val(group) {
            prefetch::<true>(group.as_ptr().cast::<u8>().wrapping_add(AHEAD + line));
            line += LINE;
        }
    }
    let (wide, rest) = values.as_chunks::<64>();
    let (narrow, rest) = rest.as_chunks::<8>();
    let lanes = match (wide, narrow) {
        ([], []) => return one_by_one::<T, F>(rest[0], &rest[1..]),
        ([], [first, others @ ..]) => into_lanes::<T, F, 8>(*first, others),
        ([first, others @ ..], _) => {
            let mut lanes = *first;
            prefetch_after(first, is_distant);
            for group in others {
                prefetch_after(group, is_distant);
                lanes = into_lanes::<T, F, 64>(lanes, std::slice::from_ref(group));
            }
            let (groups, _) = lanes.as_chunks::<8>();
            into_lanes::<T, F, 8>(into_lanes::<T, F, 8>(groups[0], &groups[1..]), narrow)
        }
    };
    let (quads, _) = lanes.as_chunks::<4>();
    let [a, b, c, d] = into_lanes::<T, F, 4>(quads[0], &quads[1..]);
    one_by_one::<T, F>(F::combine(F::combine(a, c), F::combine(b, d)), rest)
}

/// Folds `[outer, length, inner]` to `[outer, chunks, inner]`.
struct Pass<'a> {
    x: &'a Array,
    compute: DType,
    outer: usize,
    length: usize,
    chunks: usize,
    inner: usize,
    /// How many rows are folded side by side.
    abreast: usize,
}

impl Pass<'_> {
    fn run<T: Lane, F: Fold>(&self, sizes: Sizes) -> Result<Array> {
        let strips = self.inner.div_ceil(RUN);
        let units = self.outer * self.chunks * strips;
        // Folding writes nothing, so an element costs less than in an elementwise op.
        let cost = (self.x.numel() / units).div_ceil(2);
        // SAFETY: each unit writes its own part of the output, and together they write all of it.
        unsafe {
            build::<T>(sizes, self.compute, (units, cost), |range, out| match self.inner {
                1 => self.fold_runs::<T, F>(range, out),
                _ => self.fold_strips::<T, F>(range, strips, out),
            })
        }
    }

    /// Elements `start..start + length` of the input, converted in `scratch` if they are not `T`s.
    #[inline(always)]
    fn read<'a, T>(&'a self, start: usize, length: usize, scratch: &'a mut Scratch) -> &'a [T] {
        assert!(start + length <= self.x.numel() && length <= RUN);
        if self.x.dtype() == self.compute {
            // SAFETY: the input is contiguous, and the range is inside it.
            return unsafe { Shared::start_of(self.x).read(start, length) };
        }
        let run = Tile::packed(self.x.start(), self.x.dtype(), length).offset(start as isize);
        // SAFETY: the input is contiguous, the range is inside it, and the scratch holds a run of any type.
        unsafe {
            transfer(run, Tile::packed(scratch.start(), self.compute, length), [1, length]);
            Shared(scratch.start().cast()).read(0, length)
        }
    }

    unsafe fn fold_runs<T: Lane, F: Fold>(&self, units: Range<usize>, out: &Shared<T>) {
        let mut scratch = Scratch::new();
        let mut unit = units.start;
        while unit < units.end {
            // Short rows are taken several at a time.
            let (row, offset) = (unit / self.chunks, unit % self.chunks * RUN);
            let length = (self.length - offset).min(RUN);
            let count = if self.chunks == 1 { (RUN / length).min(units.end - unit) } else { 1 };
            let values = self.read::<T>(row * self.length + offset, count * length, &mut scratch);
            // SAFETY: these units are this call's.
            let results = unsafe { out.write(unit, count) };
            vectorized!(read_only for (result, run) in results.iter_mut().zip(values.chunks_exact(length)) {
                result.write(fold_prefetching::<T, F>(run, true));
            });
            unit += count;
        }
    }

    unsafe fn fold_strips<T: Lane, F: Fold>(&self, units: Range<usize>, strips: usize, out: &Shared<T>) {
        let mut scratch = [const { Scratch::new() }; 4];
        let [a, b, c, d] = &mut scratch;
        let &Self { length, chunks, inner, abreast, .. } = self;
        let mut totals = [MaybeUninit::<T>::uninit(); RUN];
        let totals = &mut totals;
        vectorized!(for unit in units {
            let (line, column) = if strips == 1 { (unit, 0) } else { (unit / strips, unit % strips * RUN) };
            let (plane, first_row) =
                if chunks == 1 { (line, 0) } else { (line / chunks, line % chunks * ROWS * abreast) };
            let (width, rows) = ((inner - column).min(RUN), (length - first_row).min(ROWS * abreast));
            let start = (plane * length + first_row) * inner + column;
            let (abreast, at) = (abreast.min(rows), |row: usize| start + row * inner);
            let (totals, wide) = (&mut totals[..abreast * width], abreast * width);
            let totals = totals.write_copy_of_slice(self.read(start, wide, a));

            // Four rows at a time, since memory delivers several streams faster than one.
            let spacing = (rows - abreast) / (4 * abreast) * abreast;
            for row in (abreast..abreast + spacing).step_by(abreast) {
                let (a, b) = (self.read::<T>(at(row), wide, a), self.read::<T>(at(row + spacing), wide, b));
                let (c, d) =
                    (self.read::<T>(at(row + 2 * spacing), wide, c), self.read::<T>(at(row + 3 * spacing), wide, d));
                for ((total, (&a, &b)), (&c, &d)) in totals.iter_mut().zip(a.iter().zip(b)).zip(c.iter().zip(d)) {
                    *total = F::combine(*total, F::combine(F::combine(a, b), F::combine(c, d)));
                }
            }
            for row in (abreast + 4 * spacing..rows).step_by(abreast) {
                fold_into::<T, F>(totals, self.read(at(row), abreast.min(rows - row) * width, a));
            }
            let mut left = abreast;
            while left > 1 {
                let (kept, rest) = totals[..left * width].split_at_mut(left.div_ceil(2) * width);
                fold_into::<T, F>(kept, rest);
                left = left.div_ceil(2);
            }
            // SAFETY: this unit is this call's.
            unsafe { out.write(line * inner + column, width) }.write_copy_of_slice(&totals[..width]);
        });
    }
}

#[inline(always)]
fn fold_into<T: Lane, F: Fold>(totals: &mut [T], values: &[T]) {
    for (total, &value) in totals.iter_mut().zip(values) {
        *total = F::combine(*total, value);
    }
}
