//! The procedural macros of tenshape. Depend on `tenshape` instead.
//!
//! Each public macro is a documented `macro_rules!` in the core crate, which hands its name, its input and `$crate`
//! to [`expand!`]. The macros parse, check what tokens alone can tell, and leave the rest to traits.

mod expansion;
mod ops;
mod pattern;
mod syntax;
mod table;

use proc_macro::TokenStream;

/// Expands `$crate name input..`, where `name` is that of a public macro.
#[proc_macro]
pub fn expand(input: TokenStream) -> TokenStream {
    ops::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The table of the sizes that `Fixed` spells.
#[proc_macro]
pub fn size_table(_: TokenStream) -> TokenStream {
    table::expand().into()
}

/// Expands to the modules that parse einsum and rearrange patterns, for the runtime.
#[proc_macro]
pub fn pattern_parsers(_: TokenStream) -> TokenStream {
    pattern::source().parse().expect("this crate compiles the same text")
}
