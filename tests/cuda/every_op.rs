//! Each row of the table of ops gives the CPU's results: in every dtype and layout, in place, and backward.

use crate::{
    harness::*,
    support::*,
    table::{Row, float_rows, rows},
};
use tenshape::{DType, DynTensor, empty_cache, manual_seed};

/// The count is a multiple of no vector's width.
const SIZES: &[usize] = &[3, 5, 7];

fn check_layouts(row: &Row, operands: &[DynTensor]) {
    let views = |x: &DynTensor| {
        let broadcast = x.narrow(1, 1, 1).and_then(|x| x.expand(&[-1, SIZES[1] as isize, -1]));
        [layouts(x).unwrap(), vec![broadcast.unwrap()]].concat()
    };
    let on_both = Vec::from_iter(operands.iter().map(|x| [views(x), views(&on_gpu(x))]));
    for layout in 0..on_both[0][0].len() {
        let call_on =
            |device: usize| (row.call)(&Vec::from_iter(on_both.iter().map(|views| views[device][layout].clone())));
        let what = format!("{} on {} in layout {layout}", row.name, operands[0].dtype());
        empty_cache();
        let found = call_on(1).unwrap_or_else(|error| panic!("{what}: {error}"));
        assert_agrees(&found, &call_on(0).unwrap(), operands[0].numel(), &what);
    }
}

fn check_in_place(row: &Row, operands: &[DynTensor]) {
    let Some(in_place) = row.in_place else { return };
    assert_same_result(&format!("{} in place", row.name), operands, |operands| {
        // The first write goes to a copy, since the buffer is shared. The second goes to the buffer itself.
        let mut targets = [operands[0].clone(), operands[0].roll(&[0], &[0])?];
        targets.iter_mut().try_for_each(|target| in_place(target, &operands[1..]))?;
        DynTensor::stack(&[&targets[0], &targets[1], &operands[0]], 0)
    });
}

/// The rows are dealt into `PARTS` tests for each dtype, so that their kernels compile side by side.
fn check_rows(dtype: DType, part: usize) {
    const PARTS: usize = 2;
    manual_seed(0);
    for row in rows().iter().skip(part).step_by(PARTS).filter(|row| row.dtypes.contains(&dtype)) {
        let operands = row.operands(SIZES, dtype);
        assert_same_gradients(row.name, &operands, row.call);
        if let (Some(fused), DType::F32) = (row.fused, dtype) {
            assert_same_result(&format!("{} in fuse!", row.name), &operands, fused);
        }
        check_layouts(row, &operands);
        check_in_place(row, &operands);
    }
}

macro_rules! for_dtypes {
    ($($name:ident: $dtype:ident),*) => {$(
        mod $name {
            #[test]
            #[ignore = "needs a GPU"]
            fn even_rows() {
                super::check_rows(tenshape::DType::$dtype, 0);
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn odd_rows() {
                super::check_rows(tenshape::DType::$dtype, 1);
            }
        }
    )*};
}

for_dtypes!(in_f32: F32, in_f64: F64, in_f16: F16, in_bf16: BF16, in_i64: I64, in_i32: I32, in_u8: U8, in_bool: Bool);

#[test]
#[ignore = "needs a GPU"]
fn special_values_give_the_same() {
    let special =
        [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 1e-40, 100.0, -100.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    for row in float_rows().filter(|row| row.reference.is_some()) {
        // Every combination, by broadcasting.
        let operand = |position| vector(&special).view(&[&[-1], &[1; 2][..position]].concat()).unwrap();
        assert_same_result(row.name, &Vec::from_iter((0..row.arity).map(operand)), row.call);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn integers_wrap_as_on_the_cpu() {
    let extremes = vector(&[i64::MIN, i64::MAX, i32::MIN.into(), i32::MAX.into(), -1, 1, 2, 63, 255]);
    let wraps =
        |row: &&Row| ["neg", "abs", "square", "add", "mul", "div_floor", "div_trunc", "remainder"].contains(&row.name);
    for row in rows().iter().filter(wraps) {
        let x = extremes.to_dtype(DType::I64).unwrap();
        for x in [x.clone(), x.narrow(0, 1, 8).unwrap().to_dtype(DType::I32).unwrap()] {
            assert_same_result(row.name, &[x.clone(), x.unsqueeze(1).unwrap()][..row.arity], row.call);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn every_conversion_gives_the_same_bits() {
    let awkward =
        [0.0, -0.0, 0.5, -1.5, 255.9, 256.0, -129.0, 2049.0, 65520.0, 3e9, -1e19, 1e-7, f64::INFINITY, f64::NAN];
    for (&from, &to) in ALL.iter().flat_map(|from| ALL.iter().map(move |to| (from, to))) {
        let x = vector(&awkward).to_dtype(from).unwrap();
        let found = downloaded(&on_gpu(&x).to_dtype(to).unwrap());
        assert_eq!(bits(&found), bits(&x.to_dtype(to).unwrap()), "{from} to {to}");
    }
}
