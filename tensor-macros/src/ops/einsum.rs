//! `einsum!`, which checks an equation against its operands' shapes.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Expr, Lit, LitStr, Result};

use super::rank::{AxisCounts, unpack};
use crate::{
    expansion::{Expansion, Failure, Operand, Root},
    pattern::{einsum::Equation, token::Axis},
    syntax::{MAX_RANK, Site, arguments::Arguments, peel, reject},
};

/// The pattern of `einsum!` or `rearrange!`.
pub fn pattern(expr: &Expr) -> Result<&LitStr> {
    match peel(expr) {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(pattern), .. }) => Ok(pattern),
        _ => reject(expr, "expected a pattern in a string literal; `DynTensor` takes patterns at run time"),
    }
}

/// `einsum!("bij,bjk->bik", a, b)`
pub fn einsum(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "einsum!(\"ij,jk->ik\", a, b)")?;
    let (text, exprs) = (arguments.required("equation")?, arguments.rest());
    arguments.finish()?;
    let text = pattern(&text)?;
    let invalid = |mistake: String| reject(text, format!("cannot take einsum {:?}: {mistake}", text.value()));
    let equation = match Equation::parse(&text.value()) {
        Ok(equation) => equation,
        Err(mistake) => return invalid(mistake.to_string()),
    };
    if equation.inputs.len() != exprs.len() {
        return invalid(format!("it names {} operands, and the call gives {}", equation.inputs.len(), exprs.len()));
    }
    if equation.inputs.iter().chain([&equation.output]).any(|term| count_axes(term).named() > MAX_RANK) {
        return invalid(format!("a shape has at most {MAX_RANK} axes"));
    }

    let mut expansion = Expansion::new(root);
    let operands: Vec<_> = exprs.iter().map(|expr| expansion.operand(expr)).collect();
    // Each index seen so far, with its size as a shape, and the first operand that has it.
    let mut known: BTreeMap<&Axis, (Ident, usize)> = BTreeMap::new();
    for (number, (term, operand)) in (1..).zip(equation.inputs.iter().zip(&operands)) {
        for Index { axis, dim, part } in indices(root, &mut expansion, term, operand, number) {
            let Some((earlier, first)) = known.get_mut(axis) else {
                known.insert(axis, (part, number));
                continue;
            };
            let (site, operands) = (operand.site, [root.count(*first), root.count(number)]);
            let (operands, sizes) = (quote!(#(#operands),*), quote!(#root::only(#earlier), #root::only(#part)));
            let failure = match (axis, axis.to_string().parse::<char>()) {
                (Axis::Ellipsis, _) => Failure::new(site, "EinsumEllipsis", &[&operands, earlier, &part]),
                (_, Ok(letter)) => {
                    Failure::new(site, "EinsumLetter", &[&operands, &quote!(#root::Letter::<#letter>), &sizes])
                }
                (_, Err(_)) => Failure::new(site, "EinsumWord", &[&operands, &dim, &sizes]),
            };
            *earlier = expansion.require(quote!(#root::Broadcastable(#earlier, #part)), failure);
        }
    }

    let site = Site::of(text);
    let output = equation.output.iter().filter_map(|axis| known.get(axis)).map(|(part, _)| quote!(#part));
    let shape = expansion.concat(site, output.collect());
    let (parts, result) = (root.join_operands(site, &operands), expansion.result(shape));
    let function = if equation.is_plain_sum() { quote!(einsum_sum) } else { quote!(einsum) };
    Ok(expansion.finish(quote!(#root::#function(#text, #parts, #result))))
}

fn count_axes(term: &[Axis]) -> AxisCounts {
    AxisCounts::of(term.iter().map(|axis| *axis == Axis::Ellipsis))
}

/// An index of one operand.
struct Index<'a> {
    axis: &'a Axis,
    /// The first axis that has this index, for error messages.
    dim: TokenStream,
    /// Its size as a shape, or all the sizes that `...` stands for.
    part: Ident,
}

/// Checks `term` against the shape of operand `number`, and returns its distinct indices.
fn indices<'a>(
    root: &Root,
    expansion: &mut Expansion<'_>,
    term: &'a [Axis],
    operand: &Operand,
    number: usize,
) -> Vec<Index<'a>> {
    let (axis_counts, number) = (count_axes(term), root.count(number));
    let wrong_rank =
        Failure::new(operand.site, "EinsumAxes", &[&number, &root.count(axis_counts.named()), &operand.shape]);
    let unpacked = unpack(root, expansion, &operand.shape, axis_counts, wrong_rank);

    let ellipsis = term.iter().find(|axis| **axis == Axis::Ellipsis);
    let mut indices =
        Vec::from_iter(ellipsis.map(|axis| Index { axis, dim: TokenStream::new(), part: unpacked.middle }));
    for (axis, (dim, size)) in term.iter().filter(|axis| **axis != Axis::Ellipsis).zip(&unpacked.sizes) {
        let part = expansion.rule(quote!((#size,)));
        match indices.iter_mut().find(|index| index.axis == axis) {
            None => indices.push(Index { axis, dim: dim.shown(root), part }),
            Some(Index { part: earlier, .. }) => {
                let failure =
                    Failure::new(operand.site, "EinsumRepeats", &[&number, &quote!(#root::only(#earlier)), size]);
                *earlier = expansion.require(quote!(#root::EqualShapes(#earlier, #part)), failure);
            }
        }
    }
    indices
}
