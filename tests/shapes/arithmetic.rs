//! `+`, `-`, `*` and `/` on sizes, as types and as values.

use tenshape::{
    nn::{Linear, Module},
    prelude::*,
    shapes::{Billions, Fixed, Millions, Thousands, Trillions},
};

use crate::{assert_panics, rustc::Program};

dims!(Batch, Seq, Heads);

fn sum<A: Dim, B: Dim>(a: A, b: B) -> dim![A + B] {
    dim![a + b]
}

fn difference<A: Dim, B: Dim>(a: A, b: B) -> dim![A - B] {
    dim![a - b]
}

fn product<A: Dim, B: Dim>(a: A, b: B) -> dim![A * B] {
    dim![a * b]
}

fn quotient<A: Dim, B: Dim>(a: A, b: B) -> dim![A / B] {
    dim![a / b]
}

fn floor_of<A: Dim, B: Dim>(a: A, b: B) -> dim![floor(A / B)] {
    dim![floor(a / b)]
}

#[test]
fn fixed_sizes_give_the_plain_size() {
    let _: (Fixed<0>, Fixed<1>, Fixed<999>) = (sum(dim![0], dim![0]), sum(dim![0], dim![1]), sum(dim![499], dim![500]));
    let _: (Fixed<4096>, Thousands<4, 97>) = (sum(dim![4095], dim![1]), sum(dim![4096], dim![1]));
    let _: (Fixed<4096>, Fixed<0>) = (difference(dim![4097], dim![1]), difference(dim![50257], dim![50257]));
    let _: (Fixed<3072>, Thousands<14, 336>) = (product(dim![768], dim![4]), product(dim![3584], dim![4]));
    let _: (Millions<1, 0, 0>, Fixed<0>) = (product(dim![1000], dim![1000]), product(dim![9], dim![0]));
    let _: Billions<4, 294, 967, 296> = product(dim![65536], dim![65536]);
    let largest: Trillions<999, 999, 999, 999, 999> = sum(dim![999_999_999_999_998], dim![1]);
    let _: (dim![333_333_333_333_333], dim![3]) = (quotient(largest, dim![3]), floor_of(dim![7], dim![2]));
}

#[test]
fn each_thousand_has_the_type_of_its_literal() {
    macro_rules! each {
        ($($size:literal)*) => {$(
            let _: dim![$size] = sum(dim![$size], dim![0]);
        )*};
    }
    each!(1000 1999 2000 2500 3000 3999 4000 4999 5000 6001 7999 8000 9500 16_000 999_999 1_000_500 500_000_500);
}

#[test]
fn names_multiply_and_cancel() {
    let rows: dim![Seq * Batch] = product(Batch(2), Seq(5));
    let (seq, twice): (Seq, dim![2 * Seq]) = (quotient(rows, Batch(2)), sum(Seq(5), Seq(5)));
    let (once, half): (Seq, Seq) = (difference(twice, seq), floor_of(twice, dim![2]));
    let _: (dim![0], dim![2]) = (difference(seq, seq), quotient(twice, seq));
    assert_eq!((twice.size(), once, half), (10, seq, seq));

    let unknown: [usize; 5] =
        [sum(seq, dim![1]), sum(seq, Batch(2)), quotient(Seq(6), dim![2]), floor_of(seq, dim![2]), product(seq, 3)];
    assert_eq!(unknown, [6, 7, 3, 2, 15]);
}

#[test]
fn operators_work_on_concrete_sizes() {
    let width: dim![64 * Heads] = dim![64] * Heads(12);
    let (heads, depth): (Heads, dim![64]) = (width / dim![64], width / Heads(12));
    let _: (dim![128], dim![8192]) = (depth * dim![2], dim![16384] / dim![2]);
    assert_eq!((heads, heads * 2), (Heads(12), 24));
}

#[test]
fn literals_may_stand_anywhere_in_a_product_or_a_sum() {
    fn forms<A: Dim, B: Dim>(a: A, b: B) -> shape![6 * A * B, 1 + A + B, A, A / 4, floor((A + 1) / 2), 100 - A] {
        let _: dim![A * 2 * B * 3] = dim![3 * a * b * 2];
        let _: (dim![A * usize], dim![usize + A]) = (dim![a * b.size()], dim![b.size() + a]);
        let _: dim![2 * (2 * A)] = product(dim![2 * a], dim![2]);
        size![a * b * 6, a + 3 + b - 2, 1 * a + 0, a / 2 / 2, floor((1 + a) / 2), 100 - a]
    }
    assert_eq!(forms(dim![8], dim![3]), size![144, 12, 8, 2, 4, 92]);
    assert_eq!(forms(8_usize, 3_usize), (144, 12, 8, 2, 4, 92));
}

#[test]
fn a_fragment_binds_as_if_in_parentheses() {
    macro_rules! doubled {
        ($size:expr) => {
            dim![2 * $size]
        };
    }
    type Three = dim![3];
    let three = Three::default();
    let eight: doubled!(Three + 1) = doubled!(three + 1);
    assert_eq!(eight, dim![8]);
}

