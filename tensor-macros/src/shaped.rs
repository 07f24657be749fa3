//! `#[shaped]`: expands each `dim!` and `shape!` in an item, since rustc's derives refuse a macro in a generic type.
//!
//! An attribute is not told the library's path, but the macros that the item calls know it. So the attribute hands the
//! item to one of them, as `dim! { @shaped item }`.

use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use quote::quote;
use syn::{DeriveInput, Error, parse_quote};

use crate::expansion::Root;

pub fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let error = (!options.is_empty()).then(|| Error::new_spanned(options, "`shaped` takes no options"));
    let error = error.map(Error::into_compile_error);
    let mut paths = Vec::new();
    replace_calls(item.clone(), &mut |path, _, input| {
        paths.push(quote!(#(#path)*));
        input
    });
    match paths.split_last() {
        // The empty calls keep the user's imports of those macros in use.
        Some((last, others)) => quote!(#error #(#others! { @shaped })* #last! { @shaped #item }),
        None => quote!(#error #item),
    }
}

/// The item with its calls expanded, if `input` is `@shaped item`.
pub fn expand_item(root: &Root, input: &TokenStream) -> Option<TokenStream> {
    let mut tokens = input.clone().into_iter();
    let (Some(TokenTree::Punct(sign)), Some(TokenTree::Ident(word))) = (tokens.next(), tokens.next()) else {
        return None;
    };
    if sign.as_char() != '@' || word != "shaped" {
        return None;
    }
    let mut operands = Vec::new();
    let item = replace_calls(tokens.collect(), &mut |_, name, input| {
        find_operands(input.clone(), &mut operands);
        let Root(krate) = root;
        crate::ops::expand(quote!(#krate #name #input))
    });
    Some(require_bounds(root, item, &operands))
}

/// Collects the names that stand beside an arithmetic operator.
fn find_operands(tokens: TokenStream, operands: &mut Vec<Ident>) {
    let tokens = Vec::from_iter(tokens);
    for (index, token) in tokens.iter().enumerate() {
        let is_operator =
            |token: &TokenTree| matches!(token, TokenTree::Punct(sign) if "+-*/".contains(sign.as_char()));
        let has_operator = tokens.iter().skip(index.saturating_sub(1)).take(2 + index.min(1)).any(is_operator);
        match token {
            TokenTree::Ident(name) if has_operator => operands.push(name.clone()),
            TokenTree::Group(group) => find_operands(group.stream(), operands),
            _ => {}
        }
    }
}

/// Reports each operand that is a type parameter with no bound, and gives it one. Otherwise each derive would report it.
fn require_bounds(root: &Root, item: TokenStream, operands: &[Ident]) -> TokenStream {
    let Ok(mut parsed) = syn::parse2::<DeriveInput>(item.clone()) else { return item };
    let (mut errors, has_clause) = (TokenStream::new(), parsed.generics.where_clause.is_some());
    for parameter in parsed.generics.type_params_mut() {
        let name = &parameter.ident;
        if !has_clause && parameter.bounds.is_empty() && operands.contains(name) {
            let message = format!("arithmetic on `{name}` needs the bound `{name}: Dim`");
            errors.extend(Error::new(name.span(), message).into_compile_error());
            parameter.bounds.push(parse_quote!(#root::Dim));
        }
    }
    if errors.is_empty() { item } else { quote!(#errors #parsed) }
}

/// Takes a call's path, the macro's name and its input.
type Replace<'a> = dyn FnMut(&[TokenTree], &TokenTree, TokenStream) -> TokenStream + 'a;

/// Replaces each call of `dim!` or `shape!`, from the innermost out.
fn replace_calls(tokens: TokenStream, replace: &mut Replace<'_>) -> TokenStream {
    let mut output: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let TokenTree::Group(group) = token else {
            output.push(token);
            continue;
        };
        let mut contents = replace_calls(group.stream(), replace);
        let mut delimiter = group.delimiter();
        if let [.., name @ TokenTree::Ident(ident), TokenTree::Punct(bang)] = &output[..]
            && bang.as_char() == '!'
            && (ident == "dim" || ident == "shape")
        {
            let (start, end) = (path_start(&output[..output.len() - 1]), output.len() - 1);
            (contents, delimiter) = (replace(&output[start..end], name, contents), Delimiter::None);
            output.truncate(start);
        }
        let mut replaced = Group::new(delimiter, contents);
        replaced.set_span(group.span());
        output.push(replaced.into());
    }
    output.into_iter().collect()
}

/// Where the path that ends `tokens` begins.
fn path_start(tokens: &[TokenTree]) -> usize {
    match tokens {
        [before @ .., TokenTree::Punct(first), TokenTree::Punct(second), _]
            if (first.as_char(), first.spacing(), second.as_char()) == (':', Spacing::Joint, ':') =>
        {
            match before {
                [.., TokenTree::Ident(segment)]
                    if !["pub", "mut", "const", "as"].iter().any(|word| segment == word) =>
                {
                    path_start(before)
                }
                _ => before.len(),
            }
        }
        _ => tokens.len() - 1,
    }
}
