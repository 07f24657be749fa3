//! Extreme magnitudes, branch cuts, views, limits and refusals.

use crate::support::*;
use std::f64::consts::{FRAC_PI_2, PI};
use tenshape::{Complex, DType, DynTensor, ErrorKind, Result, manual_seed};

const INFINITY: f64 = f64::INFINITY;

fn single(re: f64, im: f64) -> DynTensor {
    DynTensor::scalar(Complex::new(re as f32, im as f32))
}

/// Each part must be within a few units in its own last place.
#[track_caller]
fn assert_is(found: Result<DynTensor>, re: f64, im: f64) {
    let found = found.unwrap().to_dtype(DType::ComplexF64).unwrap().item::<Complex<f64>>().unwrap();
    let is_near = |found: f64, expected: f64| found == expected || (found / expected - 1.0).abs() < 1e-6;
    assert!(is_near(found.re, re) && is_near(found.im, im), "{found:e}, not {re:e} and {im:e}");
}

#[test]
fn nothing_overflows_or_underflows_on_the_way() {
    for unit in [2_f64.powi(125), 2_f64.powi(-140)] {
        let z = single(3.0 * unit, 4.0 * unit);
        assert_is(z.abs(), 5.0 * unit, 0.0);
        assert_is(z.norm(), 5.0 * unit, 0.0);
        assert_is(z.sgn(), 0.6, 0.8);
        assert_is(z.sqrt(), 2.0 * unit.sqrt(), unit.sqrt());
        assert_is(z.log(), (5.0 * unit).ln(), 4_f64.atan2(3.0));
        assert_is(z.div(single(unit, 2.0 * unit)), 2.2, -0.4);
    }
    let largest = single(f32::MAX.into(), f32::MAX.into());
    assert_is(largest.div(&largest), 1.0, 0.0);
    assert_is(single(1.0, 1.0).div(single(INFINITY, 1.0)), 0.0, 0.0);
    assert_is(single(1.0, -1.0).div(single(0.0, 0.0)), INFINITY, -INFINITY);
    assert_is(single(-200.0, 1.0).tanh(), -1.0, 0.0);
    assert_is(single(-200.0, 1.0).sigmoid(), 0.0, 0.0);
    assert_is(single(200.0, 0.0).exp(), INFINITY, 0.0);
    assert_is(single(-INFINITY, 1.0).exp(), 0.0, 0.0);
    assert_is(single(INFINITY, 1.0).mul(2), INFINITY, 2.0);
}

#[test]
fn small_results_keep_their_digits() {
    let tiny = 2_f64.powi(-30);
    for function in
        [DynTensor::expm1, DynTensor::log1p, DynTensor::sin, DynTensor::tanh, DynTensor::asin, DynTensor::atanh]
    {
        assert_is(function(&single(tiny, -tiny)), tiny, -tiny);
    }
    assert_is(single(1.0, tiny).log(), tiny * tiny / 2.0, tiny);
}

#[test]
fn the_sign_of_zero_picks_the_side_of_a_branch_cut() {
    let beyond_one = 2_f64.acosh();
    for side in [1.0, -1.0] {
        assert_is(single(-4.0, 0.0 * side).sqrt(), 0.0, 2.0 * side);
        assert_is(single(-1.0, 0.0 * side).log(), 0.0, PI * side);
        assert_is(single(2.0, 0.0 * side).asin(), FRAC_PI_2, beyond_one * side);
        assert_is(single(2.0, 0.0 * side).acos(), 0.0, -beyond_one * side);
        assert_is(single(-2.0, 0.0 * side).acosh(), beyond_one, PI * side);
        assert_is(single(2.0, 0.0 * side).atanh(), 3_f64.ln() / 2.0, FRAC_PI_2 * side);
    }
}

#[test]
fn zero_has_pytorchs_values_and_no_nan_gradient() -> Result<()> {
    assert_is(single(0.0, 0.0).pow(single(0.0, 0.0)), 1.0, 0.0);
    let to_the_2 = |z: &DynTensor| z.pow(single(2.0, 0.0));
    for function in [DynTensor::abs, DynTensor::angle, DynTensor::sgn, DynTensor::norm, to_the_2] {
        let zero = tracked(single(0.0, 0.0));
        assert_is(function(&zero), 0.0, 0.0);
        function(&zero)?.real()?.backward()?;
        assert_is(Ok(zero.grad().unwrap()), 0.0, 0.0);
    }
    assert_eq!(values(&vector(&[-2.0, -0.0, 3.0]).angle()?), [PI, 0.0, 0.0]);
    Ok(())
}

#[test]
fn views_share_memory_where_the_strides_allow() -> Result<()> {
    let reals = eighths(&[3, 4, 2], DType::F32, CPU);
    let z = reals.transpose(0, 1)?.view_as_complex()?;
    assert_eq!((z.data_ptr(), z.stride()), (reals.data_ptr(), &[1, 4][..]));
    assert_eq!([z.real()?.data_ptr(), z.view_as_real()?.data_ptr()], [reals.data_ptr(); 2]);
    assert_eq!(z.imag()?.data_ptr(), reals.data_ptr().wrapping_add(4));

    let shifted = reals.flatten(0, -1)?.narrow(0, 1, 4)?.view(&[2, 2])?;
    for pairs in [shifted, reals.flip(&[2])?, reals.narrow(2, 0, 1)?.expand(&[3, 4, 2])?] {
        assert_eq!(pairs.view_as_complex()?.view_as_real()?, pairs);
    }
    // As with any view, a write changes only the tensor that it names.
    let mut written = reals.view_as_complex()?;
    written.mul_(Complex::<f64>::I)?;
    assert_eq!((written.imag()?, &reals), (reals.select(2, 0)?, &eighths(&[3, 4, 2], DType::F32, CPU)));
    Ok(())
}

