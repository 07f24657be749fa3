//! `shape!`, `dim!` and `size!`: the macros for writing shapes, as types and as values.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Expr, Result, Token, Type,
    ext::IdentExt,
    parse::{ParseStream, Parser},
};

use crate::{
    expansion::Root,
    syntax::{
        MAX_RANK,
        arguments::Arguments,
        arithmetic::floored,
        peel,
        size::{InferredSizes, Size, Sizes},
    },
};

/// `shape![Batch, 2 * Seq, 768, { HIDDEN }, usize, ..S]`
pub fn shape(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let parser = |input: ParseStream<'_>| {
        let (mut parts, mut run, mut rank) = (Vec::new(), Vec::new(), 0);
        while !input.is_empty() {
            rank += 1;
            if rank > MAX_RANK {
                return Err(input.error(format!("a shape has at most {MAX_RANK} axes")));
            }
            if input.parse::<Option<Token![..]>>()?.is_some() {
                parts.extend((!run.is_empty()).then(|| quote!((#(#run,)*))));
                parts.push(Type::without_plus(input)?.into_token_stream());
                run.clear();
            } else {
                run.push(Size::parse_type(input)?.value(root));
            }
            if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
                return Err(
                    input.error("expected `,`, `+`, `-`, `*` or `/`: put other arithmetic on constants in braces")
                );
            }
        }
        parts.extend((!run.is_empty() || parts.is_empty()).then(|| quote!((#(#run,)*))));
        Ok(parts.into_iter().reduce(|front, back| quote!(<#front as #root::Concat<#back>>::Out)).unwrap_or_default())
    };
    parser.parse2(input)
}

/// `dim![768]` as a type or a value, `dim![2 * Seq]` as a type, and `dim![heads * width]` as a value.
pub fn dim(root: &Root, input: TokenStream) -> Result<TokenStream> {
    match syn::parse2(input.clone()) {
        Ok(size) if is_value(&size) => Ok(Size::parse(&size)?.value(root)),
        _ => Ok(Size::parse_type.parse2(input)?.value(root)),
    }
}

/// Whether `size` has an operand that cannot be a type. A macro cannot tell whether it is in type or value position, so a
/// name that starts with a lower-case letter is taken to be a value.
fn is_value(size: &Expr) -> bool {
    match peel(size) {
        Expr::Binary(binary) => is_value(&binary.left) || is_value(&binary.right),
        Expr::Path(name) => name.path.segments.last().is_some_and(|last| {
            last.ident != "usize" && last.ident.unraw().to_string().starts_with(char::is_lowercase)
        }),
        Expr::Unary(unary) => is_value(&unary.expr),
        Expr::Lit(_) | Expr::Block(_) | Expr::Macro(_) | Expr::Infer(_) => false,
        size => floored(size).is_none_or(is_value),
    }
}

/// `size![batch, 768]`
pub fn size(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "size![2, 3]")?;
    let sizes = Sizes::parse(&arguments.rest(), InferredSizes::None)?;
    arguments.finish()?;
    Ok(sizes.value(root))
}
