//! Gives a method that takes its axes as const parameters a second form, which takes them from `axes!`.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{FnArg, GenericParam, ImplItemFn, Pat, Result, parse_quote_spanned};

use crate::syntax::reject;

/// Generates the `_dims` form of `method`, whose impl or trait must call the tensor's shape `S`.
pub fn dims_form(method: TokenStream, has_keepdim: bool) -> Result<TokenStream> {
    let ImplItemFn { attrs, vis, mut sig, .. } = syn::parse2(method)?;
    let (name, span) = (sig.ident.clone(), sig.ident.span());
    let text = name.to_string();
    let removes_axis = sig.output.to_token_stream().to_string().contains("Without");
    let reduction = if has_keepdim { Some(text.as_str()) } else { text.strip_suffix("_dim").filter(|_| removes_axis) };
    let (stem, in_place) = text.strip_suffix('_').map_or((text.as_str(), ""), |stem| (stem, "_"));
    let stem = stem.strip_suffix("_dim").unwrap_or(stem);
    sig.ident = format_ident!("{stem}_dims{in_place}", span = span);

    let axes = Vec::from_iter(sig.generics.const_params().map(|axis| axis.ident.clone()));
    let (bound, what) = match (axes.len(), reduction) {
        (1, Some(_)) => ("ReducedAxis", "the axis, and `keepdim` if it should stay,"),
        (1, None) => ("OneAxis", "the axis"),
        (2, _) => ("TwoAxes", "the two axes"),
        _ => return reject(name, "expected one or two axes as const parameters"),
    };
    let docs = format!("[`{name}`](Self::{name}), with {what} given by name or number in [`axes!`](crate::axes).");

    let parameters = Vec::from_iter(sig.generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(parameter.ident.clone()),
        GenericParam::Const(parameter) => Some(parameter.ident.clone()),
        GenericParam::Lifetime(_) => None,
    }));
    let arguments = sig.inputs.iter().map(|input| match input {
        FnArg::Receiver(receiver) => Ok(receiver.self_token.to_token_stream()),
        FnArg::Typed(typed) => match &*typed.pat {
            Pat::Ident(argument) => Ok(argument.ident.to_token_stream()),
            pattern => reject(pattern, "expected the name of an argument"),
        },
    });
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    let call = |method: &Ident| quote!(Self::#method::<#(#parameters),*>(#(#arguments),*));

    let bound = Ident::new(bound, span);
    let bound = quote_spanned!(span=> crate::shape::#bound<Axes, #(#axes),*>);
    sig.generics.params.insert(0, parse_quote_spanned!(span=> Axes));
    sig.generics.make_where_clause().predicates.insert(0, parse_quote_spanned!(span=> S: #bound));
    sig.inputs.insert(1, parse_quote_spanned!(span=> _axes: Axes));
    let mut body = call(&name);
    if let Some(stem) = reduction {
        sig.output = syn::parse2(reduced_or_kept(sig.output.to_token_stream()))?;
        let kept = call(&format_ident!("{stem}_keepdim", span = span));
        let retype = quote!(crate::tensor::Retype::retype);
        body = quote!(if <S as #bound>::KEEPDIM { #retype(#kept) } else { #retype(#body) });
    }
    let attrs = attrs.iter().filter(|attribute| !["doc", "hint"].iter().any(|name| attribute.path().is_ident(name)));
    Ok(quote!(#[doc = #docs] #(#attrs)* #vis #sig { #body }))
}

/// Replaces each `S::Without` in a type with the shape that the list of axes asks for.
fn reduced_or_kept(output: TokenStream) -> TokenStream {
    TokenStream::from_iter(output.into_iter().map(|token| match token {
        TokenTree::Ident(name) if name == "Without" => quote_spanned!(name.span()=> Reduced<S::Without, S::Kept>),
        TokenTree::Group(group) => Group::new(group.delimiter(), reduced_or_kept(group.stream())).into_token_stream(),
        token => token.into(),
    }))
}
