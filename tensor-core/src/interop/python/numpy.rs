//! NumPy's arrays, through its C API.

use super::{
    Request,
    memory::{Keeper, PythonArray},
    python_name,
};
use crate::{
    DType, DynTensor, ErrorKind, Result,
    device::{Access, Array},
    dyn_tensor::in_op,
    error::ensure,
};
use numpy::{
    PY_ARRAY_API, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods,
    npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes},
};
use pyo3::{intern, prelude::*, sync::PyOnceLock};
use std::{iter, ptr};

/// Call this before using the `numpy` crate, which panics if NumPy is not installed.
fn check_installed(py: Python<'_>) -> PyResult<()> {
    static IMPORTED: PyOnceLock<()> = PyOnceLock::new();
    IMPORTED.get_or_try_init(py, || py.import("numpy").map(drop)).copied()
}

pub(super) fn is_array(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let has_flags = object.get_type().hasattr(intern!(object.py(), "__array_struct__"))?;
    Ok(has_flags && check_installed(object.py()).is_ok() && object.is_instance_of::<PyUntypedArray>())
}

pub(super) fn import(object: &Bound<'_, PyAny>, request: Request) -> PyResult<DynTensor> {
    if !is_array(object)? {
        return Err(request.wrong_type("a NumPy array", object));
    }
    let array = object.cast::<PyUntypedArray>()?;
    let descr = array.dtype();
    let found = match (descr.kind(), descr.itemsize()) {
        (b'f', 2) => Some(DType::F16),
        (b'f', 4) => Some(DType::F32),
        (b'f', 8) => Some(DType::F64),
        (b'i', 4) => Some(DType::I32),
        (b'i', 8) => Some(DType::I64),
        (b'u', 1) => Some(DType::U8),
        (b'b', 1) => Some(DType::Bool),
        (b'c', 8) => Some(DType::ComplexF32),
        (b'c', 16) => Some(DType::ComplexF64),
        _ => None,
    };
    // Other packages define dtypes of these kinds too, such as 8-bit and 16-bit floats.
    let found = found.filter(|_| descr.num() < npyffi::NPY_TYPES::NPY_USERDEF as i32);
    let dtype = request.check_dtype(found, || descr.to_string())?;

    // SAFETY: `array` is a live NumPy array.
    let (start, flags) = unsafe {
        let fields = &*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr());
        (fields.data.cast::<u8>(), fields.flags)
    };
    let (sizes, itemsize) = (array.shape().to_vec(), dtype.itemsize() as isize);
    let steps_evenly = sizes.iter().zip(array.strides()).all(|(&size, stride)| size <= 1 || stride % itemsize == 0);
    let is_aligned = sizes.contains(&0) || (steps_evenly && start.addr() % dtype.to_real().itemsize() == 0);
    let is_swapped = descr.is_native_byteorder() == Some(false);
    if is_swapped || !is_aligned {
        if request.access == Access::WriteThrough {
            let fault = if is_swapped { "byte-swapped" } else { "unaligned" };
            return Err(request.refuse(ErrorKind::Value, format!("the array is {fault}, so it cannot be shared")));
        }
        let copy = object.py().import("numpy")?.call_method1("array", (array, python_name(dtype)))?;
        return import(&copy, request);
    }
    let strides = array.strides().iter().map(|stride| stride / itemsize).collect();
    let keeper = Keeper { object: object.clone().unbind(), writable: flags & NPY_ARRAY_WRITEABLE != 0 };
    // SAFETY: the array describes its own memory, in native order, and NumPy keeps that while the array is referred to.
    unsafe {
        PythonArray { device: crate::Device::Cpu, start, dtype, sizes, strides, keeper, is_numpy: true }
            .accept(object.py(), request)
    }
}

pub(super) fn check_exportable(op: &'static str, tensor: &DynTensor) -> Result<()> {
    in_op(op, &[tensor], || {
        ensure!(tensor.dtype() != DType::BF16, DType, "NumPy has no bf16; convert with `to_dtype`");
        tensor.check_shareable()
    })
}

/// A NumPy array over the elements of `array`, which is in main memory.
pub(super) fn export(py: Python<'_>, array: Array) -> PyResult<Bound<'_, PyUntypedArray>> {
    check_installed(py)?;
    let (descr, start) = (PyArrayDescr::new(py, python_name(array.dtype()))?, array.start());
    let itemsize = array.dtype().itemsize() as isize;
    let sizes: Vec<isize> = array.sizes().iter().map(|&size| size as isize).collect();
    // Only the stride of an axis that is never stepped along can overflow.
    let strides: Vec<isize> =
        array.layout().strides().iter().map(|stride| stride.checked_mul(itemsize).unwrap_or(0)).collect();
    let Keeper { object, writable } = Keeper::of(py, array)?;
    // SAFETY: the sizes and strides describe the memory at `start`, which the keeper's object keeps alive.
    unsafe { new_array(object.into_bound(py), descr, start, &sizes, &strides, writable) }
}

/// The last object in an array's chain of bases. rust-numpy uses it to tell whether arrays share memory.
pub(super) fn base_of<'py>(object: &Bound<'py, PyAny>) -> Bound<'py, PyAny> {
    let next = |object: &Bound<'py, PyAny>| {
        let array = object.cast::<PyUntypedArray>().ok()?;
        // SAFETY: `array` is a live NumPy array, whose base is null or a live object.
        unsafe {
            Bound::from_borrowed_ptr_or_opt(object.py(), (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).base)
        }
    };
    iter::successors(Some(object.clone()), next).last().expect("it starts with one")
}

/// Makes a NumPy array over memory that `base` owns. `strides` are in bytes.
///
/// # Safety
/// `base` must keep alive the elements that the other arguments describe. There must be one stride for each size.
pub(super) unsafe fn new_array<'py>(
    base: Bound<'py, PyAny>,
    descr: Bound<'py, PyArrayDescr>,
    start: *mut u8,
    sizes: &[isize],
    strides: &[isize],
    writable: bool,
) -> PyResult<Bound<'py, PyUntypedArray>> {
    let py = base.py();
    // SAFETY: the caller's promise, and NumPy only reads the sizes and strides. Both calls take over the reference
    // that they are given, even if they fail.
    unsafe {
        let made = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            descr.into_dtype_ptr(),
            sizes.len() as i32,
            sizes.as_ptr().cast_mut(),
            strides.as_ptr().cast_mut(),
            start.cast(),
            if writable { NPY_ARRAY_WRITEABLE } else { 0 },
            ptr::null_mut(),
        );
        let made = Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked::<PyUntypedArray>();
        match PY_ARRAY_API.PyArray_SetBaseObject(py, made.as_array_ptr(), base.into_ptr()) {
            0 => Ok(made),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
