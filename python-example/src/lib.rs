//! A Python extension written with tenshape. Build it with `maturin develop`.

mod probes;

use pyo3::prelude::*;

#[pymodule]
mod tenshape_example {
    use pyo3::prelude::*;
    use tenshape::prelude::*;

    #[pymodule_export]
    use crate::probes::probes;

    dims!(Batch);

    type Points = Tensor<shape![Batch, 3], f64>;

    /// The points, moved so that their mean is the origin.
    #[pyfunction]
    fn centred(points: Points) -> Points {
        &points - points.mean_dim::<0>()
    }

    /// Scales each point to length 1, in the caller's own array.
    #[pyfunction]
    fn normalize_(array: &Bound<'_, PyAny>) -> PyResult<()> {
        let mut points = Points::from_numpy(array)?;
        points /= points.square().sum_keepdim::<1>().sqrt();
        Ok(())
    }

    /// The force on each point in the potential `|x|⁴`. Other Python threads run meanwhile.
    #[pyfunction]
    fn forces(py: Python<'_>, mut points: Points) -> Points {
        py.detach(|| {
            points.requires_grad_(true);
            points.square().sum_dim::<1>().square().sum().backward();
            -points.grad().expect("the potential depends on the points")
        })
    }

    /// Particles whose positions live in Rust, and can be read and written from Python.
    #[pyclass]
    struct Particles {
        positions: Points,
    }

    #[pymethods]
    impl Particles {
        #[new]
        fn new(count: usize) -> PyResult<Self> {
            // The untyped call turns a count that is too large into a `MemoryError`.
            Ok(Self { positions: DynTensor::zeros(&[count, 3], DType::F64, Device::Cpu)?.typed()? })
        }

        /// The positions themselves, as a NumPy array.
        fn numpy<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
            Ok(self.positions.numpy(py)?.into_any())
        }

        /// The positions themselves, for `torch.from_dlpack`.
        fn dlpack<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
            self.positions.dlpack(py)
        }

        fn shift(&mut self, offset: Tensor<shape![3], f64>) {
            self.positions += offset;
        }

        fn centre(&self) -> Tensor<shape![3], f64> {
            self.positions.mean_dim::<0>()
        }
    }
}
