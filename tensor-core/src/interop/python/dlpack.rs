//! DLPack, for PyTorch and the other array libraries. `dlpark` handles the capsules and both of their versions.

use super::{
    Request,
    memory::{Keeper, PythonArray},
    python_name, streams,
};
use crate::{
    DType, Device, DynTensor, ErrorKind,
    device::{Access, Array, Sharing},
};
use dlpark::{
    DlpackFlags, Managed, ManagedTensorBase,
    ffi::{
        DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned,
        DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION,
    },
    metadata::Dynamic,
    python::{ExportAbi, ExportRequest, ImportedDlpack},
};
use pyo3::{
    IntoPyObjectExt,
    exceptions::{PyBufferError, PyTypeError},
    ffi, intern,
    prelude::*,
    types::{PyCapsule, PyDict},
};
use std::{fmt::Display, mem, ptr};

const DTYPES: [(DType, DLDataType); 10] = [
    (DType::F32, DLDataType::F32),
    (DType::F64, DLDataType::F64),
    (DType::F16, DLDataType::F16),
    (DType::BF16, DLDataType::BF16),
    (DType::I64, DLDataType::I64),
    (DType::I32, DLDataType::I32),
    (DType::U8, DLDataType::U8),
    (DType::Bool, DLDataType::BOOL),
    (DType::ComplexF32, DLDataType::C64),
    (DType::ComplexF64, DLDataType::C128),
];

fn invalid(error: impl Display) -> PyErr {
    PyBufferError::new_err(error.to_string())
}

pub(super) fn import(object: &Bound<'_, PyAny>, request: Request) -> PyResult<DynTensor> {
    let managed = dlpark::python::from_dlpack(capsule_of(object, request)?.as_borrowed(), None, None)?;
    let tensor = managed.validate().map_err(invalid)?;
    let DLDevice { device_type, device_id } = tensor.device();
    let device = match (device_type, usize::try_from(device_id)) {
        // Pinned memory is main memory too.
        (DLDeviceType::CPU | DLDeviceType::CUDAHOST | DLDeviceType::ROCMHOST, _) => Device::Cpu,
        (DLDeviceType::CUDA, Ok(number)) => Device::Cuda(number),
        _ => {
            let cause = format!("the tensor is on DLPack device type {}; move it to the CPU or CUDA", device_type.0);
            return Err(request.refuse(ErrorKind::Device, cause));
        }
    };
    device.check_available().map_err(|error| error.in_op(request.op, []))?;
    let found = DTYPES.iter().find(|(_, theirs)| theirs.matches(tensor.dtype())).map(|&(ours, _)| ours);
    let dtype =
        request.check_dtype(found, || found.map_or_else(|| name_of(tensor.dtype()), |d| python_name(d).into()))?;
    let sizes = tensor.shape().iter().map(|&size| size.try_into()).collect::<Result<_, _>>().map_err(invalid)?;
    let strides = tensor.strides_or_compact().map_err(invalid)?;
    let strides = strides.iter().map(|&stride| stride.try_into()).collect::<Result<_, _>>().map_err(invalid)?;
    let offset = usize::try_from(tensor.byte_offset()).map_err(invalid)?;
    let start = tensor.data_ptr().cast::<u8>().cast_mut().wrapping_add(offset);
    let writable = match &managed {
        // A write to a copy would never reach the producer.
        ImportedDlpack::Versioned(_) => !managed.flags().intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED),
        // Before DLPack 1.0 a producer cannot mark memory as writable, so NumPy treats it as read-only, and so do we. A
        // bare capsule, which NumPy does not accept, is written to, as in PyTorch.
        ImportedDlpack::Legacy(_) => request.access == Access::WriteThrough && object.is_instance_of::<PyCapsule>(),
    };
    if !writable && request.access == Access::WriteThrough && matches!(managed, ImportedDlpack::Legacy(_)) {
        let cause = "the tensor is read-only, as is any from before DLPack 1.0; to read it, take it as an argument";
        return Err(request.refuse(ErrorKind::Value, cause));
    }
    let sharing = number_of(device).map(|number| streams::share_with_producer(object, number)).transpose()?;
    let keeper = Keeper::holding(object.py(), (sharing, managed), writable)?;
    // SAFETY: DLPack has the producer keep the memory that it describes until the deleter runs, which the keeper does.
    unsafe {
        PythonArray { start, dtype, device, sizes, strides, keeper, is_numpy: false }.accept(object.py(), request)
    }
}

