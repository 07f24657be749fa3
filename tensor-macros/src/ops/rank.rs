//! Splits a shape into its sizes, for the macros whose arguments imply its rank.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::{
    expansion::{Expansion, Failure, Root},
    syntax::{axis::Axis, spelling},
};

/// How many axes a pattern names before and after its `...`, if it has one.
#[derive(Clone, Copy)]
pub struct AxisCounts {
    pub before: usize,
    pub after: Option<usize>,
}

impl AxisCounts {
    /// Counts the axes of a pattern. `items` says, for each item, whether it is the `...`.
    pub fn of(items: impl IntoIterator<Item = bool>) -> Self {
        items.into_iter().fold(Self { before: 0, after: None }, |axis_counts, is_ellipsis| match axis_counts.after {
            None if is_ellipsis => Self { after: Some(0), ..axis_counts },
            None => Self { before: axis_counts.before + 1, ..axis_counts },
            Some(after) => Self { after: Some(after + 1), ..axis_counts },
        })
    }

    pub fn named(self) -> usize {
        self.before + self.after.unwrap_or(0)
    }
}

/// A shape, split into its sizes.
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
    axis_counts: AxisCounts,
    failure: Failure,
) -> Unpacked {
    let rank = spelling::literal(root, axis_counts.named() as u64);
    let rule = if axis_counts.after.is_some() { quote!(RankAtLeast) } else { quote!(RankIs) };
    let shape = expansion.require(quote!(#root::#rule(#shape, #rank)), failure);

    let after = axis_counts.after.unwrap_or(0).cast_signed();
    let mut middle = shape.clone();
    let mut sizes = Vec::new();
    for axis in (0..axis_counts.before.cast_signed()).chain(-after..0) {
        let end: isize = if axis < 0 { -1 } else { 0 };
        middle = expansion.rule(quote!(#root::without::<#end, _>(#middle)));
        let axis = Axis::from(axis);
        sizes.push((axis.clone(), expansion.size_at(&shape, &axis)));
    }
    Unpacked { shape, sizes, middle }
}
