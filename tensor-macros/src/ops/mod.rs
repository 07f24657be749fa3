//! The public macros, by family.

mod axes;
mod create;
mod einsum;
mod fuse;
mod join;
mod literal;
mod names;
mod rank;
mod rearrange;
mod resize;
mod shape;
mod slice;
mod subscript;
mod view;

#[cfg(test)]
mod tests;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Error, Result};

use crate::{
    expansion::{Root, shielded},
    shaped,
};

type Macro = fn(&Root, TokenStream) -> Result<TokenStream>;

const MACROS: &[(&str, Macro)] = &[
    ("shape", shape::shape),
    ("dim", shape::dim),
    ("size", shape::size),
    ("axes", axes::axes),
    ("dims", names::dims),
    ("tensor", literal::tensor),
    ("empty", |root, input| create::filled(root, input, "empty")),
    ("zeros", |root, input| create::filled(root, input, "zeros")),
    ("ones", |root, input| create::filled(root, input, "ones")),
    ("rand", |root, input| create::filled(root, input, "rand")),
    ("randn", |root, input| create::filled(root, input, "randn")),
    ("empty_like", |root, input| create::like(root, input, "empty")),
    ("zeros_like", |root, input| create::like(root, input, "zeros")),
    ("ones_like", |root, input| create::like(root, input, "ones")),
    ("rand_like", |root, input| create::like(root, input, "rand")),
    ("randn_like", |root, input| create::like(root, input, "randn")),
    ("full_like", |root, input| create::like(root, input, "full")),
    ("randint_like", |root, input| create::like(root, input, "randint")),
    ("full", create::full),
    ("eye", create::eye),
    ("arange", create::arange),
    ("linspace", create::linspace),
    ("logspace", create::logspace),
    ("randint", create::randint),
    ("randperm", create::randperm),
    ("normal", create::normal),
    ("view", |root, input| view::view(root, input, "view")),
    ("reshape", |root, input| view::view(root, input, "reshape")),
    ("unflatten", view::unflatten),
    ("permute", view::permute),
    ("expand", view::expand),
    ("repeat", resize::repeat),
    ("narrow", resize::narrow),
    ("topk", resize::topk),
    ("diagonal", resize::diagonal),
    ("constant_pad_nd", resize::constant_pad_nd),
    ("pad", resize::pad),
    ("slice", slice::slice),
    ("cat", join::cat),
    ("stack", join::stack),
    ("split", join::split),
    ("chunk", join::chunk),
    ("unbind", join::unbind),
    ("einsum", einsum::einsum),
    ("rearrange", rearrange::rearrange),
    ("fuse", fuse::fuse),
];

/// The macros whose expansion has to see an annotation on the result, since that may name a size that they compute.
const COMPUTE_SIZES: &[&str] = &[
    "view",
    "reshape",
    "unflatten",
    "repeat",
    "diagonal",
    "constant_pad_nd",
    "pad",
    "slice",
    "cat",
    "split",
    "chunk",
    "rearrange",
];

/// Expands `$crate name input..`.
pub fn expand(input: TokenStream) -> TokenStream {
    let mut tokens = input.into_iter();
    let (krate, name) = (tokens.next(), tokens.next().map(|name| name.to_string()));
    let (Some(krate), Some((name, expand))) = (krate, MACROS.iter().find(|(known, _)| Some(*known) == name.as_deref()))
    else {
        return Error::new(Span::call_site(), "expected `$crate` and the name of a macro").into_compile_error();
    };
    let root = Root(krate);
    let input = tokens.collect();
    if let Some(item) = shaped::expand_item(&root, &input) {
        return item;
    }
    match (*name, expand(&root, input).map_err(Error::into_compile_error)) {
        // In type position, rustc treats an error as `()` and reports more errors. Inside a const argument it does not.
        ("shape" | "dim", Err(error)) => quote!(#root::Fixed::<{ #error }>),
        ("shape" | "dim" | "dims", Ok(expansion)) | (_, Err(expansion)) => expansion,
        (name, Ok(value)) if COMPUTE_SIZES.contains(&name) => value,
        (_, Ok(value)) => shielded(value),
    }
}
