//! `fuse!`, which spells a formula out as a list of steps, with a rule for the shape and dtype of each.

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
        Value::Leaf(leaf) => leaf,
        Value::Step(step) => formula.leaves.len() + step,
    };
    let named = |prefix: &str, number: usize| format_ident!("__{prefix}{number}", span = Span::mixed_site());
    let term = |value: Value| named("term", number(value));
    let rule = |site: Site, function: &str, arguments| root.call_at(site, &format!("fuse::{function}"), arguments);

    let (mut rules, mut leaves, mut types, mut inputs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (position, leaf) in formula.leaves.iter().enumerate() {
        let (expr, site) = (&leaf.expr, Site::of(&leaf.expr));
        let method = Ident::new(if leaf.assigned.is_some() { "fuse_target" } else { "fuse_input" }, site.last);
        inputs.push(quote_spanned!(site.first=> (#expr).#method()));
        let (term, type_of) = (term(Value::Leaf(position)), named("type", position));
        rules.push(quote!(let #term = #root::fuse::term(#type_of);));
        leaves.push(named("leaf", position));
        types.push(type_of);
    }

    let (mut ops, mut steps, mut last_target) = (Vec::new(), Vec::new(), None);
    for (position, step) in formula.steps.iter().enumerate() {
        let result = term(Value::Step(position));
        let value = match step {
            Step::Apply(name, operands) => {
                let (site, numbers) = (Site::of(name), operands.iter().map(|&operand| number(operand)));
                let op = entry(root, name);
                let (op_name, holes) = (named("op", position), operands.iter().map(|_| quote!(())));
                ops.push(quote!(let #op_name = #op;));
                steps.push(quote!(#op_name.step(&[#(#numbers),*])));

                let (signature, lookup) = (named("signature", position), quote!(#op_name, [#(#holes),*]));
                let lookup = rule(site, "signature", lookup);
                rules.push(quote!(let #signature = #lookup;));
                // The operands of an op that cannot be fused must not give errors of their own.
                let terms = operands.iter().map(|&operand| term(operand));
                let terms: Vec<_> = terms.map(|term| quote!(#root::after(#signature, #term))).collect();
                let meet = |left, right| rule(site, "meet", quote!(#left, #right));
                let joined = match &terms[..] {
                    [mask, yes, no] if name == "where_cond" => {
                        let values = meet(yes.clone(), no.clone());
                        rule(site, "choose", quote!(#mask, #values))
                    }
                    _ => terms.into_iter().reduce(meet).expect("an op has operands"),
                };
                rule(site, "apply", quote!(#root::after(#signature, #signature), #joined))
            }
            &Step::Assign { target, value, site } => {
                let (source, target_term, value_term) = (number(value), term(Value::Leaf(target)), term(value));
                steps.push(quote!(#root::fuse::Step::assign(#target, #source)));
                last_target = Some(result.clone());
                rule(site, "store", quote!(#target_term, #value_term))
            }
        };
        rules.push(quote!(let #result = #value;));
    }

    let (outcome, arguments) = (named("outcome", 0), quote!(&mut [#(#leaves),*], &[#(#steps),*]));
    let (last, run) = match formula.result {
        None => (quote!(#last_target), quote!(#root::fuse::assign(#arguments, #outcome))),
        Some((value, site)) => {
            let (value, term) = (number(value), term(value));
            let kept = rule(site, "keep", quote!(#term));
            let (last, closing) = match &formula.closing {
                None => (kept, quote!(Keep)),
                Some(name) if name == "sum" => (rule(Site::of(name), "sum", kept), quote!(Sum)),
                Some(name) => (rule(Site::of(name), "mean", kept), quote!(Mean)),
            };
            (last, quote!(#root::fuse::evaluate(#arguments, (#value, #root::fuse::Closing::#closing), #outcome)))
        }
    };
    Ok(quote!({
        #[allow(unused_imports)]
        use #root::fuse::{Input as _, Target as _};
        match (#(#inputs,)*) {
            (#((#leaves, #types),)*) => {
                #(#ops)*
                let #outcome = #root::PhantomData;
                #[allow(unreachable_code)]
                if false {
                    #root::never();
                    #(#rules)*
                    #root::settle(#outcome, #last);
                }
                #run
            }
        }
    }))
}

/// The table's entry for `name`. If there is none, the name finds the stand-in instead, and a rule reports that.
fn entry(root: &Root, name: &Ident) -> TokenStream {
    let mut name = name.clone();
    name.set_span(Span::call_site());
    quote!({
        #[allow(non_camel_case_types, dead_code)]
        struct #name {}
        #[allow(non_upper_case_globals, dead_code)]
        const #name: #root::fuse::Entry<#name> = #root::fuse::Entry::MISSING;
        {
            #[allow(unused_imports)]
            use #root::fuse::entries::*;
            #name
        }
    })
}
