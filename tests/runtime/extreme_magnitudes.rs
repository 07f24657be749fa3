//! Ops on values whose powers or products overflow or underflow. Most are compared with the same op on values near 1.

use crate::support::*;
use tenshape::{
    DType, Device, DynTensor, Result,
    autograd::{GradOptions, grad_using, gradcheck},
};

device_tests! {
    normalisation_does_not_depend_on_the_scale,
    only_the_groups_that_need_it_are_rescaled,
    running_statistics_are_those_of_the_true_values,
    norms_and_distances_grow_with_the_scale,
    a_high_power_does_not_overflow,
    a_variance_that_fits_does_not_overflow,
    distances_between_small_rows_survive_a_huge_one,
    log10_is_exact_at_the_powers_of_ten,
    a_running_product_stays_zero_whatever_follows,
    the_gradient_of_a_running_product_does_not_overflow,
    a_running_product_has_two_derivatives_at_zeros,
}

/// Powers of two, which scale without rounding.
const SCALES: [(DType, i32); 7] = [
    (DType::F32, 70),
    (DType::F32, 120),
    (DType::F32, -100),
    (DType::BF16, 80),
    (DType::F64, 700),
    (DType::F64, 1010),
    (DType::F64, -700),
];

type Op<'a> = &'a dyn Fn(&DynTensor) -> Result<DynTensor>;

/// Asserts that `op(s * x)` is `s^degree * op(x)`, and likewise for its gradient.
fn assert_homogeneous(name: &str, degree: i32, sizes: &[usize], device: Device, op: Op<'_>) -> Result<()> {
    for (number, (dtype, exponent)) in SCALES.into_iter().enumerate() {
        let run = |dtype, scale: f64, create_graph| -> Result<Vec<f64>> {
            let x = tracked(eighths(sizes, dtype, device).mul(scale)?);
            let y = op(&x)?;
            let incoming = eighths(y.size(), dtype, device);
            let gradient = grad_using(&y, &x, Some(&incoming), GradOptions::new().create_graph(create_graph))?;
            let unscaled = |x: &DynTensor, degree| values(x).into_iter().map(move |value| value / scale.powi(degree));
            Ok(unscaled(&y, degree).chain(unscaled(&gradient, degree - 1)).collect())
        };
        let (found, expected) = (run(dtype, 2_f64.powi(exponent), number % 2 == 1)?, run(DType::F64, 1.0, false)?);
        let tolerance = if dtype == DType::BF16 { 1.0 } else { 128.0 } * epsilon(dtype);
        assert_close(&found, &expected, tolerance, &format!("{name} of {dtype} {sizes:?} times 2^{exponent}"));
    }
    Ok(())
}

fn normalisation_does_not_depend_on_the_scale(device: Device) -> Result<()> {
    for width in [5, 300] {
        let sizes = [2, 3, width];
        assert_homogeneous("layer_norm", 0, &sizes, device, &|x| x.layer_norm(&[width], None, None, 0.0))?;
        assert_homogeneous("rms_norm", 0, &sizes, device, &|x| x.rms_norm(&[width], None, 0.0))?;
        assert_homogeneous("group_norm", 0, &sizes, device, &|x| x.group_norm(1, None, None, 0.0))?;
        let x = eighths(&sizes, DType::F32, device);
        let gradients = |scale: f64, eps| -> Result<Vec<f64>> {
            let (x, weight) = (tracked(x.mul(scale)?), tracked(eighths(&[3], DType::F32, device)));
            let y = x.batch_norm(None, Some(&weight), None, true, 0.1, eps)?;
            y.backward_with(&eighths(&sizes, DType::F32, device).flip(&[2])?)?;
            Ok([values(&y), grad(&weight), values(&x.grad().unwrap().mul(scale)?)].concat())
        };
        assert_close(&gradients(1e30, 1e-5)?, &gradients(1.0, 1e-12)?, 1e-4, "batch_norm");
    }
    Ok(())
}

fn only_the_groups_that_need_it_are_rescaled(device: Device) -> Result<()> {
    for (dtype, largest) in [(DType::F32, f32::MAX.into()), (DType::F64, f64::MAX)] {
        let rows = [[largest, -largest, largest, largest], [largest; 4], [1.0, -1.0, 1.0, 1.0], [f64::INFINITY; 4]];
        let weight = tracked(shaped(&[1.0; 4], &[4], dtype, device));
        let x = shaped(rows.as_flattened(), &[4, 4], dtype, device);
        let odd_one_out = [1.0, -3.0, 1.0, 1.0].map(|value| value / 3_f64.sqrt());
        let expected = [odd_one_out, [0.0; 4], odd_one_out, [f64::NAN; 4]];
        assert_close(&values(&x.layer_norm(&[4], None, None, 1e-9)?), expected.as_flattened(), 1e-6, "layer_norm");
        x.narrow(0, 0, 3)?.layer_norm(&[4], Some(&weight), None, 1e-9)?.sum()?.backward()?;
        assert_close(&grad(&weight), &odd_one_out.map(|value| 2.0 * value), 1e-6, "the gradient of its weight");
    }
    Ok(())
}

fn running_statistics_are_those_of_the_true_values(device: Device) -> Result<()> {
    let [mut mean, mut variance] = [(); 2].map(|()| shaped(&[0.0], &[1], DType::F32, device));
    let x = shaped(&[1e18, 3e18], &[2, 1], DType::F32, device);
    let y = x.batch_norm(Some((&mut mean, &mut variance)), None, None, true, 1.0, 1e-5)?;
    assert_close(&[y, mean, variance].map(|x| values(&x)).concat(), &[-1.0, 1.0, 2e18, 2e36], 1e-6, "batch_norm");
    Ok(())
}

