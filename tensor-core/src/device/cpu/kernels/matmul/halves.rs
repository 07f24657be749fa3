//! Products of `f16` or `bf16` matrices, which accumulate in `f32`.

use super::{gemv, map_matrices, matrix_sizes, matrix_strides, parallelize, with_unit_stride};
use crate::{device::Array, dtype::DType, error::Result, layout::Sizes};
use half::{bf16, f16};

/// The part of [`super::matmul`] for half dtypes.
pub(super) fn matmul(left: &Array, right: &Array, wanted: DType) -> Result<Array> {
    let sizes @ [m, k, n] = matrix_sizes(left, right);
    if n == 1 && m > 1 {
        let row = matmul(&transposed(right), &transposed(left), DType::F32)?;
        return row.reshape(*transposed(&row).sizes());
    }
    let right = &with_unit_stride(right)?;
    // A matrix-vector product is bound by memory, so the matrix is converted to `f32` in registers, not copied.
    if !cfg!(unoptimized) && m <= n && gemv::suits(sizes, [k as isize, 1], matrix_strides(right)) {
        let left = &map_matrices(left, |x| x.contiguous_as(DType::F32))?;
        // SAFETY: `parallelize` hands out valid products, and the left operand's rows are contiguous.
        return unsafe {
            match right.dtype() {
                DType::F16 => parallelize::<f32, f16, f32>(left, right, DType::F32, &|all| {
                    super::each(all, |one| gemv::by_rows(one))
                }),
                _ => parallelize::<f32, bf16, f32>(left, right, DType::F32, &|all| {
                    super::each(all, |one| gemv::by_rows(one))
                }),
            }
        };
    }
    #[cfg(all(target_arch = "x86_64", not(unoptimized)))]
    if let Some(product) = super::bf16_dot::matmul(left, right, wanted) {
        return product;
    }
    let widened = |x| map_matrices(x, |x| x.cast(DType::F32));
    super::matmul(&widened(left)?, &widened(right)?, wanted)
}

pub(super) fn transposed(x: &Array) -> Array {
    let rank = x.sizes().len();
    let order: Sizes = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
    x.view(|layout| layout.permute(&order))
}
