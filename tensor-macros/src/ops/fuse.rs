//! `fuse!`, which expands a formula to a list of steps, with a rule for the shape and dtype of each.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Result;

use crate::{
    expansion::Root,
    syntax::{
        Site,
        formula::{Formula, Step, Value},
    },
};

/// `fuse!((w * x + b).tanh())`
pub fn fuse(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let formula = Formula::parse(input)?;
    let number = |value: Value| match value {
        Value::Input(input) => input,
        Value::Step(step) => formula.inputs.len() + step,
    };
    let named = |prefix: &str, number: usize| format_ident!("__{prefix}{number}", span = Span::mixed_site());
    let term = |value: Value| named("term", number(value));
    let rule = |site: Site, function: &str, arguments| root.call_at(site, &format!("fuse::{function}"), arguments);

    let (mut rules, mut inputs, mut types, mut borrows) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (position, input) in formula.inputs.iter().enumerate() {
        let (expr, site) = (&input.expr, Site::of(&input.expr));
        let method = Ident::new(if input.assigned.is_some() { "fuse_target" } else { "fuse_input" }, site.last);
        borrows.push(quote_spanned!(site.first=> (#expr).#method()));
        let (term, type_of) = (term(Value::Input(position)), named("type", position));
        rules.push(quote!(let #term = #root::fuse::term(#type_of);));
        inputs.push(named("input", position));
        types.push(type_of);
    }

    let (mut ops, mut steps, mut last_target) = (Vec::new(), Vec::new(), None);
    for (position, step) in formula.steps.iter().enumerate() {
        let result = term(Value::Step(position));
        let value = match step {
            Step::Apply(name, operands) => {
                let (site, numbers) = (Site::of(name), operands.iter().map(|&operand| number(operand)));
                let op = lookup_op(root, name);
                let (op_name, units) = (named("op", position), operands.iter().map(|_| quote!(())));
                ops.push(quote!(let #op_name = #op;));
                steps.push(quote!(#op_name.step(&[#(#numbers),*])));

                let (signature, lookup) = (named("signature", position), quote!(#op_name, [#(#units),*]));
                let lookup = rule(site, "signature", lookup);
                rules.push(quote!(let #signature = #lookup;));
                // Wait for the signature, so that the operands of an op that cannot be fused give no further errors.
                let terms = operands.iter().map(|&operand| term(operand));
                let terms: Vec<_> = terms.map(|term| quote!(#root::after(#signature, #term))).collect();
                let combine = |left, right| rule(site, "combine", quote!(#left, #right));
                let joined = match &terms[..] {
                    [mask, yes, no] if name == "where_cond" => {
                        let values = combine(yes.clone(), no.clone());
                        rule(site, "select", quote!(#mask, #values))
                    }
                    _ => terms.into_iter().reduce(combine).expect("an op has operands"),
                };
                rule(site, "apply", quote!(#root::after(#signature, #signature), #joined))
            }
            &Step::Assign { target, value, site } => {
                let (source, target_term, value_term) = (number(value), term(Value::Input(target)), term(value));
                steps.push(quote!(#root::fuse::Step::assign(#target, #source)));
                last_target = Some(result.clone());
                rule(site, "store", quote!(#target_term, #value_term))
            }
        };
        rules.push(quote!(let #result = #value;));
    }

    let (outcome, arguments) = (named("outcome", 0), quote!(&mut [#(#inputs),*], &[#(#steps),*]));
    let (last, run) = match formula.result {
        None => (quote!(#last_target), quote!(#root::fuse::assign(#arguments, #outcome))),
        Some((value, site)) => {
            let (value, term) = (number(value), term(value));
            let kept = rule(site, "keep", quote!(#term));
            let (last, reduction) = match &formula.reduction {
                None => (kept, quote!(None)),
                Some(name) if name == "sum" => (rule(Site::of(name), "sum", kept), quote!(Sum)),
                Some(name) => (rule(Site::of(name), "mean", kept), quote!(Mean)),
            };
            (
                last,
                quote!(#root::fuse::evaluate(#arguments, (#value, #root::fuse::FinalReduction::#reduction), #outcome)),
            )
        }
    };
    Ok(quote!({
        #[allow(unused_imports)]
        use #root::fuse::{Input as _, Target as _};
        match (#(#borrows,)*) {
            (#((#inputs, #types),)*) => {
                #(#ops)*
                let #outcome = #root::PhantomData;
                #[allow(unreachable_code)]
                if false {
                    #root::never();
                    #(#rules)*
                    #root::set_result_type(#outcome, #last);
                }
                #run
            }
        }
    }))
}

/// Looks up the op `name` in the table. If there is none, the name resolves to a placeholder, which a rule rejects.
fn lookup_op(root: &Root, name: &Ident) -> TokenStream {
    let mut name = name.clone();
    name.set_span(Span::call_site());
    quote!({
        #[allow(non_camel_case_types, dead_code)]
        struct #name {}
        #[allow(non_upper_case_globals, dead_code)]
        const #name: #root::fuse::NamedOp<#name> = #root::fuse::NamedOp::MISSING;
        {
            #[allow(unused_imports)]
            use #root::fuse::entries::*;
            #name
        }
    })
}
