//! Every macro, with the library renamed, no prelude of any kind, and strict lints.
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

#[t::shaped]
#[derive(::core::clone::Clone)]
struct Halves<W: t::Dim>(t::Tensor<t::shape![2, floor((W + 1) / 2)]>);

fn halves<W: t::Dim>(width: W) -> Halves<W> {
    let [half, _] = t::chunk!(t::zeros![2 * floor((width + 1) / 2)], 2);
    Halves(t::view!(t::cat!([half, half]), 2, -1))
}

#[derive(t::nn::Module)]
#[module(crate = ::renamed)]
struct Empty;

fn main() {
    let _ = halves(t::dim![5]).0;
    ::std::assert_eq!(t::nn::Module::num_parameters(&Model(t::ones![Batch(2), 4], Empty)), 8);
    let (n, shape) = (2, t::size![2, 2]);
    let mut x: t::Tensor<A> = t::ones![Batch(2), { N }];
    let _: (Q,) = t::size![Seq(1) * 2];
    let _: Q = t::dim![Seq(1) * 2];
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
}
