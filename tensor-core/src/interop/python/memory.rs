//! Shared memory, whichever protocol carries it: what is checked on the way in, and who keeps it alive.

use super::Request;
use crate::{
    DType, Device, DynTensor, ErrorKind,
    layout::{Layout, checked_sizes},
    storage::{Access, Array},
};
use pyo3::prelude::*;
use std::{any::Any, ptr::NonNull};

/// Keeps a tensor's memory alive.
#[pyclass(frozen, module = "tenshape", name = "Memory")]
struct Holder {
    _owner: Box<dyn Any + Send + Sync>,
}

/// What a foreign array holds.
pub(super) struct Keeper {
    pub(super) object: Py<PyAny>,
    /// Whether Python may write to the memory.
    pub(super) writable: bool,
}

impl Keeper {
    /// Hands `owner` to Python, which drops it on a thread that is attached to the interpreter.
    pub(super) fn holding(py: Python<'_>, owner: impl Any + Send + Sync, writable: bool) -> PyResult<Self> {
        Ok(Self { object: Py::new(py, Holder { _owner: Box::new(owner) })?.into_any(), writable })
    }

    /// For an array that goes to Python. A buffer that other tensors share stays as it is, since its count stays up.
    pub(super) fn of(py: Python<'_>, mut array: Array) -> PyResult<Self> {
        let is_distinct = array.layout().repeats_nothing();
        if let Some(Self { object, writable }) = array.keeper() {
            // The same object again, so that round trips build no chain.
            return Ok(Self { object: object.clone_ref(py), writable: *writable && is_distinct });
        }
        let writable = is_distinct && array.is_unshared();
        Self::holding(py, array, writable)
    }
}

/// Makes `array` write through to memory that Python may have too.
pub(super) fn share(py: Python<'_>, array: &mut Array) -> PyResult<()> {
    if array.writes_through() {
        return Ok(());
    }
    array.make_exclusive()?;
    let start = NonNull::new(array.start()).expect("a buffer is never at 0");
    let layout = array.layout().shifted(-array.layout().offset());
    let keeper = Keeper::holding(py, array.clone(), true)?;
    // SAFETY: the keeper has the buffer's last other reference, and never reads it. The layout repeats nothing.
    *array = unsafe { Array::foreign(start, layout, array.dtype(), Access::WriteThrough, keeper) };
    Ok(())
}

/// An array as Python describes it.
pub(super) struct Offer {
    pub(super) start: *mut u8,
    pub(super) dtype: DType,
    pub(super) sizes: Vec<usize>,
    /// In elements.
    pub(super) strides: Vec<isize>,
    pub(super) keeper: Keeper,
}

impl Offer {
    /// # Safety
    /// While the keeper lives, the sizes and strides reach only elements of the dtype, in this machine's byte order.
    pub(super) unsafe fn accept(self, request: Request) -> PyResult<DynTensor> {
        let Self { start, dtype, sizes, strides, keeper } = self;
        let refuse = |cause| Err(request.refuse(ErrorKind::Value, cause));
        let sizes = checked_sizes(&sizes).map_err(|error| error.in_op(request.op, []))?;
        let (layout, is_shared) = (Layout::imported(sizes, &strides), request.access == Access::WriteThrough);
        if is_shared && !keeper.writable {
            return refuse("the array is read-only; to read it, take it as an argument or with `extract`");
        }
        if layout.numel() == 0 {
            return Ok(DynTensor::zeros(&sizes, dtype, Device::Cpu)?);
        }
        let Some(start) = NonNull::new(start).filter(|start| start.addr().get() % dtype.itemsize() == 0) else {
            return refuse("the array's address is null or unaligned; pass a copy");
        };
        if is_shared && !layout.repeats_nothing() {
            return refuse("the array's elements overlap in memory, so it cannot be written; pass a copy");
        }
        if dtype == DType::Bool {
            // SAFETY: the caller's promise, any byte is a `u8`, and `keeper` outlives this array.
            let bytes = unsafe { Array::foreign(start, layout, DType::U8, Access::ReadOnly, ()) };
            // NumPy takes any other byte for true, but in Rust it would be undefined behaviour.
            if DynTensor::untracked(bytes.view(Layout::unexpanded)).amax()?.item::<u8>()? > 1 {
                if is_shared {
                    return refuse("the bool array holds bytes other than 0 and 1; pass `array != 0`");
                }
                return Ok(DynTensor::untracked(bytes.cast(DType::Bool)?));
            }
        }
        // SAFETY: the caller's promise, and the checks above. Python's side must not write during an op, which is
        // the rule for all code that uses NumPy's memory.
        Ok(DynTensor::untracked(unsafe { Array::foreign(start, layout, dtype, request.access, keeper) }))
    }
}
