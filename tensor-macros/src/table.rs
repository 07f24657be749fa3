//! Generates the table that maps each `Fixed` size to its typenum number, and each group of digits to its double.

use std::fmt::Write;

use proc_macro::TokenStream;

use crate::syntax::spelling::{LARGEST_SMALL, Spelling};

/// Rows are built as text for rustc to lex, which is several times quicker than `proc_macro2` in an unoptimised build.
pub fn expand() -> TokenStream {
    let mut table = format!("const LARGEST_SMALL: usize = {LARGEST_SMALL}; type N0 = UTerm;");
    let mut row = |text: std::fmt::Arguments<'_>| table.write_fmt(text).expect("a string accepts any text");
    for n in 0..=LARGEST_SMALL {
        if n > 0 {
            row(format_args!("type N{n} = UInt<N{}, B{}>;", n / 2, n % 2));
        }
        row(format_args!("impl Small for Fixed<{n}> {{ type Number = N{n}; }}"));
    }
    for n in 0..1000 {
        let (times, even, odd) = (number(n * 1000), groups(2 * n), groups(2 * n + 1));
        row(format_args!("impl Group for Fixed<{n}> {{"));
        row(format_args!(
            "type Thousandfold = {times}; type Alone = {}; type Even = {even}; type Odd = {odd};",
            groups(n)
        ));
        for thousands in 1..=LARGEST_SMALL / 1000 {
            row(format_args!("type After{thousands} = {};", Spelling::of(1000 * thousands + n)));
        }
        row(format_args!("}}"));
    }
    table.parse().expect("the table is valid Rust")
}

/// The groups of digits of `n`, which is below 2000.
fn groups(n: u64) -> String {
    match n {
        0 => "UTerm".into(),
        1..1000 => format!("Fixed<{n}>"),
        _ => format!("Thousands<1, {}>", n - 1000),
    }
}

/// typenum's number for `n`, by way of the table's aliases.
fn number(n: u64) -> String {
    if n <= LARGEST_SMALL { format!("N{n}") } else { format!("UInt<{}, B{}>", number(n / 2), n % 2) }
}
