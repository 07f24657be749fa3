//! Takes rust-numpy's borrow flags, so that a tensor's memory cannot also be borrowed as a Rust slice.
//!
//! In any extension, a `PyReadonlyArray` guarantees that nothing writes to its array, and a `PyReadwriteArray` that
//! nothing else uses it. Tensors hold no reference to their elements between ops, so several can safely use one array,
//! though the flags would forbid that. So all the tensors over one base object share a single borrow that covers them
//! all.

use super::numpy::{base_of, new_array};
use crate::{DType, layout::Layout};
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::{prelude::*, sync::PyOnceLock};
use std::{
    collections::BTreeMap,
    ptr,
    sync::{Mutex, PoisonError},
};

/// What a tensor does with memory that NumPy can reach.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    Reads,
    /// It writes to an array that came from Python. No other tensor may write to it too.
    Writes,
    /// It writes to memory that it exported to Python, which may pass it back to `from_numpy`.
    Exports,
}

/// A superset of an array's element addresses: `first`, `first + step`, and so on up to `last`. rust-numpy detects
/// overlap in the same way.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Extent {
    first: usize,
    last: usize,
    /// 0 for a single element.
    step: usize,
    itemsize: usize,
}

impl Extent {
    /// The extent of a non-empty array whose first element is at `start`. The offset of `layout` must be 0.
    pub(super) fn new(start: *const u8, layout: &Layout, dtype: DType) -> Self {
        let (span, itemsize) = (layout.span(), dtype.itemsize());
        let address = |offset: isize| start.expose_provenance().wrapping_add_signed(offset * itemsize as isize);
        let steps = layout.sizes().iter().zip(layout.strides()).filter(|&(&size, _)| size > 1);
        let step = steps.map(|(_, stride)| stride.unsigned_abs() * itemsize).fold(0, gcd);
        Self { first: address(span.start), last: address(span.end - 1), step, itemsize }
    }

    fn union(self, other: Self) -> Self {
        let step = gcd(gcd(self.step, other.step), self.first.abs_diff(other.first));
        let (first, last) = (self.first.min(other.first), self.last.max(other.last));
        Self { first, last, step, itemsize: self.itemsize.max(other.itemsize) }
    }

