//! The macros that return a view: `view!`, `reshape!`, `unflatten!`, `permute!` and `expand!`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::Result;

use crate::{
    expansion::{Expansion, Failure, Root, steps_for},
    syntax::{
        Site,
        arguments::Arguments,
        axis::AxisArgument,
        size::{InferredSizes, Sizes},
    },
};

/// `view!(x, batch, 12, -1)`, and `reshape!`.
pub fn view(root: &Root, input: TokenStream, op: &str) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "view!(x, 2, -1)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let sizes = Sizes::parse(&arguments.rest(), InferredSizes::One)?;
    arguments.finish()?;

    let wanted = expansion.bind(sizes.value(root));
    let requirement = match (op, sizes.has_inferred()) {
        ("view", false) => "ViewAs",
        ("view", true) => "ViewInferring",
        (_, false) => "ReshapeTo",
        (_, true) => "ReshapeInferring",
    };
    let failure = Failure::new(sizes.site, requirement, &[&x.shape, &wanted]);
    let shape = regroup(root, &mut expansion, &x.shape, (&sizes, &wanted), failure);
    let (tensor, op, shape) = (x.tensor, format_ident!("{op}"), expansion.result(shape));
    Ok(expansion.finish(quote!(#root::#op(#tensor, #wanted, #shape))))
}

/// `unflatten!(x, dim, [12, -1])`
pub fn unflatten(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "unflatten!(x, dim, [2, -1])")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let axis = expansion.locate(&x, arguments.axis("dim", None)?);
    let list = arguments.required("sizes")?;
    let sizes = Sizes::parse_argument(&list, InferredSizes::One)?;
    arguments.finish()?;
    if sizes.is_empty() {
        return Err(Site::of(list).error("cannot unflatten an axis into no sizes"));
    }

    let wanted = expansion.bind(sizes.value(root));
    let shape = expansion.require_axis(&x, &axis);
    let size = expansion.size_at(&shape, &axis);
    let failure = Failure::new(sizes.site, "UnflattenInto", &[&axis.shown(root), &shape, &wanted]);
    let middle = regroup(root, &mut expansion, &size, (&sizes, &wanted), failure);
    let at = axis.value(root);
    let parts = vec![quote!(#root::sizes_before(#at, #shape)), middle, quote!(#root::sizes_after(#at, #shape))];
    let shape = expansion.concat(sizes.site, parts);
    let (tensor, shape) = (x.tensor, expansion.result(shape));
    Ok(expansion.finish(quote!(#root::unflatten(#tensor, #axis, #wanted, #shape))))
}

/// Requires the `wanted` sizes to have `count` elements, and returns them with any `-1` resolved.
fn regroup(
    root: &Root,
    expansion: &mut Expansion<'_>,
    count: &dyn ToTokens,
    (sizes, wanted): (&Sizes, &Ident),
    failure: Failure,
) -> TokenStream {
    if sizes.has_inferred() {
        // Only rustc knows the input's rank, which is seldom over 4.
        let size = expansion.solve(quote!(#root::Ratio(#count, #wanted)), steps_for(4 + sizes.len() - 1), failure);
        quote!(#root::filled(#wanted, #size))
    } else {
        expansion.check(quote!(#root::Equality(#count, #wanted)), failure);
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
    let axes = AxisArgument::parse_list(&axes)?.into_iter().map(|axis| expansion.locate(&x, axis).value(root));
    let (axes, tensor) = (Vec::from_iter(axes), &x.tensor);
    Ok(expansion.finish(root.call_at(site, "permute", quote!(#tensor, (#(#axes,)*)))))
}

/// `expand!(x, batch, -1, 3)`
pub fn expand(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "expand!(x, 2, -1)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let sizes = Sizes::parse(&arguments.rest(), InferredSizes::Any)?;
    arguments.finish()?;

    let (tensor, shape, wanted) = (x.tensor, x.shape, expansion.bind(sizes.value(root)));
    let failure = |requirement| Failure::new(sizes.site, requirement, &[&shape, &wanted]);
    let target = if sizes.has_inferred() {
        expansion.require(quote!(#root::KeepSourceSizes(#shape, #wanted)), failure("ExpandKeeping"))
    } else {
        wanted.clone()
    };
    expansion.require(quote!(#root::BroadcastsTo(#shape, #target)), failure("ExpandTo"));
    let result = expansion.result(target);
    Ok(expansion.finish(quote!(#root::expand(#tensor, #wanted, #result))))
}
