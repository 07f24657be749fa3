//! Takes a shape apart, for the macros whose arguments say how many axes it has.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::{
    expansion::{Expansion, Failure, Root},
    syntax::{arguments::Axis, spelling},
};

/// How many axes a pattern names before and after its `...`, if it has one.
#[derive(Clone, Copy)]
pub struct Span {
    pub before: usize,
    pub after: Option<usize>,
}

impl Span {
    /// From whether each item of a pattern is the `...`.
    pub fn of(items: impl IntoIterator<Item = bool>) -> Self {
        items.into_iter().fold(Self { before: 0, after: None }, |span, is_ellipsis| match span.after {
            None if is_ellipsis => Self { after: Some(0), ..span },
            None => Self { before: span.before + 1, ..span },
            Some(after) => Self { after: Some(after + 1), ..span },
        })
    }

    pub fn named(self) -> usize {
        self.before + self.after.unwrap_or(0)
    }
}

/// A shape in pieces.
pub struct Unpacked {
    /// The whole shape, once it is known to have the axes.
    pub shape: Ident,
    /// Each axis that is named, with its size.
    pub sizes: Vec<(Axis, Ident)>,
    /// The shape that `...` stands for.
    pub middle: Ident,
}

pub fn unpack(
    root: &Root,
    expansion: &mut Expansion<'_>,
    shape: &TokenStream,
    span: Span,
    failure: Failure,
) -> Unpacked {
    let rank = spelling::literal(root, span.named() as u64);
    let question = if span.after.is_some() { quote!(RankReaches) } else { quote!(RankIs) };
    let shape = expansion.require(quote!(#root::#question(#shape, #rank)), failure);

    let after = span.after.unwrap_or(0).cast_signed();
    let mut middle = shape.clone();
    let mut sizes = Vec::new();
    for axis in (0..span.before.cast_signed()).chain(-after..0) {
        let end: isize = if axis < 0 { -1 } else { 0 };
        middle = expansion.rule(quote!(#root::without::<#end, _>(#middle)));
        let axis = Axis::from(axis);
        sizes.push((axis.clone(), expansion.size_at(&shape, &axis)));
    }
    Unpacked { shape, sizes, middle }
}
