//! Matrix products whose batch dims broadcast.

use crate::support::*;
use tenshape::{
    DType, Device, DynTensor, Result,
    autograd::{GradOptions, grad_using},
};

device_tests!(gradients_are_summed_over_the_broadcast_dims);

fn gradients_are_summed_over_the_broadcast_dims(device: Device) -> Result<()> {
    let batches: [[&[usize]; 2]; 7] = [
        [&[], &[3]],
        [&[1], &[2, 3]],
        [&[2, 3], &[1, 1]],
        [&[2, 1], &[3]],
        [&[2, 1, 3, 1], &[1, 2, 3, 2]],
        [&[1, 1, 3], &[3]],
        [&[1], &[0]],
    ];
    for ([left, right], is_transposed) in batches.into_iter().flat_map(|pair| [(pair, false), (pair, true)]) {
        let operand = |batch: &[usize], [rows, columns]: [usize; 2]| match is_transposed {
            true => eighths(&[batch, &[columns, rows]].concat(), DType::F64, device).transpose(-2, -1).map(tracked),
            false => Ok(tracked(eighths(&[batch, &[rows, columns]].concat(), DType::F64, device))),
        };
        let inputs = vec![operand(left, [2, 4])?, operand(right, [4, 5])?];
        let derivatives = |product: DynTensor| -> Result<Vec<Vec<f64>>> {
            let first = grad_using(product.square()?.sum()?, &inputs, None, GradOptions::new().create_graph(true))?;
            let total = (first[0].square()?.sum()? + first[1].sum()?)?;
            Ok(first.iter().chain(&grad_using(total, &inputs, None, GradOptions::new())?).map(values).collect())
        };
        let by_elements = inputs[0].unsqueeze(-1)?.mul(inputs[1].unsqueeze(-3)?)?.sum_dim(-2)?;
        let (found, expected) = (derivatives(inputs[0].matmul(&inputs[1])?)?, derivatives(by_elements)?);
        assert_eq!(found, expected, "{left:?} by {right:?}");
    }
    Ok(())
}
