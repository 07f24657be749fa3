//! The CUDA kernels, and the host code that launches them.
//!
//! Kernels are CUDA C++ in `cu/`. A [`launch`] specialises one, and compiles it on first use. Elementwise ops, copies
//! and reductions share two kernels, whose body a [`builder`] assembles and [`codegen`] prints. No kernel adds floats
//! atomically, so results are the same from run to run.

pub(super) mod attention;
mod builder;
mod codegen;
pub(super) mod conv;
pub(super) mod cross_entropy;
pub(super) mod ctc;
mod cudnn;
pub(super) mod dropout;
pub(super) mod elementwise;
#[cfg(feature = "fft")]
pub(super) mod fft;
pub(super) mod generate;
mod im2col;
pub(super) mod index;
mod launch;
#[cfg(feature = "linalg")]
mod linalg;
pub(super) mod linear;
mod lines;
pub(super) mod matmul;
pub(super) mod multi_tensor;
pub(super) mod norm;
mod offset_calculator;
pub(super) mod pool;
mod product;
#[cfg(feature = "quantized")]
pub(super) mod quantized;
pub(super) mod resample;
pub(super) mod rotary;
pub(super) mod rows;
pub(super) mod scatter;
pub(super) mod softmax;
pub(super) mod sort;
mod thread_group;
mod tiling;
pub(super) mod transfer;

use super::runtime::{ALLOW_TF32, Gpu};
use crate::{
    device::{Array, Device},
    dtype::DType,
    error::Result,
    layout::{Layout, checked_sizes},
};

/// Allocates an uninitialised, contiguous array for a kernel to fill.
fn output(gpu: &Gpu, sizes: &[usize], dtype: DType) -> Result<Array> {
    output_in(gpu, Layout::contiguous(checked_sizes(sizes)?), dtype)
}

/// As [`output`], in any dense layout.
fn output_in(gpu: &Gpu, layout: Layout, dtype: DType) -> Result<Array> {
    // SAFETY: the host never reads a GPU's memory in place, and each kernel writes all of its output.
    unsafe { Array::uninit(layout, dtype, Device::Cuda(gpu.number())) }
}

/// As [`output`], with a gap after each row so that all rows start on 16 bytes, as the fast tensor-core kernels need.
fn output_with_aligned_rows(gpu: &Gpu, sizes: &[usize], dtype: DType) -> Result<Array> {
    let (mut padded, last) = (checked_sizes(sizes)?, sizes.len() - 1);
    padded[last] = sizes[last].next_multiple_of(VECTOR_BYTES / dtype.itemsize());
    let buffer = output(gpu, &padded, dtype)?;
    Ok(if padded[last] == sizes[last] { buffer } else { buffer.view(|layout| layout.narrow(last, 0, sizes[last], 1)) })
}

/// Whether a product or a convolution of `dtype` rounds its operands to TF32.
fn uses_tf32(dtype: DType) -> bool {
    dtype == DType::F32 && ALLOW_TF32.load(std::sync::atomic::Ordering::Relaxed)
}

/// The dtype that stands for `dtype` in kernels that only move bits, so that all dtypes of one size share a kernel.
fn opaque_dtype(dtype: DType) -> DType {
    match dtype.itemsize() {
        1 => DType::U8,
        2 => DType::F16,
        4 => DType::I32,
        _ => DType::I64,
    }
}

/// The most bytes that one instruction can load.
const VECTOR_BYTES: usize = 16;

/// How many elements of `dtype` to load at once from `arrays`, which are contiguous and have rows of `length`.
fn vector_size(dtype: DType, length: usize, arrays: &[&Array]) -> usize {
    let vec_size = VECTOR_BYTES / dtype.itemsize();
    let is_aligned = arrays.iter().all(|array| array.start().addr().is_multiple_of(VECTOR_BYTES));
    if is_aligned && length.is_multiple_of(vec_size) { vec_size } else { 1 }
}
