//! The syntax that the macros share: argument lists, sizes and positions.

pub mod arguments;
pub mod arithmetic;
pub mod axis;
pub mod formula;
pub mod number;
pub mod size;
pub mod spelling;

use std::fmt::Display;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{Error, Expr, Result};

/// The most axes that a shape has.
pub const MAX_RANK: usize = 8;

/// Strips the parentheses from an expression, including the invisible ones that `macro_rules!` puts around a fragment.
pub fn peel(mut expr: &Expr) -> &Expr {
    loop {
        match expr {
            Expr::Group(group) => expr = &group.expr,
            Expr::Paren(paren) => expr = &paren.expr,
            _ => return expr,
        }
    }
}

/// Fails with a message that points at `tokens`.
pub fn reject<T>(tokens: impl ToTokens, message: impl Display) -> Result<T> {
    Err(Error::new_spanned(tokens, message))
}

/// The user's tokens that an error should underline.
#[derive(Clone, Copy)]
pub struct Site {
    pub first: Span,
    pub last: Span,
}

impl Site {
    /// The spans keep the macro's hygiene, so the user's lints do not fire on generated code.
    pub fn of(tokens: impl ToTokens) -> Self {
        let tokens: TokenStream = tokens.into_token_stream();
        let mut spans = tokens.into_iter().map(|token| Span::call_site().located_at(token.span()));
        let first = spans.next().unwrap_or_else(Span::call_site);
        Self { first, last: spans.last().unwrap_or(first) }
    }

    pub fn error(self, message: impl Display) -> Error {
        Error::new_spanned(
            TokenStream::from_iter([self.first, self.last].map(|span| quote_spanned!(span=> _))),
            message,
        )
    }
}
