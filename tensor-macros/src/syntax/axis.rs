//! An axis as a macro's argument: a number, or the name of a size.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Ident, Result, ext::IdentExt};

use super::{MAX_RANK, Site, number::Literal, peel, reject, size::Size};
use crate::expansion::Root;

/// An axis as the user wrote it.
pub enum AxisArgument {
    Number(Axis),
    /// The type of the axis's size.
    Name(Expr),
}

impl AxisArgument {
    pub fn parse(expr: &Expr) -> Result<Self> {
        let number = match peel(expr) {
            name if is_name(name) => return Ok(Self::Name(name.clone())),
            Expr::Path(path)
                if path.path.get_ident().is_some_and(|name| !name.to_string().contains(char::is_uppercase)) =>
            {
                let advice = "write a number, a constant or a name from `dims!`, or use the method of `as_dyn()`";
                return reject(expr, format!("an axis must be known at compile time: {advice}"));
            }
            Expr::Array(_) | Expr::Tuple(_) => {
                return reject(expr, "expected one axis; where several are allowed, list them without brackets");
            }
            Expr::Block(block) => Size::constant(&block.block).as_constant().into_token_stream(),
            expr @ (Expr::Lit(_) | Expr::Path(_) | Expr::Unary(_)) => quote!({ #expr }),
            // In bare braces, an expression that starts with a block would be read as a statement.
            expr => quote!({ ::core::convert::identity(#expr) }),
        };
        let number = match Literal::parse(expr)? {
            Some(Literal::Integer(-1)) => Number::Last,
            None | Some(Literal::Integer(_)) => Number::Constant(number),
            Some(_) => return reject(expr, "an axis is a whole number, such as `0` or `-1`, or a name from `dims!`"),
        };
        Ok(Self::Number(Axis { number, site: Some(Site::of(expr)) }))
    }

    /// Parses a list of different axes.
    pub fn parse_list(axes: &[Expr]) -> Result<Vec<Self>> {
        if let Some(extra) = axes.get(MAX_RANK) {
            return reject(extra, format!("a shape has at most {MAX_RANK} axes, and this names {}", axes.len()));
        }
        let mut names = Vec::new();
        for axis in axes.iter().filter(|axis| is_name(axis)) {
            let name = axis.to_token_stream().to_string();
            if names.contains(&name) {
                return reject(axis, format!("the axis `{name}` is listed twice"));
            }
            names.push(name);
        }
        axes.iter().map(Self::parse).collect()
    }
}

/// Whether `axis` is the type of a size. A macro sees only the spelling, so it takes `AXIS` for a constant, and `Seq`,
/// `W`, `W2`, `2 * Seq` and `dim![..]` for types.
fn is_name(axis: &Expr) -> bool {
    match peel(axis) {
        Expr::Path(path) => path.path.segments.last().is_some_and(|last| {
            let name = last.ident.unraw().to_string();
            name.starts_with(char::is_uppercase)
                && (name.contains(char::is_lowercase) || name.matches(char::is_alphabetic).count() == 1)
        }),
        Expr::Binary(size) => is_name(&size.left) || is_name(&size.right),
        Expr::Macro(call) => call.mac.path.segments.last().is_some_and(|last| last.ident == "dim"),
        _ => false,
    }
}

/// Generates the axis that has the size `name` in `shape`, which is a `PhantomData`.
pub fn find_axis(root: &Root, shape: &TokenStream, name: &Expr) -> TokenStream {
    let krate = &root.0;
    let size = if let Expr::Binary(_) = name { quote!(#krate::dim![#name]) } else { quote!(#name) };
    root.call_at(Site::of(name), "find_axis", quote!(#shape, #root::PhantomData::<#size>, 0))
}

/// An axis whose number is known at compile time. As tokens, it is that number.
#[derive(Clone)]
pub struct Axis {
    number: Number,
    /// Where the user wrote it, unless it is a default.
    pub site: Option<Site>,
}

#[derive(Clone)]
enum Number {
    /// A const argument.
    Constant(TokenStream),
    /// The literal -1.
    Last,
    /// A `PhantomData` of the axis that rustc has found by its name.
    Found(Root, Ident),
}

impl Axis {
    pub fn found(root: &Root, axis: Ident, site: Site) -> Self {
        Self { number: Number::Found(root.clone(), axis), site: Some(site) }
    }

    pub fn is_last(&self) -> bool {
        matches!(self.number, Number::Last)
    }

    /// Generates a value of the type `Axis<DIM>`, for a rule.
    pub fn value(&self, root: &Root) -> TokenStream {
        match &self.number {
            Number::Found(_, axis) => quote!(#root::found_axis(#axis)),
            _ => quote!(#root::Axis::<#self>),
        }
    }

    /// Generates a value whose type shows the number in an error message.
    pub fn shown(&self, root: &Root) -> TokenStream {
        match &self.number {
            Number::Found(_, axis) => quote!(#root::found_int(#axis)),
            _ => root.int(self),
        }
    }
}

impl From<isize> for Axis {
    fn from(axis: isize) -> Self {
        Self { number: if axis == -1 { Number::Last } else { Number::Constant(quote!({ #axis })) }, site: None }
    }
}

impl ToTokens for Axis {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match &self.number {
            Number::Constant(number) => number.to_tokens(tokens),
            Number::Last => tokens.extend(quote!({ -1 })),
            Number::Found(root, axis) => tokens.extend(quote!(#root::found_number(#axis))),
        }
    }
}
