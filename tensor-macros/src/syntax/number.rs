//! Numbers written as literals, whose values the macros can read.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{BinOp, Expr, Lit, Result, UnOp};

use super::{peel, reject};

/// A literal, perhaps negated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    Integer(i64),
    Float(f64),
    Bool(bool),
}

impl Literal {
    /// `None` for any other expression.
    pub fn parse(expr: &Expr) -> Result<Option<Self>> {
        let (sign, literal) = match peel(expr) {
            Expr::Lit(literal) => ("", &literal.lit),
            Expr::Unary(unary) => match (&unary.op, peel(&unary.expr)) {
                (UnOp::Neg(_), Expr::Lit(literal)) => ("-", &literal.lit),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let float = |digits: &str| match format!("{sign}{digits}").parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(Some(Self::Float(value))),
            _ => reject(expr, "this number does not fit in an `f64`"),
        };
        match literal {
            Lit::Int(int) if int.suffix().starts_with('f') => float(int.base10_digits()),
            Lit::Int(int) => match format!("{sign}{}", int.base10_digits()).parse() {
                Ok(value) => Ok(Some(Self::Integer(value))),
                Err(_) => reject(expr, "this number does not fit in an `i64`"),
            },
            Lit::Float(literal) => float(literal.base10_digits()),
            Lit::Bool(flag) if sign.is_empty() => Ok(Some(Self::Bool(flag.value))),
            _ => reject(expr, "expected a number"),
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
            Self::Bool(value) => value.into(),
        }
    }
}

impl ToTokens for Literal {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Integer(value) => value.to_tokens(tokens),
            Self::Float(value) => value.to_tokens(tokens),
            Self::Bool(value) => value.to_tokens(tokens),
        }
    }
}

/// The kind of an untyped literal expression. It determines a tensor's dtype, as it does in PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Untyped {
    Bool,
    Integer,
    Float,
}

impl Untyped {
    /// `Some` for literals without a suffix, and for arithmetic on nothing else, such as `1.0 / 3.0`.
    pub fn of(expr: &Expr) -> Option<Self> {
        match peel(expr) {
            Expr::Lit(literal) => match &literal.lit {
                Lit::Bool(_) => Some(Self::Bool),
                Lit::Int(int) if int.suffix().is_empty() => Some(Self::Integer),
                Lit::Float(float) if float.suffix().is_empty() => Some(Self::Float),
                _ => None,
            },
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => Self::of(&unary.expr),
            Expr::Binary(binary) => match binary.op {
                BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_) | BinOp::Rem(_) | BinOp::Shl(_) => {
                    Self::of(&binary.left).filter(|&left| Some(left) == Self::of(&binary.right))
                }
                _ => None,
            },
            _ => None,
        }
    }

    pub fn dtype(self) -> TokenStream {
        match self {
            Self::Bool => quote!(::core::primitive::bool),
            Self::Integer => quote!(::core::primitive::i64),
            Self::Float => quote!(::core::primitive::f32),
        }
    }
}

/// Gives an untyped literal expression the type `i64` or `f64`. Any other expression is unchanged.
pub fn widened(expr: &Expr) -> TokenStream {
    match Untyped::of(expr) {
        Some(Untyped::Integer) => quote!(::core::convert::identity::<::core::primitive::i64>(#expr)),
        Some(Untyped::Float) => quote!(::core::convert::identity::<::core::primitive::f64>(#expr)),
        Some(Untyped::Bool) | None => expr.to_token_stream(),
    }
}
