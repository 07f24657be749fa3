//! `axes!`, which lists axes by number or by name.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{
    Error, Ident, Result, Token,
    parse::{ParseStream, Parser},
};

use crate::{
    expansion::Root,
    syntax::{
        axis::{AxisArgument, find_axis},
        reject,
    },
};

/// `axes![0, Seq]` and `axes![0, Seq; keepdim]`
pub fn axes(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let (axes, keepdim) = parse.parse2(input)?;
    let shape = quote!(__shape);
    let values = axes.iter().map(|axis| match axis {
        AxisArgument::Number(axis) => axis.value(root),
        AxisArgument::Name(name) => find_axis(root, &shape, name),
    });
    let list = quote!((#(#values,)*));
    let list = if keepdim { quote!(#root::Keepdim(#list)) } else { list };
    if axes.iter().all(|axis| matches!(axis, AxisArgument::Number(_))) {
        return Ok(list);
    }
    // The shape is inferred from the method that takes the list.
    Ok(quote!(match #root::PhantomData { #shape => #root::named_axes(#shape, #list) }))
}

/// Returns the axes, and whether `keepdim` follows them.
fn parse(input: ParseStream<'_>) -> Result<(Vec<AxisArgument>, bool)> {
    let mut axes = Vec::new();
    while !input.is_empty() && !input.peek(Token![;]) {
        axes.push(input.parse()?);
        if !input.is_empty() && !input.peek(Token![;]) {
            input.parse::<Token![,]>()?;
        }
    }
    if axes.is_empty() {
        return Err(Error::new(Span::call_site(), "name at least one axis, as in `axes![0, 2]`"));
    }
    let axes = AxisArgument::parse_list(&axes)?;
    if input.parse::<Option<Token![;]>>()?.is_none() {
        return Ok((axes, false));
    }
    match input.parse::<Ident>()? {
        option if option == "keepdim" => Ok((axes, true)),
        option => reject(option, "expected `keepdim`"),
    }
}
