//! Gather, scatter, `nonzero`, and the check of indices.

use super::{
    Shared, build,
    reduce::fold::{Fold, Max, Min},
    sparse,
};
use crate::{
    device::{
        Array, ScatterMode,
        cpu::runtime::{
            cache::{BURST, LINE, prefetch, prefetch_burst},
            simd::vectorized,
            threads,
        },
    },
    dtype::DType,
    error::Result,
    layout::{Layout, Plan, Strides},
    scalar::{Lane, with_lane},
};
use std::ops::Range;

/// Evaluates `$body` with `$W` standing for the unsigned integer of `$dtype`'s size.
macro_rules! with_word {
    ($dtype:expr, $W:ident => $body:expr) => {
        crate::dtype::with_element!($dtype, $W => $body; F32 u32, F64 u64, F16 u16, BF16 u16, I64 u64, I32 u32, U8 u8, Bool u8)
    };
}

pub(crate) fn find_out_of_range(index: &Array, size: usize) -> Result<Option<i64>> {
    let index = index.view(Layout::unexpanded).contiguous()?;
    let (positions, is_outside) = (index.as_slice::<i64>(), move |position: &i64| *position as u64 >= size as u64);
    // A search that can stop early is not vectorised.
    let is_any = vectorized!(positions.iter().fold(false, |found, position| found | is_outside(position)));
    Ok(is_any.then(|| positions.iter().copied().find(is_outside)).flatten())
}

pub(crate) fn positions(mask: &Array) -> Result<Array> {
    let flags = mask.as_slice::<bool>();
    let count = vectorized!(flags.iter().map(|&flag| usize::from(flag)).sum());
    // SAFETY: one unit writes all `count` positions. A slot is rewritten until a true flag moves past it.
    unsafe {
        build::<i64>([count].into_iter().collect(), DType::I64, (1, 1), |_, out| {
            let (out, mut found) = (out.write(0, count), 0);
            for (position, &flag) in flags.iter().enumerate() {
                let Some(slot) = out.get_mut(found) else { break };
                slot.write(position as i64);
                found += usize::from(flag);
            }
        })
    }
}

/// See [`Backend::gather`](crate::device::Backend::gather).
pub(crate) fn gather(x: &Array, axis: usize, index: &Array) -> Result<Array> {
    // SAFETY: the array is new, and its parts do not overlap and are all written.
    unsafe {
        let out = Array::uninit(Layout::contiguous(*index.sizes()), x.dtype(), x.device())?;
        if index.sizes().len() == 1 && index.numel() > threads::GRAIN {
            // A vector is one row, which `gather_into` would leave to one thread.
            threads::split(index.numel(), 2, &|range| {
                let part = |array: &Array| array.view(|layout| layout.narrow(0, range.start, range.len(), 1));
                gather_into(&part(&out), x, axis, &part(index));
            });
        } else {
            gather_into(&out, x, axis, index);
        }
        Ok(out)
    }
}

