//! `fuse!` gives the CPU's results, in one launch.

use crate::{harness::*, support::*};
use tenshape::{DType, DynTensor, Result, fuse, manual_seed};

fn chain(operands: &[DynTensor]) -> Result<DynTensor> {
    let [w, x, b, y] = operands else { unreachable!() };
    fuse!(0.5 * (w * x + b - y).square())
}

fn loss(operands: &[DynTensor]) -> Result<DynTensor> {
    let [w, x, b, y] = operands else { unreachable!() };
    fuse!((0.5 * (w * x + b - y).square()).mean())
}

fn with_masks(operands: &[DynTensor]) -> Result<DynTensor> {
    let [w, x, b, y] = operands else { unreachable!() };
    fuse!(x.gt(y).logical_or(w.lt(0.0)).where_cond(w.tanh() * b, (x + 2.0).log().maximum(y)))
}

fn operands(sizes: [&[usize]; 4], dtype: DType) -> [DynTensor; 4] {
    sizes.map(|sizes| drawn(sizes, dtype))
}

#[test]
#[ignore = "needs a GPU"]
fn values_and_gradients_are_those_of_the_cpu() {
    manual_seed(0);
    for &dtype in FLOATS {
        for sizes in [[&[5003][..]; 4], [&[67], &[35, 67], &[], &[35, 1]]] {
            assert_same_gradients("a chain", &operands(sizes, dtype), chain);
            assert_same_gradients("a mean", &operands(sizes, dtype), loss);
        }
    }
    assert_same_gradients("masks", &operands([&[9, 31]; 4], DType::F32), with_masks);
}

#[test]
#[ignore = "needs a GPU"]
fn a_formula_is_one_launch_forward_and_one_backward() {
    alone(&[], || {
        let mut operands = operands([&[5003]; 4], DType::F32).map(|x| on_gpu(&x));
        for formula in [chain, with_masks, loss] {
            assert_eq!(cost_of(|| formula(&operands).unwrap()).launches, 1);
        }
        operands[0].requires_grad_(true)?;
        operands[2].requires_grad_(true)?;
        let (result, incoming) = (chain(&operands)?, operands[1].clone());
        let cost = cost_of(|| result.backward_using(Some(&incoming), Default::default()).unwrap());
        assert_eq!(cost, Cost { launches: 1, allocations: 2, ..Cost::default() });
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_formula_may_have_more_parameters_than_a_launch_takes() {
    macro_rules! sums {
        ($($x:ident)*) => {(
            [$(stringify!($x)),*].len(),
            |operands: &[DynTensor], is_reduced: bool| {
                let [$($x),*] = operands else { unreachable!() };
                if is_reduced { fuse!((0.0 $(+ $x)*).sum()) } else { fuse!(0.0 $(+ $x)*) }
            },
        )};
    }
    let (count, sum) = sums! {
        a0 a1 a2 a3 a4 a5 a6 a7 b0 b1 b2 b3 b4 b5 b6 b7 c0 c1 c2 c3 c4 c5 c6 c7 d0 d1 d2 d3 d4 d5 d6 d7
        e0 e1 e2 e3 e4 e5 e6 e7 f0 f1 f2 f3 f4 f5 f6 f7 g0 g1 g2 g3 g4 g5 g6 g7
    };
    // No two axes can be merged, so each operand takes a stride for each of 8 axes, and an address.
    let sizes = [[2, 1, 2, 1, 2], [1, 3, 1, 3, 1]];
    let operands = Vec::from_iter((0..count).map(|number| drawn(&sizes[number % 2], DType::F64)));
    alone(&[], || {
        for is_reduced in [false, true] {
            assert_same_gradients("a long sum", &operands, |operands| sum(operands, is_reduced));
            let operands = Vec::from_iter(operands.iter().map(on_gpu));
            let cost = cost_of(|| sum(&operands, is_reduced).unwrap());
            assert_eq!((cost.launches, cost.uploads, cost.synchronizations), (1, 1, 0));
        }
        Ok(())
    });
}
