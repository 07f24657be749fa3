//! What the tests and the benchmark need in order to see Rust's side of a crossing.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod probes {
    use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn};
    use pyo3::prelude::*;
    use std::{collections::BTreeMap, path::PathBuf, thread};
    use tenshape::{io, prelude::*};

    /// A tensor that Rust keeps between calls.
    #[pyclass]
    struct Held(DynTensor);

    #[pymethods]
    impl Held {
        #[new]
        fn new(tensor: DynTensor) -> Self {
            Self(tensor)
        }

        #[staticmethod]
        fn from_numpy(array: &Bound<'_, PyAny>) -> PyResult<Self> {
            DynTensor::from_numpy(array).map(Self)
        }

        #[staticmethod]
        fn from_dlpack(object: &Bound<'_, PyAny>) -> PyResult<Self> {
            DynTensor::from_dlpack(object).map(Self)
        }

        fn address(&self) -> usize {
            self.0.data_ptr().addr()
        }

        fn values(&self) -> PyResult<Vec<f64>> {
            let reals = if self.0.dtype().is_complex() { &self.0.view_as_real()? } else { &self.0 };
            Ok(reals.to_dtype(DType::F64)?.to_vec()?)
        }

        fn clone(&self) -> Self {
            Self(self.0.clone())
        }

        fn to(&self, device: &str) -> PyResult<Self> {
            Ok(Self(self.0.to(device.parse()?)?))
        }

        /// Multiplies by 1 this many times, so that the result is still to come when this returns.
        fn delayed(&self, rounds: usize) -> PyResult<Self> {
            Ok(Self((0..rounds).try_fold(self.0.mul(1)?, |tensor, _| tensor * 1)?))
        }

        fn flip(&self) -> PyResult<Self> {
            Ok(Self(self.0.flip(&[0])?))
        }

        fn add_(&mut self, other: DynTensor) -> PyResult<()> {
            Ok(self.0.add_(other).map(drop)?)
        }

        fn requires_grad_(&mut self) -> PyResult<()> {
            Ok(self.0.requires_grad_(true).map(drop)?)
        }

        /// Returns the tensor, and goes on holding it.
        fn lend(&self) -> DynTensor {
            self.0.detach()
        }

        /// Returns the tensor, and holds it no longer.
        fn take(&mut self) -> DynTensor {
            std::mem::replace(&mut self.0, DynTensor::scalar(false))
        }

        fn numpy<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
            Ok(self.0.numpy(py)?.into_any())
        }

        fn dlpack<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
            self.0.dlpack(py)
        }

        /// This thread keeps the interpreter while it waits, so a drop that needed it would hang.
        fn drop_on_another_thread(&mut self) {
            let tensor = self.take();
            thread::spawn(|| drop(tensor)).join().expect("a drop does not panic");
        }
    }

    #[pyfunction]
    fn identity(tensor: DynTensor) -> DynTensor {
        tensor
    }

    /// How often the host has waited for the first GPU, or `None` if there is no GPU.
    #[pyfunction]
    fn gpu_waits() -> Option<u64> {
        cuda::activity(0).ok().map(|activity| activity.synchronizations)
    }

    /// Calls `action` while a graph of the first GPU is being captured.
    #[pyfunction]
    fn while_captured(action: &Bound<'_, PyAny>) -> PyResult<()> {
        cuda::Graph::new(Device::Cuda(0)).run(|| action.call0().map(drop))?
    }

    /// Calls `action` while rust-numpy lends the array for reading.
    #[pyfunction]
    fn while_read(_array: PyReadonlyArrayDyn<'_, f64>, action: &Bound<'_, PyAny>) -> PyResult<()> {
        action.call0().map(drop)
    }

    /// Calls `action` while rust-numpy lends the array for writing.
    #[pyfunction]
    fn while_written(_array: PyReadwriteArrayDyn<'_, f64>, action: &Bound<'_, PyAny>) -> PyResult<()> {
        action.call0().map(drop)
    }

    #[pyfunction]
    fn load_npy(path: PathBuf) -> PyResult<DynTensor> {
        Ok(DynTensor::load_npy(path)?)
    }

    #[pyfunction]
    fn save_npy(path: PathBuf, tensor: DynTensor) -> PyResult<()> {
        Ok(tensor.save_npy(path)?)
    }

    /// Reads an npz or safetensors file, as its suffix says.
    #[pyfunction]
    fn load_archive(path: PathBuf) -> PyResult<BTreeMap<String, Held>> {
        let is_npz = path.extension().is_some_and(|suffix| suffix == "npz");
        let archive = if is_npz { io::Archive::open_npz(path) } else { io::Archive::open_safetensors(path) };
        Ok(archive?.load_all()?.into_iter().map(|(name, tensor)| (name, Held(tensor))).collect())
    }

    #[pyfunction]
    fn load_one_safetensor(path: PathBuf, name: &str) -> PyResult<DynTensor> {
        Ok(io::Archive::open_safetensors(path)?.load_dyn(name)?)
    }

    #[pyfunction]
    fn save_npz(path: PathBuf, tensors: BTreeMap<String, DynTensor>, compressed: bool) -> PyResult<()> {
        Ok(if compressed { io::save_npz_compressed(path, tensors) } else { io::save_npz(path, tensors) }?)
    }

    #[pyfunction]
    fn save_safetensors(path: PathBuf, tensors: BTreeMap<String, DynTensor>) -> PyResult<()> {
        Ok(io::save_safetensors_with(path, tensors, [("format", "pt")])?)
    }
}
