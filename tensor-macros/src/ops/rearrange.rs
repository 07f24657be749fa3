//! `rearrange!`, which solves an einops pattern for the sizes of its axes.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::Result;

use super::{
    einsum::pattern,
    rank::{AxisCounts, unpack},
};
use crate::{
    expansion::{Expansion, Failure, Root, steps_for},
    pattern::{
        rearrange::{Item, Rearrangement},
        token::Axis,
    },
    syntax::{MAX_RANK, Site, arguments::Arguments, reject, size::Size},
};

/// `rearrange!(x, "b s (h d) -> b h s d", h = 12)`
pub fn rearrange(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "rearrange!(x, \"b (h d) -> b h d\", h = 12)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let (text, given) = (arguments.required("pattern")?, arguments.rest_named());
    arguments.finish()?;
    let text = pattern(&text)?;
    let invalid = |mistake: String| reject(text, format!("cannot rearrange by {:?}: {mistake}", text.value()));
    let names: Vec<String> = given.iter().map(|(name, _)| name.to_string()).collect();
    let Rearrangement { from, to } =
        match Rearrangement::parse(&text.value(), &Vec::from_iter(names.iter().map(String::as_str))) {
            Ok(rearrangement) => rearrangement,
            Err(mistake) => return invalid(mistake.to_string()),
        };
    let count_axes = |side: &[Item]| AxisCounts::of(side.iter().map(|item| *item == Item::Ellipsis));
    if count_axes(&from).named().max(count_axes(&to).named()) > MAX_RANK {
        return invalid(format!("a shape has at most {MAX_RANK} axes"));
    }

    let mut sizes: BTreeMap<Axis, Ident> = BTreeMap::new();
    let mut values = Vec::new();
    for (name, (_, size)) in names.iter().zip(&given) {
        let size = expansion.bind(Size::parse(size)?.value(root));
        values.push(quote!(#root::given(#name, #size)));
        sizes.insert(Axis::Named(name.clone()), size);
    }

    let site = Site::of(text);
    let axis_counts = count_axes(&from);
    let wrong_rank = Failure::new(site, "RearrangeAxes", &[&root.count(axis_counts.named()), &x.shape]);
    let unpacked = unpack(root, &mut expansion, &x.shape, axis_counts, wrong_rank);
    sizes.insert(Axis::Ellipsis, unpacked.middle);

    for (item, (dim, size)) in from.iter().filter(|item| **item != Item::Ellipsis).zip(&unpacked.sizes) {
        let (known, unknown): (Vec<_>, Vec<_>) = item.axes().iter().partition(|axis| sizes.contains_key(axis));
        let given = product(root, &Vec::from_iter(known.iter().map(|axis| &sizes[axis])));
        let failure = |requirement| Failure::new(site, requirement, &[&root.int(dim), &x.shape, &given]);
        match (unknown.first(), known.is_empty()) {
            (Some(&axis), true) => _ = sizes.insert(axis.clone(), size.clone()),
            (Some(&axis), false) => {
                let part = expansion.divide(size, &given, steps_for(1 + known.len()), failure("RearrangeDividing"));
                sizes.insert(axis.clone(), part);
                if !to.iter().any(|item| item.axes() == std::slice::from_ref(axis)) {
                    expansion.settle();
                }
            }
            // A `1` in the pattern. A named size never matches it.
            (None, true) => {
                _ = expansion.require(quote!(#root::EqualShapes((#size,), (#given,))), failure("RearrangeMatching"))
            }
            (None, false) => _ = expansion.check(quote!(#root::Matches(#size, #given)), failure("RearrangeMatching")),
        }
    }

    let mut parts = Vec::new();
    for item in &to {
        let factors: Vec<_> = item.axes().iter().map(|axis| &sizes[axis]).collect();
        let size = match (item, &factors[..]) {
            (Item::Ellipsis, [middle]) => {
                parts.push(quote!(#middle));
                continue;
            }
            (_, [] | [_]) if item.axes() != [Axis::Ellipsis] => product(root, &factors),
            _ => {
                let (shape, merged) = (&x.shape, product(root, &factors));
                expansion.simplify(quote!(#root::Merged(#shape, #merged)), steps_for(factors.len())).into_token_stream()
            }
        };
        parts.push(quote!((#size,)));
    }
    let shape = expansion.concat(site, parts);
    let (tensor, result) = (&x.tensor, expansion.result(shape));
    // Parsing the pattern again at run time would cost several times as much as the view.
    let [from, to] = [from, to].map(|side| {
        let items = side.iter().map(Item::names).map(|names| quote!(&[#(#names),*]));
        quote!(&[#(#items),*])
    });
    Ok(expansion.finish(quote!(#root::rearrange(#tensor, #from, #to, &[#(#values),*], #result))))
}

/// A size expression for the product of `factors`. With fewer than two factors, it is a plain size.
fn product(root: &Root, factors: &[&Ident]) -> TokenStream {
    let factors = factors.iter().map(|factor| quote!(#factor));
    factors.reduce(|left, right| quote!((#left, #right))).unwrap_or_else(|| Size::Literal(1).value(root))
}
