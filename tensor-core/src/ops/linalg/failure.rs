//! Errors that only the values can tell, and which name the matrix in its batch.

use crate::{
    dtype::DType,
    dyn_tensor::DynTensor,
    error::{Result, bail},
};

/// Whether any of these codes or flags is not 0. A GPU sends back only that answer.
pub(super) fn has_failure(info: &DynTensor) -> Result<bool> {
    Ok(info.to_dtype(DType::I64)?.find_out_of_range(1)?.is_some())
}

/// Refuses the first matrix whose `info` is not 0, and says what its code means. Its index starts with any axes of `vmap`.
pub(super) fn refuse_failure(info: &DynTensor, describe: &dyn Fn(i64) -> String) -> Result<()> {
    if !has_failure(info)? {
        return Ok(());
    }
    let info = info.all_examples()?;
    let codes = info.to_dtype(DType::I64)?.to_vec::<i64>()?;
    let mut position = codes.iter().position(|&code| code != 0).expect("one has failed");
    let (cause, mut index) = (describe(codes[position]), info.size().to_vec());
    for size in index.iter_mut().rev() {
        (*size, position) = (position % *size, position / *size);
    }
    if index.is_empty() {
        bail!(Value, "the matrix {cause}")
    } else {
        bail!(Value, "matrix {index:?} of the batch {cause}")
    }
}

/// For the `info` of an LU factorisation.
pub(super) fn refuse_singular(info: &DynTensor) -> Result<()> {
    refuse_failure(info, &|pivot| format!("is singular: its pivot {pivot} is 0"))
}

pub(super) fn refuse_zero_on_diagonal(triangular: &DynTensor) -> Result<()> {
    refuse_failure(&has_zero_on_diagonal(triangular)?, &|_| "is singular: it has a 0 on its diagonal".into())
}

pub(super) fn has_zero_on_diagonal(matrices: &DynTensor) -> Result<DynTensor> {
    matrices.main_diagonal()?.eq(0)?.any_dim(-1)
}

/// An iteration would never end on such a matrix.
pub(super) fn refuse_non_finite(matrices: &DynTensor) -> Result<()> {
    refuse_failure(&has_non_finite(matrices)?, &|_| "holds NaN or infinity".into())
}

pub(super) fn has_non_finite(matrices: &DynTensor) -> Result<DynTensor> {
    matrices.isfinite()?.all_dims(&[-2, -1], false)?.logical_not()
}

pub(super) fn refuse_unconverged(info: &DynTensor) -> Result<()> {
    refuse_failure(info, &|_| "made the iteration fail to converge".into())
}
