//! Compares a result with PyTorch's, without the library's own comparisons.

use super::case::{Case, device, to_tensor};
use serde_json::Value;
use tenshape::{Complex, DType, Device, DynTensor};

pub fn compare(found: &DynTensor, expected: &Value, case: &Case) -> Result<(), String> {
    if found.device() != device() {
        return Err(format!("on {}, not on {}", found.device(), device()));
    }
    let found = &found.to(Device::Cpu).map_err(|error| error.to_string())?;
    let expected = &to_tensor(expected, Device::Cpu);
    let describe = |x: &DynTensor| format!("{} {:?}", x.dtype(), x.size());
    if describe(found) != describe(expected) {
        return Err(format!("{}, not {}", describe(found), describe(expected)));
    }
    if !found.dtype().is_floating_point() && !found.dtype().is_complex() {
        let values = |x: &DynTensor| x.to_dtype(DType::I64).unwrap().to_vec::<i64>().unwrap();
        return first_difference(values(found), values(expected), |found, expected| found == expected);
    }
    first_difference(floats(found), floats(expected), |found, expected| match expected.is_finite() {
        true => (found - expected).abs() <= case.atol + case.rtol * expected.abs(),
        false => found == expected || (found.is_nan() && expected.is_nan()),
    })
}

/// The elements, or the parts of complex ones in turn.
fn floats(x: &DynTensor) -> Vec<f64> {
    if !x.dtype().is_complex() {
        return x.to_dtype(DType::F64).unwrap().to_vec().unwrap();
    }
    let numbers = x.to_dtype(DType::ComplexF64).unwrap().to_vec::<Complex<f64>>().unwrap();
    numbers.iter().flat_map(|z| [z.re, z.im]).collect()
}

fn first_difference<T: Copy + std::fmt::Debug>(
    found: Vec<T>,
    expected: Vec<T>,
    agree: impl Fn(T, T) -> bool,
) -> Result<(), String> {
    match (0..found.len()).find(|&position| !agree(found[position], expected[position])) {
        Some(position) => Err(format!("element {position} is {:?}, not {:?}", found[position], expected[position])),
        None => Ok(()),
    }
}
