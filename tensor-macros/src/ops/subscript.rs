//! The subscripts of `slice!` whose meaning only their types can tell: each may be a position, a range, a tensor of
//! integers or a mask. The core's `shape/subscript.rs` has the rules.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;

use super::rank::AxisCounts;
use crate::{
    expansion::{Expansion, Failure, Root},
    syntax::Site,
};

/// One such subscript.
struct Subscript {
    value: Ident,
    /// It is negative after a `...`.
    axis: isize,
    site: Site,
}

/// Those of one call.
pub struct Computed<'a> {
    root: &'a Root,
    axis_counts: AxisCounts,
    /// How many axes the subscripts so far have named.
    named: usize,
    subscripts: Vec<Subscript>,
}

impl<'a> Computed<'a> {
    pub fn new(root: &'a Root, axis_counts: AxisCounts) -> Self {
        Self { root, axis_counts, named: 0, subscripts: Vec::new() }
    }

    /// Passes a literal or a range.
    pub fn skip_axis(&mut self) {
        self.named += 1;
    }

    /// Evaluates the next subscript, without moving it.
    pub fn bind(&mut self, expansion: &mut Expansion<'_>, expr: &Expr, tokens: &TokenStream) {
        let site = Site::of(tokens);
        let value = expansion.bind(self.root.call_at(site, "typed_index", quote_spanned!(site.first=> &(#expr))));
        let origin = if self.named < self.axis_counts.before { 0 } else { self.axis_counts.named() };
        self.subscripts.push(Subscript { value, axis: self.named.cast_signed() - origin.cast_signed(), site });
        self.named += 1;
    }

    pub fn values(&self) -> impl Iterator<Item = &Ident> {
        self.subscripts.iter().map(|subscript| &subscript.value)
    }

    /// Returns `shape` with one axis in place of those that each mask covers. It works inwards from both ends.
    pub fn merge_masked_axes(&self, expansion: &mut Expansion<'_>, mut shape: TokenStream) -> TokenStream {
        let root = self.root;
        let (front, back) = self.subscripts.split_at(self.subscripts.partition_point(|subscript| subscript.axis >= 0));
        for Subscript { value, axis, site } in front.iter().chain(back.iter().rev()) {
            let (mask, is_forward) = (expansion.rule(quote!(#root::mask_of(&#value))), *axis >= 0);
            let failure = Failure::new(*site, "SliceMask", &[&root.int(quote!({ #axis })), &shape, &mask]);
            let rule = quote!(#root::Covering::<{ #axis }, #is_forward, _, _>(#shape, #mask));
            shape = expansion.require(rule, failure).into_token_stream();
        }
        shape
    }

    /// What a literal position leaves of its axis.
    pub fn piece_of_position(&self) -> TokenStream {
        let root = self.root;
        if self.subscripts.is_empty() { quote!(()) } else { quote!(#root::Picked) }
    }

    /// Returns the shape of the slice, from what each subscript leaves.
    pub fn arrange(&self, expansion: &mut Expansion<'_>, site: Site, pieces: Vec<TokenStream>) -> TokenStream {
        let root = self.root;
        let mut common = None;
        for Subscript { value, site, .. } in &self.subscripts {
            let next = expansion.rule(quote!(#root::positions_of(&#value)));
            common = Some(match common {
                None => next,
                Some(so_far) => {
                    let failure = Failure::new(*site, "SliceTensors", &[&so_far, &next]);
                    expansion.require(quote!(#root::Broadcastable(#so_far, #next)), failure)
                }
            });
        }
        let Some(common) = common else { return expansion.concat(site, pieces) };
        let pieces = pieces.into_iter().fold(quote!(()), |list, piece| quote!((#list, #piece)));
        let failure = Failure::new(site, "SliceRank", &[]);
        expansion.require(quote!(#root::Arranging(#pieces, #common)), failure).into_token_stream()
    }
}
