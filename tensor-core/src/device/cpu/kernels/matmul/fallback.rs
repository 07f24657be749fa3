//! Large float products by the crate `matrixmultiply`, for processors with neither AVX2 nor NEON.

use super::Product;
use crate::dtype::{DType, Element};

/// # Safety
/// `T` is `f32` or `f64`, and `product` describes valid memory.
pub(super) unsafe fn multiply<T: Element>(Product { m, k, n, left, right, out }: Product<T>) {
    #[rustfmt::skip]
    macro_rules! call {
        ($gemm:path) => {
            $gemm(
                m, k, n,
                1.0,
                left.start.cast(), left.row_stride, left.column_stride,
                right.start.cast(), right.row_stride, right.column_stride,
                0.0,
                out.start.cast(), out.row_stride, out.column_stride,
            )
        };
    }
    // SAFETY: the caller's promise. With a factor of 0 on `out`, the library never reads it.
    unsafe { if T::DTYPE == DType::F32 { call!(matrixmultiply::sgemm) } else { call!(matrixmultiply::dgemm) } }
}
