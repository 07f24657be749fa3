//! The macros that join and split tensors.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Result};

use crate::{
    expansion::{Expansion, Failure, Operand, Root, steps_for},
    syntax::{Site, arguments::Arguments, axis::Axis, peel, reject, size::Size},
};

/// The tensors to join: either a list written in brackets, or a slice whose length is known only at run time.
struct Tensors {
    /// For a slice, a single operand represents all the tensors.
    operands: Vec<Operand>,
    written_out: bool,
    /// Whether the list is one variable, written several times.
    repeated: bool,
    /// An expression for the op's argument.
    list: TokenStream,
    site: Site,
}

impl Tensors {
    fn parse<'a>(root: &'a Root, input: TokenStream, usage: &'static str) -> Result<(Expansion<'a>, Self, Axis)> {
        let mut arguments = Arguments::parse(input, usage)?;
        let (tensors, axis) = (arguments.required("tensors")?, arguments.axis("dim", Some(0))?);
        arguments.finish()?;

        let (mut expansion, site) = (Expansion::new(root), Site::of(&tensors));
        let parts = match peel(&tensors) {
            Expr::Array(list) if list.elems.is_empty() => return reject(list, "cannot join an empty list of tensors"),
            Expr::Tuple(_) => return reject(&tensors, format!("the tensors go in square brackets: write `{usage}`")),
            Expr::Array(list) => {
                let operands: Vec<_> = list.elems.iter().map(|tensor| expansion.operand(tensor)).collect();
                let names = Vec::from_iter(list.elems.iter().map(variable));
                let repeated = names.iter().all(|name| name.is_some() && *name == names[0]);
                Self { list: root.join_operands(site, &operands), operands, written_out: true, repeated, site }
            }
            _ => {
                let list = expansion.bind(root.call_at(site, "list", quote_spanned!(site.first=> &(#tensors)[..])));
                let shape = expansion.rule(quote!(#root::shape_in(&#list))).into_token_stream();
                let operands = vec![Operand { tensor: list.clone(), shape, site }];
                Self { list: quote!(&#list.operands), operands, written_out: false, repeated: false, site }
            }
        };
        let axis = expansion.locate(&parts.operands[0], axis);
        Ok((expansion, parts, axis))
    }
}

/// The name of the variable that `expr` is, or that it borrows.
fn variable(expr: &Expr) -> Option<&Ident> {
    match peel(expr) {
        Expr::Path(name) => name.path.get_ident(),
        Expr::Reference(borrow) => variable(&borrow.expr),
        _ => None,
    }
}

/// `cat!([a, b], dim = 0)`
pub fn cat(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let (mut expansion, parts, axis) = Tensors::parse(root, input, "cat!([a, b], dim = 0)")?;
    let mut shape = match &parts.operands[..] {
        [only] => expansion.require_axis(only, &axis),
        operands => expansion.rule(operands[0].shape.clone()),
    };
    let mut sizes = Vec::new();
    for Operand { shape: next, site, .. } in &parts.operands[1..] {
        let along = axis.value(root);
        let joined = expansion.rule(root.call_at(*site, "joined", quote!(#along, #next, #shape)));
        shape = expansion.rule(quote!(#joined.0));
        sizes.push(quote!(#joined.1));
    }
    // The shape so far still has the first operand's size for the axis.
    sizes.insert(0, expansion.size_at(&shape, &axis).into_token_stream());
    let length = match &sizes[..] {
        _ if !parts.written_out => quote!(0_usize),
        [only] => only.clone(),
        _ => {
            let (total, repeated) = (sum(root, &sizes), parts.repeated);
            expansion.simplify(quote!(#root::Parts::<_, #repeated>(#total)), steps_for(sizes.len())).into_token_stream()
        }
    };
    let result = expansion.resized(&shape, &axis, length);
    let (list, result, claim) = (parts.list, expansion.result(result), expansion.claim());
    Ok(expansion.finish(quote!(#root::cat(#list, #axis, #result, #claim))))
}

/// A size expression for the sum of `terms`. It is a balanced tree, to stay within rustc's recursion limit.
fn sum(root: &Root, terms: &[TokenStream]) -> TokenStream {
    match terms {
        [] => Size::Literal(0).value(root),
        [only] => only.clone(),
        _ => {
            let (left, right) = terms.split_at(terms.len() / 2);
            let (left, right) = (sum(root, left), sum(root, right));
            quote!(#root::Sum(#left, #right))
        }
    }
}

/// `stack!([a, b], dim = 0)`
pub fn stack(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let (mut expansion, parts, axis) = Tensors::parse(root, input, "stack!([a, b], dim = 0)")?;
    let mut shape = parts.operands[0].shape.clone();
    for Operand { shape: next, site, .. } in &parts.operands[1..] {
        let failure = Failure::new(*site, "StackWith", &[&shape, next]);
        shape = expansion.require(quote!(#root::EqualShapes(#shape, #next)), failure).into_token_stream();
    }
    let count =
        if parts.written_out { Size::Literal(parts.operands.len() as u64).value(root) } else { quote!(0_usize) };
    let (site, position) = (axis.site.unwrap_or(parts.site), axis.value(root));
    let result = expansion.result(root.call_at(site, "inserted", quote!(#position, #count, #shape)));
    let list = parts.list;
    Ok(expansion.finish(quote!(#root::stack(#list, #axis, #result))))
}

/// `split!(x, [1, 3], dim = 0)`, which gives a tuple, and `split!(x, 2, dim = 0)`, which gives a `Vec`.
pub fn split(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "split!(x, [1, 3], dim = 0)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let (sizes, axis) = (arguments.required("split_size")?, expansion.locate(&x, arguments.axis("dim", Some(0))?));
    arguments.finish()?;

    let (tensor, shape) = (&x.tensor, expansion.require_axis(&x, &axis));
    let length = expansion.size_at(&shape, &axis);
    let Expr::Array(list) = peel(&sizes) else {
        let size = match Size::parse(&sizes)? {
            Size::Literal(0) => return reject(sizes, "cannot split a tensor into pieces of size 0"),
            size => expansion.bind(size.value(root)),
        };
        // `length / (length / size)` is `size` exactly when that divides a non-empty axis. Otherwise it gives `usize`.
        let piece = expansion.compute(quote!(#root::Ratio(#length, #root::Ratio(#length, #size))));
        let result = expansion.resized(&shape, &axis, piece);
        let result = expansion.result(result);
        return Ok(expansion.finish(quote!(#root::split(#tensor, #size, #axis, #result))));
    };

    let pieces = list.elems.iter().map(|size| Ok(expansion.bind(Size::parse(size)?.value(root)).into_token_stream()));
    let pieces = pieces.collect::<Result<Vec<_>>>()?;
    let failure = Failure::new(Site::of(list), "SplitInto", &[&axis.shown(root), &shape, &quote!((#(#pieces,)*))]);
    let total = sum(root, &pieces);
    expansion.check(quote!(#root::Matches(#length, #total)), failure);
    let results: Vec<_> = pieces
        .iter()
        .map(|piece| {
            let result = expansion.resized(&shape, &axis, piece);
            expansion.result(result)
        })
        .collect();
    Ok(expansion.finish(quote!({
        let mut __pieces = #root::split_with_sizes(#tensor, &[#(#root::number(#pieces)),*], #axis);
        (#(__pieces.take(#results),)*)
    })))
}

/// `chunk!(x, 3, dim = 0)`, which gives an array, or a `Vec` if the count is not a constant.
pub fn chunk(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "chunk!(x, 3, dim = 0)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let (chunks, axis) = (arguments.required("chunks")?, expansion.locate(&x, arguments.axis("dim", Some(0))?));
    arguments.finish()?;

    let size = match Size::parse(&chunks)? {
        Size::Literal(0) => return reject(chunks, "cannot cut a tensor into 0 chunks"),
        size => size,
    };
    let (tensor, count, shape) = (&x.tensor, expansion.bind(size.value(root)), expansion.require_axis(&x, &axis));
    let length = expansion.size_at(&shape, &axis);
    let failure = Failure::new(Site::of(&chunks), "ChunkInto", &[&axis.shown(root), &shape, &count]);
    let piece = expansion.divide(&length, &count, steps_for(2), failure);
    let result = expansion.resized(&shape, &axis, piece);
    let (result, claim) = (expansion.result(result), expansion.claim());
    Ok(expansion.finish(match size.as_constant() {
        Some(count) => quote!(#root::chunk::<#count, _, _, _, _>(#tensor, #axis, #result, #claim)),
        None => quote!(#root::chunks(#tensor, #count, #axis, #result, #claim)),
    }))
}

/// `unbind!(x, dim = 0)`, which gives an array.
pub fn unbind(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "unbind!(x, dim = 0)")?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?);
    let axis = expansion.locate(&x, arguments.axis("dim", Some(0))?);
    arguments.finish()?;

    let (tensor, shape, along) = (&x.tensor, expansion.require_axis(&x, &axis), axis.value(root));
    let length = expansion.size_at(&shape, &axis);
    let failure = Failure::new(axis.site.unwrap_or(x.site), "UnbindAxis", &[&axis.shown(root), &shape]);
    let count = expansion.require(quote!(#root::IsArrayLength(#length)), failure);
    let (count, result) = (expansion.result(count), expansion.result(quote!(#root::slice_along(#along, #shape))));
    Ok(expansion.finish(quote!(#root::unbind(#tensor, #axis, #count, #result))))
}
