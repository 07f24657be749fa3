//! The CUDA kernels, and the host code that launches them.
//!
//! Kernels are CUDA C++ in `cu/`. A [`launch`] specialises one, and compiles it on first use. Elementwise ops,
//! copies and reductions are all a [`pass`], whose body is [`print`]ed from the op table. No kernel adds floats
//! atomically, so results are the same from run to run.

pub(super) mod conv;
pub(super) mod elementwise;
pub(super) mod generate;
pub(super) mod index;
mod launch;
pub(super) mod matmul;
pub(super) mod norm;
mod pass;
pub(super) mod pool;
mod print;
pub(super) mod rows;
mod team;
pub(super) mod transfer;
mod walk;

use super::runtime::Gpu;
use crate::{
    device::{Array, Device},
    dtype::DType,
    error::Result,
    layout::{Layout, checked_sizes},
};

/// A contiguous array for a kernel to fill.
fn output(gpu: &Gpu, sizes: &[usize], dtype: DType) -> Result<Array> {
    // SAFETY: the host never reads a GPU's memory in place, and each kernel writes all of its output.
    unsafe { Array::uninit(Layout::contiguous(checked_sizes(sizes)?), dtype, Device::Cuda(gpu.number())) }
}

/// The type in which elements are moved unchanged. All dtypes of one size share their kernels.
fn moved_as(dtype: DType) -> DType {
    match dtype.itemsize() {
        1 => DType::U8,
        2 => DType::F16,
        4 => DType::I32,
        _ => DType::I64,
    }
}

/// The bytes that one instruction can load.
const PACK_BYTES: usize = 16;

/// How many elements of `dtype` to load at once, from contiguous `arrays` that are made of lines of `length`.
fn pack_width(dtype: DType, length: usize, arrays: &[&Array]) -> usize {
    let width = PACK_BYTES / dtype.itemsize();
    let is_aligned = arrays.iter().all(|array| array.start().addr().is_multiple_of(PACK_BYTES));
    if is_aligned && length.is_multiple_of(width) { width } else { 1 }
}
