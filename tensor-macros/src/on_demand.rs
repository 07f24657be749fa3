//! Marks functions `#[inline]`, since rustc generates code for such a function only in a crate that calls it.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// `item` is a function or an `impl`. It is not parsed, which would cost a good part of the time saved.
///
/// `condition` names a `cfg` that the core's build script sets.
pub fn mark(condition: TokenStream, item: TokenStream) -> TokenStream {
    let condition = if condition.is_empty() { "on_demand".into() } else { condition.to_string() };
    let attribute = format!("#[cfg_attr({condition}, inline)]");
    let mut tokens = Vec::from_iter(item);
    let is_function = has_word(&tokens, "fn");
    match tokens.last_mut() {
        Some(TokenTree::Group(body)) if !is_function => {
            let members = Vec::from_iter(body.stream());
            let marked = members.split_inclusive(ends_member).map(|member| mark_function(member, &attribute));
            let span = body.span();
            *body = Group::new(Delimiter::Brace, marked.collect());
            body.set_span(span);
            tokens.into_iter().collect()
        }
        _ => mark_function(&tokens, &attribute),
    }
}

/// Marks every function and `impl` of a module, given its contents.
pub fn mark_module(items: TokenStream) -> TokenStream {
    let tokens = Vec::from_iter(items);
    tokens.split_inclusive(ends_member).map(|item| mark(TokenStream::new(), item.iter().cloned().collect())).collect()
}

fn ends_member(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        TokenTree::Punct(punct) => *punct == ';',
        _ => false,
    }
}

/// Leaves alone any other item, and a function that says for itself how it is inlined.
fn mark_function(item: &[TokenTree], attribute: &str) -> TokenStream {
    let is_inline = |token: &TokenTree| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket => mentions_inline(token),
        _ => false,
    };
    let attribute = if has_word(item, "fn") && !item.iter().any(is_inline) { attribute } else { "" };
    let mut marked: TokenStream = attribute.parse().expect("it is an attribute");
    marked.extend(item.iter().cloned());
    marked
}

/// At any depth, since it may be within a `cfg_attr`.
fn mentions_inline(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.stream().into_iter().any(|token| mentions_inline(&token)),
        other => has_word(std::slice::from_ref(other), "inline"),
    }
}

fn has_word(tokens: &[TokenTree], word: &str) -> bool {
    tokens.iter().any(|token| matches!(token, TokenTree::Ident(ident) if ident.to_string() == word))
}
