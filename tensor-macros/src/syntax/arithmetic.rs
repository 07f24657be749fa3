//! Arithmetic in a size: `4 * W`, `(h + 1) / 2` and `floor(H / 2)`.
//!
//! Two generic sizes are equal only if they are spelled alike. So types and values share one form, in which constants
//! follow the other operands and literals are folded. Parentheses are kept, so that every size has a spelling.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{
    BinOp, Error, Expr, Ident, Lit, LitBool, Result, Token, Type, parenthesized,
    parse::{ParseStream, Parser},
    token,
};

use super::{Site, reject, size::Size, spelling::LARGEST};
use crate::expansion::{Expansion, Failure, Root};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
}

use Operator::{Add, Divide, FloorDivide, Multiply, Subtract};

impl Operator {
    pub fn of(operator: BinOp) -> Option<Self> {
        match operator {
            BinOp::Add(_) => Some(Add),
            BinOp::Sub(_) => Some(Subtract),
            BinOp::Mul(_) => Some(Multiply),
            BinOp::Div(_) => Some(Divide),
            _ => None,
        }
    }

    /// What the core crate calls it: its sign, the alias for its result, and the requirement that holds its error.
    fn names(self) -> (char, &'static str, &'static str) {
        match self {
            Add => ('+', "Plus", "CombineSizes"),
            Subtract => ('-', "Minus", "SubtractSizes"),
            Multiply => ('*', "MultipliedBy", "CombineSizes"),
            Divide => ('/', "DividedBy", "DivideSizes"),
            FloorDivide => ('⌊', "FloorDividedBy", "DivideSizes"),
        }
    }

    fn fold(self, left: u64, right: u64, site: Site) -> Result<Size> {
        let size = match self {
            Subtract if left < right => return Err(site.error(format!("the size {left} - {right} is negative"))),
            Divide if !left.is_multiple_of(right) => {
                let advice = format!("to round down, write `floor({left} / {right})`");
                return Err(site.error(format!("the size {left} / {right} is not a whole number; {advice}")));
            }
            Add => left + right,
            Subtract => left - right,
            Multiply => left.saturating_mul(right),
            Divide | FloorDivide => left / right,
        };
        if size > LARGEST {
            return Err(site.error("a fixed size has at most 15 digits; pass a larger one in a `usize` variable"));
        }
        Ok(Size::Literal(size))
    }
}

#[derive(Clone)]
pub struct Operation {
    left: Size,
    operator: Operator,
    right: Size,
    is_parenthesized: bool,
    site: Site,
}

/// The argument of `floor(..)`, if `expr` is that.
pub fn floored(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Call(call) if matches!(&*call.func, Expr::Path(name) if name.path.is_ident("floor")) => {
            call.args.first().filter(|_| call.args.len() == 1)
        }
        _ => None,
    }
}

impl Size {
    /// `self operator right`, in the shared form.
    pub fn apply(self, operator: Operator, right: Self, site: Site) -> Result<Self> {
        match (self, operator, right) {
            (_, Divide | FloorDivide, Self::Literal(0)) => Err(site.error("cannot divide a size by 0")),
            (Self::Literal(left), _, Self::Literal(right)) => operator.fold(left, right, site),
            (size, Add | Subtract, Self::Literal(0)) | (size, Multiply | Divide | FloorDivide, Self::Literal(1)) => {
                Ok(size)
            }
            (left, Add | Multiply, right) if left.is_constant() && !right.is_constant() => {
                right.apply(operator, left, site)
            }
            (Self::Operation(left), _, right) if !left.is_parenthesized => left.followed_by(operator, right, site),
            (left, _, right) => Ok(Operation::size(left, operator, right, site)),
        }
    }

    #[must_use]
    pub fn parenthesized(mut self) -> Self {
        if let Self::Operation(operation) = &mut self {
            operation.is_parenthesized = true;
        }
        self
    }

    fn is_constant(&self) -> bool {
        match self {
            Self::Literal(_) | Self::Constant(_) => true,
            Self::Operation(operation) => operation.left.is_constant() && operation.right.is_constant(),
            Self::Value(_) | Self::Type(_) => false,
        }
    }

    fn has_value(&self) -> bool {
        match self {
            Self::Value(_) => true,
            Self::Operation(operation) => operation.left.has_value() || operation.right.has_value(),
            Self::Literal(_) | Self::Constant(_) | Self::Type(_) => false,
        }
    }

    /// Parses a size that is written as a type.
    pub fn parse_type(input: ParseStream<'_>) -> Result<Self> {
        let mut sum = product(input, Divide)?;
        while input.peek(Token![+]) || input.peek(Token![-]) {
            let (operator, site) = parse_operator(input)?;
            sum = sum.apply(operator, product(input, Divide)?, site)?;
        }
        Ok(sum)
    }
}

impl Operation {
    fn size(left: Size, operator: Operator, right: Size, site: Site) -> Size {
        Size::Operation(Box::new(Self { left, operator, right, is_parenthesized: false, site }))
    }

