//! Sizes as macros take them: `768`, `{ HIDDEN }`, `batch`, `4 * width`, `-1` and `..shape`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Block, Expr, ExprRange, RangeLimits, Result};

use super::{
    MAX_RANK, Site,
    arithmetic::{Operation, Operator, floored},
    number::Literal,
    peel, reject,
    spelling::{self, LARGEST},
};
use crate::expansion::Root;

/// One size.
#[derive(Clone)]
pub enum Size {
    Literal(u64),
    /// A block, whose value is a `usize` known at compile time.
    Constant(TokenStream),
    Operation(Box<Operation>),
    /// Any expression whose type is a `Dim`.
    Value(Box<Expr>),
    /// Any type that is a `Dim`.
    Type(TokenStream),
}

impl Size {
    pub fn parse(expr: &Expr) -> Result<Self> {
        match (Literal::parse(expr)?, peel(expr)) {
            (Some(Literal::Integer(size @ 0..)), _) => Self::literal(size.unsigned_abs(), expr),
            (Some(Literal::Integer(-1)), _) => reject(expr, "this size cannot be inferred, so it cannot be -1"),
            (Some(Literal::Integer(size)), _) => reject(expr, format!("a size cannot be negative, as {size} is")),
            (Some(_), _) => reject(expr, "a size is a whole number"),
            (None, Expr::Block(block)) => Ok(Self::constant(&block.block)),
            (None, value @ Expr::Binary(binary)) if let Some(operator) = Operator::of(binary.op) => {
                match (Self::parse(&binary.left)?, Self::parse(&binary.right)?) {
                    // As in Rust, `2 + 2` is a `usize`.
                    (Self::Literal(_), Self::Literal(_)) if operator != Operator::Multiply => {
                        Ok(Self::Value(Box::new(value.clone())))
                    }
                    (left, right) => {
                        let size = left.apply(operator, right, Site::of(value))?;
                        Ok(if std::ptr::eq(value, expr) { size } else { size.parenthesized() })
                    }
                }
            }
            (None, value) if let Some(argument) = floored(value) => match peel(argument) {
                Expr::Binary(ratio) if Operator::of(ratio.op) == Some(Operator::Divide) => {
                    Self::parse(&ratio.left)?.apply(Operator::FloorDivide, Self::parse(&ratio.right)?, Site::of(value))
                }
                _ => Ok(Self::Value(Box::new(value.clone()))),
            },
            (None, Expr::Array(_)) => reject(expr, "write the sizes one by one, without these brackets"),
            (None, value) => Ok(Self::Value(Box::new(value.clone()))),
        }
    }

