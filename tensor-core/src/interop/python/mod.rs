//! Tensors as the arguments and results of pyo3 functions, and the calls that share memory for writing.
//!
//! A Python object keeps all shared memory alive, whichever side allocated it. pyo3 releases such an object on any
//! thread without waiting for the interpreter, so dropping a tensor cannot deadlock.

mod borrow;
mod dlpack;
mod memory;
mod numpy;
mod streams;

use crate::{
    DType, DynTensor, Element, Error, ErrorKind, Shape, Tensor, autograd::tensors::sealed::Single, device::Access,
    dyn_tensor::in_op, seal::Seal,
};
use ::numpy::PyUntypedArray;
use pyo3::{
    exceptions::{PyIndexError, PyMemoryError, PyOSError, PyRuntimeError, PyTypeError, PyValueError},
    intern,
    prelude::*,
};

/// Lets `?` raise the exception that PyTorch or NumPy would.
impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error.kind() {
            ErrorKind::Shape | ErrorKind::Value | ErrorKind::Format | ErrorKind::Unsupported => {
                PyValueError::new_err(message)
            }
            ErrorKind::DType => PyTypeError::new_err(message),
            ErrorKind::Index => PyIndexError::new_err(message),
            ErrorKind::Device | ErrorKind::Autograd | ErrorKind::Vmap | ErrorKind::Distributed => {
                PyRuntimeError::new_err(message)
            }
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            ErrorKind::Io => PyOSError::new_err(message),
        }
    }
}

/// The caller's requirements for an imported array.
#[derive(Clone, Copy)]
struct Request {
    op: &'static str,
    access: Access,
    dtype: Option<DType>,
}

impl Request {
    fn argument(dtype: Option<DType>) -> Self {
        Self { op: "extract", access: Access::ReadOnly, dtype }
    }

    fn sharing(op: &'static str, dtype: Option<DType>) -> Self {
        Self { op, access: Access::WriteThrough, dtype }
    }

    fn refuse(self, kind: ErrorKind, cause: impl Into<String>) -> PyErr {
        Error::new(kind, cause).in_op(self.op, []).into()
    }

    /// Checks the dtype `found`, which is `None` if tensors do not support it. `name` returns its name in Python.
    fn check_dtype(self, found: Option<DType>, name: impl FnOnce() -> String) -> PyResult<DType> {
        found.filter(|&found| self.dtype.is_none_or(|wanted| wanted == found)).ok_or_else(|| {
            let all = "float32, float64, float16, bfloat16, int64, int32, uint8 or bool";
            let expected = self.dtype.map_or(all, python_name);
            self.refuse(ErrorKind::DType, format!("expected dtype {expected}, found {}", name()))
        })
    }

    fn wrong_type(self, expected: &str, object: &Bound<'_, PyAny>) -> PyErr {
        let found = object.get_type().fully_qualified_name().map_or_else(|_| "?".into(), |name| name.to_string());
        self.refuse(ErrorKind::DType, format!("expected {expected}, found {found}"))
    }

    fn typed<S: Shape, T: Element>(self, tensor: DynTensor) -> PyResult<Tensor<S, T>> {
        Ok(Tensor::checked(self.op, tensor)?)
    }

    /// Imports through DLPack. A NumPy array is imported directly instead, so that rust-numpy's flags cover it.
    fn import_dlpack(self, object: &Bound<'_, PyAny>) -> PyResult<DynTensor> {
        if numpy::is_array(object)? { numpy::import(object, self) } else { dlpack::import(object, self) }
    }

    fn import_any(self, object: &Bound<'_, PyAny>) -> PyResult<DynTensor> {
        // This order means that a program that uses only PyTorch never needs NumPy.
        if numpy::is_array(object)? {
            numpy::import(object, self)
        } else if object.hasattr(intern!(object.py(), "__dlpack__"))? {
            dlpack::import(object, self)
        } else {
            Err(self.wrong_type("a NumPy array or a DLPack tensor", object))
        }
    }
}

fn python_name(dtype: DType) -> &'static str {
    match dtype {
        DType::F32 => "float32",
        DType::F64 => "float64",
        DType::F16 => "float16",
        DType::BF16 => "bfloat16",
        DType::I64 => "int64",
        DType::I32 => "int32",
        DType::U8 => "uint8",
        DType::Bool => "bool",
        DType::ComplexF32 => "complex64",
        DType::ComplexF64 => "complex128",
    }
}

/// Works as it does for [`Tensor`], and accepts any shape and dtype.
impl FromPyObject<'_, '_> for DynTensor {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Request::argument(None).import_any(&object)
    }
}

/// A tensor argument reads a NumPy array or a DLPack tensor without copying it. Writing to the tensor copies it first,
/// so the caller's array never changes. A wrong shape raises `ValueError`, and a wrong dtype `TypeError`.
///
/// An array is copied if it is byte-swapped or unaligned, or has bools other than 0 and 1. While the tensor reads a
/// NumPy array, it borrows the array as rust-numpy's `PyReadonlyArray` would.
///
/// ```
/// use pyo3::prelude::*;
/// use tenshape::prelude::*;
///
/// dims!(Batch);
///
/// #[pyfunction]
/// fn lengths(points: Tensor<shape![Batch, 3], f64>) -> Tensor<shape![Batch], f64> {
///     points.square().sum_dim::<1>().sqrt()
/// }
/// ```
impl<S: Shape, T: Element> FromPyObject<'_, '_> for Tensor<S, T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let request = Request::argument(Some(T::DTYPE));
        request.typed(request.import_any(&object)?)
    }
}

