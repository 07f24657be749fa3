//! `rearrange!`, which solves an einops pattern for the sizes of its axes.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::Result;

use super::{
    einsum::pattern,
    rank::{Span, unpack},
};
use crate::{
    expansion::{Expansion, Failure, Root},
    pattern::{
        rearrange::{Item, Rearrangement},
        token::Axis,
    },
    syntax::{MAX_RANK, Site, arguments::Arguments, quoted, reject, size::Size},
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
    let span_of = |side: &[Item]| Span::of(side.iter().map(|item| *item == Item::Ellipsis));
    if span_of(&from).named().max(span_of(&to).named()) > MAX_RANK {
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
    let attempt = format!("cannot rearrange shape `{{A}}` by {}", quoted(text));
    let failure = |mistake: String, label, shown: Vec<TokenStream>| Failure {
        site,
        message: format!("{attempt}: {mistake}"),
        label,
        shown: [x.shape.clone()].into_iter().chain(shown).collect(),
    };
    let span = span_of(&from);
    let wrong_rank = failure(format!("it names {}", span.describe()), "the shape has another number of axes", vec![]);
    let unpacked = unpack(root, &mut expansion, &x.shape, span, wrong_rank);
    sizes.insert(Axis::Ellipsis, unpacked.middle);

    for (item, (_, size)) in from.iter().filter(|item| **item != Item::Ellipsis).zip(&unpacked.sizes) {
        let (known, unknown): (Vec<_>, Vec<_>) = item.axes().iter().partition(|axis| sizes.contains_key(axis));
        if let ([], [axis]) = (&known[..], &unknown[..]) {
            sizes.insert((*axis).clone(), size.clone());
            continue;
        }
        // Each step waits for those before it, so that one mistake is reported once.
        let size = expansion.gated(size);
        let factors: Vec<_> = known.iter().map(|axis| &sizes[axis]).collect();
        let shown = vec![quote!(#size), if let [only] = factors[..] { quote!(#only) } else { quote!((#(#factors,)*)) }];
        let group = describe(item);
        match (&known[..], unknown.first()) {
            (_, Some(&axis)) => {
                let mistake = format!("`{group}` is `{{B}}`, which `{{C}}` does not divide");
                let failure = failure(mistake, "the sizes given must divide the axis", shown);
                let share = expansion.share(&size, &product(&factors), failure);
                sizes.insert(axis.clone(), share);
            }
            ([], None) => {
                let failure = failure("a `1` stands for `{B}`".into(), "only an axis of size 1 can be dropped", shown);
                let one = Size::Literal(1).value(root);
                expansion.require(quote!(#root::Same((#size,), (#one,))), failure);
            }
            (_, None) => {
                let failure =
                    failure(format!("`{group}` is `{{B}}`, not `{{C}}`"), "the sizes given must match the axis", shown);
                let product = product(&factors);
                expansion.check(quote!(#root::Matches(#size, #product)), failure);
            }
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
            (_, []) => Size::Literal(1).value(root),
            (Item::Group(axes), [only]) if axes[0] != Axis::Ellipsis => quote!(#only),
            _ => expansion.compute(product(&factors)).into_token_stream(),
        };
        parts.push(quote!((#size,)));
    }
    let (tensor, result) = (&x.tensor, expansion.result(root.concat(site, parts)));
    Ok(expansion.finish(quote!(#root::rearrange(#tensor, #text, &[#(#values),*], #result))))
}

/// A formula for the product of some sizes.
fn product(factors: &[&Ident]) -> TokenStream {
    factors.iter().map(|factor| quote!(#factor)).reduce(|left, right| quote!((#left, #right))).unwrap_or(quote!(()))
}

/// An item as it is written in a pattern.
fn describe(item: &Item) -> String {
    match item.axes() {
        [only] => only.to_string(),
        axes => format!("({})", Vec::from_iter(axes.iter().map(Axis::to_string)).join(" ")),
    }
}
