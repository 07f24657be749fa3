//! The special functions far out, beside their zeros and poles, and at them.

use crate::support::*;
use tenshape::{
    DType, Device, DynTensor, Result,
    autograd::{GradOptions, grad_using},
};

/// Arguments, and the values that mpmath gives there at 80 digits.
type Points = &'static [(f32, f64)];
type Function = fn(&DynTensor) -> Result<DynTensor>;

#[rustfmt::skip]
const DIGAMMA: Points = &[
    (1e-30, -9.999999968289232e29), (0.001, -1000.5755244342832), (0.75, -1.0858608797864722),
    (1.46, -0.0015805250181043615), (1.4616321, -1.203605254910667e-08), (1.4616323, 1.0331946336967871e-07),
    (1.5, 0.03648997397857652), (5.9, 1.687819443518713), (37.0, 3.5973435318931064), (1e06, 13.815510057964191),
    (3e38, 88.59684582427442), (-1e-20, 1.0000000317344784e20), (-0.25, 2.9141391202135276),
    (-0.99999, -99863.95814156061), (-7.0001, 9988.453420614154), (-100000.125, 19.097407306703023),
];
#[rustfmt::skip]
const TRIGAMMA: Points = &[
    (1e-10, 9.999999732971366e19), (0.3, 12.245363648789223), (1.0, 1.6449340668482264), (9.5, 0.11099728846909904),
    (10000.0, 0.00010000500016666666), (1e30, 9.99999984952534e-31), (-0.5, 8.934802200544679),
    (-2.999, 1000147.9802289557), (-1000.25, 19.738209551699786),
];
#[rustfmt::skip]
const LGAMMA: Points = &[
    (1e-30, 69.07755278665029), (0.5, 0.5723649429247001), (0.9999, 5.773937256934961e-05),
    (1.0001, -5.772291776898885e-05), (1.9999, -4.228222335681117e-05), (2.0001, 4.2238267333173845e-05),
    (7.5, 7.534364236758733), (1e30, 6.807755382926351e31), (-0.5, 1.2655121234846454), (-4.00001, 8.33349944221108),
    (-1000.25, -5912.363970042725),
];
#[rustfmt::skip]
const ERFC: Points = &[
    (-3.0, 1.9999779095030015), (1e-10, 0.999999999887162), (0.5, 0.4795001221869535), (1.0, 0.15729920705028513),
    (2.5, 0.0004069520174449589), (6.0, 2.1519736712498913e-17), (9.0, 4.13703174651381e-37),
];
#[rustfmt::skip]
const SINC: Points = &[
    (1e-30, 1.0), (0.3, 0.8583936805811263), (0.99999, 1.0013680593408924e-05), (-2.5, 0.12732395447351627),
    (1000.001, 9.765600143646016e-07), (1.0000005e06, 3.1830972702892714e-07),
];
#[rustfmt::skip]
const SINC_SLOPE: Points = &[
    (1e-20, -3.289868029294207e-20), (0.001, -0.003289865042987785), (-0.29, 0.8771831716506927),
    (0.31, -0.9263483546213347), (1.0, -1.0), (-2.25, -0.2698096155319418), (1000.125, 0.0009236422805310068),
];

device_tests!(with_fast_paths_only: values_keep_their_digits, poles_and_infinities_are_those_of_pytorch);

fn slope(function: Function, x: &DynTensor) -> Result<DynTensor> {
    let x = tracked(x.detach());
    grad_using(function(&x)?.sum()?, &x, None, GradOptions::new())
}

pub fn values_keep_their_digits(device: Device) -> Result<()> {
    let functions: [(&str, Function, Points); 7] = [
        ("digamma", DynTensor::digamma, DIGAMMA),
        ("digamma'", |x| slope(DynTensor::digamma, x), TRIGAMMA),
        ("lgamma", DynTensor::lgamma, LGAMMA),
        ("lgamma'", |x| slope(DynTensor::lgamma, x), DIGAMMA),
        ("erfc", DynTensor::erfc, ERFC),
        ("sinc", DynTensor::sinc, SINC),
        ("sinc'", |x| slope(DynTensor::sinc, x), SINC_SLOPE),
    ];
    for (name, function, points) in functions {
        for dtype in [DType::F32, DType::F64] {
            let x = shaped(&list(points.len(), |i| points[i].0.into()), &[points.len()], dtype, device);
            for (found, &(x, exact)) in values(&function(&x)?).into_iter().zip(points) {
                let error = (found / exact - 1.0).abs() / epsilon(dtype);
                assert!(error <= 4.0, "{name} in {dtype} is {found} at {x}, not {exact}");
            }
        }
    }
    Ok(())
}

pub fn poles_and_infinities_are_those_of_pytorch(device: Device) -> Result<()> {
    const INF: f64 = f64::INFINITY;
    const NAN: f64 = f64::NAN;
    let cases: [(&str, Function, &[f64], &[f64]); 7] = [
        ("digamma", DynTensor::digamma, &[0.0, -0.0, -1.0, -1e9, INF, -INF], &[-INF, INF, NAN, NAN, INF, NAN]),
        ("lgamma", DynTensor::lgamma, &[0.0, -0.0, -3.0, 1.0, 2.0, INF, -INF], &[INF, INF, INF, 0.0, 0.0, INF, INF]),
        ("erfinv", DynTensor::erfinv, &[1.0, -1.0, 1.5, INF, 0.0], &[INF, -INF, NAN, NAN, 0.0]),
        ("erfc", DynTensor::erfc, &[INF, -INF, 30.0], &[0.0, 2.0, 0.0]),
        ("sinc", DynTensor::sinc, &[0.0, 3.0, -1e20, INF], &[1.0, 0.0, 0.0, NAN]),
        ("logit", DynTensor::logit, &[0.0, 1.0, -0.1, 1.1], &[-INF, INF, NAN, NAN]),
        ("logaddexp", |x| x.logaddexp(x), &[INF, -INF], &[INF, -INF]),
    ];
    for (name, function, arguments, expected) in cases {
        for &dtype in FLOATS.iter().filter(|&&dtype| dtype != DType::F16) {
            let x = shaped(&[arguments, &[NAN]].concat(), &[arguments.len() + 1], dtype, device);
            assert_close(&values(&function(&x)?), &[expected, &[NAN]].concat(), 0.0, name);
        }
    }
    Ok(())
}

#[test]
fn second_derivatives_are_finite_where_a_formula_changes_branch() -> Result<()> {
    let cases: [(Function, f32, f64); 5] = [
        (DynTensor::sinc, 0.0, -std::f64::consts::PI.powi(2) / 3.0),
        (DynTensor::lgamma, 1.0, std::f64::consts::PI.powi(2) / 6.0),
        (DynTensor::digamma, 1.0, -2.404_113_806),
        (|x| x.logaddexp(0), 0.0, 0.25),
        (DynTensor::mish, 1e30, 0.0),
    ];
    for (function, at, expected) in cases {
        let x = leaf(&[at]);
        grad_using(function(&x)?, &x, None, GradOptions::new().create_graph(true))?.backward()?;
        assert_close(&grad(&x), &[expected], 1e-6, "a second derivative");
    }
    Ok(())
}
