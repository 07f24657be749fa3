//! `einsum!`, which checks an equation against its operands' shapes.

use std::collections::BTreeMap;

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Expr, Lit, LitStr, Result};

use super::rank::{Span, unpack};
use crate::{
    expansion::{Expansion, Failure, Root},
    pattern::{einsum::Equation, token::Axis},
    syntax::{MAX_RANK, Site, arguments::Arguments, peel, quoted, reject},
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
    let span_of = |term: &[Axis]| Span::of(term.iter().map(|axis| *axis == Axis::Ellipsis));
    if equation.inputs.iter().chain([&equation.output]).any(|term| span_of(term).named() > MAX_RANK) {
        return invalid(format!("a shape has at most {MAX_RANK} axes"));
    }

    let mut expansion = Expansion::new(root);
    let operands: Vec<_> = exprs.iter().map(|expr| expansion.operand(expr)).collect();
    let attempt = format!("cannot take einsum {}", quoted(text));
    // Each axis of the equation so far, as a shape, with the operand that first had it.
    let mut known: BTreeMap<&Axis, (Ident, usize)> = BTreeMap::new();
    for (number, (term, operand)) in (1..).zip(equation.inputs.iter().zip(&operands)) {
        let failure = |message: String, label, shown| Failure { site: operand.site, message, label, shown };
        let span = span_of(term);
        let message = format!("{attempt}: it names {} of operand {number}, whose shape is `{{A}}`", span.describe());
        let wrong_rank = failure(message, "this has another number of axes", vec![operand.shape.clone()]);
        // Each step waits for those before it, so that one mistake is reported once.
        let shape = expansion.gated(&operand.shape);
        let unpacked = unpack(root, &mut expansion, &quote!(#shape), span, wrong_rank);

        let mut sizes = unpacked.sizes.iter().map(|(_, size)| size);
        let mut own: Vec<(&Axis, Ident)> = Vec::new();
        for axis in term {
            let part = if *axis == Axis::Ellipsis {
                unpacked.middle.clone()
            } else {
                expansion.rule(sizes.next().map(|size| quote!((#size,))).unwrap_or_default())
            };
            match own.iter_mut().find(|(earlier, _)| *earlier == axis) {
                None => own.push((axis, part)),
                Some((_, earlier)) => {
                    let message = format!("{attempt}: `{axis}` is both `{{A}}` and `{{B}}` in operand {number}");
                    let shown = vec![quote!(#root::only(#earlier)), quote!(#root::only(#part))];
                    let part = expansion.gated(part);
                    let failure = failure(message, "an index that repeats must have one size", shown);
                    *earlier = expansion.require(quote!(#root::Same(#earlier, #part)), failure);
                }
            }
        }
        for (axis, part) in own {
            let Some((earlier, first)) = known.get_mut(axis) else {
                known.insert(axis, (part, number));
                continue;
            };
            let message = format!("{attempt}: `{axis}` is `{{A}}` in operand {first} but `{{B}}` in operand {number}");
            let show = |part: &Ident| if *axis == Axis::Ellipsis { quote!(#part) } else { quote!(#root::only(#part)) };
            let failure =
                failure(message, "the sizes must be equal, or one of them 1", vec![show(earlier), show(&part)]);
            let part = expansion.gated(part);
            *earlier = expansion.require(quote!(#root::Together(#earlier, #part)), failure);
        }
    }

    let site = Site::of(text);
    let output = equation.output.iter().filter_map(|axis| known.get(axis)).map(|(part, _)| quote!(#part));
    let result = expansion.result(root.concat(site, output.collect()));
    let parts = root.parts(site, &operands);
    Ok(expansion.finish(quote!(#root::einsum(#text, #parts, #result))))
}
