//! First and second derivatives of every op, against finite differences in `f64`.

use crate::{support::*, table::float_rows};
use tenshape::{
    DType, DynTensor, Result,
    autograd::{GradOptions, GradcheckOptions, grad_using, gradcheck_using},
    manual_seed,
};

const SIZES: &[usize] = &[2, 3, 3];

fn tight() -> GradcheckOptions {
    GradcheckOptions::new().atol(1e-6).rtol(1e-5)
}

#[test]
fn first_derivatives_match_whichever_inputs_want_one() {
    manual_seed(1);
    for row in float_rows() {
        let operands = row.operands(SIZES, DType::F64);
        for wanted in 1..1_usize << row.arity {
            let track = |(position, x): (usize, &DynTensor)| {
                if wanted >> position & 1 == 1 { tracked(x.clone()) } else { x.clone() }
            };
            let inputs: Vec<DynTensor> = operands.iter().enumerate().map(track).collect();
            gradcheck_using(|inputs| (row.call)(inputs), &inputs, tight())
                .unwrap_or_else(|error| panic!("{}: {error}", row.name));
        }
    }
}

#[test]
fn second_derivatives_match() {
    manual_seed(2);
    let mut checked = 0;
    for row in float_rows() {
        let mut inputs: Vec<DynTensor> = row.operands(SIZES, DType::F64).into_iter().map(tracked).collect();
        let output = (row.call)(&inputs).unwrap();
        if !output.requires_grad() {
            assert!(!output.dtype().is_floating_point(), "{} dropped the graph", row.name);
            continue;
        }
        // The incoming gradient is an input too, which puts the rules of linear ops to the test.
        inputs.push(tracked(DynTensor::randn(output.size(), DType::F64, CPU).unwrap()));
        let gradients = |inputs: &Vec<DynTensor>, options| -> Result<Vec<DynTensor>> {
            let (incoming, operands) = inputs.split_last().unwrap();
            grad_using((row.call)(operands)?, operands, Some(incoming), options)
        };
        let recorded = GradOptions::new().create_graph(true);
        for (plain, replayed) in
            gradients(&inputs, GradOptions::new()).unwrap().iter().zip(gradients(&inputs, recorded).unwrap())
        {
            assert_close(&values(&replayed), &values(plain), 1e-12, row.name);
        }
        gradcheck_using(|inputs| gradients(inputs, recorded), &inputs, tight())
            .unwrap_or_else(|error| panic!("{}: {error}", row.name));
        checked += 1;
    }
    assert!(checked > 100);
}

#[test]
fn narrower_floats_get_the_gradients_of_f64_in_their_own_dtype() {
    manual_seed(3);
    for row in float_rows() {
        let floats = FLOATS.iter().filter(|dtype| row.dtypes.contains(dtype));
        for (&dtype, create_graph) in floats.flat_map(|dtype| [(dtype, false), (dtype, true)]) {
            let operands = row.operands(SIZES, dtype);
            let gradients = |dtype| {
                let inputs: Vec<DynTensor> = operands.iter().map(|x| tracked(x.to_dtype(dtype).unwrap())).collect();
                let total = (row.call)(&inputs).unwrap().sum().unwrap();
                grad_using(total, &inputs, None, GradOptions::new().allow_unused(true).create_graph(create_graph))
                    .unwrap()
            };
            for (narrow, wide) in gradients(dtype).iter().zip(gradients(DType::F64)) {
                assert_eq!(narrow.dtype(), dtype, "{}", row.name);
                assert_close(
                    &values(narrow),
                    &values(&wide),
                    16.0 * epsilon(dtype),
                    &format!("{} in {dtype}", row.name),
                );
            }
        }
    }
}

#[test]
fn gradcheck_refuses_what_it_cannot_check() {
    let x = leaf(&[1.0]);
    assert!(message(gradcheck_using(|x| x.exp(), &x, tight())).contains("f64"));
    assert!(message(gradcheck_using(|x| x.exp(), vector(&[1.0]), tight())).contains("no input"));
    let wrong = message(gradcheck_using(|x| x.detach().mul(x), tracked(vector(&[3.0])), tight()));
    assert!(wrong.contains("is 3, but finite differences give 6"), "{wrong}");
}