fn norms_and_distances_grow_with_the_scale(device: Device) -> Result<()> {
    assert_homogeneous("norm", 1, &[4, 5], device, &DynTensor::norm)?;
    assert_homogeneous("norm_dim", 1, &[4, 5], device, &|x| x.t()?.norm_dim(1))?;
    assert_homogeneous("std_dim", 1, &[4, 5], device, &|x| x.std_dim(1))?;
    for p in [1.5, 3.0, 7.0, -1.0, -2.5] {
        assert_homogeneous(&format!("the {p}-norm"), 1, &[2, 3, 2], device, &|x| x.norm_dims(&[0, 2], p, true))?;
    }
    for rows in [4, 30] {
        let halves = |x: &DynTensor| x.narrow(0, 0, rows)?.cdist(&x.narrow(0, -3, 3)?);
        assert_homogeneous("cdist", 1, &[rows + 3, 6], device, &halves)?;
    }
    let rows =
        shaped(&[3e25, -4e25, 0.0, 0.0, 3.0, 4.0, 3e-30, 4e-30, f64::INFINITY, 1.0], &[5, 2], DType::F32, device);
    let ratios = rows.norm_dim(1)?.div(shaped(&[1e25, 1.0, 1.0, 1e-30, 1.0], &[5], DType::F32, device))?;
    assert_close(&values(&ratios), &[5.0, 0.0, 5.0, 5.0, f64::INFINITY], 1e-6, "norm_dim");
    Ok(())
}

fn a_variance_that_fits_does_not_overflow(device: Device) -> Result<()> {
    for (dtype, large, largest) in
        [(DType::F32, 2_f64.powi(63), f32::MAX.into()), (DType::F64, 2_f64.powi(511), f64::MAX)]
    {
        let x = tracked(shaped(&[[large, -large, large, -large], [largest; 4]].concat(), &[2, 4], dtype, device));
        let variance = x.var_dims(&[1], 0.0, false)?;
        variance.sum()?.backward()?;
        assert_eq!(values(&variance), [large * large, 0.0]);
        assert_eq!(grad(&x), [0.5, -0.5, 0.5, -0.5, 0.0, 0.0, 0.0, 0.0].map(|slope| slope * large));
    }
    Ok(())
}

fn a_high_power_does_not_overflow(device: Device) -> Result<()> {
    for (p, norm, gradient) in [(400.0, 30.0, [0.0, -1.0, 0.0]), (-400.0, 0.01, [0.0, 0.0, 1.0])] {
        let x = tracked(shaped(&[20.0, -30.0, 0.01], &[3], DType::F32, device));
        let found = x.norm_dims(&[0], p, false)?;
        found.backward()?;
        assert_close(&values(&found), &[norm], 1e-6, "the norm");
        assert_close(&grad(&x), &gradient, 1e-6, "its gradient");
    }
    Ok(())
}

fn distances_between_small_rows_survive_a_huge_one(device: Device) -> Result<()> {
    let scales = [1e30, 1e14, 1e12, 1.0, 1e-13, 1e-15, 1e-30, 0.0].repeat(4);
    let x = shaped(&scales, &[32, 1], DType::F32, device);
    let found = values(&x.cdist(&x.neg()?)?);
    for (position, found) in found.into_iter().enumerate() {
        let expected = scales[position / 32] + scales[position % 32];
        assert!((found - expected).abs() <= 1e-6 * expected, "{found} is not {expected}");
    }
    Ok(())
}

fn log10_is_exact_at_the_powers_of_ten(device: Device) -> Result<()> {
    for (dtype, limit) in [(DType::F32, 37), (DType::F64, 307)] {
        let exponents = Vec::from_iter((-limit..=limit).map(f64::from));
        let powers = Vec::from_iter(exponents.iter().map(|exponent| format!("1e{exponent}").parse().unwrap()));
        assert_eq!(values(&shaped(&powers, &[powers.len()], dtype, device).log10()?), exponents, "{dtype}");
    }
    Ok(())
}

/// The product of the elements after the 0 overflows even `f64`.
fn a_running_product_stays_zero_whatever_follows(device: Device) -> Result<()> {
    let factors = list(3000, |i| [2.0, 0.0, 1e30][i.min(2)]);
    for dtype in [DType::F32, DType::F64] {
        let x = tracked(shaped(&factors, &[factors.len()], dtype, device));
        let products = x.cumprod(0)?;
        assert_eq!(values(&products), list(3000, |i| if i == 0 { 2.0 } else { 0.0 }));
        products.sum()?.backward()?;
        assert_eq!(grad(&x), list(3000, |i| [1.0, f64::INFINITY, 0.0][i.min(2)]));
    }
    Ok(())
}

/// The gradient fits, although the product of the last two elements does not.
fn the_gradient_of_a_running_product_does_not_overflow(device: Device) -> Result<()> {
    let x = tracked(shaped(&[1e-100, 1e-100, 1e200, 1e200, 0.0], &[5], DType::F64, device));
    x.cumprod(0)?.sum()?.backward()?;
    assert_close(&grad(&x), &[1e300, 1e300, 1.0, 1.0, 1e200], 1e-14, "cumprod");
    Ok(())
}

fn a_running_product_has_two_derivatives_at_zeros(device: Device) -> Result<()> {
    let factors = list(33, |i| if [4, 13, 17, 22].contains(&i) { 0.0 } else { 1.5 - (i % 7) as f64 * 0.4 });
    let x = tracked(shaped(&factors, &[3, 11], DType::F64, device));
    gradcheck(|x| x.cumprod(1), &x)?;
    gradcheck(|x| grad_using(&x.cumprod(1)?.sin()?.sum()?, x, None, GradOptions::new().create_graph(true)), &x)
}