/// Gets a capsule by calling `__dlpack__`. `dlpark` would prefer a C API that skips the producer's checks, such as
/// PyTorch's check for a tensor that requires a gradient.
fn capsule_of<'py>(object: &Bound<'py, PyAny>, request: Request) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    if object.is_instance_of::<PyCapsule>() {
        return Ok(object.clone());
    }
    let Some(export) = object.getattr_opt(intern!(py, "__dlpack__"))? else {
        return Err(request.wrong_type("a DLPack tensor", object));
    };
    // PyTorch exports such a view without its sign.
    if let Some(is_neg) = object.getattr_opt(intern!(py, "is_neg"))?
        && is_neg.call0()?.is_truthy()?
    {
        return Err(request.refuse(ErrorKind::Value, "the tensor is a lazily negated view; call `resolve_neg` first"));
    }
    let options = PyDict::new(py);
    if let Some(stream) = streams::stream_for(object, request.op)? {
        options.set_item(intern!(py, "stream"), stream)?;
    }
    options.set_item(intern!(py, "max_version"), (DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION))?;
    match export.call((), Some(&options)) {
        // A producer from before DLPack 1.0.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            options.del_item(intern!(py, "max_version"))?;
            export.call((), Some(&options))
        }
        capsule => capsule,
    }
}

fn number_of(device: Device) -> Option<usize> {
    if let Device::Cuda(number) = device { Some(number) } else { None }
}

fn device_of(array: &Array) -> DLDevice {
    number_of(array.device()).map_or(DLDevice::CPU, |number| DLDevice::cuda(number as i32))
}

fn name_of(DLDataType { code, bits, lanes }: DLDataType) -> String {
    let kinds = [(DLDataTypeCode::INT, "int"), (DLDataTypeCode::UINT, "uint"), (DLDataTypeCode::COMPLEX, "complex")];
    match kinds.iter().find(|(known, _)| *known == code && lanes == 1) {
        Some((_, kind)) => format!("{kind}{bits}"),
        None => format!("DLPack type {} with {lanes} × {bits} bits", code.0),
    }
}

/// Exports `array`, which must be in memory that Python may write.
pub(super) fn export(py: Python<'_>, array: Array) -> PyResult<Bound<'_, PyAny>> {
    Exporter(array).into_bound_py_any(py)
}

/// A tensor's memory, for `numpy.from_dlpack`, `torch.from_dlpack` and the like.
#[pyclass(frozen, module = "tenshape", name = "DLPackTensor")]
struct Exporter(Array);

#[pymethods]
impl Exporter {
    fn __dlpack_device__(&self) -> (u32, i32) {
        device_of(&self.0).into()
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let request = ExportRequest::parse(stream, max_version, dl_device, copy)?;
        let (device, gpu) = (self.0.device(), number_of(self.0.device()));
        if request.device().is_some_and(|wanted| wanted != device_of(&self.0)) {
            return Err(invalid(format!("the tensor is on {device}, and is not exported to another device")));
        }
        if stream.is_some() && gpu.is_none() {
            return Err(invalid("the tensor is on the CPU, so it takes no stream"));
        }
        let (array, flags) = match copy {
            Some(true) => (self.0.snapshot()?, DlpackFlags::IS_COPIED),
            _ => (self.0.clone(), DlpackFlags::empty()),
        };
        let sharing = gpu.map(|number| streams::share_with_consumer(request.cuda_stream()?, number)).transpose()?;
        match request.abi() {
            ExportAbi::Versioned => describe::<DLManagedTensorVersioned>(array, sharing, flags)?.into_pyobject(py),
            ExportAbi::Legacy => describe::<DLManagedTensor>(array, sharing, flags)?.into_pyobject(py),
        }
    }
}

/// The array behind a capsule, which the consumer may release on any thread, attached to the interpreter or not.
struct ExportedArray(Option<(Option<Sharing>, Array)>);

impl Drop for ExportedArray {
    fn drop(&mut self) {
        // pyo3 tracks whether a thread is attached, but PyTorch detaches without telling it when freeing a tensor. So
        // acquire the GIL through Python's own API, as NumPy's deleter does.
        // SAFETY: the calls are paired, and are allowed on any thread while the interpreter runs.
        unsafe {
            if ffi::Py_IsInitialized() == 0 {
                return mem::forget(self.0.take());
            }
            let state = ffi::PyGILState_Ensure();
            Python::try_attach(|_| self.0 = None);
            ffi::PyGILState_Release(state);
        }
    }
}

fn describe<M: ManagedTensorBase>(array: Array, sharing: Option<Sharing>, flags: DlpackFlags) -> PyResult<Managed<M>> {
    let (layout, device) = (*array.layout(), device_of(&array));
    // An empty array on a GPU has no address there.
    let start = if sharing.is_some() && array.numel() == 0 { ptr::null_mut() } else { array.start() };
    let &(_, dtype) = DTYPES.iter().find(|(ours, _)| *ours == array.dtype()).expect("DLPack has every dtype");
    let prepared = Dynamic::new(&layout.sizes()[..], &layout.strides()[..]).prepare_as::<M>().map_err(invalid)?;
    let mut tensor = prepared.initialize(Box::new(ExportedArray(Some((sharing, array)))));
    tensor.set_data(start.cast()).set_dtype(dtype).set_device(device);
    // SAFETY: the description is that of `array`, which it owns, and which is a new copy if `flags` say so.
    unsafe {
        tensor.set_flags_unchecked(flags);
        Ok(tensor.finish())
    }
}
