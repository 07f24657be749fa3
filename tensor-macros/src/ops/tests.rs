//! Seeded property tests: whatever its input, a macro gives well-formed Rust or an error, and never panics.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;

use super::{MACROS, expand};

/// A valid call of each macro, for the tests to mutate.
const CALLS: &[(&str, &str)] = &[
    ("shape", "Batch, 2 * (Seq * 3), { N }, usize, ..S, 50257"),
    ("dim", "{ 4 * N }"),
    ("dim", "floor((1 + H - 3) / 2) * { N } / W"),
    ("dim", "floor((1 + h - 3) / 2) * { N } / w"),
    ("size", "batch * 2, ..shape, n + 1, 5000000"),
    ("axes", "0, -1, AXIS, Seq, 2 * W; keepdim"),
    ("dims", "Batch, #[doc = \"x\"] pub(crate) Seq"),
    ("tensor", "[[1, -2.5], [x, 1 + 1]], [[3, 4], [5, 6_u8]], dtype = f64, requires_grad = true"),
    ("empty zeros ones rand randn", "2, n, { N }, device = d"),
    ("empty_like zeros_like ones_like rand_like randn_like", "x, dtype = f32"),
    ("full_like randint_like", "x, 7"),
    ("full", "[2, 3], 1.5"),
    ("eye randperm", "n, dtype = i32"),
    ("arange linspace logspace", "-1, 10, 3"),
    ("randint normal", "1, 5, [2, n], generator = &mut g"),
    ("view reshape expand", "x, batch, -1, 2 * 3"),
    ("unflatten", "x, 1, [2, -1]"),
    ("permute repeat narrow diagonal", "x, 1, 0, 2"),
    ("topk", "x, 3, dim = -1, largest = false"),
    ("constant_pad_nd", "x, [1, -1, n, { N }], 0.5"),
    ("pad", "x, [1, -1, n, { N }], mode = PadMode::Reflect"),
    ("slice", "x[0, -1, 1..=-2;2, ..., None, ..n, i]"),
    ("slice", "xs[0][-3..5, { N }..] += y"),
    ("cat stack", "[a, b, c.t()], dim = 1"),
    ("cat stack", "list"),
    ("split", "x, [1, n], dim = 0"),
    ("split chunk", "x, 3, 1"),
    ("unbind", "x, dim = 1"),
    ("einsum", "\"...ii,j ...k->k...i\", a, b"),
    ("rearrange", "x, \"b 1 (h d) ... -> (b ...) h d ()\", h = 12"),
    ("fuse", "let z = w * self.x[0] - 1.5; (if z > 0 { z.pow(n as f64) } else { -z / { y.t() } }).mean()"),
    ("fuse", "m = m.lerp(&g, 0.1); *p -= rate * m;"),
];

const TOKENS: &str = r#"0 1 8 4097 9223372036854775807 9223372036854775808 99999999999999999999999 999999999999999
    1.5 1e999 1e-320 0x10 1u8 1f32 true 'c' b"x" "" "ij->" "{A}" "a (b -> é" x r#fn _ self None dtype dim keepdim pub 'a
    , , , , ; : = == += - - * + . .. ..= ... ! & # < > ? () [] {} [1] [[]] (-1) {1} [0; 2]"#;
const PATTERN_PIECES: [&str; 16] = ["a", "b", "ab", " ", " ", ",", "->", "...", ".", "(", ")", "1", "2", "_", "é", "{"];

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    /// Deletes, repeats, wraps or replaces one token, at any depth.
    fn mutate(&mut self, input: TokenStream, others: &[TokenStream]) -> TokenStream {
        let mut tokens: Vec<TokenTree> = input.into_iter().collect();
        let other = others[self.below(others.len())].clone();
        if tokens.is_empty() {
            return other;
        }
        let place = self.below(tokens.len());
        let replacement = match (tokens[place].clone(), self.below(6)) {
            (TokenTree::Group(group), 0..=3) => group_of(group.delimiter(), self.mutate(group.stream(), others)),
            (_, 0) => TokenStream::new(),
            (_, 1) => tokens[place..].iter().chain(&tokens[place..]).cloned().collect(),
            (token, 2) => group_of(Delimiter::None, token.into()),
            (token, 3) => quote!(#other #token),
            _ => other,
        };
        tokens.splice(place..=place, replacement);
        tokens.into_iter().collect()
    }
}

fn group_of(delimiter: Delimiter, tokens: TokenStream) -> TokenStream {
    TokenTree::Group(Group::new(delimiter, tokens)).into()
}

fn calls() -> impl Iterator<Item = (&'static str, TokenStream)> {
    CALLS.iter().flat_map(|(names, input)| names.split(' ').map(|name| (name, input.parse().unwrap())))
}

/// Whether the call is accepted. Either way, its expansion must parse as what it stands for.
fn accepts(name: &str, input: &TokenStream) -> bool {
    let macro_name = quote::format_ident!("{name}");
    let output = expand(quote!(tenshape #macro_name #input));
    let accepted = !output.to_string().contains("compile_error");
    let parsed = match name {
        "shape" => syn::parse2::<syn::Type>(output).map(drop),
        "dim" => {
            syn::parse2::<syn::Type>(output.clone()).map(drop).or_else(|_| syn::parse2::<syn::Expr>(output).map(drop))
        }
        "dims" => syn::parse2::<syn::File>(output).map(drop),
        _ => syn::parse2::<syn::Block>(quote!({ #output })).map(drop),
    };
    assert!(parsed.is_ok(), "{name}!({input}) expands to what is not Rust: {parsed:?}");
    accepted
}

#[test]
fn every_macro_accepts_a_right_call() {
    assert!(MACROS.iter().all(|(known, _)| calls().any(|(name, _)| name == *known)));
    calls().for_each(|(name, input)| assert!(accepts(name, &input), "{name}!({input})"));
}

#[test]
fn a_mutated_call_gives_rust_or_an_error() {
    let others: Vec<TokenStream> = TOKENS.split_whitespace().filter_map(|token| token.parse().ok()).collect();
    let (mut random, mut outcomes) = (Random(0), [0; 2]);
    for (name, input) in calls() {
        for _ in 0..150 {
            let mutated = (0..=random.below(3)).fold(input.clone(), |input, _| random.mutate(input, &others));
            outcomes[usize::from(accepts(name, &mutated))] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
}

#[test]
fn any_pattern_gives_rust_or_an_error() {
    let (mut random, mut outcomes) = (Random(1), [0; 2]);
    for _ in 0..2000 {
        let mut side = || String::from_iter((0..random.below(5)).map(|_| PATTERN_PIECES[random.below(16)]));
        let (left, right) = (side(), side());
        let (equation, reordering) = (format!("{left}->{right}"), format!("{left} {right}->{right} {left}"));
        outcomes[usize::from(accepts("einsum", &quote!(#equation, x)))] += 1;
        outcomes[usize::from(accepts("rearrange", &quote!(x, #reordering)))] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 200), "{outcomes:?}");
}
