//! Short ways to make tensors and to look inside them.

use std::sync::{Mutex, MutexGuard, PoisonError};
use tenshape::{__testing::InstructionSet, DType, Device, DynTensor, Element, Index, Result, set_num_threads};
use zerocopy::IntoBytes;

pub const CPU: Device = Device::Cpu;
pub const FLOATS: &[DType] = &[DType::F32, DType::F64, DType::F16, DType::BF16];
pub const NUMBERS: &[DType] = &[DType::F32, DType::F64, DType::F16, DType::BF16, DType::I64, DType::I32, DType::U8];
pub const ALL: &[DType] =
    &[DType::F32, DType::F64, DType::F16, DType::BF16, DType::I64, DType::I32, DType::U8, DType::Bool];

pub fn vector<T: Element>(values: &[T]) -> DynTensor {
    DynTensor::from_slice(values, &[values.len()]).unwrap()
}

pub fn shaped(values: &[f64], sizes: &[usize], dtype: DType, device: Device) -> DynTensor {
    DynTensor::from_slice(values, sizes).and_then(|x| x.to_dtype(dtype)?.to(device)).unwrap()
}

/// Multiples of 1/8 in `-1..1` with no pattern, which every float type holds and multiplies exactly.
pub fn eighths(sizes: &[usize], dtype: DType, device: Device) -> DynTensor {
    let count = sizes.iter().product();
    shaped(&list(count, |i| ((i * i + 7 * i + count) % 251 % 15) as f64 / 8.0 - 0.875), sizes, dtype, device)
}

pub fn ones(sizes: &[usize]) -> DynTensor {
    DynTensor::ones(sizes, DType::F32, CPU).unwrap()
}

pub fn tracked(mut tensor: DynTensor) -> DynTensor {
    tensor.requires_grad_(true).unwrap();
    tensor
}

pub fn leaf(values: &[f32]) -> DynTensor {
    tracked(vector(values))
}

pub fn values(tensor: &DynTensor) -> Vec<f64> {
    tensor.to_dtype(DType::F64).unwrap().to_vec().unwrap()
}

pub fn grad(tensor: &DynTensor) -> Vec<f64> {
    values(&tensor.grad().expect("a gradient"))
}

/// `(0..length).map(value).collect()`, at a fraction of what that costs when it is not optimised.
pub fn list<T: Clone + Default>(length: usize, value: impl Fn(usize) -> T) -> Vec<T> {
    let mut list = vec![T::default(); length];
    let (slots, mut position) = (&mut list[..], 0);
    while position < length {
        slots[position] = value(position);
        position += 1;
    }
    list
}

/// The values of a tensor of rank 3 in other layouts.
pub fn layouts(x: &DynTensor) -> Result<Vec<DynTensor>> {
    let stored_as = |order: &[isize], back: &[isize]| x.permute(order)?.contiguous()?.permute(back);
    let spaced = Index::Range { start: Some(1), end: None, step: 2 };
    Ok(vec![
        stored_as(&[0, 2, 1], &[0, 2, 1])?,
        stored_as(&[2, 0, 1], &[1, 2, 0])?,
        stored_as(&[1, 0, 2], &[1, 0, 2])?,
        x.flip(&[0, 2])?.contiguous()?.flip(&[0, 2])?,
        x.constant_pad_nd(&[1, 2, 2, 0], 1)?.narrow(2, 1, x.size()[2])?.narrow(1, 2, x.size()[1])?,
        x.constant_pad_nd(&[0, 0, 0, 0, 1, 0], 1)?.narrow(0, 1, x.size()[0])?,
        DynTensor::stack(&[&x.flip(&[1])?, x], -1)?.flatten(2, 3)?.slice(&[Index::Ellipsis, spaced])?,
    ])
}

/// Everything that two results must share to be identical. All NaNs count as one.
pub fn bits(tensor: &DynTensor) -> (DType, Vec<usize>, Vec<u64>) {
    let bits = match tensor.dtype() {
        DType::I64 => {
            let values = &tensor.to_vec::<i64>().unwrap()[..];
            list(values.len(), |i| values[i] as u64)
        }
        _ => {
            let values = &values(tensor)[..];
            list(values.len(), |i| if values[i].is_nan() { u64::MAX } else { values[i].to_bits() })
        }
    };
    (tensor.dtype(), tensor.size().to_vec(), bits)
}

/// Whether every bit is the same. The tests are not optimised, and this is one `memcmp` and no loop of theirs.
pub fn identical(found: &[f64], expected: &[f64]) -> bool {
    found.as_bytes() == expected.as_bytes()
}

#[track_caller]
pub fn message<T>(result: Result<T>) -> String {
    result.err().expect("an error").to_string()
}

/// The gap between 1 and the next value, or 0 for an exact type.
pub fn epsilon(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => f64::EPSILON,
        DType::F32 => f32::EPSILON.into(),
        DType::F16 => tenshape::f16::EPSILON.into(),
        DType::BF16 => tenshape::bf16::EPSILON.into(),
        _ => 0.0,
    }
}

/// Asserts that each value is within `tolerance` times the larger of 1 and its expected size.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    if identical(found, expected) {
        return;
    }
    for position in 0..found.len() {
        let (found, expected) = (found[position], expected[position]);
        let is_near = expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(
            is_near || found == expected || (found.is_nan() && expected.is_nan()),
            "{what}: element {position} is {found}, not {expected}"
        );
    }
}

/// Held by any test that changes the thread count or the instruction set, which the whole process shares.
pub fn kernel_settings() -> MutexGuard<'static, ()> {
    static SETTINGS: Mutex<()> = Mutex::new(());
    SETTINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `test` on each instruction set that the processor has.
pub fn on_each_instruction_set(mut test: impl FnMut(InstructionSet)) {
    let _settings = kernel_settings();
    set_num_threads(3);
    for set in [InstructionSet::Portable, InstructionSet::Neon, InstructionSet::Avx2, InstructionSet::Avx512] {
        if set.use_at_most() == set {
            test(set);
        }
    }
}
