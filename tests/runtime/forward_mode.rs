//! Forward mode is the transpose of the backward pass, for every row of the op table.

use crate::table::float_rows;
use tenshape::{DType, DynTensor, Result, func, manual_seed};

fn inner_product(left: &[DynTensor], right: &[DynTensor]) -> Result<f64> {
    left.iter().zip(right).map(|(left, right)| left.mul(right)?.sum()?.item::<f64>()).sum()
}

#[test]
fn every_op_has_the_derivative_that_its_gradient_implies() -> Result<()> {
    manual_seed(0);
    for row in float_rows() {
        let [operands, tangents] = [(); 2].map(|()| row.operands(&[2, 4, 5], DType::F64));
        let call = |operands: &Vec<DynTensor>| (row.call)(operands)?.to_dtype(DType::F64);
        let ((value, slope), (_, pullback)) = (func::jvp(call, &operands, &tangents)?, func::vjp(call, &operands)?);
        let weights = DynTensor::rand(value.size(), DType::F64, value.device())?;
        let backward = inner_product(&pullback.call(&weights)?, &tangents)?;
        let forward = inner_product(&[slope], &[weights])?;
        // Some rows pass through `f32`.
        assert!(
            (forward - backward).abs() <= 1e-6 * backward.abs().max(1.0),
            "{}: {forward}, not {backward}",
            row.name
        );
    }
    Ok(())
}