    /// Continues a chain such as `2 * W * 3`, and keeps its constant last.
    fn followed_by(self, next: Operator, operand: Size, site: Site) -> Result<Size> {
        let Self { left, operator, right, .. } = self;
        match (operator, &right, next, &operand) {
            (Add, &Size::Literal(a), Add, &Size::Literal(b))
            | (Subtract, &Size::Literal(a), Subtract, &Size::Literal(b)) => {
                left.apply(operator, Add.fold(a, b, site)?, site)
            }
            (Add, &Size::Literal(up), Subtract, &Size::Literal(down))
            | (Subtract, &Size::Literal(down), Add, &Size::Literal(up)) => {
                left.apply(if up < down { Subtract } else { Add }, Size::Literal(up.abs_diff(down)), site)
            }
            (Multiply, &Size::Literal(a), Multiply, &Size::Literal(b))
            | (Divide, &Size::Literal(a), Divide, &Size::Literal(b)) => {
                left.apply(operator, Multiply.fold(a, b, site)?, site)
            }
            (Add | Subtract, _, Add, _) | (Multiply, _, Multiply, _) | (Divide, _, Divide, _)
                if right.is_constant() && !operand.is_constant() =>
            {
                left.apply(next, operand, site)?.apply(operator, right, site)
            }
            _ => Ok(Self::size(Self::size(left, operator, right, self.site), next, operand, site)),
        }
    }

    /// Generates the value, or the type if no operand is a value. Arithmetic on constants serves as both.
    pub fn value(&self, root: &Root) -> TokenStream {
        let (sign, name, requirement) = self.operator.names();
        let (left, right) = (self.left.value(root), self.right.value(root));
        if self.left.has_value() || self.right.has_value() {
            let mut expansion = Expansion::new(root);
            let operation = expansion.bind(quote!(#root::Operation::<_, #sign, _>(#left, #right)));
            let failure = Failure::new(self.site, requirement, &[&quote!(#operation.0, #operation.1)]);
            let size = expansion.solve(&operation, 1, failure);
            let (size, claim) = (expansion.result(size), expansion.claim());
            return expansion.finish(quote!(#root::operate(#operation, #size, #claim)));
        }
        let name = format_ident!("{name}");
        let size = quote!(#root::#name::<#left, #right>);
        match &self.right {
            Size::Type(name) if name.to_string() == "usize" => name.clone(),
            _ if self.left.is_constant() && self.right.is_constant() => quote!(<#size as #root::Whole>::Size),
            _ => size,
        }
    }
}

fn parse_operator(input: ParseStream<'_>) -> Result<(Operator, Site)> {
    let sign: BinOp = input.parse()?;
    match Operator::of(sign) {
        Some(operator) => Ok((operator, Site::of(sign))),
        None => reject(sign, "expected `+`, `-`, `*` or `/`"),
    }
}

/// Parses factors and divisors. If a `/` ends the input, it stands for `last_division`.
fn product(input: ParseStream<'_>, last_division: Operator) -> Result<Size> {
    let (start, mut product, mut last) = (input.span(), factor(input)?, Multiply);
    while input.peek(Token![*]) || input.peek(Token![/]) {
        let ((operator, site), operand) = (parse_operator(input)?, factor(input)?);
        last = if operator == Divide && input.is_empty() { last_division } else { operator };
        product = product.apply(last, operand, site)?;
    }
    if last_division == FloorDivide && last != FloorDivide {
        return Err(Error::new(start, "`floor` takes one division, as in `floor((H + 1) / 2)`"));
    }
    Ok(product)
}

fn factor(input: ParseStream<'_>) -> Result<Size> {
    let inner;
    if input.is_empty() {
        Err(input.error("expected a size"))
    } else if let Some(fragment) = fragment(input) {
        input.parse::<TokenTree>()?;
        Ok(Size::parse_type.parse2(fragment)?.parenthesized())
    } else if input.peek(Token![-]) && input.peek2(Lit) {
        let (sign, literal) = (input.parse::<Token![-]>()?, input.parse::<Lit>()?);
        reject(quote!(#sign #literal), "a size cannot be negative; for any size, write `usize`")
    } else if input.cursor().literal().is_some() || input.peek(LitBool) {
        Size::parse(&Expr::Lit(syn::ExprLit { attrs: Vec::new(), lit: input.parse()? }))
    } else if input.peek(token::Brace) {
        Ok(Size::constant(&input.parse()?))
    } else if input.peek(token::Paren) {
        parenthesized!(inner in input);
        Ok(Size::parse_type(&inner)?.parenthesized())
    } else if input.peek2(token::Paren) && input.fork().parse::<Ident>().is_ok_and(|name| name == "floor") {
        input.parse::<Ident>()?;
        parenthesized!(inner in input);
        product(&inner, FloorDivide)
    } else {
        Ok(Size::Type(Type::without_plus(input)?.into_token_stream()))
    }
}

/// The contents of a fragment from another macro, which binds as if it were in parentheses, unless it starts a path.
fn fragment(input: ParseStream<'_>) -> Option<TokenStream> {
    let (inside, ..) = input.cursor().group(Delimiter::None)?;
    let ahead = input.fork();
    ahead.parse::<TokenTree>().ok()?;
    (!ahead.peek(Token![::]) && !ahead.peek(Token![<])).then(|| inside.token_stream())
}
