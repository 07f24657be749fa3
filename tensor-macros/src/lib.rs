//! The procedural macros of tenshape. Depend on `tenshape` instead.

#[allow(dead_code)]
mod pattern;

use proc_macro::TokenStream;

/// Expands to the modules that parse einsum and rearrange patterns, for the runtime.
#[proc_macro]
pub fn pattern_parsers(_: TokenStream) -> TokenStream {
    pattern::source().parse().expect("this crate compiles the same text")
}
