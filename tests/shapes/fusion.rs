//! The syntax and the types of `fuse!`. Its arithmetic is tested on generated formulas, with the runtime.

use std::rc::Rc;
use tenshape::{Result, prelude::*};

dims!(Batch);

#[test]
fn leaves_are_read_through_fields_references_and_pointers() {
    struct Layer {
        weights: Vec<Tensor<shape![2]>>,
        scale: f32,
    }
    let layer = &Layer { weights: vec![tensor![1.0, 2.0]], scale: 3.0 };
    let (shared, borrowed, count) = (Rc::new(tensor![[1.0], [2.0]]), &&tensor![1.0, 1.0], 4_usize);
    let found: Tensor<shape![2, 2]> = fuse!(layer.scale * layer.weights[0] + shared - &borrowed / count as f64);
    assert_eq!(found, tensor![[3.75, 6.75], [4.75, 7.75]]);
}

#[test]
fn a_block_is_plain_rust_and_is_evaluated_once() {
    let (x, mut calls) = (tensor![[1, 2], [3, 4]], 0);
    let found = fuse!({
        let turned = {
            calls += 1;
            x.t()
        };
        turned * turned - x
    });
    assert_eq!((found, calls), (tensor![[0, 7], [1, 12]], 1));
}

#[test]
fn numbers_among_themselves_are_computed_in_full_precision() {
    let (x, beta, steps) = (ones![2], 0.999_999_999, 2);
    assert_eq!(fuse!(x / (1.0 - beta.pow(steps)).sqrt()), &x / (1.0 - f64::powi(beta, steps)).sqrt());
    let counts = tensor![1];
    assert_eq!(fuse!(counts * (2 * steps + 1)), tensor![5]);
}

#[test]
fn comparisons_and_choices_mix_dtypes_as_masks_do() {
    let (x, labels, keep) = (tensor![-1.0, 2.0, 3.0], tensor![7, 7, 0], tensor![true, false, true]);
    let mask: Tensor<shape![3], bool> = fuse!((x > 0) & (labels != 0) | !keep);
    assert_eq!(mask, tensor![false, true, false]);
    assert_eq!(
        fuse!(if labels == 7 && keep {
            x
        } else if x >= 3 {
            -x
        } else {
            0.5
        }),
        tensor![-1.0, 0.5, -3.0]
    );
    assert_eq!(fuse!(x.lt(0).where_cond(labels, 1)), tensor![7, 1, 1]);
    assert_eq!(fuse!((keep + keep + mask).sum()).item(), 3_i64);
    for flip in [false, true] {
        assert_eq!(fuse!(if flip { -x } else { x }), if flip { -&x } else { x.clone() });
        assert_eq!(fuse!(if flip { 1.0 } else { x }), if flip { ones![3] } else { x.clone() });
    }
}

#[test]
fn generic_code_states_no_more_bounds() {
    fn swish<S: Shape, T: Float>(x: &Tensor<S, T>, beta: T) -> Tensor<S, T> {
        fuse!(2.0 * x * (beta * x).sigmoid())
    }
    fn squared_error<B: Dim, T: Float>(x: &Tensor<(B, dim![2]), T>, y: &Tensor<shape![2], T>) -> Tensor<(), T> {
        fuse!((x - y).square().sum())
    }
    assert_eq!(swish(&tensor![1.0, 3.0], 0.0), tensor![1.0, 3.0]);
    assert_eq!(squared_error(&zeros![Batch(3), 2], &tensor![1.0, 2.0]).item(), 15.0);
}

#[test]
#[should_panic(expected = "fuse: the size `Batch` is both 1 and 4")]
fn a_name_never_stretches() {
    let (one, four) = (ones![Batch(1)], ones![Batch(4)]);
    let _ = fuse!(one.exp() + four);
}

#[test]
fn assignments_run_in_order_and_in_place() {
    let (mut a, mut b, mut row) = (tensor![1.0, 2.0] * 1.0, tensor![3.0, 4.0] * 1.0, zeros![2, 2]);
    let (before, place) = (b.clone(), a.data_ptr());
    fuse! {
        let old = a;
        a = b;
        b = old;
        a *= b + 1;
    }
    assert_eq!((&a, &b, before), (&tensor![6.0, 12.0], &tensor![1.0, 2.0], tensor![3.0, 4.0]));
    assert_eq!(a.data_ptr(), place);

    let b = &mut b;
    fuse!(b = 5; row += a + b;);
    assert_eq!((&*b, row), (&tensor![5.0, 5.0], tensor![[11.0, 17.0], [11.0, 17.0]]));
}

#[test]
fn assignments_are_recorded() {
    let mut w = tensor![1.0, 2.0, requires_grad = true];
    let (mut y, mut z) = (&w * 3.0, zeros![2]);
    fuse!(y *= w; z = y + w;);
    (y + z).sum().backward();
    let gradient = w.grad().unwrap();
    assert_eq!(gradient, tensor![13.0, 25.0]);

    no_grad(|| fuse!(w -= gradient));
    assert!(w.is_leaf() && w.requires_grad() && w == tensor![-12.0, -23.0]);
}

#[test]
fn untyped_formulas_give_errors_that_name_the_op() -> Result<()> {
    let (x, mut row, integers) = (ones![2, 3].into_dyn(), ones![2].into_dyn(), tensor![1, 2].into_dyn());
    let message = |result: Result<DynTensor>| result.unwrap_err().to_string();
    assert_eq!(fuse!((2 * x).sum())?.item::<f32>()?, 12.0);
    assert_eq!(message(fuse!(x.exp() + row)), message(x.add(&row)));
    assert_eq!(message(fuse!(row.exp() * integers)), message(row.mul(&integers)));
    assert_eq!(message(fuse!((integers + 1).exp())), message(integers.exp()));
    assert_eq!(message(fuse!((integers + 1) / 2)), message(integers.div(2)));
    assert!(message(fuse!(if x { x } else { 0 })).contains("a mask must be bool"));
    assert!(message(fuse!(integers.mean())).contains("needs floats"));
    assert!(message(fuse!(integers.div_floor(integers - 1))).contains("division by zero"));
    assert_eq!(fuse!((7 * integers).remainder(integers + 3))?, tensor![3, 4].into_dyn());

    let column = ones![2, 1].into_dyn();
    assert!(fuse!(row += column).unwrap_err().to_string().contains("does not broadcast to the target's [2]"));
    row.requires_grad_(true)?;
    assert!(fuse!(row += 1).unwrap_err().to_string().contains("cannot write to a leaf"));
    assert_eq!(row, ones![2].into_dyn());
    Ok(())
}

#[test]
fn an_empty_formula_has_gradients_of_zero() {
    let (x, w) = (ones![0, 2], ones![2, requires_grad = true]);
    assert!(fuse!((w * x).mean()).item().is_nan());
    fuse!((w * x).sum()).backward();
    assert_eq!(w.grad().unwrap(), zeros![2]);
}