#[test]
fn eight_dims_work_unless_the_parts_need_a_ninth() -> Result<()> {
    let sizes = [2, 1, 1, 1, 1, 1, 2, 3];
    for dtype in [DType::ComplexF32, DType::ComplexF64] {
        let z = DynTensor::randn(&sizes, dtype, CPU)?;
        let flat = z.view(&[2, 2, 3])?;
        let chain = |z: &DynTensor| z.transpose(0, -1)?.contiguous()?.exp()?.cumsum(-1)?.sum_dim(0)?.flatten(0, -1);
        assert_eq!(chain(&z)?, chain(&flat)?);
        assert_close(&values(&z.norm()?), &values(&flat.norm()?), 1e-6, "norm");
        assert!(message(z.view_as_real()).contains("rank 9 is above the limit"));
    }
    Ok(())
}

#[test]
fn a_large_result_is_that_of_its_pieces() -> Result<()> {
    let [z, w] = [(); 2].map(|()| DynTensor::randn(&[7, 10_007], DType::ComplexF32, CPU).unwrap());
    let chain = |z: &DynTensor, w: &DynTensor| DynTensor::cat(&[((z * w)? + z)?.conj()?, w.div(z)?.exp()?.sgn()?], -1);
    let pieces = (0..7).map(|row| chain(&z.select(0, row)?, &w.select(0, row)?)).collect::<Result<Vec<_>>>()?;
    let [whole, pieces] = [chain(&z, &w)?, DynTensor::stack(&pieces, 0)?].map(|z| bits(&z.view_as_real().unwrap()));
    assert!(whole == pieces);
    Ok(())
}

#[test]
fn normal_draws_have_a_variance_of_one_in_all() -> Result<()> {
    manual_seed(0);
    let parts = DynTensor::randn(&[20_000], DType::ComplexF64, CPU)?.view_as_real()?;
    assert_close(&values(&parts.t()?.matmul(&parts)?.div(20_000)?), &[0.5, 0.0, 0.0, 0.5], 0.02, "covariance");
    Ok(())
}

#[test]
fn an_imaginary_part_is_never_dropped() {
    let (z, x, i) = (single(1.0, 2.0), ones(&[1, 1]), Complex::<f64>::I);
    let index = vector(&[0_i64]);
    for (result, cause) in [
        (z.to_dtype(DType::F32), "to_dtype: needs real numbers, not Complex<f32>; take `real`, `imag` or `abs` first"),
        (z.clone().abs_().map(|z| z.clone()), "abs_: needs real numbers"),
        (x.clone().copy_(&z).map(|x| x.clone()), "the dtypes f32 and Complex<f32> differ"),
        (x.mul(i), "the complex number 0.0+1.0i does not mix with f32"),
        (x.new_full(&[], i), "0.0+1.0i does not fit in f32"),
        (x.constant_pad_nd(&[1, 1], i), "does not fit in f32"),
        (x.addmm_scaled(&x, &x, i + 1.0, 1), "does not mix with f32"),
        (x.index_add_scaled(0, &index, &x, i + 1.0), "does not mix with f32"),
        (DynTensor::arange(0, i + 3.0, 1, DType::F32, CPU), "needs a real number"),
        (x.imag(), "needs complex numbers, not f32"),
        (x.to_dtype(DType::BF16).and_then(|x| x.to_complex()), "are f32 or f64, not bf16"),
        (z.scale(&z), "the second operand must be f32, not Complex<f32>"),
        (tracked(z.clone()).backward().map(|()| z.clone()), "a loss must be real"),
    ] {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::DType && error.to_string().contains(cause), "{error}");
    }
    assert!(single(0.0, 1.0).to_dtype(DType::Bool).unwrap().item::<bool>().unwrap());
}

/// Each text is PyTorch's, apart from the spelling of a dtype.
#[test]
fn they_print_as_pytorchs_do() -> Result<()> {
    let ramp = |length: i64| DynTensor::arange(0, length, 1, DType::F32, CPU)?.to_complex();
    let mixed = [(1.0, 0.5), (100.0, -1e-6), (f64::NAN, 0.0), (0.0, -INFINITY)].map(|(re, im)| Complex::new(re, im));
    for (z, text) in [
        (DynTensor::stack(&[single(1.0, 2.0), single(-3.5, -4.0)], 0)?, "tensor([ 1.0000+2.j, -3.5000-4.j])"),
        (single(0.0, 1.0), "tensor(0.+1.j)"),
        (ramp(0)?.view(&[0, 2])?, "tensor([], size=(0, 2), dtype=Complex<f32>)"),
        (
            vector(&mixed).view(&[2, 2])?,
            "tensor([[  1.+5.0000e-01j, 100.-1.0000e-06j],\n        [ nan+0.0000e+00j,   0.-infj]], dtype=Complex<f64>)",
        ),
        (
            ramp(12)?.mul(Complex::new(1.5, -1.0))?,
            "tensor([ 0.0000+0.j,  1.5000-1.j,  3.0000-2.j,  4.5000-3.j,  6.0000-4.j,\n         7.5000-5.j,  9.0000-6.j, \
             10.5000-7.j, 12.0000-8.j, 13.5000-9.j,\n        15.0000-10.j, 16.5000-11.j])",
        ),
        (
            ramp(2000)?,
            "tensor([0.0000e+00+0.j, 1.0000e+00+0.j, 2.0000e+00+0.j,  ..., 1.9970e+03+0.j,\n        1.9980e+03+0.j, \
             1.9990e+03+0.j])",
        ),
    ] {
        assert_eq!(z.to_string(), text);
    }
    assert_eq!("Complex<f64>".parse::<DType>()?, DType::ComplexF64);
    Ok(())
}
