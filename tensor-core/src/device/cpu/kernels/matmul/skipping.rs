//! The slow path of a product in which a factor of 0 cancels an infinity or NaN.

use super::{matrix_sizes, matrix_strides, product::Matrix};
use crate::{
    device::{
        Array,
        cpu::{
            kernels::{Shared, reduce::has_finite_sum},
            runtime::threads,
        },
    },
    error::Result,
    layout::Plan,
    scalar::{FloatLane, with_lane},
};

/// Recomputes each NaN of `product` without the terms that have a 0 from `left`, or with `on_both_sides`, from either
/// operand. All three arrays are `f32`, or all are `f64`.
///
/// # Safety
/// `product` is contiguous and has the sizes of the operands' product, and nothing else uses its buffer.
pub(crate) unsafe fn redo_skipping_zeros(
    left: &Array,
    right: &Array,
    on_both_sides: bool,
    product: &Array,
) -> Result<()> {
    assert!(left.dtype() == product.dtype() && right.dtype() == product.dtype());
    if !has_finite_sum(product)? {
        // SAFETY: the caller's promise.
        with_lane!(product.dtype(), float T => unsafe { redo::<T>([product, left, right], on_both_sides) });
    }
    Ok(())
}

/// `arrays` are the product and its two operands.
unsafe fn redo<T: FloatLane>(arrays @ [product, left, right]: [&Array; 3], on_both_sides: bool) {
    let [m, k, n] = matrix_sizes(left, right);
    let plan = Plan::new(&product.sizes()[..product.sizes().len() - 2], &arrays.map(|x| *x.layout().strides()));
    let (starts, strides) = (arrays.map(Shared::<T>::start_of), arrays.map(matrix_strides));
    threads::split(product.numel() / n, n.saturating_mul(k), &|lines| {
        let mut offsets = [0; 3];
        for line in lines {
            plan.locate(plan.sizes.len(), line / m, &mut offsets);
            let [out, left, right] = [0, 1, 2].map(|i| Matrix::with_strides(starts[i].at(offsets[i]), strides[i]));
            let row = line % m;
            // SAFETY: every position is inside its matrix, and this row of the product is this call's.
            unsafe {
                for column in (0..n).filter(|&column| (*out.at(row, column)).is_nan()) {
                    let mut total = 0.0_f64;
                    for inner in 0..k {
                        let (x, y): (f64, f64) = ((*left.at(row, inner)).into(), (*right.at(inner, column)).into());
                        total += if x == 0.0 || (on_both_sides && y == 0.0) { 0.0 } else { x * y };
                        if total.is_nan() {
                            break;
                        }
                    }
                    *out.at(row, column) = T::of(total);
                }
            }
        }
    });
}
