//! Large products of `bf16`, by AVX-512's dot-product instruction, which takes two steps along `k` at once.
//!
//! Each pair of neighbours along `k` is passed as the bits of one `f32`, so packing and blocking are those of `f32`.
//! The instructions take subnormal numbers for 0, as they do in PyTorch.

use super::{
    Matrix, exceeds_l2,
    halves::transposed,
    macro_kernel::{MacroKernel, Packing},
    map_matrices, matrix_sizes, matrix_strides, packed, parallelize,
};
use crate::{
    device::{
        Array,
        cpu::{
            kernels::{Shared, build},
            runtime::{
                cache,
                simd::{InstructionSet, vectorized},
                vector::{Bf16Pairs, VectorKernel},
            },
        },
    },
    dtype::DType,
    error::Result,
};
use half::bf16;
use std::{arch::x86_64::*, mem::transmute};

/// The product, or `None` if another kernel is faster. On Intel's processors the instruction is slower than two FMAs.
pub(super) fn matmul(left: &Array, right: &Array, wanted: DType) -> Option<Result<Array>> {
    let [m, k, n] = matrix_sizes(left, right);
    let is_fast = cache::is_amd()
        && InstructionSet::current() == InstructionSet::Avx512
        && std::arch::is_x86_feature_detected!("avx512bf16");
    (is_fast && left.dtype() == DType::BF16 && m >= 12 && k >= 32 && n >= 32).then(|| {
        let (left, right) =
            (&transposed(&map_matrices(&transposed(left), pair_rows)?), &map_matrices(right, pair_rows)?);
        let (packing, prefetches) = (Packing(InstructionSet::Avx512), exceeds_l2(left, right));
        // SAFETY: the processor has the instruction.
        let multiply = |kernel: &MacroKernel<'_, _, _>| unsafe { multiply(kernel) };
        // SAFETY: `parallelize` hands out valid products.
        unsafe {
            if wanted == DType::BF16 && k.div_ceil(2) <= packed::max_kc(packing) {
                parallelize::<_, _, bf16>(left, right, wanted, &|all| {
                    packed::multiply(all, packing, prefetches, Some(round), multiply)
                })
            } else {
                parallelize::<_, _, f32>(left, right, DType::F32, &|all| {
                    packed::multiply(all, packing, prefetches, None, multiply)
                })
            }
        }
    })
}

#[target_feature(enable = "avx512f,avx512dq,avx512bf16")]
unsafe fn multiply(kernel: &MacroKernel<'_, f32, Matrix<f32>>) {
    // SAFETY: the caller's promise.
    unsafe { kernel.run::<Bf16Pairs>() }
}

/// A [`RunCopy`](crate::device::cpu::kernels::transfer::RunCopy) from `f32`, by one instruction where an exact cast takes six.
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
unsafe fn round(from: *mut u8, to: *mut u8, length: usize) {
    for start in (0..length).step_by(16) {
        let mask = u16::MAX >> (start + 16).saturating_sub(length);
        // SAFETY: the contract of `RunCopy`, and the mask stops at the end of the runs.
        unsafe {
            let rounded = _mm512_cvtneps_pbh(_mm512_maskz_loadu_ps(mask, from.cast::<f32>().add(start)));
            _mm256_mask_storeu_epi16(to.cast::<i16>().add(start), mask, transmute::<__m256bh, __m256i>(rounded));
        }
    }
}

/// Interleaves the rows of `[.., k, n]` in pairs, as `f32`s of shape `[.., k / 2, n]`. An odd row gets zeros.
fn pair_rows(x: &Array) -> Result<Array> {
    let is_k_contiguous = matrix_strides(x)[0] == 1;
    let x = if is_k_contiguous { transposed(x).contiguous()? } else { x.contiguous()? };
    let (mut sizes, source) = (*x.sizes(), Shared::<u16>::start_of(&x));
    let (rank, [rows, columns]) = (sizes.len(), *sizes.last_chunk().expect("a matrix"));
    let inner = rank - if is_k_contiguous { 1 } else { 2 };
    sizes[inner] = sizes[inner].div_ceil(2);
    let (height, width) = (sizes[rank - 2], sizes[rank - 1]);
    let workload = (sizes.iter().product::<usize>() / width, width);
    // SAFETY: each unit writes one whole line, from rows that are inside `x`.
    let out = unsafe {
        build::<u32>(sizes, DType::F32, workload, |lines, out| {
            for line in lines {
                let to = out.write(line * width, width);
                if is_k_contiguous {
                    to[width - 1].write(0);
                    to.as_mut_ptr()
                        .cast::<u16>()
                        .copy_from_nonoverlapping(source.at((line * columns) as isize), columns);
                    continue;
                }
                let row = line % height * 2;
                let start = (line / height * rows + row) * columns;
                let (step, kept) = if row + 1 < rows { (columns, u32::MAX) } else { (0, 0) };
                let (low, high) = (source.read(start, columns), source.read(start + step, columns));
                vectorized!(writing to, for (to, (&low, &high)) in to.iter_mut().zip(low.iter().zip(high)) {
                    to.write(u32::from(low) | u32::from(high) << 16 & kept);
                });
            }
        })?
    };
    Ok(if is_k_contiguous { transposed(&out) } else { out })
}