    /// A constant size. The user's braces are replaced by the macro's, so that the `unused_braces` lint does not fire.
    pub fn constant(block: &Block) -> Self {
        let statements = &block.stmts;
        Self::Constant(quote!({ #(#statements)* }))
    }

    pub fn literal(size: u64, tokens: impl ToTokens) -> Result<Self> {
        if size > LARGEST {
            return reject(tokens, "a fixed size has at most 15 digits; pass a larger one in a `usize` variable");
        }
        Ok(Self::Literal(size))
    }

    /// The size as a `usize` constant, if it is one.
    pub fn as_constant(&self) -> Option<TokenStream> {
        match self {
            Self::Literal(size) => Some(proc_macro2::Literal::u64_unsuffixed(*size).into_token_stream()),
            Self::Constant(block) => Some(block.clone()),
            Self::Operation(_) | Self::Value(_) | Self::Type(_) => None,
        }
    }

    /// Generates an expression whose type is the size's type. If the size is made of types, it generates that type.
    pub fn value(&self, root: &Root) -> TokenStream {
        match self {
            Self::Literal(size) => spelling::literal(root, *size),
            Self::Constant(block) => spelling::constant(root, block),
            Self::Value(expr) => root.call_at(Site::of(expr), "size", quote!(#expr)),
            Self::Type(name) => name.clone(),
            Self::Operation(operation) => operation.value(root),
        }
    }
}

/// One item in a list of sizes.
enum Item {
    Size(Size),
    Inferred,
    Spread(Box<Expr>),
}

/// How many `-1`s a list of sizes may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InferredSizes {
    None,
    One,
    Any,
}

/// A list of sizes.
pub struct Sizes {
    items: Vec<Item>,
    pub site: Site,
}

impl Sizes {
    pub fn parse(exprs: &[Expr], allowed: InferredSizes) -> Result<Self> {
        let mut sizes = Self { items: Vec::new(), site: Site::of(quote!(#(#exprs)*)) };
        for expr in exprs {
            let item = match peel(expr) {
                Expr::Range(ExprRange { start: None, limits: RangeLimits::HalfOpen(_), end: Some(shape), .. }) => {
                    Item::Spread(Box::new(peel(shape).clone()))
                }
                _ if allowed != InferredSizes::None && Literal::parse(expr)? == Some(Literal::Integer(-1)) => {
                    if allowed == InferredSizes::One && sizes.has_inferred() {
                        return reject(expr, "cannot infer two sizes: only one can be -1");
                    }
                    Item::Inferred
                }
                _ => Item::Size(Size::parse(expr)?),
            };
            if sizes.items.len() == MAX_RANK {
                return reject(expr, format!("a shape has at most {MAX_RANK} axes, and this has {}", exprs.len()));
            }
            sizes.items.push(item);
        }
        Ok(sizes)
    }

    /// A list in brackets, or else an expression whose value is a shape.
    pub fn parse_argument(expr: &Expr, allowed: InferredSizes) -> Result<Self> {
        match peel(expr) {
            Expr::Array(list) => Self::parse(&Vec::from_iter(list.elems.iter().cloned()), allowed),
            Expr::Lit(_) | Expr::Repeat(_) => reject(expr, "expected sizes in brackets, such as `[2, 3]`"),
            _ => Ok(Self { items: vec![Item::Spread(Box::new(expr.clone()))], site: Site::of(expr) }),
        }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn has_inferred(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Inferred))
    }

    /// An expression whose value is the tuple of the sizes.
    pub fn value(&self, root: &Root) -> TokenStream {
        let mut parts = Vec::new();
        let mut run = Vec::new();
        for item in &self.items {
            match item {
                Item::Size(size) => run.push(size.value(root)),
                Item::Inferred => run.push(quote!(#root::Inferred::<-1>)),
                Item::Spread(shape) => {
                    parts.extend((!run.is_empty()).then(|| quote!((#(#run,)*))));
                    parts.push(root.call_at(Site::of(shape), "spread", quote!(#shape)));
                    run.clear();
                }
            }
        }
        parts.extend((!run.is_empty()).then(|| quote!((#(#run,)*))));
        let concat = if self.has_inferred() { "concat" } else { "concat_shapes" };
        let join = |front, back| root.call_at(self.site, concat, quote!(#front, #back));
        parts.into_iter().reduce(join).unwrap_or_else(|| quote!(()))
    }
}

/// A position along an axis, or an amount of padding.
#[derive(Clone)]
pub enum Offset {
    /// A literal or a constant that is not negative.
    Forward(Size),
    /// A negative literal, by its magnitude.
    Backward(u64),
    /// Any integer, or a size, known at run time.
    Value(Box<Expr>),
}

impl Offset {
    pub fn parse(expr: &Expr) -> Result<Self> {
        match (Literal::parse(expr)?, peel(expr)) {
            (Some(Literal::Integer(offset)), _) => {
                let magnitude = Size::literal(offset.unsigned_abs(), expr)?;
                Ok(if offset < 0 { Self::Backward(offset.unsigned_abs()) } else { Self::Forward(magnitude) })
            }
            (Some(_), _) => reject(expr, "expected a whole number"),
            (None, Expr::Block(_)) => Size::parse(expr).map(Self::Forward),
            (None, value) => Ok(Self::Value(Box::new(value.clone()))),
        }
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Forward(Size::Literal(0)))
    }

    /// The offset as an `isize` const argument, if it is known at compile time.
    pub fn as_constant(&self) -> Option<TokenStream> {
        match self {
            Self::Forward(size) => {
                size.as_constant().map(|size| quote!({ ::core::primitive::usize::cast_signed(#size) }))
            }
            Self::Backward(magnitude) => {
                let magnitude = proc_macro2::Literal::u64_unsuffixed(*magnitude);
                Some(quote!({ -#magnitude }))
            }
            Self::Value(_) => None,
        }
    }

    /// Generates a `Position`, which holds the offset as a number and also as a size type.
    pub fn value(&self, root: &Root) -> TokenStream {
        match self {
            Self::Forward(size) => {
                let size = size.value(root);
                quote!(#root::position(#size))
            }
            Self::Backward(magnitude) => {
                let offset = -magnitude.cast_signed();
                quote!(#root::position(#offset))
            }
            Self::Value(expr) => root.call_at(Site::of(expr), "position", quote!(#expr)),
        }
    }
}