    fn may_overlap(self, other: Self) -> bool {
        let distance = self.first.abs_diff(other.first);
        // Complex numbers are only as aligned as their parts, so two can overlap by half.
        let are_in_step = self.itemsize == other.itemsize && distance.is_multiple_of(self.itemsize);
        let interleaves = are_in_step && !distance.is_multiple_of(gcd(self.step, other.step));
        self.first < other.last + other.itemsize && other.first < self.last + self.itemsize && !interleaves
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// One tensor's part of the shared borrow. It is a Python object, so that it is dropped on an attached thread.
#[pyclass(frozen, module = "tenshape")]
pub(super) struct Borrow {
    base: Py<PyAny>,
    used: (Extent, Usage),
}

impl Borrow {
    /// Borrows memory that `owner` keeps alive. Returns `None` if that conflicts with another borrow.
    pub(super) fn new(owner: &Bound<'_, PyAny>, extent: Extent, usage: Usage) -> PyResult<Option<Py<Self>>> {
        // rust-numpy's first borrow runs Python code, which must not happen under the lock.
        static READY: PyOnceLock<()> = PyOnceLock::new();
        READY.get_or_init(owner.py(), || drop(PyArray1::<u8>::zeros(owner.py(), 1, false).try_into_readonly()));

        let base = base_of(owner);
        let is_taken = with_borrowers(&base, |borrowers| {
            let conflicts = |&(other, used): &(Extent, Usage)| used == Usage::Writes && other.may_overlap(extent);
            if usage == Usage::Writes && borrowers.uses.iter().any(conflicts) {
                return Ok(false);
            }
            borrowers.uses.push((extent, usage));
            let outcome = borrowers.update_flags(&base);
            if !matches!(outcome, Ok(true)) {
                borrowers.uses.pop();
                borrowers.update_flags(&base)?;
            }
            outcome
        })?;
        is_taken.then(|| Py::new(owner.py(), Self { base: base.unbind(), used: (extent, usage) })).transpose()
    }
}

impl Drop for Borrow {
    fn drop(&mut self) {
        Python::try_attach(|py| {
            with_borrowers(self.base.bind(py), |borrowers| {
                if let Some(position) = borrowers.uses.iter().position(|used| *used == self.used) {
                    borrowers.uses.swap_remove(position);
                }
                // The new flags cover no more than the old ones did.
                _ = borrowers.update_flags(self.base.bind(py));
            });
        });
    }
}

/// The tensors over one base object.
#[derive(Default)]
struct Borrowers {
    uses: Vec<(Extent, Usage)>,
    flags: Vec<Flag>,
}

/// Runs `action`, which must not run Python code. The caller holds a reference to `base`, so its finaliser cannot run.
fn with_borrowers<T>(base: &Bound<'_, PyAny>, action: impl FnOnce(&mut Borrowers) -> T) -> T {
    static BY_BASE: Mutex<BTreeMap<usize, Borrowers>> = Mutex::new(BTreeMap::new());
    let (mut by_base, key) = (BY_BASE.lock().unwrap_or_else(PoisonError::into_inner), base.as_ptr().addr());
    let borrowers = by_base.entry(key).or_default();
    let outcome = action(borrowers);
    if borrowers.uses.is_empty() {
        by_base.remove(&key);
    }
    outcome
}

impl Borrowers {
    /// Replaces the held flags with those that the current uses need. Returns false if another borrow conflicts.
    fn update_flags(&mut self, base: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.flags.clear();
        let Some(extent) = self.uses.iter().map(|&(extent, _)| extent).reduce(Extent::union) else { return Ok(true) };
        let is_exclusive = self.uses.iter().any(|&(_, usage)| usage != Usage::Reads);
        let step = if extent.step == 0 { extent.itemsize } else { extent.step };
        let (sizes, strides) = ([((extent.last - extent.first) / step + 1) as isize], [step as isize]);
        // rust-numpy sees no overlap between an array of rank 0 and one of rank 1 that starts there, so one element
        // is borrowed as both.
        for rank in usize::from(extent.step != 0)..=1 {
            let (start, descr) = (ptr::with_exposed_provenance_mut(extent.first), numpy::dtype::<u8>(base.py()));
            // SAFETY: the addresses lie in the memory of `base`, and the array's dtype is `u8`.
            let marker = unsafe {
                new_array(base.clone(), descr, start, &sizes[..rank], &strides[..rank], is_exclusive)?
                    .cast_into_unchecked()
            };
            let Some(flag) = Flag::acquire(marker, is_exclusive) else { return Ok(false) };
            self.flags.push(flag);
        }
        Ok(true)
    }
}

/// A borrow of a marker array, which represents an extent and whose elements are never used. We cannot borrow the
/// tensor's own array, since rust-numpy looks up a flag by the array's strides, which Python can change.
enum Flag {
    Shared { _guard: PyReadonlyArrayDyn<'static, u8> },
    Exclusive { _guard: PyReadwriteArrayDyn<'static, u8> },
}

// SAFETY: flags are made and dropped only in `with_borrowers`, whose argument proves that the thread is attached.
unsafe impl Send for Flag {}

impl Flag {
    fn acquire(marker: Bound<'_, PyArrayDyn<u8>>, is_exclusive: bool) -> Option<Self> {
        // SAFETY: as for `Send`.
        let marker = marker.unbind().into_bound(unsafe { Python::assume_attached() });
        if is_exclusive {
            marker.try_into_readwrite().ok().map(|_guard| Self::Exclusive { _guard })
        } else {
            marker.try_into_readonly().ok().map(|_guard| Self::Shared { _guard })
        }
    }
}