/// Works as it does for [`Tensor`].
impl<'py> IntoPyObject<'py> for DynTensor {
    type Target = PyUntypedArray;
    type Output = Bound<'py, PyUntypedArray>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        numpy::check_exportable("into_pyobject", &self)?;
        numpy::export(py, self.array)
    }
}

/// A returned tensor becomes a NumPy array, with no copy. A tensor that requires a gradient must be detached first.
/// For one on a GPU, return [`dlpack`](Tensor::dlpack) instead.
///
/// The array is read-only if another tensor still shares the buffer, if its elements overlap, or if it is a view of a
/// read-only array.
impl<'py, S: Shape, T: Element> IntoPyObject<'py> for Tensor<S, T> {
    type Target = PyUntypedArray;
    type Output = Bound<'py, PyUntypedArray>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        self.into_dyn().into_pyobject(py)
    }
}

impl DynTensor {
    /// Like [`Tensor::from_numpy`], with any shape and dtype.
    pub fn from_numpy(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        numpy::import(array, Request::sharing("from_numpy", None))
    }

    /// Like [`Tensor::from_dlpack`], with any shape and dtype.
    pub fn from_dlpack(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        Request::sharing("from_dlpack", None).import_dlpack(object)
    }

    /// The untyped form of [`Tensor::numpy`].
    pub fn numpy<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyUntypedArray>> {
        numpy::check_exportable("numpy", self)?;
        memory::share(py, &mut self.array)?;
        numpy::export(py, self.array.clone())
    }

    /// The untyped form of [`Tensor::dlpack`].
    #[doc(alias = "to_dlpack")]
    pub fn dlpack<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        in_op("dlpack", &[self], || self.check_detached())?;
        // PyTorch does not support negative strides, so copy a flipped tensor unless its memory is already shared.
        if !self.array.writes_through() && self.stride().iter().any(|&stride| stride < 0) {
            self.array.make_writable()?;
        }
        memory::share(py, &mut self.array)?;
        dlpack::export(py, self.array.clone())
    }
}

impl<S: Shape, T: Element> Tensor<S, T> {
    /// Shares a NumPy array's memory for writing: in-place ops on the tensor change the array, and vice versa.
    ///
    /// Only this tensor writes to the array. Its views see later changes, but writing to a view copies it first. Its
    /// clones, and the values that autograd saves for backward, are copies. As with any NumPy array, one thread must
    /// not write while another reads.
    ///
    /// It is an error if the array is read-only, byte-swapped or unaligned, or if its elements overlap.
    ///
    /// Until the tensor and its views are dropped, it borrows the array as rust-numpy's `PyReadwriteArray` would. So it
    /// is also an error if the array is borrowed through rust-numpy, or if another call has shared the same elements.
    ///
    /// ```
    /// # use pyo3::prelude::*;
    /// # use tenshape::prelude::*;
    /// #[pyfunction]
    /// fn halve(array: &Bound<'_, PyAny>) -> PyResult<()> {
    ///     Tensor::<shape![usize], f64>::from_numpy(array)?.mul_(0.5);
    ///     Ok(())
    /// }
    /// ```
    pub fn from_numpy(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let request = Request::sharing("from_numpy", Some(T::DTYPE));
        request.typed(numpy::import(array, request)?)
    }

    /// Like [`from_numpy`](Self::from_numpy), for a DLPack capsule or any object with `__dlpack__`, on the CPU or
    /// an NVIDIA GPU.
    ///
    /// An object whose `__dlpack__` predates DLPack 1.0 is read-only, as in NumPy, so passing one is an error.
    ///
    /// ```
    /// # use pyo3::prelude::*;
    /// # use tenshape::prelude::*;
    /// #[pyfunction]
    /// fn clear(tensor: &Bound<'_, PyAny>) -> PyResult<()> {
    ///     Tensor::<shape![usize, usize], bf16>::from_dlpack(tensor)?.zero_();
    ///     Ok(())
    /// }
    /// ```
    pub fn from_dlpack(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let request = Request::sharing("from_dlpack", Some(T::DTYPE));
        request.typed(request.import_dlpack(object)?)
    }

    /// Returns a writable NumPy array over this tensor's memory. From then on the memory is shared, as after
    /// [`from_numpy`](Self::from_numpy). If another tensor shares the buffer, it is copied first. rust-numpy cannot
    /// borrow the array while this tensor can write to it.
    ///
    /// ```
    /// # use pyo3::prelude::*;
    /// # use tenshape::prelude::*;
    /// #[pyclass]
    /// struct Grid(Tensor<shape![64, 64]>);
    ///
    /// #[pymethods]
    /// impl Grid {
    ///     fn cells<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
    ///         Ok(self.0.numpy(py)?.into_any())
    ///     }
    /// }
    /// ```
    pub fn numpy<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyUntypedArray>> {
        self.untyped_mut(Seal).numpy(py)
    }

    /// Like [`numpy`](Self::numpy), but returns an object for `torch.from_dlpack` or `numpy.from_dlpack`. It supports
    /// `bf16`, and tensors on a GPU.
    ///
    /// ```
    /// # use pyo3::prelude::*;
    /// # use tenshape::prelude::*;
    /// #[pyfunction]
    /// fn noise(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    ///     randn![4, 4, dtype = bf16].dlpack(py)
    /// }
    /// ```
    #[doc(alias = "to_dlpack")]
    pub fn dlpack<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.untyped_mut(Seal).dlpack(py)
    }
}