#[test]
fn constants_are_computed_at_check_time() {
    const WIDTH: usize = 768;
    let size: dim![{ WIDTH } / 12 + 1] = dim![{ WIDTH } / 12 + 1];
    let _: shape![65, 3, 3, 769] = size![size, dim![floor(7 / 2)], dim![1 + 2], { WIDTH } + 1];
}

#[test]
fn plain_numbers_keep_the_arithmetic_of_rust() {
    let (n, borrowed) = (7_usize, &3_usize);
    assert_eq!(size![n / 2, (n + 2) / 2, 9 / n, borrowed + 1, n + 1 - 8, 7 / 2], (3, 4, 1, 4, 0, 3));
}

#[test]
fn what_only_run_time_knows_panics_with_the_sizes() {
    fn half<W: Dim>(width: W) -> String {
        tenshape::catch(|| dim![width / 2]).unwrap_err().to_string()
    }
    assert_eq!([half(7_usize), half(Seq(7))], ["cannot compute the size 7 / 2: the division leaves a remainder"; 2]);
    let (seq, zero) = (Seq(7), 0_usize);
    assert_panics(|| dim![seq / 2], &["7 / 2", "remainder"]);
    assert_panics(|| seq / Heads(2), &["7 / 2", "remainder"]);
    assert_panics(|| dim![seq - 8], &["7 - 8", "negative"]);
    assert_panics(|| dim![floor(seq / zero)], &["7 / 0", "zero"]);
    assert_panics(|| dim![seq + !zero], &["overflows"]);
    assert_panics(|| seq * usize::MAX, &["overflows"]);
    assert_panics(|| dim![seq + Seq(1)], &["`Seq` is both 7 and 1"]);
    assert_panics(|| seq / Seq(1), &["7 / 1 is 7, not 1"]);
    assert_panics(|| zeros![seq].expect_shape::<shape![6]>(), &["expect_shape", "[6]", "[7]"]);
}

#[test]
fn what_only_the_caller_knows_stops_the_build() {
    let mistakes = [
        ("dim![w / 2].size()", "the size 7 / 2: the division leaves a remainder"),
        ("dim![w - 8].size()", "the size 7 - 8: it is negative"),
        ("dim![floor(w / (w - w))].size()", "the size 7 / 0: the divisor is zero"),
        ("dim![w * 999_999_999_999_999].size()", "the size 7 * 999999999999999: a fixed size has at most 15 digits"),
        ("chunk!(zeros![w], 3)", "the size 7 / 3: the division leaves a remainder"),
        ("view!(zeros![w], 4, -1)", "the size 7 / 4: the division leaves a remainder"),
        ("slice!(zeros![w][9..])", "the size 7 - 9: it is negative"),
        ("{ let x: Tensor<shape![15]> = cat!([zeros![w], zeros![w]]); x }", "cannot take the size 14 for 15"),
        ("zeros![w + 1].expect_shape::<shape![W]>()", "cannot take shape [8] for [7]"),
    ];
    let lines = mistakes.map(|(call, _)| format!("let _ = {call};\n")).concat();
    let source = format!("use tenshape::prelude::*;\nfn f<W: Dim>(w: W) {{\n{lines}}}\nfn main() {{ f(dim![7]) }}");
    let errors = Program::new("impossible_sizes", &source).build("tenshape");
    for (line, (_, message)) in (3..).zip(mistakes) {
        assert!(errors.contains(message) && errors.contains(&format!("main.rs:{line}:")), "{message}: {errors}");
    }
    assert_eq!(errors.matches("error[").count(), mistakes.len(), "{errors}");
}

#[test]
fn shaped_lets_any_derive_see_the_types() {
    #[tenshape::shaped]
    #[derive(Clone, Debug, Module)]
    enum Gate<W: Dim, T: Float = f32> {
        Plain(Tensor<tenshape::shape![dim![W + 1], ..shape![2, { 1 + 2 }]], T>),
        Gated {
            #[module(rename = "up")]
            layers: [Linear<W, ::tenshape::dim![2 * W], T>; 1],
        },
    }

    #[tenshape::shaped]
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    struct Sizes<W: Dim>(pub dim![W / 2], shape![W, 3]);

    let gated: Gate<dim![4]> = Gate::Gated { layers: [Linear::default()] };
    assert_eq!((gated.clone().num_parameters(), Gate::<dim![4]>::Plain(zeros![5, 2, 3]).num_parameters()), (40, 30));
    assert_eq!(format!("{:?}", Sizes::<dim![8]>(dim![4], size![8, 3])), "Sizes(4, (8, 3))");
}

#[test]
fn shaped_works_with_a_renamed_library_and_named_imports() {
    let source = "#![deny(warnings)]
        use renamed::{Dim, Tensor, dim, shape, zeros};
        #[renamed::shaped]
        #[derive(Clone)]
        struct Pair<W: Dim>(Tensor<shape![2 * W]>, dim![W + 1]);
        fn main() {
            let Pair(x, size) = Pair::<renamed::shapes::Fixed<1>>(zeros![2], Default::default()).clone();
            assert_eq!(x.size(), [size.size()]);
        }";
    Program::new("shaped_renamed", source).run("renamed");
}
