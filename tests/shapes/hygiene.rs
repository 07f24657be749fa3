//! The macros evaluate each argument once, and work wherever they are called.

use std::cell::Cell;

use tenshape::prelude::*;

use crate::rustc::Program;

/// Asserts that every `once!(..)` inside the expression is evaluated exactly once.
macro_rules! assert_once {
    ($once:ident: $($call:expr),+ $(,)?) => {$({
        let evaluations = Cell::new(0);
        macro_rules! $once {
            ($value:expr) => { ({ evaluations.set(evaluations.get() + 1); $value },).0 };
        }
        let _ = $call;
        assert_eq!(evaluations.get(), stringify!($call).matches("once!").count(), "{}", stringify!($call));
    })+};
}

#[test]
fn each_argument_is_evaluated_once() {
    let (x, two) = (ones![2, 2], 2_usize);
    let mut y = x.clone();
    assert_once! { once:
        tensor![once!(1.0_f32), 2, device = once!(Device::Cpu), requires_grad = once!(true)],
        tensor![once!(1), once!(2.5), dtype = f64],
        zeros![once!(two), once!(two) * once!(two), ..once!(x.shape())],
        dim![once!(two) * two],
        full!([once!(two)], once!(1_u8)),
        full_like!(once!(&x), once!(1)),
        eye!(once!(two)),
        arange!(once!(0), once!(two), once!(1)),
        linspace!(once!(0), once!(1), once!(two)),
        randint!(once!(0), once!(5), [once!(two)]),
        randperm!(once!(two)),
        normal!(once!(&x), once!(1.0)),
        view!(once!(&x), once!(two), -1),
        unflatten!(once!(&x), 0, [once!(two), 1]),
        permute!(once!(&x), 1, 0),
        expand!(once!(&x), once!(two), -1, -1),
        repeat!(once!(&x), once!(two), 1),
        narrow!(once!(&x), 0, once!(0), once!(two)),
        topk!(once!(&x), once!(two), largest = once!(false)),
        diagonal!(once!(&x), once!(1)),
        constant_pad_nd!(once!(&x), [once!(1), 0], once!(7)),
        slice!(once!(&x)[once!(0), once!(0)..once!(two);once!(two)]),
        slice!(once!(&mut y)[once!(0)] = once!(3.0)),
        slice!(once!(&mut y)[..once!(two)] += once!(&x)),
        cat!([once!(&x), once!(&x)], dim = 0),
        stack!(once!([&x, &x])),
        split!(once!(&x), [once!(two), 0]),
        split!(once!(&x), once!(two)),
        chunk!(once!(&x), once!(two)),
        einsum!("ij,jk", once!(&x), once!(&x)),
        rearrange!(once!(&x), "(a b) c -> a b c", a = once!(two)),
    }
}

#[test]
fn arguments_may_be_temporaries_references_or_early_returns() {
    fn first_rows(x: &mut Tensor<shape![2, 2]>, rows: Option<usize>) -> Option<Tensor<shape![usize, 2]>> {
        slice!(x[0] = slice!(x[1]) * 2.0);
        slice!(x[x.size()[0] - 1, 0] -= 1.0);
        Some(view!(slice!(x[..rows?]).t().t(), rows?, 2))
    }
    let mut boxed = Box::new(ones![2, 2]);
    assert_eq!(first_rows(&mut boxed, None), None);
    assert_eq!(cat!([boxed, &&*boxed], dim = 0).size(), [4, 2]);
    assert_eq!(view!([ones![4]].first().unwrap(), 2, 2), ones![2, 2]);

    let mut weight = zeros![2, requires_grad = true];
    slice!(weight.data_mut()[1] = 5.0);
    assert_eq!(weight, tensor![0.0, 5.0]);
}

#[test]
fn fragments_of_other_macros_keep_their_meaning() {
    macro_rules! layer {
        ($rows:literal, $columns:expr, $hole:expr, $name:ident, $size:ty, $range:expr, $pattern:literal, $t:ty) => {{
            let x: Tensor<shape![$rows, $columns, $name], $t> = zeros![$rows, $columns, $name(2), dtype = $t];
            let y: Tensor<shape![$rows, $size]> = view!(x, $rows, $hole).to_dtype();
            let part: Tensor<shape![2, $size]> = slice!(y[$range]);
            rearrange!(part, $pattern)
        }};
    }
    macro_rules! read {
        ($place:expr) => {
            slice!($place)
        };
    }
    macro_rules! matrix {
        ($($row:expr),*) => { tensor![$($row),*] };
    }
    dims!(Batch);
    assert_eq!(layer!(3, 2 * 2, -1, Batch, dim![4 * Batch], 1..3, "a b -> b a", f64).size(), [8, 2]);
    let x: Tensor<shape![2, 2], i64> = matrix!([1, -2], [3, 4]);
    assert_eq!(read!(x[0]), tensor![1, -2]);
}

#[test]
fn macros_need_nothing_in_scope_and_raise_no_warning() {
    Program::new("strict", include_str!("programs/strict.rs")).run("renamed");
}

#[test]
fn a_users_trait_can_have_the_methods_that_only_give_advice() {
    use tenshape::{Shape, Tensor, tensor};

    trait Torch {
        fn len(&self) -> usize;
    }

    impl<S: Shape> Torch for Tensor<S> {
        fn len(&self) -> usize {
            self.size()[0]
        }
    }

    let mut x = tensor![-1.0, 2.0];
    assert_eq!(x.len(), 2);
    // `PartialOrd` has a `gt` too, which a `&mut` receiver would reach first.
    assert_eq!(x.neg_().gt(0.0), tensor![true, false]);
}
