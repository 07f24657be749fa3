//! Linear algebra: what the small cases from PyTorch cannot show.

mod bad_input;
mod factors;
mod gradients;
mod shapes;

use tenshape::{Generator, Result, prelude::*};

/// Seeded, with elements between -1 and 1.
fn random(sizes: &[usize], dtype: DType) -> Result<DynTensor> {
    let mut generator = Generator::new(sizes.iter().sum::<usize>() as u64);
    (generator.scope(|| DynTensor::rand(sizes, DType::F64, Device::Cpu))? * 2)?.sub(1)?.to_dtype(dtype)
}

fn eye_like(x: &DynTensor, n: usize) -> Result<DynTensor> {
    DynTensor::eye(n, n, x.dtype(), Device::Cpu)
}

fn transposed(x: &DynTensor) -> Result<DynTensor> {
    x.transpose(-2, -1)
}

fn symmetric(x: &DynTensor) -> Result<DynTensor> {
    (x * 0.5)? + (transposed(x)? * 0.5)?
}

fn positive_definite(x: &DynTensor) -> Result<DynTensor> {
    x.matmul(&transposed(x)?)? + eye_like(x, x.size()[x.ndim() - 2])?
}

/// `left diag(values) right`
fn product(left: &DynTensor, values: &DynTensor, right: &DynTensor) -> Result<DynTensor> {
    (left * values.unsqueeze(-2)?)?.matmul(right)
}

/// They may differ by `ulps` of the largest expected element.
#[track_caller]
fn assert_close(what: &str, found: &DynTensor, expected: &DynTensor, ulps: f64) {
    let largest = |x: &DynTensor| x.to_dtype(DType::F64).unwrap().abs().unwrap().amax().unwrap().item::<f64>().unwrap();
    let epsilon = if found.dtype() == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let (error, unit) = (largest(&(found - expected).unwrap()), epsilon * largest(expected));
    assert!(error <= ulps * unit, "{what} of {} {:?} is off by {} ulps", found.dtype(), found.size(), error / unit);
}
