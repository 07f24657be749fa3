//! Printing. The expected text is PyTorch's, with Rust's spelling of dtypes and truth values.

use crate::support::*;
use tenshape::{DType, DynTensor, Result};

#[test]
fn tensors_print_as_in_pytorch() -> Result<()> {
    let count = |end: i64| DynTensor::arange(0, end, 1, DType::I64, CPU);
    let check = |tensor: DynTensor, expected: &str| assert_eq!(tensor.to_string(), expected.trim_start());
    check(vector(&[1.5_f32, -20.25, 300.0]), "tensor([  1.5000, -20.2500, 300.0000])");
    check(vector(&[1e-5_f32, 1.0]), "tensor([1.0000e-05, 1.0000e+00])");
    check(vector(&[1.0_f32, 2000.0]), "tensor([1.0000e+00, 2.0000e+03])");
    check(vector(&[2e8, -3e8]), "tensor([ 2.0000e+08, -3.0000e+08], dtype=f64)");
    check(vector(&[0.0_f32, -0.0, 0.5]), "tensor([0.0000, -0.0000, 0.5000])");
    check(vector(&[f32::NAN, 1.0, f32::NEG_INFINITY, 10.0]), "tensor([nan,  1., -inf, 10.])");
    check(vector(&[f32::INFINITY, 0.0]), "tensor([inf, 0.])");
    check(vector(&[true, false]), "tensor([ true, false])");
    check(vector(&[-5_i32, 100]), "tensor([ -5, 100], dtype=i32)");
    check(DynTensor::scalar(0.1).to_dtype(DType::BF16)?, "tensor(0.1001, dtype=bf16)");
    check(ones(&[0]), "tensor([])");
    check(ones(&[2, 0]).to_dtype(DType::I64)?, "tensor([], size=(2, 0), dtype=i64)");
    check(
        count(30)?,
        "
tensor([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16, 17,
        18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29])",
    );
    check(
        count(8)?.view(&[2, 1, 2, 2])?,
        "
tensor([[[[0, 1],
          [2, 3]]],


        [[[4, 5],
          [6, 7]]]])",
    );
    check(count(2000)?, "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])");
    check(
        (count(1600)?.to_dtype(DType::F32)? / 7)?.add(1)?.view(&[40, 40])?,
        "
tensor([[  1.0000,   1.1429,   1.2857,  ...,   6.2857,   6.4286,   6.5714],
        [  6.7143,   6.8571,   7.0000,  ...,  12.0000,  12.1429,  12.2857],
        [ 12.4286,  12.5714,  12.7143,  ...,  17.7143,  17.8571,  18.0000],
        ...,
        [212.4286, 212.5714, 212.7143,  ..., 217.7143, 217.8571, 218.0000],
        [218.1429, 218.2857, 218.4286,  ..., 223.4286, 223.5714, 223.7143],
        [223.8571, 224.0000, 224.1429,  ..., 229.1429, 229.2857, 229.4286]])",
    );
    check(
        count(1400)?.view(&[7, 1, 200])?,
        "
tensor([[[   0,    1,    2,  ...,  197,  198,  199]],

        [[ 200,  201,  202,  ...,  397,  398,  399]],

        [[ 400,  401,  402,  ...,  597,  598,  599]],

        ...,

        [[ 800,  801,  802,  ...,  997,  998,  999]],

        [[1000, 1001, 1002,  ..., 1197, 1198, 1199]],

        [[1200, 1201, 1202,  ..., 1397, 1398, 1399]]])",
    );
    check(leaf(&[1.0, 2.0]).exp()?, "tensor([2.7183, 7.3891], grad_fn=<ExpBackward0>)");
    check(
        tracked(ones(&[8]).to_dtype(DType::F64)?).div(3)?,
        "
tensor([0.3333, 0.3333, 0.3333, 0.3333, 0.3333, 0.3333, 0.3333, 0.3333],
       dtype=f64, grad_fn=<DivBackward0>)",
    );
    assert_eq!(format!("{:.1}", vector(&[1.26_f32, 10.0])), "tensor([ 1.3, 10.0])");
    Ok(())
}
