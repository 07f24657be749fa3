//! The macros that see the same elements in another shape.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::Result;

use super::shape::axis_list;
use crate::{
    expansion::{Expansion, Failure, Root},
    syntax::{
        Site,
        arguments::Arguments,
        size::{Holes, Sizes},
    },
};

/// `view!(x, batch, 12, -1)`, and `reshape!`.
pub fn view(root: &Root, input: TokenStream, op: &str) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "view!(x, 2, -1)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let sizes = Sizes::parse(&arguments.rest(), Holes::One)?;
    arguments.finish()?;

    let wanted = expansion.bind(sizes.value(root));
    let message = format!("cannot {op} shape `{{A}}` as `{{B}}`");
    let shape = regroup(root, &mut expansion, &x.shape, &x.shape, (&sizes, &wanted), message);
    let (tensor, op, shape) = (x.tensor, format_ident!("{op}"), expansion.result(shape));
    Ok(expansion.finish(quote!(#root::#op(#tensor, #wanted, #shape))))
}

/// `unflatten!(x, dim, [12, -1])`
pub fn unflatten(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "unflatten!(x, dim, [2, -1])")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let axis = arguments.axis("dim", None)?;
    let list = arguments.required("sizes")?;
    let sizes = Sizes::parse_argument(&list, Holes::One)?;
    arguments.finish()?;
    if sizes.is_empty() {
        return Err(Site::of(list).error("cannot unflatten an axis into no sizes"));
    }

    let wanted = expansion.bind(sizes.value(root));
    let shape = expansion.cut(&x, &axis);
    let size = expansion.size_at(&shape, &axis);
    let message = format!("cannot unflatten axis {} of shape `{{A}}` into `{{B}}`", axis.text);
    let middle = regroup(root, &mut expansion, &size, &shape, (&sizes, &wanted), message);
    let middle = expansion.gated(middle).into_token_stream();
    let parts = vec![quote!(#root::before::<#axis, _>(#shape)), middle, quote!(#root::behind::<#axis, _>(#shape))];
    let (tensor, shape) = (x.tensor, expansion.result(root.concat(sizes.site, parts)));
    Ok(expansion.finish(quote!(#root::unflatten(#tensor, #axis, #wanted, #shape))))
}

/// Requires the wanted sizes to hold as many elements as `count`, and gives them with any `-1` filled in.
fn regroup(
    root: &Root,
    expansion: &mut Expansion<'_>,
    count: &dyn ToTokens,
    shape: &dyn ToTokens,
    (sizes, wanted): (&Sizes, &Ident),
    message: String,
) -> TokenStream {
    let failure = |label| Failure { site: sizes.site, message, label, shown: vec![quote!(#shape), quote!(#wanted)] };
    if sizes.has_hole() {
        let failure = failure("no one size for the -1 makes the element counts equal");
        let size = expansion.solve(quote!(#root::Ratio(#count, #wanted)), failure);
        quote!(#root::filled(#wanted, #size))
    } else {
        expansion.check(quote!(#root::Equality(#count, #wanted)), failure("the element counts differ"));
        quote!(#wanted)
    }
}

/// `permute!(x, 2, 0, 1)`
pub fn permute(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "permute!(x, 2, 0, 1)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let axes = arguments.rest();
    arguments.finish()?;
    let site = if axes.is_empty() { x.site } else { Site::of(quote!(#(#axes)*)) };
    let (tensor, axes) = (x.tensor, axis_list(root, &axes)?);
    Ok(expansion.finish(root.call_at(site, "permute", quote!(#tensor, #axes))))
}

/// `expand!(x, batch, -1, 3)`
pub fn expand(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "expand!(x, 2, -1)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let sizes = Sizes::parse(&arguments.rest(), Holes::Any)?;
    arguments.finish()?;

    let (tensor, shape, wanted) = (x.tensor, x.shape, expansion.bind(sizes.value(root)));
    let failure = |label| Failure {
        site: sizes.site,
        message: "cannot expand shape `{A}` to `{B}`".into(),
        label,
        shown: vec![quote!(#shape), quote!(#wanted)],
    };
    let target = if sizes.has_hole() {
        let failure = failure("a -1 keeps a size, so it cannot stand for a new axis");
        expansion.require(quote!(#root::Retained(#shape, #wanted)), failure)
    } else {
        wanted.clone()
    };
    expansion.require(quote!(#root::Expands(#shape, #target)), failure("counting from the right, only a 1 can grow"));
    let result = expansion.result(target);
    Ok(expansion.finish(quote!(#root::expand(#tensor, #wanted, #result))))
}
