//! The procedural macros of tenshape. Depend on `tenshape` instead.
//!
//! Each public macro is a documented `macro_rules!` in the core crate, which passes its name, its input and `$crate` to
//! [`expand!`]. The macros parse their input and check its syntax. Traits check the shapes.

mod brief;
mod by_name;
mod expansion;
mod module;
mod on_demand;
mod ops;
mod pattern;
mod shaped;
mod syntax;
mod table;

use proc_macro::{Delimiter, Group, Span, TokenStream};

/// Expands `$crate name input..`, where `name` is that of a public macro.
#[proc_macro]
pub fn expand(input: TokenStream) -> TokenStream {
    ops::expand(input.into()).into()
}

// The docs are in the core crate, since rustdoc would append any written here to those.
#[allow(missing_docs)]
#[proc_macro_derive(Module, attributes(module))]
pub fn derive_module(input: TokenStream) -> TokenStream {
    module::expand(input.into()).into()
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn shaped(options: TokenStream, item: TokenStream) -> TokenStream {
    shaped::attribute(options.into(), item.into()).into()
}

/// Makes an error about the bounds of these functions quote only the line of the function's name.
///
/// If a macro generates the name, pass a token that was written outside any macro, and its line is quoted instead.
#[proc_macro_attribute]
pub fn brief_bounds(anchor: TokenStream, items: TokenStream) -> TokenStream {
    brief::brief_bounds(anchor.into_iter().next().map(|token| token.span().into()), items.into()).into()
}

/// Gives a method such as `sort::<DIM>(descending)` the form `sort_dims(axes![Seq], descending)`.
///
/// `scatter_` gets `scatter_dims_`. A reduction `max_dim` gets `max_dims`, which calls `max_keepdim` if its list says so.
/// Mark a reduction whose name lacks the `_dim` with `#[by_name(keepdim)]`.
#[proc_macro_attribute]
pub fn by_name(keepdim: TokenStream, mut method: TokenStream) -> TokenStream {
    let form =
        by_name::dims_form(method.clone().into(), !keepdim.is_empty()).unwrap_or_else(syn::Error::into_compile_error);
    method.extend(TokenStream::from(form));
    method
}

/// `#[hint("write ..")]` makes an error about a call of this function quote the hint, in place of the signature.
///
/// That is the only way to add words to rustc's error for a wrong number of arguments. It also works on a struct.
#[proc_macro_attribute]
pub fn hint(text: TokenStream, item: TokenStream) -> TokenStream {
    let place = text.into_iter().next().map_or_else(Span::call_site, |token| token.span());
    brief::hint(place.into(), item.into()).into()
}

/// Has this function, or each one of this `impl`, compiled only for a program that calls it.
///
/// `#[on_demand(unoptimized)]` does so only in an unoptimised build.
#[proc_macro_attribute]
pub fn on_demand(condition: TokenStream, item: TokenStream) -> TokenStream {
    on_demand::mark(condition, item)
}

/// Generates the table that maps each `Fixed` size to its typenum number.
#[proc_macro]
pub fn size_table(_: TokenStream) -> TokenStream {
    table::expand()
}

/// Expands to the modules that parse einsum and rearrange patterns, for the runtime.
#[proc_macro]
pub fn pattern_parsers(_: TokenStream) -> TokenStream {
    let parse = |text: &str| text.parse::<TokenStream>().expect("this crate compiles the same text");
    let mut modules = TokenStream::new();
    for (name, text) in pattern::SOURCES {
        modules.extend(parse(&format!("pub(crate) mod {name}")));
        modules.extend([Group::new(Delimiter::Brace, on_demand::mark_module(parse(text)))]);
    }
    modules
}
