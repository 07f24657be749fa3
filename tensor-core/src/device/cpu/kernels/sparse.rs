//! Products with a sparse matrix, and scatters of whole rows, which are the same work once their entries are grouped.

use super::{
    Shared,
    index::gather,
    segments::{Segments, split_evenly},
    workspace,
};
use crate::{
    device::{Array, Device, Offer, ScatterMode, SparseMatrix, cpu::runtime::threads},
    dtype::{DType, Element},
    error::Result,
    layout::checked_sizes,
    scalar::{FloatLane, Number, with_lane},
};
use tenshape_macros::on_demand;

/// The arrays of some [`Segments`]. All are contiguous.
struct Grouped {
    starts: Array,
    rows: Array,
    weights: Option<Array>,
    matrix: Array,
}

#[on_demand]
impl Grouped {
    /// `None` if there is nothing to do, or if a copy of `dense` would cost more than reading the rows that are picked.
    fn new(sparse: SparseMatrix<'_>, dense: &Array) -> Offer<Self> {
        let (dtype, entries) = (dense.dtype().compute(), sparse.columns.numel());
        let needs_copy = dtype != dense.dtype() || !dense.layout().is_contiguous();
        if dense.numel() == 0 || entries == 0 || (needs_copy && dense.sizes()[0] > entries) {
            return Ok(None);
        }
        let (starts, order) = match sparse.is_compressed {
            true => (sparse.row_indices.contiguous()?, None),
            false => counting_sort(sparse.row_indices, sparse.rows).map(|[starts, order]| (starts, Some(order)))?,
        };
        let in_order = |list: &Array| order.as_ref().map_or_else(|| list.contiguous(), |order| gather(list, 0, order));
        let (rows, weights) = (in_order(sparse.columns)?, sparse.values.map(in_order).transpose()?);
        Ok(Some(Self { starts, rows, weights, matrix: dense.contiguous_as(dtype)? }))
    }

    fn width(&self) -> usize {
        self.matrix.numel() / self.matrix.sizes()[0]
    }

    fn segments<T: Element>(&self) -> Segments<'_, T> {
        let (starts, rows, weights) =
            (self.starts.as_slice(), self.rows.as_slice(), self.weights.as_ref().map(Array::as_slice));
        Segments { starts, rows, weights, matrix: self.matrix.as_slice(), width: self.width() }
    }

    /// Reduces each segment into its row of `out`, which starts from 0 if it `is_new`.
    ///
    /// # Safety
    /// `out` is contiguous and has a row for each segment, and nothing else uses it. It is initialised unless it `is_new`.
    unsafe fn reduce<T: Element + FloatLane>(&self, write: ScatterMode, out: &Array, is_new: bool) {
        let (segments, out) = (self.segments::<T>(), Shared::<T>::start_of(out));
        split_evenly(segments.starts, segments.width, &|range| {
            for segment in range {
                // SAFETY: the caller's promise, and each segment is in one range.
                let row = unsafe {
                    let row = out.write(segment * segments.width, segments.width);
                    if is_new {
                        row.as_mut_ptr().write_bytes(0, row.len());
                    }
                    row.assume_init_mut()
                };
                segments.reduce(write, segment, row);
            }
        });
    }
}

/// Groups the positions of the vector `keys`, which are in `0..count`. Returns where each key's group starts, followed by
/// the end of the last, and then the positions in a stable order.
#[on_demand]
fn counting_sort(keys: &Array, count: usize) -> Result<[Array; 2]> {
    let (keys, order) = (keys.contiguous()?, workspace(&[keys.numel()], DType::I64)?);
    let starts = Array::full(0, checked_sizes(&[count + 2])?, DType::I64, Device::Cpu)?;
    // SAFETY: both arrays are new, and `starts` is initialised.
    let (next, slots) = unsafe {
        let next = Shared::<i64>::start_of(&starts).write(0, count + 2).assume_init_mut();
        (next, Shared::<i64>::start_of(&order).write(0, keys.numel()))
    };
    // The counts go two places up. Summed, they are the starts one place up, and advanced, the starts themselves.
    for &key in keys.as_slice::<i64>() {
        next[key as usize + 2] += 1;
    }
    for key in 2..next.len() {
        next[key] += next[key - 1];
    }
    for (position, &key) in keys.as_slice::<i64>().iter().enumerate() {
        let slot = &mut next[key as usize + 1];
        slots[*slot as usize].write(position as i64);
        *slot += 1;
    }
    Ok([starts.view(|layout| layout.narrow(0, 0, count + 1, 1)), order])
}

