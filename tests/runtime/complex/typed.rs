//! Complex tensors as users write them, and generic code that must not notice them.

use approx::{assert_abs_diff_eq, assert_abs_diff_ne, assert_relative_eq, assert_ulps_eq, assert_ulps_ne};
use tenshape::{
    Result,
    nn::Module,
    optim::{self, Adam, Optimizer},
    prelude::*,
};

type C32 = Complex<f32>;
const I: C32 = Complex::I;

#[test]
fn numbers_of_either_kind_are_operands() {
    let mut z: Tensor<shape![2], C32> = tensor![I, 2.0];
    assert_eq!(z, tensor![Complex::new(0.0, 1.0), 2, dtype = C32]);
    assert_eq!((2.0 * &z - 1) / I, tensor![I + 2.0, I * -3.0]);
    assert_eq!(Complex::new(0.0, 2.0) / &z + full!([2], I), tensor![I + 2.0, I * 2.0]);
    assert_eq!(fuse!((z * I + 1.0).abs().square()), (&z * I + 1.0).abs().square());
    assert_eq!(z.eq(I).where_cond(&z, 0.0), z.scale(&tensor![1.0, 0.0]));

    let (address, mut out) = (z.data_ptr(), zeros_like!(z));
    z *= I;
    z += 1;
    slice!(z[0] = I);
    assert_eq!((z.data_ptr(), z.to_vec()), (address, vec![I, I * 2.0 + 1.0]));
    z.mul_out(-I, &mut out);
    assert_eq!(out.to_dtype::<Complex<f64>>().real(), tensor![1.0, 2.0, dtype = f64]);
}

#[test]
fn nearness_counts_both_parts() {
    let (z, near) = (tensor![I * 100.0], tensor![I * 100.0_f32.next_up()]);
    assert_abs_diff_ne!(z, z.conj(), epsilon = 1.0);
    assert_abs_diff_eq!(z, &z + 0.5, epsilon = 1.0);
    assert_relative_eq!(z, &z + 0.5, max_relative = 0.01);
    assert_ulps_eq!(z, near, max_ulps = 1);
    assert_ulps_ne!(z, &z + I, max_ulps = 1);
    assert!(z.allclose(&(&z + 0.5), 0.01, 0.0) && !z.allclose(&z.conj(), 0.01, 0.0));
}

#[test]
fn an_optimiser_steps_each_part_as_a_real_parameter() -> Result<()> {
    #[derive(Module)]
    struct Filter {
        taps: Tensor<shape![2, 3], C32>,
    }
    let start = randn![3, 2, dtype = C32].t();
    let mut filter = Filter { taps: start.detach().with_requires_grad(true) };
    let mut pairs = start.view_as_real().with_requires_grad(true);
    let loss = |taps: &Tensor<shape![2, 3], C32>| (taps.square() - I).norm();
    let (mut of_complex, mut of_real) = (Adam::new(0.1), Adam::new(0.1));
    for _ in 0..3 {
        filter.zero_grad();
        pairs.zero_grad();
        loss(&filter.taps).backward();
        loss(&pairs.view_as_complex()).backward();
        optim::clip_grad_norm_(&filter, 0.5);
        optim::clip_grad_norm_(&pairs, 0.5);
        of_complex.step(&mut filter);
        of_real.step(&mut pairs);
        let state = of_complex.state_dict();
        of_complex = Adam::new(0.1);
        of_complex.load_state_dict(state)?;
    }
    assert_abs_diff_eq!(filter.taps.view_as_real(), pairs, epsilon = 1e-5);
    assert!(loss(&filter.taps).item() < loss(&start).item());
    Ok(())
}

#[test]
fn generic_code_over_real_dtypes_needs_no_new_bound() {
    fn spread<T: Float>(x: &Tensor<shape![2], T>) -> Tensor<shape![], T> {
        x.abs().max() + x.norm() + x.std().lt(x.var()).to_dtype::<T>()
    }
    fn heaviest_row<T: Numeric>(x: &Tensor<shape![2, 2], T>) -> (i64, bool) {
        (x.abs().sum_dim::<1>().abs().argmax().item(), x.min().item() < x.max().item())
    }
    fn total<T: Numeric<Sum = T>>(x: &Tensor<shape![2], T>) -> T {
        x.sum().item()
    }
    fn count<T: Integer>(x: &Tensor<shape![2], T>) -> i64 {
        x.abs().sum().item()
    }
    assert_eq!(spread(&tensor![3.0, -4.0]).item(), 10.0);
    assert_eq!(heaviest_row(&tensor![[1, 2], [-3, 4]]), (1, true));
    assert_eq!((total(&tensor![1, -2]), count(&tensor![1, -2])), (-1, 3));
}
