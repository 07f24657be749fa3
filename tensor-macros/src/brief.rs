//! Shortens the errors about a method's bounds.
//!
//! When a bound fails, rustc quotes the bound, the method's name, and every macro call that led to them: up to 18 lines
//! of library source. If the name and the bounds all have the span of one token, it quotes only that line.

use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};

/// Gives the signature of each function in `items` the span `anchor`, or by default the span of the function's name.
pub fn brief_bounds(anchor: Option<Span>, items: TokenStream) -> TokenStream {
    let mut tokens: Vec<TokenTree> = items.into_iter().collect();
    let mut signature: Option<Span> = None;
    for index in 0..tokens.len() {
        match (&tokens[index], signature) {
            (TokenTree::Ident(keyword), None) if keyword == "fn" => {
                signature = anchor.or_else(|| tokens.get(index + 1).map(TokenTree::span));
            }
            (TokenTree::Group(block), None) if block.delimiter() == Delimiter::Brace => {
                let mut brief = Group::new(Delimiter::Brace, brief_bounds(anchor, block.stream()));
                brief.set_span(block.span());
                tokens[index] = brief.into();
            }
            // The parameters and the body keep their spans, and so their hygiene.
            (TokenTree::Group(body), Some(_)) if body.delimiter() == Delimiter::Brace => signature = None,
            (TokenTree::Group(parameters), Some(_)) if parameters.delimiter() == Delimiter::Parenthesis => {}
            // Skip these: rustdoc prints a constant as the source text at its span, and rustc lexes `<-` as one token.
            (TokenTree::Literal(_), _) => {}
            (TokenTree::Punct(sign), _)
                if matches!((sign.as_char(), sign.spacing()), ('<', Spacing::Joint) | ('-', Spacing::Alone)) => {}
            (_, Some(place)) => tokens[index].set_span(place),
            (_, None) => {}
        }
    }
    tokens.into_iter().collect()
}

/// Gives a whole struct, or the signature of a function, the span `place`.
pub fn hint(place: Span, item: TokenStream) -> TokenStream {
    if !item.clone().into_iter().any(|token| matches!(token, TokenTree::Ident(keyword) if keyword == "struct")) {
        return brief_bounds(Some(place), item);
    }
    TokenStream::from_iter(item.into_iter().map(|mut token| {
        token.set_span(place);
        token
    }))
}
