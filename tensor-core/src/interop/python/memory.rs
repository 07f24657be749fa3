//! Memory that is shared with Python through NumPy or DLPack: the checks on import, and what keeps it alive.

use super::{
    Request,
    borrow::{Borrow, Extent, Usage},
};
use crate::{
    DType, Device, DynTensor, ErrorKind,
    device::{Access, Array},
    layout::{Layout, checked_sizes},
};
use pyo3::{exceptions::PyValueError, prelude::*};
use std::{any::Any, ptr::NonNull, sync::OnceLock};

/// Keeps a tensor's memory alive.
#[pyclass(frozen, module = "tenshape", name = "Memory")]
struct MemoryOwner {
    _owner: Box<dyn Any + Send + Sync>,
}

/// The Python object that keeps some memory alive.
pub(super) struct Keeper {
    pub(super) object: Py<PyAny>,
    /// Whether Python may write to the memory.
    pub(super) writable: bool,
}

impl Keeper {
    /// Hands `owner` to Python, which drops it on a thread that is attached to the interpreter.
    pub(super) fn holding(py: Python<'_>, owner: impl Any + Send + Sync, writable: bool) -> PyResult<Self> {
        Ok(Self { object: Py::new(py, MemoryOwner { _owner: Box::new(owner) })?.into_any(), writable })
    }

    /// The keeper for an exported `array`. It holds a reference, so a tensor that shares the buffer copies on write.
    pub(super) fn of(py: Python<'_>, mut array: Array) -> PyResult<Self> {
        let is_distinct = array.layout().is_non_overlapping();
        if let Some(shared @ Shared { keeper: Self { object, writable }, .. }) = array.keeper() {
            if !shared.borrow(py)? {
                return Err(PyValueError::new_err(ALREADY_BORROWED));
            }
            // Reuse the same object, so that round trips do not build a chain of keepers.
            return Ok(Self { object: object.clone_ref(py), writable: *writable && is_distinct });
        }
        let writable = is_distinct && array.is_unshared();
        Self::holding(py, array, writable)
    }
}

const ALREADY_BORROWED: &str = "the array is already borrowed, by another tensor that writes to it or by a \
                                `PyReadonlyArray` or `PyReadwriteArray`; drop that first, or pass a copy";

/// The keeper and the borrow of a foreign array.
struct Shared {
    keeper: Keeper,
    extent: Option<Extent>,
    usage: Usage,
    /// Taken as soon as there is a NumPy array over the memory.
    borrow: OnceLock<Py<Borrow>>,
}

impl Shared {
    fn new(keeper: Keeper, start: NonNull<u8>, layout: &Layout, dtype: DType, usage: Usage) -> Self {
        let extent = (layout.numel() > 0).then(|| Extent::new(start.as_ptr(), layout, dtype));
        Self { keeper, extent, usage, borrow: OnceLock::new() }
    }

    /// Takes rust-numpy's flags, unless they are held already. Returns false if another borrow conflicts.
    fn borrow(&self, py: Python<'_>) -> PyResult<bool> {
        let (Some(extent), None) = (self.extent, self.borrow.get()) else { return Ok(true) };
        if let Some(borrow) = Borrow::new(self.keeper.object.bind(py), extent, self.usage)? {
            _ = self.borrow.set(borrow);
        }
        Ok(self.borrow.get().is_some())
    }
}

/// Makes `array` write through to memory that can be exported to Python.
pub(super) fn share(py: Python<'_>, array: &mut Array) -> PyResult<()> {
    if array.writes_through() {
        return Ok(());
    }
    array.make_exclusive()?;
    let start = NonNull::new(array.start()).expect("a buffer is never at 0");
    let layout = array.layout().shifted(-array.layout().offset());
    let shared = Shared::new(Keeper::holding(py, array.clone(), true)?, start, &layout, array.dtype(), Usage::Exports);
    // SAFETY: the keeper holds the only other reference to the buffer, and never reads it. The layout does not overlap.
    *array = unsafe { Array::foreign(start, layout, (array.dtype(), array.device()), Access::WriteThrough, shared) };
    Ok(())
}

/// An array to import, as Python describes it.
pub(super) struct PythonArray {
    pub(super) start: *mut u8,
    pub(super) dtype: DType,
    pub(super) device: Device,
    pub(super) sizes: Vec<usize>,
    /// In elements.
    pub(super) strides: Vec<isize>,
    pub(super) keeper: Keeper,
    /// Whether the keeper's object is a NumPy array, which other Rust code may borrow.
    pub(super) is_numpy: bool,
}

impl PythonArray {
    /// # Safety
    /// While the keeper lives, the sizes and strides must reach only elements of the dtype, in native byte order.
    pub(super) unsafe fn accept(self, py: Python<'_>, request: Request) -> PyResult<DynTensor> {
        let Self { start, dtype, device, sizes, strides, keeper, is_numpy } = self;
        let refuse = |cause| Err(request.refuse(ErrorKind::Value, cause));
        let sizes = checked_sizes(&sizes).map_err(|error| error.in_op(request.op, []))?;
        let (layout, is_shared) = (Layout::imported(sizes, &strides), request.access == Access::WriteThrough);
        if is_shared && !keeper.writable {
            return refuse("the array is read-only; to read it, take it as an argument or with `extract`");
        }
        if layout.numel() == 0 {
            return Ok(DynTensor::zeros(&sizes, dtype, device)?);
        }
        let Some(start) = NonNull::new(start).filter(|start| start.addr().get() % dtype.to_real().itemsize() == 0)
        else {
            return refuse("the array's address is null or unaligned; pass a copy");
        };
        if is_shared && !layout.is_non_overlapping() {
            return refuse("the array's elements overlap in memory, so it cannot be written; pass a copy");
        }
        let shared = Shared::new(keeper, start, &layout, dtype, if is_shared { Usage::Writes } else { Usage::Reads });
        if is_numpy && !shared.borrow(py)? {
            return refuse(ALREADY_BORROWED);
        }
        if dtype == DType::Bool {
            // SAFETY: the caller's promise, any byte is a `u8`, and `shared` outlives this array.
            let bytes = unsafe { Array::foreign(start, layout, (DType::U8, device), Access::ReadOnly, ()) };
            // NumPy treats any non-zero byte as true, but a Rust `bool` above 1 is undefined behaviour.
            if DynTensor::untracked(bytes.view(Layout::unexpanded)).amax()?.item::<u8>()? > 1 {
                if is_shared {
                    return refuse("the bool array holds bytes other than 0 and 1; pass `array != 0`");
                }
                return Ok(DynTensor::untracked(bytes.cast(DType::Bool)?));
            }
        }
        // SAFETY: the caller's promise, and the checks above. Python's side must not write during an op, which is
        // the rule for all code that uses NumPy's memory.
        Ok(DynTensor::untracked(unsafe { Array::foreign(start, layout, (dtype, device), request.access, shared) }))
    }
}
