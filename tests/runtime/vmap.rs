//! `vmap` agrees with a loop for every row of the op table, in each of its forms.

use crate::{
    like_a_loop::{Function, Mapped, can_track, choices},
    table::{Row, rows},
};
use tenshape::{DType, DynTensor, ErrorKind, Result, func, manual_seed};

/// Whether the size of the result depends on the data.
fn is_refused(row: &Row) -> bool {
    [".unique", ".nonzero"].iter().any(|name| row.name.contains(name))
}

fn batchable_rows() -> impl Iterator<Item = Row> {
    rows().into_iter().filter(|row| !is_refused(row))
}

/// `function` gets each row's call, and stands for it.
fn check_rows(dtype: DType, sizes: &[usize], function: impl Fn(&Row, &[DynTensor]) -> Option<Result<Vec<DynTensor>>>) {
    manual_seed(0);
    let (mut checked, mut failures) = (0, Vec::new());
    for row in batchable_rows().filter(|row| row.dtypes.contains(&dtype)) {
        let examples = [(); 3].map(|()| row.operands(sizes, dtype));
        if function(&row, &examples[0]).is_none() {
            continue;
        }
        let function: Function<'_> = &|operands| function(&row, operands).expect("the row has this form");
        let is_tracked = Vec::from_iter(examples[0].iter().map(can_track));
        for is_batched in choices(row.arity) {
            match (Mapped { function, examples: &examples, is_tracked: &is_tracked }).check(&is_batched) {
                Ok(()) => checked += 1,
                Err(error) => failures.push(format!("{} of {dtype}, batched {is_batched:?}: {error}", row.name)),
            }
        }
    }
    assert!(checked > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

fn call(row: &Row, operands: &[DynTensor]) -> Result<Vec<DynTensor>> {
    Ok(vec![(row.call)(operands)?])
}

const SIZES: &[usize] = &[2, 4, 5];

#[test]
fn every_op() {
    for dtype in [DType::F64, DType::I64, DType::ComplexF64] {
        if rows().iter().any(|row| row.dtypes.contains(&dtype)) {
            check_rows(dtype, SIZES, |row, operands| Some(call(row, operands)));
        }
    }
}

#[test]
fn every_op_in_place() {
    check_rows(DType::F64, SIZES, |row, operands| {
        let (write, mut target) = (row.in_place?, operands[0].mul(1).unwrap());
        Some(write(&mut target, &operands[1..]).map(|()| vec![target]))
    });
}

#[test]
fn every_op_fused() {
    check_rows(DType::F64, SIZES, |row, operands| Some(row.fused?(operands).map(|result| vec![result])));
}

/// The hidden axes come in both orders, since each `vmap` has some operands that the other lacks.
#[test]
fn every_op_in_another_vmap() {
    check_rows(DType::F64, &[2, 2, 4, 5], |row, operands| {
        let shared = Vec::from_iter(operands[1..].iter().map(|x| x.select(0, 0).unwrap()));
        Some(func::vmap(|first| call(row, &[std::slice::from_ref(first), &shared].concat()), &operands[0]))
    });
}

/// That has second derivatives go through `vmap` too.
#[test]
fn the_gradient_of_every_op() {
    check_rows(DType::F64, SIZES, |row, operands| {
        let loss = |operands: &Vec<DynTensor>| (row.call)(operands)?.to_dtype(DType::F64)?.sin()?.sum();
        Some(func::grad(loss, &operands.to_vec()))
    });
}

#[test]
fn a_batch_may_be_empty_or_of_one() -> Result<()> {
    for row in batchable_rows() {
        let operands = row.operands(SIZES, row.dtypes[0]);
        let expected = (row.call)(&operands)?.unsqueeze(0)?;
        for count in [0, 1] {
            let batch = Vec::from_iter(operands.iter().map(|x| x.unsqueeze(0).unwrap().narrow(0, 0, count).unwrap()));
            let found = func::vmap(|operands| (row.call)(operands), &batch)?;
            let expected = expected.narrow(0, 0, count)?;
            assert_eq!(found.size(), expected.size(), "{}", row.name);
            let is_near = found.isclose(&expected, 1e-4, 1e-5, true)?;
            assert!(is_near.all()?.item::<bool>()?, "{}", row.name);
        }
    }
    Ok(())
}

#[test]
fn a_size_that_depends_on_the_data_is_refused() {
    for row in rows().into_iter().filter(is_refused) {
        let batch = Vec::from_iter(row.operands(SIZES, row.dtypes[0]).iter().map(|x| x.unsqueeze(0).unwrap()));
        let outcome = func::vmap(|operands| (row.call)(operands), &batch);
        assert_eq!(outcome.err().map(|error| error.kind()), Some(ErrorKind::Vmap), "{}", row.name);
    }
}
