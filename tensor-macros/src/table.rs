//! Generates the table that maps each `Fixed` size to its typenum number and to twice its value.

use std::fmt::Write;

use proc_macro2::TokenStream;

use crate::syntax::spelling::{LARGEST_SMALL, Spelling};

/// Rows are built as text, which is several times quicker than `quote!` in an unoptimised build.
pub fn expand() -> TokenStream {
    let mut table = format!("const LARGEST_SMALL: usize = {LARGEST_SMALL}; type N0 = UTerm;");
    let mut row = |text: std::fmt::Arguments<'_>| table.write_fmt(text).expect("a string accepts any text");
    for n in 0..=LARGEST_SMALL {
        if n > 0 {
            row(format_args!("type N{n} = UInt<N{}, B{}>;", n / 2, n % 2));
        }
        let (even, odd) = (Spelling::of(2 * n), Spelling::of(2 * n + 1));
        row(format_args!("impl Small for Fixed<{n}> {{ type Number = N{n}; type Even = {even}; type Odd = {odd}; }}"));
    }
    for n in 0..1000 {
        let (carry, rest, times) = (n / 500, n % 500, number(n * 1000));
        row(format_args!(
            "impl Group for Fixed<{n}> {{
                type Carry = B{carry}; type Rest = Fixed<{rest}>; type Thousandfold = {times};
            }}"
        ));
    }
    table.parse().expect("the table is valid Rust")
}

/// typenum's number for `n`, by way of the table's aliases.
fn number(n: u64) -> String {
    if n <= LARGEST_SMALL { format!("N{n}") } else { format!("UInt<{}, B{}>", number(n / 2), n % 2) }
}
