//! Each row of the table of ops either refuses complex numbers, or continues its real function to them.

use crate::{
    support::*,
    table::{Row, rows},
};
use tenshape::{
    DType, DynTensor, ErrorKind, Result,
    autograd::{GradOptions, GradcheckOptions, grad_using, gradcheck_using},
    manual_seed,
};

const SIZES: &[usize] = &[2, 2, 3];

fn operands(row: &Row, sizes: &[usize], parts: DType) -> Vec<DynTensor> {
    let [real, imaginary] = [(); 2].map(|()| row.operands(sizes, parts));
    real.iter().zip(&imaginary).map(|(real, imaginary)| DynTensor::complex(real, imaginary).unwrap()).collect()
}

fn parts(x: &DynTensor) -> Vec<f64> {
    if x.dtype().is_complex() { values(&x.view_as_real().unwrap()) } else { values(x) }
}

fn accepted_rows() -> impl Iterator<Item = Row> {
    rows().into_iter().filter(|row| (row.call)(&operands(row, SIZES, DType::F64)).is_ok())
}

#[test]
fn an_op_that_needs_real_numbers_says_so() {
    manual_seed(0);
    let mut refused = Vec::new();
    for row in rows() {
        let mut operands = operands(&row, SIZES, DType::F32);
        let Err(error) = (row.call)(&operands) else { continue };
        assert!(
            error.kind() == ErrorKind::DType && error.to_string().contains("Complex<f32>"),
            "{}: {error}",
            row.name
        );
        assert!(row.fused.is_none_or(|fused| fused(&operands).is_err()), "{}", row.name);
        let (target, others) = operands.split_first_mut().unwrap();
        assert!(row.in_place.is_none_or(|in_place| in_place(target, others).is_err()), "{}", row.name);
        refused.push(row.name);
    }
    for name in ["lt", "maximum", "relu", "floor", "sign", "x.min()", "x.argsort(2, false)", "x.softmax(0)"] {
        assert!(refused.contains(&name), "{name}");
    }
}

/// A holomorphic function is fixed by its values on the real line. A step of `ih` from there must change only its
/// imaginary part, by `h` times the real derivative.
#[test]
fn any_other_continues_the_real_one() -> Result<()> {
    const STEP: f64 = 1e-6;
    manual_seed(1);
    let mut checked = 0;
    for row in accepted_rows() {
        let (at, along) = (row.operands(SIZES, DType::F64), row.operands(SIZES, DType::F64));
        let call = |operand: &dyn Fn(&DynTensor, DynTensor) -> Result<DynTensor>| {
            (row.call)(&at.iter().zip(&along).map(|(x, v)| operand(x, (v * STEP)?)).collect::<Result<Vec<_>>>()?)
        };
        assert_close(&values(&call(&|x, _| x.to_complex())?.real()?), &values(&(row.call)(&at)?), 1e-12, row.name);
        let stepped = call(&|x, step| DynTensor::complex(x, &step))?;
        if stepped.dtype().is_complex() {
            let slope = ((call(&|x, step| x + step)? - call(&|x, step| x - step)?)? / (2.0 * STEP))?;
            assert_close(&values(&(stepped.imag()? / STEP)?), &values(&slope), 1e-6, row.name);
            checked += 1;
        }
    }
    assert!(checked > 80, "{checked}");
    Ok(())
}

#[test]
fn its_strided_fused_and_in_place_forms_agree() -> Result<()> {
    manual_seed(2);
    for row in accepted_rows() {
        for (dtype, sizes) in [(DType::F32, &[2, 9, 35]), (DType::F64, &[3, 4, 5])] {
            let operands = operands(&row, sizes, dtype);
            let expected = (row.call)(&operands)?;
            let tolerance = if row.sums { 1000.0 * epsilon(dtype) } else { 0.0 };
            let check = |found: &DynTensor| assert_close(&parts(found), &parts(&expected), tolerance, row.name);
            let views = operands.iter().map(layouts).collect::<Result<Vec<_>>>()?;
            for layout in 0..views[0].len() {
                let view = |(n, views): (usize, &Vec<DynTensor>)| views[layout * (n + 1) % views.len()].clone();
                check(&(row.call)(&Vec::from_iter(views.iter().enumerate().map(view)))?);
            }
            row.fused.map(|fused| fused(&operands)).transpose()?.inspect(|found| check(found));
            if let Some(in_place) = row.in_place.filter(|_| row.fused.is_some() && expected.dtype().is_complex()) {
                // The first write goes to a copy, since the buffer is shared. The second goes to the buffer itself.
                for mut target in [operands[0].clone(), operands[0].mul(1)?] {
                    in_place(&mut target, &operands[1..])?;
                    check(&target);
                }
            }
        }
    }
    Ok(())
}

fn check_derivatives(name: &str, operands: Vec<DynTensor>, call: &dyn Fn(&[DynTensor]) -> Result<DynTensor>) {
    let tight = GradcheckOptions::new().atol(1e-6).rtol(1e-5);
    let mut inputs = Vec::from_iter(operands.into_iter().map(tracked));
    let output = call(&inputs).unwrap();
    if !output.requires_grad() {
        return assert!(!output.dtype().to_real().is_floating_point(), "{name} dropped the graph");
    }
    gradcheck_using(|inputs| call(inputs), &inputs, tight).unwrap_or_else(|error| panic!("{name}: {error}"));
    inputs.push(tracked(DynTensor::randn(output.size(), output.dtype(), CPU).unwrap()));
    let gradients = |inputs: &Vec<DynTensor>| -> Result<Vec<DynTensor>> {
        let (incoming, operands) = inputs.split_last().unwrap();
        grad_using(call(operands)?, operands, Some(incoming), GradOptions::new().create_graph(true))
    };
    gradcheck_using(gradients, &inputs, tight).unwrap_or_else(|error| panic!("{name}, twice: {error}"));
}

#[test]
fn its_first_and_second_derivatives_match() {
    manual_seed(3);
    for row in accepted_rows() {
        check_derivatives(row.name, operands(&row, &[2, 2, 2], DType::F64), &row.call);
    }
}

#[test]
fn so_do_those_of_the_ops_for_complex_numbers() {
    use DType::{ComplexF64 as C, F64 as R};
    type Call = fn(&[DynTensor]) -> Result<DynTensor>;
    let calls: [(&str, &[DType], Call); 11] = [
        ("complex", &[R, R], |x| DynTensor::complex(&x[0], &x[1])),
        ("polar", &[R, R], |x| DynTensor::polar(&x[0], &x[1])),
        ("view_as_complex", &[R], |x| x[0].view_as_complex()? * x[0].t()?.view_as_complex()?),
        ("to_complex", &[R], |x| x[0].to_complex()?.exp()),
        ("view_as_real", &[C], |z| z[0].view_as_real()?.square()),
        ("real and imag", &[C], |z| z[0].real()? * z[0].imag()?),
        ("angle", &[C], |z| z[0].angle()),
        ("sgn", &[C], |z| z[0].sgn()),
        ("scale", &[C, R], |z| z[0].scale(&z[1])),
        ("unscale", &[C, R], |z| z[0].unscale(&z[1])),
        ("adjoint and vdot", &[C, C], |z| z[0].adjoint()?.matmul(&z[1])?.vdot(&z[1])),
    ];
    manual_seed(4);
    for (name, dtypes, call) in calls {
        // A second operand is a vector, which broadcasts.
        let draw = |(n, &dtype): (usize, &DType)| DynTensor::randn(&[2, 2][n..], dtype, CPU).unwrap();
        check_derivatives(name, dtypes.iter().enumerate().map(draw).collect(), &call);
    }
}
