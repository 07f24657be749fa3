//! The macros that compute a new size for an axis from their arguments.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Result};

use super::{
    create::scalar,
    rank::{AxisCounts, unpack},
};
use crate::{
    expansion::{Expansion, Failure, Root, steps_for},
    syntax::{
        MAX_RANK, Site,
        arguments::Arguments,
        peel, reject,
        size::{Offset, Size},
    },
};

/// `repeat!(x, 2, 3)`
pub fn repeat(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "repeat!(x, 2, 3)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let exprs = arguments.rest();
    arguments.finish()?;
    if let Some(extra) = exprs.get(MAX_RANK) {
        return reject(extra, format!("a shape has at most {MAX_RANK} axes, and this has {}", exprs.len()));
    }

    let repeats = exprs.iter().map(Size::parse).collect::<Result<Vec<_>>>()?;
    let counts: Vec<_> = repeats.iter().map(|count| expansion.bind(count.value(root))).collect();
    let (tensor, shape) = (x.tensor, x.shape);
    let site = if exprs.is_empty() { x.site } else { Site::of(quote!(#(#exprs)*)) };
    let failure = Failure::new(site, "RepeatBy", &[&shape, &quote!((#(#counts,)*))]);
    let anything = counts.iter().map(|_| quote!(0_usize));
    expansion.require(quote!(#root::BroadcastsTo(#shape, (#(#anything,)*))), failure);
    let ones = counts.iter().map(|_| Size::Literal(1).value(root));
    let shape = expansion.gated(shape);
    let padded = expansion.rule(quote!(#root::broadcast((#(#ones,)*), #shape)));

    let mut sizes = Vec::new();
    for (axis, (repeat, count)) in repeats.iter().zip(&counts).enumerate() {
        let size = expansion.size_at(&padded, &axis.cast_signed().into());
        sizes.push(match repeat {
            Size::Literal(1) => size,
            _ => expansion.simplify(quote!(#root::Merged((), (#size, #count))), steps_for(2)),
        });
    }
    let result = expansion.result(quote!((#(#sizes,)*)));
    Ok(expansion.finish(quote!(#root::repeat(#tensor, (#(#counts,)*), #result))))
}

/// `narrow!(x, dim, start, length)`
pub fn narrow(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "narrow!(x, dim, start, length)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let axis = expansion.locate(&x, arguments.axis("dim", None)?);
    let (start_expr, length_expr) = (arguments.required("start")?, arguments.required("length")?);
    arguments.finish()?;

    let offset = Offset::parse(&start_expr)?;
    let (start, length) = (expansion.bind(offset.value(root)), expansion.bind(Size::parse(&length_expr)?.value(root)));
    let shape = expansion.require_axis(&x, &axis);
    let size = expansion.size_at(&shape, &axis);
    let spare = match &offset {
        Offset::Forward(start) => {
            let start = start.value(root);
            quote!(#root::Difference(#size, #root::Sum(#start, #length)))
        }
        Offset::Backward(back) => {
            let back = Size::Literal(*back).value(root);
            quote!(#root::Sum(#root::Difference(#size, #back), #root::Difference(#back, #length)))
        }
        Offset::Value(_) => quote!(#root::Difference(#size, #length)),
    };
    let (site, dim) = (Site::of(quote!(#start_expr #length_expr)), axis.shown(root));
    let failure = match offset.as_constant() {
        Some(start) => Failure::new(site, "NarrowFrom", &[&dim, &root.int(start), &shape, &length]),
        None => Failure::new(site, "NarrowTo", &[&dim, &shape, &length]),
    };
    expansion.check(spare, failure);
    let result = expansion.resized(&shape, &axis, &length);
    let (tensor, result) = (x.tensor, expansion.result(result));
    Ok(expansion.finish(quote!(#root::narrow(#tensor, #axis, #start.offset, #length, #result))))
}

/// `topk!(x, k, dim = -1, largest = true)`
pub fn topk(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "topk!(x, k, dim = -1, largest = true)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let count = arguments.required("k")?;
    let k = expansion.bind(Size::parse(&count)?.value(root));
    let axis = expansion.locate(&x, arguments.axis("dim", Some(-1))?);
    let largest = arguments.optional("largest").map_or(quote!(true), ToTokens::into_token_stream);
    arguments.finish()?;

    let shape = expansion.require_axis_or_scalar(&x, &axis);
    let size = expansion.size_at(&shape, &axis);
    let failure = Failure::new(Site::of(&count), "TakeTop", &[&axis.shown(root), &shape, &k]);
    expansion.check(quote!(#root::Difference(#size, #k)), failure);
    let result = expansion.resized(&shape, &axis, &k);
    let (tensor, result) = (x.tensor, expansion.result(result));
    Ok(expansion.finish(quote!(#root::topk(#tensor, #k, #axis, #largest, #result))))
}

/// `diagonal!(x, offset = 0, dim1 = 0, dim2 = 1)`
pub fn diagonal(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "diagonal!(x, offset = 0, dim1 = 0, dim2 = 1)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let offset = arguments.optional("offset").map_or(Ok(Offset::Forward(Size::Literal(0))), |e| Offset::parse(&e))?;
    let first = expansion.locate(&x, arguments.axis("dim1", Some(0))?);
    let second = expansion.locate(&x, arguments.axis("dim2", Some(1))?);
    arguments.finish()?;

    let (tensor, shape, position) = (x.tensor, x.shape, expansion.bind(offset.value(root)));
    let failure = Failure::new(x.site, "TakeDiagonal", &[&first.shown(root), &second.shown(root), &shape]);
    let axes = [first.value(root), second.value(root)];
    let rest = expansion.require(quote!(#root::Reducing(#shape, (#(#axes),*))), failure);
    let shape = expansion.gated(shape);
    let (rows, columns) = (expansion.size_at(&shape, &first), expansion.size_at(&shape, &second));
    let length = match &offset {
        _ if offset.is_zero() => expansion.compute(quote!(#root::Minimum(#rows, #columns))),
        Offset::Forward(above) => {
            let above = above.value(root);
            expansion.compute(quote!(#root::Minimum(#rows, #root::SaturatingDifference(#columns, #above))))
        }
        Offset::Backward(below) => {
            let below = Size::Literal(*below).value(root);
            expansion.compute(quote!(#root::Minimum(#root::SaturatingDifference(#rows, #below), #columns)))
        }
        Offset::Value(_) => expansion.rule(quote!(0_usize)),
    };
    let result = expansion.result(root.concat(x.site, vec![quote!(#rest), quote!((#length,))]));
    Ok(expansion.finish(quote!(#root::diagonal(#tensor, #position.offset, #first, #second, #result))))
}

/// `constant_pad_nd!(x, [left, right, top, bottom], value)`
pub fn constant_pad_nd(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "constant_pad_nd!(x, [left, right], value)")?;
    let (x, list) = (arguments.required("input")?, arguments.required("pad")?);
    let value = scalar(root, &arguments.optional("value").unwrap_or_else(|| syn::parse_quote!(0)));
    arguments.finish()?;
    padded(root, quote!(constant_pad_nd), &x, list, value)
}

/// `pad!(x, [left, right, top, bottom], mode)`
pub fn pad(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "pad!(x, [left, right], mode)")?;
    let (x, list) = (arguments.required("input")?, arguments.required("pad")?);
    let mode = arguments.optional("mode").map_or(quote!(::core::default::Default::default()), Expr::into_token_stream);
    arguments.finish()?;
    padded(root, quote!(pad), &x, list, mode)
}

/// Calls `function` with the amounts in `list`, and with what to `fill` the padding with.
fn padded(root: &Root, function: TokenStream, x: &Expr, list: Expr, fill: TokenStream) -> Result<TokenStream> {
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(x);
    let pads = match peel(&list) {
        Expr::Array(pads) if pads.elems.len() % 2 == 0 && pads.elems.len() <= 2 * MAX_RANK => {
            pads.elems.iter().map(Offset::parse).collect::<Result<Vec<_>>>()?
        }
        _ => return reject(list, "expected a pair of amounts for each axis to pad, last axis first: `[1, 1, 0, 2]`"),
    };

    let amounts: Vec<_> = pads.iter().map(|pad| expansion.bind(pad.value(root))).collect();
    let site = Site::of(&list);
    let failure = Failure::new(site, "PadAxes", &[&root.count(pads.len() / 2), &x.shape]);
    let axis_counts = AxisCounts { before: 0, after: Some(pads.len() / 2) };
    let unpacked = unpack(root, &mut expansion, &x.shape, axis_counts, failure);
    let mut sizes = Vec::new();
    for ((axis, size), pair) in unpacked.sizes.iter().zip(pads.chunks(2).rev()) {
        if pair.iter().all(Offset::is_zero) {
            sizes.push(size.clone());
            continue;
        }
        // As in PyTorch, negative amounts crop before positive ones pad.
        let (mut cropped, mut added) = (0, Size::Literal(0).value(root));
        for pad in pair {
            match pad {
                Offset::Backward(amount) => cropped += amount,
                Offset::Forward(amount) => {
                    let amount = amount.value(root);
                    added = quote!(#root::Sum(#added, #amount));
                }
                Offset::Value(_) => added = quote!(0_usize),
            }
        }
        let failure = Failure::new(site, "CropBy", &[&axis.shown(root), &root.count(cropped as usize), &x.shape]);
        let cropped = Size::literal(cropped, &list)?.value(root);
        let size_expr = quote!(#root::Sum(#root::Difference(#size, #cropped), #added));
        sizes.push(expansion.solve(size_expr, 0, failure));
    }
    let parts = vec![unpacked.middle.into_token_stream(), quote!((#(#sizes,)*))];
    let shape = expansion.concat(site, parts);
    let (tensor, result) = (&x.tensor, expansion.result(shape));
    Ok(expansion.finish(quote!(#root::#function(#tensor, &[#(#amounts.offset),*], #fill, #result))))
}
