//! `shape!`, `dim!` and `size!`: the macros for writing shapes, as types and as values.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Expr, Lit, Result, Token, Type,
    ext::IdentExt,
    parenthesized,
    parse::{ParseStream, Parser},
    token,
};

use crate::{
    expansion::Root,
    syntax::{
        MAX_RANK,
        arguments::Arguments,
        peel, reject,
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
                run.push(size_type(root, input)?);
            }
            if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
                return Err(input.error("expected `,` or `*`: put other arithmetic on constants in braces"));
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
        _ => (|input: ParseStream<'_>| size_type(root, input)).parse2(input),
    }
}

/// Whether `size` has a factor that cannot be a type. A macro cannot tell whether it is in type or value position, so a
/// name that starts with a lower-case letter is taken to be a value.
fn is_value(size: &Expr) -> bool {
    match peel(size) {
        Expr::Binary(binary) => is_value(&binary.left) || is_value(&binary.right),
        Expr::Path(name) => name.path.segments.last().is_some_and(|last| {
            last.ident != "usize" && last.ident.unraw().to_string().starts_with(char::is_lowercase)
        }),
        Expr::Unary(unary) => is_value(&unary.expr),
        Expr::Lit(_) | Expr::Block(_) | Expr::Macro(_) | Expr::Infer(_) => false,
        _ => true,
    }
}

/// The factors of a size written as a type.
#[derive(Default)]
struct Factors {
    literal: Option<u64>,
    others: Vec<TokenStream>,
}

fn size_type(root: &Root, input: ParseStream<'_>) -> Result<TokenStream> {
    let mut factors = Factors::default();
    factors.parse(root, input)?;
    let literal = factors.literal.map(|size| Size::Literal(size).value(root));
    let mut factors = literal.into_iter().chain(factors.others);
    let first = factors.next().unwrap_or_default();
    Ok(match factors.reduce(|left, right| quote!((#left, #right))) {
        None => first,
        Some(rest) => quote!(#root::ProductOf<#first, #rest>),
    })
}

impl Factors {
    fn parse(&mut self, root: &Root, input: ParseStream<'_>) -> Result<()> {
        loop {
            if input.is_empty() {
                return Err(input.error("expected a size"));
            } else if input.peek(Token![-]) && input.peek2(Lit) {
                let (sign, literal) = (input.parse::<Token![-]>()?, input.parse::<Lit>()?);
                return reject(quote!(#sign #literal), "a size cannot be negative; for any size, write `usize`");
            } else if input.peek(Lit) {
                let literal = input.parse::<Lit>()?.into_token_stream();
                if let Size::Literal(size) = Size::parse(&syn::parse2(literal.clone())?)? {
                    let product = size.saturating_mul(self.literal.unwrap_or(1));
                    Size::literal(product, literal)?;
                    self.literal = Some(product);
                }
            } else if input.peek(token::Brace) {
                self.others.push(Size::constant(&input.parse()?).value(root));
            } else if input.peek(token::Paren) {
                let inner;
                parenthesized!(inner in input);
                self.parse(root, &inner)?;
            } else {
                self.others.push(Type::without_plus(input)?.into_token_stream());
            }
            if input.parse::<Option<Token![*]>>()?.is_none() {
                return Ok(());
            }
        }
    }
}

/// `size![batch, 768]`
pub fn size(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "size![2, 3]")?;
    let sizes = Sizes::parse(&arguments.rest(), InferredSizes::None)?;
    arguments.finish()?;
    Ok(sizes.value(root))
}
