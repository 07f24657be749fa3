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

/// Every macro, with the library renamed, and no prelude of any kind.
#[test]
fn macros_need_nothing_in_scope_and_raise_no_warning() {
    let source = r#"
        //! A strict crate.
        #![no_implicit_prelude]
        #![deny(warnings, missing_docs, unused, unused_results, unused_qualifications, trivial_casts)]
        #![deny(trivial_numeric_casts, rust_2018_idioms, missing_debug_implementations, unreachable_pub)]
        #![forbid(unsafe_code)]
        use ::renamed as t;

        t::dims!(Batch, /** Tokens. */ pub(crate) Seq);
        const N: usize = 4;
        type A = t::shape![Batch, { N }];
        type Q = t::dim![2 * Seq];

        #[derive(t::nn::Module)]
        #[module(crate = t)]
        struct Model<M>(t::Tensor<A>, M);

        #[derive(t::nn::Module)]
        #[module(crate = ::renamed)]
        struct Empty;

        fn main() {
            ::std::assert_eq!(t::nn::Module::num_parameters(&Model(t::ones![Batch(2), 4], Empty)), 8);
            let (n, shape) = (2, t::size![2, 2]);
            let mut x: t::Tensor<A> = t::ones![Batch(2), { N }];
            let _: (Q,) = t::size![Seq(1) * 2];
            let _ = (t::tensor![1, 2.5], t::tensor![1 + 1, dtype = u8], t::tensor![1_u8, 2], t::tensor![1 + 1, 0.5]);
            let _ = (t::zeros![(n + 1) * 2, ..shape], t::empty![], t::full!([n], 1), t::eye!((n)));
            let _ = (t::rand![1], t::randn![1], x.sum_dims(t::axes![0; keepdim]), t::slice!(x[..., {N - 1}]));
            let _ = (t::arange!({ N }), t::linspace!(0, 1, 2), t::randint!(2, [1]), t::randperm!(2), t::normal!(x, 1));
            let _ = (t::zeros_like!(x), t::ones_like!(x), t::empty_like!(x), t::full_like!(x, 1), t::rand_like!(x));
            let _ = (t::randn_like!(x), t::randint_like!(x, 2), t::normal!(0, 1, [1]));
            let _ = (t::view!(x, -1), t::reshape!((x), -1, { N }), t::unflatten!(x, 1, [2, 2]), t::permute!(x, 1, 0));
            let _ = (t::expand!(x, 1, -1, -1), t::repeat!(x, 1, 2), t::narrow!(x, 1, (n - 1), 2), t::topk!(x, 1));
            let _ = (t::diagonal!(x), t::constant_pad_nd!(x, [1, -1]), t::cat!([x, x], dim = { 1 }), t::stack!([x]));
            let _ = (t::split!(x, [1, 3], 1), t::split!(x, 1), t::chunk!(x, { N }, 1), t::einsum!("ij,ij", x, x));
            let _ = (t::rearrange!(x, "a (b c) -> c a b", b = 2), t::slice!(x[None, (n - 1), ..=(n);2]));
            t::slice!(x[0] = 1.0);
            t::slice!(x[0] *= (2.0 + 1.0));
            ::std::assert_eq!(x.sum().item(), 16.0);
        }"#;
    Program::new("strict", source).run("renamed");
}
