//! Float matrix products from libraries, on one thread.
//!
//! On x86-64 with AVX2 these are faer's assembly kernels, without the rest of faer, which is slow to build.
//! `matrixmultiply` serves everywhere else.

use super::Product;
use crate::dtype::{DType, Element};

/// # Safety
/// `T` is `f32` or `f64`, and `product` describes valid memory.
pub(super) unsafe fn multiply<T: Element + From<u8>>(product: Product<T>) {
    let Product { m, k, n, left, right, out } = product;
    #[cfg(target_arch = "x86_64")]
    {
        use crate::backend::cpu::simd::InstructionSet;
        use private_gemm_x86::{self as faer, Accum, DstKind, IType, InstrSet};
        use std::ptr::null;

        let instructions = match InstructionSet::current() {
            InstructionSet::Avx512 => Some(InstrSet::Avx512),
            InstructionSet::Avx2 => Some(InstrSet::Avx256),
            InstructionSet::Portable => None,
        };
        if let Some(instructions) = instructions {
            let (dtype, scale) = (if T::DTYPE == DType::F32 { faer::DType::F32 } else { faer::DType::F64 }, T::from(1));
            #[rustfmt::skip]
            // SAFETY: the caller's promise, and the processor has these instructions. `Replace` never reads `out`.
            return unsafe {
                faer::gemm(
                    dtype, IType::U64, instructions, m, n, k,
                    out.start.cast(), out.row_stride, out.column_stride, null(), null(), DstKind::Full, Accum::Replace,
                    left.start.cast(), left.row_stride, left.column_stride, false,
                    null(), 0,
                    right.start.cast(), right.row_stride, right.column_stride, false,
                    (&raw const scale).cast(), 1,
                )
            };
        }
    }
    macro_rules! portable {
        ($gemm:path) => {
            $gemm(
                m,
                k,
                n,
                1.0,
                left.start.cast(),
                left.row_stride,
                left.column_stride,
                right.start.cast(),
                right.row_stride,
                right.column_stride,
                0.0,
                out.start.cast(),
                out.row_stride,
                out.column_stride,
            )
        };
    }
    // SAFETY: the caller's promise. With a factor of 0 on `out`, the library never reads it.
    unsafe { if T::DTYPE == DType::F32 { portable!(matrixmultiply::sgemm) } else { portable!(matrixmultiply::dgemm) } }
}