/// # Safety
/// Nothing else uses the elements of `out`.
unsafe fn gather_into(out: &Array, x: &Array, axis: usize, index: &Array) {
    let pairs = &IndexPairs::new(out, index, x, axis);
    // SAFETY: `pairs` visits every element of `out` once, and pairs it with one inside `x`.
    with_word!(x.dtype(), W => threads::split(pairs.rows(), pairs.columns(), &|rows| unsafe {
        vectorized!(pairs.visit::<W>(rows, #[inline(always)] |plain, indexed, length| copy(indexed, plain, length)))
    }));
}

/// A short run is moved a line at a time, since a call to `memcpy` would cost more.
#[cfg_attr(not(unoptimized), inline(always))]
unsafe fn copy<W>(from: *const W, to: *mut W, length: usize) {
    let line = LINE / size_of::<W>();
    // SAFETY: `visit` gives runs of `length` elements, and the last line ends where they do.
    unsafe {
        if length < line {
            return to.copy_from_nonoverlapping(from, length);
        }
        for start in (0..length).step_by(line).map(|start| start.min(length - line)) {
            to.add(start).copy_from_nonoverlapping(from.add(start), line);
        }
    }
}

/// See [`Backend::scatter`](crate::device::Backend::scatter).
pub(crate) unsafe fn scatter(
    write: ScatterMode,
    out: &Array,
    axis: usize,
    index: &Array,
    source: &Array,
) -> Result<()> {
    if sparse::can_scatter(write, out, axis, index, source) {
        // SAFETY: the contracts are the same.
        return unsafe { sparse::scatter(write, out, index, source) };
    }
    let source = &with_whole_rows(source, axis)?;
    // Indices may repeat, so threads can only share the work by an axis that comes before theirs.
    let Some(shared) = (0..axis).find(|&other| index.sizes()[other] > 1).filter(|_| index.numel() > threads::GRAIN)
    else {
        // SAFETY: the contracts are the same.
        unsafe { scatter_part(write, out, axis, index, source) };
        return Ok(());
    };
    let slices = index.sizes()[shared];
    threads::split(slices, 4 * index.numel() / slices, &|range| {
        let [out, index, source] =
            [out, index, source].map(|x| x.view(|layout| layout.narrow(shared, range.start, range.len(), 1)));
        // SAFETY: the caller's promise, and the parts of `out` do not overlap.
        unsafe { scatter_part(write, &out, axis, &index, &source) }
    });
    Ok(())
}

/// Writes out the row of a source that is one number, so that it is copied a run at a time.
fn with_whole_rows(source: &Array, axis: usize) -> Result<Array> {
    let (sizes, last) = (*source.sizes(), source.sizes().len() - 1);
    let number = source.view(Layout::unexpanded);
    if axis == last || number.numel() > 1 {
        return Ok(source.clone());
    }
    let mut row = *number.sizes();
    row[last] = sizes[last];
    Ok(number.view(|layout| layout.expand(row)).contiguous()?.view(|layout| layout.expand(sizes)))
}

unsafe fn scatter_part(write: ScatterMode, out: &Array, axis: usize, index: &Array, source: &Array) {
    #[cfg_attr(not(unoptimized), inline(always))]
    unsafe fn add<T: Lane>(from: *mut T, to: *mut T, length: usize) {
        for step in 0..length {
            // SAFETY: `visit` gives runs of `length` elements.
            unsafe { *to.add(step) = *to.add(step) + *from.add(step) };
        }
    }
    /// The rarer modes share a loop, which keeps the build short.
    #[cfg_attr(not(unoptimized), inline(always))]
    unsafe fn combine<T: Lane>(write: ScatterMode, from: *mut T, to: *mut T, length: usize) {
        for step in 0..length {
            // SAFETY: `visit` gives runs of `length` elements.
            let (total, term) = unsafe { (&mut *to.add(step), *from.add(step)) };
            *total = match write {
                ScatterMode::Max => Max::combine(*total, term),
                ScatterMode::Min => Min::combine(*total, term),
                _ => *total * term,
            };
        }
    }
    assert_eq!(source.dtype(), out.dtype());
    let pairs = IndexPairs::new(source, index, out, axis);
    let (pairs, rows) = (&pairs, 0..pairs.rows());
    // SAFETY: `pairs` stays inside both arrays, and the caller promises that `out` is unshared.
    unsafe {
        match write {
            ScatterMode::Replace => with_word!(out.dtype(), W => {
                pairs.visit::<W>(rows, |plain, indexed, length| indexed.copy_from_nonoverlapping(plain, length));
            }),
            ScatterMode::Add => {
                with_lane!(out.dtype(), T => {
                    vectorized!(pairs.visit::<T>(rows, |plain, indexed, length| add(plain, indexed, length)))
                })
            }
            _ => with_lane!(out.dtype(), T => {
                pairs.visit::<T>(rows, |plain, indexed, length| combine(write, plain, indexed, length));
            }; F32 f32, F64 f64, I64 std::num::Wrapping<i64>),
        }
    }
}

/// Pairs each element of a plain array with the element of an indexed array that an index picks. The plain array is
/// the output of a gather or the source of a scatter, and has the index's shape.
struct IndexPairs<'a> {
    /// Over the plain array, the index, and the indexed array without its indexed axis.
    plan: Plan,
    arrays: [&'a Array; 3],
    /// The size and stride of the indexed axis.
    size: usize,
    stride: isize,
}

impl<'a> IndexPairs<'a> {
    fn new(plain: &'a Array, index: &'a Array, indexed: &'a Array, axis: usize) -> Self {
        let sizes = index.sizes();
        assert!(plain.sizes() == sizes && indexed.sizes().len() == sizes.len() && index.dtype() == DType::I64);
        assert!(
            index.numel() > 0 && (0..sizes.len()).all(|other| other == axis || sizes[other] <= indexed.sizes()[other])
        );
        let mut others: Strides = *indexed.layout().strides();
        let stride = std::mem::take(&mut others[axis]);
        // The loops follow the plain array through memory, unless it is broadcast and so has no order of its own.
        let is_broadcast = plain.layout().strides().contains(&0);
        let order = if is_broadcast { *Layout::contiguous(*sizes).strides() } else { *plain.layout().strides() };
        let mut plan = Plan::new(sizes, &[order, *plain.layout().strides(), *index.layout().strides(), others]);
        plan.strides.remove(0);
        Self { plan, arrays: [plain, index, indexed], size: indexed.sizes()[axis], stride }
    }

    /// The three arrays' strides along one axis of the plan.
    #[inline]
    fn strides(&self, axis: usize) -> [isize; 3] {
        [0, 1, 2].map(|operand| self.plan.strides[operand][axis])
    }

    fn columns(&self) -> usize {
        self.plan.sizes[self.plan.sizes.len() - 1]
    }

    fn rows(&self) -> usize {
        self.arrays[0].numel() / self.columns()
    }

    /// Calls `pair` with matching runs of the plain and the indexed array, and their length.
    #[inline(always)]
    fn visit<T>(&self, rows: Range<usize>, pair: impl Fn(*mut T, *mut T, usize)) {
        let [plain, index, indexed] = self.arrays;
        let (plain, index, indexed) =
            (Shared::<T>::start_of(plain), Shared::<i64>::start_of(index), Shared::<T>::start_of(indexed));
        let (last, columns) = (self.plan.sizes.len() - 1, self.columns());
        let (steps, row_steps) = (self.strides(last), self.strides(last - 1));
        let picked = |offset| {
            // SAFETY: the plan keeps offsets inside the index.
            let position = unsafe { *index.at(offset) };
            assert!((position as u64) < self.size as u64, "ops check indices first");
            position as isize * self.stride
        };
        let (mut offsets, mut previous, mut rows_left) = ([0; 3], None, 0);
        let height = self.plan.sizes[last - 1];
        for row in rows {
            if rows_left == 0 {
                let mut first = [0; 3];
                self.plan.locate(last, row, &mut first);
                (offsets, rows_left) = (first, height - row % height);
            }
            let [plain_at, index_at, indexed_at] = offsets;
            (offsets, rows_left) =
                ([plain_at + row_steps[0], index_at + row_steps[1], indexed_at + row_steps[2]], rows_left - 1);
            if steps != [1, 0, 1] {
                for column in 0..columns as isize {
                    let position = indexed_at + column * steps[2] + picked(index_at + column * steps[1]);
                    pair(plain.at(plain_at + column * steps[0]), indexed.at(position), 1);
                }
                continue;
            }
            // One index for a whole contiguous row, as in an embedding lookup. Each row is prefetched, a burst
            // at a time, while the previous one is copied.
            let next = (plain.at(plain_at), indexed.at(indexed_at + picked(index_at)));
            let Some((plain, indexed)) = previous.replace(next) else { continue };
            let (burst, mut column) = (BURST / size_of::<T>(), 0);
            while column + burst <= columns {
                prefetch_burst::<true>(next.0.wrapping_add(column).cast());
                prefetch_burst::<true>(next.1.wrapping_add(column).cast());
                pair(plain.wrapping_add(column), indexed.wrapping_add(column), burst);
                column += burst;
            }
            if column < columns {
                prefetch::<true>(next.1.wrapping_add(column).cast());
                pair(plain.wrapping_add(column), indexed.wrapping_add(column), columns - column);
            }
        }
        if let Some((plain, indexed)) = previous {
            pair(plain, indexed, columns);
        }
    }
}
