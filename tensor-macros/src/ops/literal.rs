//! `tensor!`, which infers a shape and a dtype from nested lists.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Result};

use super::create::Options;
use crate::{
    expansion::Root,
    syntax::{
        MAX_RANK, Site,
        arguments::Arguments,
        number::{Literal, Untyped, widened},
        peel, reject, spelling,
    },
};

/// `tensor![[1, 2], [3, 4], dtype = f64]`
pub fn tensor(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "tensor![[1, 2], [3, 4]]")?;
    let rows = arguments.rest();
    let options = Options::take(&mut arguments, false);
    arguments.finish()?;

    let rows: Vec<&Expr> = rows.iter().collect();
    let sizes = sizes_of(&rows)?;
    let mut elements = Vec::new();
    flatten(&rows, &sizes[1..], &mut elements)?;
    let kind = kind_of(&elements)?;

    let sizes = sizes.iter().map(|&size| spelling::literal(root, size as u64));
    let sizes = quote!((#(#sizes,)*));
    let all = Site::of(quote!(#(#elements)*));
    Ok(match kind {
        Some(kind) => {
            let values = elements.iter().map(|element| plain(element, kind)).collect::<Result<Vec<_>>>()?;
            let widest = if kind == Untyped::Float { quote!(::core::primitive::f64) } else { kind.dtype() };
            let factory = options.factory(root, kind.dtype());
            quote!(#root::converted::<#widest, _, _>(#sizes, &[#(#values),*], #factory))
        }
        None if options.has_dtype() => {
            let values = elements.iter().map(|element| root.call_at(Site::of(element), "scalar", widened(element)));
            let factory = options.factory(root, Untyped::Float.dtype());
            quote!(#root::converted(#sizes, &[#(#values),*], #factory))
        }
        // The typed elements determine the dtype, and the literals are converted to it.
        None => {
            let values = elements.iter().map(|element| match Untyped::of(element) {
                Some(_) => root.call_at(all, "literal_element", widened(element)),
                None => root.call_at(all, "typed_element", element.to_token_stream()),
            });
            let has_float = elements.iter().any(|element| Untyped::of(element) == Some(Untyped::Float));
            let factory = options.factory(root, quote!(_));
            root.call_at(
                all,
                if has_float { "listed_floats" } else { "listed" },
                quote!(#sizes, &[#(#values),*], #factory),
            )
        }
    })
}

fn as_list(expr: &Expr) -> Option<Vec<&Expr>> {
    match peel(expr) {
        Expr::Array(list) => Some(list.elems.iter().collect()),
        _ => None,
    }
}

/// The length of the first list at each depth.
fn sizes_of(rows: &[&Expr]) -> Result<Vec<usize>> {
    let mut sizes = vec![rows.len()];
    let mut first = rows.first().copied();
    while let Some((expr, list)) = first.and_then(|expr| Some((expr, as_list(expr)?))) {
        if sizes.len() == MAX_RANK {
            return reject(expr, format!("a tensor has at most {MAX_RANK} axes, and these lists nest deeper"));
        }
        sizes.push(list.len());
        first = list.first().copied();
    }
    Ok(sizes)
}

/// Collects the elements of `items`, each of which must have the shape `sizes`.
fn flatten<'a>(items: &[&'a Expr], sizes: &[usize], elements: &mut Vec<&'a Expr>) -> Result<()> {
    const RAGGED: &str = "cannot make a tensor of ragged lists";
    for &item in items {
        match (sizes.first(), as_list(item)) {
            _ if matches!(peel(item), Expr::Repeat(_)) => return reject(item, "to repeat a value, use `full!`"),
            (None, None) => elements.push(item),
            (Some(&size), Some(list)) if list.len() == size => flatten(&list, &sizes[1..], elements)?,
            (Some(size), Some(list)) => {
                return reject(item, format!("{RAGGED}: this one has length {}, and the first has {size}", list.len()));
            }
            (Some(size), None) => return reject(item, format!("{RAGGED}: expected a list of length {size} here")),
            (None, Some(_)) => return reject(item, format!("{RAGGED}: expected a number here, as in the first place")),
        }
    }
    Ok(())
}

/// The kind of the elements, or `None` if any has a type of its own. One float makes them all floats.
fn kind_of(elements: &[&Expr]) -> Result<Option<Untyped>> {
    let mut widest: Option<Untyped> = None;
    let mut typed = false;
    for element in elements {
        match (Untyped::of(element), widest) {
            (None, _) if matches!(peel(element), Expr::Lit(_)) => typed |= Literal::parse(element)?.is_some(),
            (None, _) => typed = true,
            (Some(kind), Some(earlier)) if (kind == Untyped::Bool) != (earlier == Untyped::Bool) => {
                return reject(element, "cannot make a tensor of both bools and numbers");
            }
            (kind, _) => widest = widest.max(kind),
        }
    }
    Ok((!typed).then(|| widest.unwrap_or(Untyped::Float)))
}

/// An untyped element, as the widest type of `kind`.
fn plain(element: &Expr, kind: Untyped) -> Result<TokenStream> {
    let widened = widened(element);
    Ok(match (Literal::parse(element)?, kind) {
        (Some(literal), Untyped::Float) => Literal::Float(literal.to_f64()).into_token_stream(),
        (Some(literal), _) => literal.into_token_stream(),
        (None, Untyped::Float) => quote!(#widened as ::core::primitive::f64),
        (None, _) => widened,
    })
}