/// See [`FastPaths::sparse_matmul`](crate::device::FastPaths::sparse_matmul).
#[on_demand]
pub(crate) fn matmul(sparse: SparseMatrix<'_>, dense: &Array) -> Offer {
    let Some(grouped) = Grouped::new(sparse, dense)? else { return Ok(None) };
    let out = workspace(&[sparse.rows, grouped.width()], grouped.matrix.dtype())?;
    // SAFETY: `out` is new.
    with_lane!(out.dtype(), float T => unsafe { grouped.reduce::<T>(ScatterMode::Add, &out, true) });
    Ok(Some(out))
}

/// See [`FastPaths::sparse_argmax`](crate::device::FastPaths::sparse_argmax).
#[on_demand]
pub(crate) fn argmax(sparse: SparseMatrix<'_>, dense: &Array) -> Offer {
    let Some(grouped) = Grouped::new(sparse, dense)? else { return Ok(None) };
    let width = grouped.width();
    let out = Array::full(0, checked_sizes(&[sparse.rows, width])?, DType::I64, Device::Cpu)?;
    with_lane!(grouped.matrix.dtype(), float T => split_evenly(grouped.starts.as_slice(), 2 * width, &|range| {
        let (segments, mut largest) = (grouped.segments::<T>(), vec![T::of(0.0); width]);
        for segment in range {
            // SAFETY: `out` is new and initialised, and each segment is in one range.
            let row = unsafe { Shared::<i64>::start_of(&out).write(segment * width, width).assume_init_mut() };
            segments.argmax(segment, &mut largest, row);
        }
    }));
    Ok(Some(out))
}

/// Whether [`scatter`] serves this call of the primitive, and would repay the grouping.
#[on_demand]
pub(super) fn can_scatter(write: ScatterMode, out: &Array, axis: usize, index: &Array, source: &Array) -> bool {
    const MIN_WIDTH: usize = 8;
    let (sizes, numel) = (index.sizes(), index.numel());
    matches!(write, ScatterMode::Add | ScatterMode::Max | ScatterMode::Min)
        && (matches!(out.dtype(), DType::F32 | DType::F64) && source.dtype() == out.dtype())
        && (axis == 0 && numel >= 4 * threads::GRAIN.max(out.sizes()[0]) && numel >= MIN_WIDTH * sizes[0])
        && (out.layout().is_contiguous() && source.layout().is_contiguous() && sizes[1..] == out.sizes()[1..])
        && index.layout().unexpanded().sizes()[1..].iter().all(|&size| size == 1)
}

/// See [`Backend::scatter`](crate::device::Backend::scatter).
///
/// # Safety
/// As there, and [`can_scatter`] holds.
#[on_demand]
pub(super) unsafe fn scatter(write: ScatterMode, out: &Array, index: &Array, source: &Array) -> Result<()> {
    let targets = index.view(|layout| (1..layout.rank()).fold(*layout, |column, _| column.select(1, 0)));
    let [starts, rows] = counting_sort(&targets, out.sizes()[0])?;
    let grouped = Grouped { starts, rows, weights: None, matrix: source.clone() };
    // SAFETY: the caller's promise.
    with_lane!(out.dtype(), float T => unsafe { grouped.reduce::<T>(write, out, false) });
    Ok(())
}
