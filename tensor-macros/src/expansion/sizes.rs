//! The rules that check and compute sizes.

use std::iter;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};

use super::{Expansion, Failure};

/// The steps to allow for simplifying a product of `factors` generic sizes. The spare ones open up any that are
/// products or quotients themselves, at two steps each.
pub fn steps_for(factors: usize) -> usize {
    factors + 4
}

impl Expansion<'_> {
    /// Evaluates a size expression. In generic code its formula is simplified in at most `steps` steps.
    fn evaluate(&mut self, size_expr: impl ToTokens, steps: usize) -> Ident {
        if self.target.is_some() {
            // A write has no result to keep the size in.
            return self.evaluate_if_concrete(size_expr);
        }
        let (root, evaluation) = (self.root, self.fresh());
        let steps = iter::repeat_n(Ident::new("simplify", Span::call_site()), steps);
        self.rules.extend(quote!(#evaluation = #root::probe(#size_expr).evaluate() #(.#steps())*;));
        self.settling.push(quote!(let mut __settled = #evaluation.settle(); __settled.0 = __settled.1;));
        self.evaluations.push(evaluation.clone());
        evaluation
    }

    /// Evaluates a size expression, which in generic code counts as a `usize`.
    fn evaluate_if_concrete(&mut self, size_expr: impl ToTokens) -> Ident {
        let root = self.root;
        self.rule(quote!(#root::probe(#size_expr).evaluate_if_concrete()))
    }

    /// Requires a size expression to be defined.
    pub fn check(&mut self, size_expr: TokenStream, failure: Failure) -> Ident {
        let root = self.root;
        let evaluation = self.evaluate_if_concrete(size_expr);
        self.require(quote!(#root::is_defined(#evaluation)), failure)
    }

    /// Requires a size expression to be defined, and returns its size.
    ///
    /// In generic code, a sum takes one of the `steps` for each term, and a product one for each factor.
    pub fn solve(&mut self, size_expr: impl ToTokens, steps: usize, failure: Failure) -> Ident {
        let (is_defined, size) = self.solution(size_expr, steps);
        self.require(is_defined.into_token_stream(), failure);
        size
    }

    /// Returns the rule that a size expression is defined, and its size.
    fn solution(&mut self, size_expr: impl ToTokens, steps: usize) -> (Ident, Ident) {
        let (root, evaluation) = (self.root, self.evaluate(size_expr, steps));
        let (is_defined, size) = (self.fresh(), self.fresh());
        self.rules.extend(quote!(let (#is_defined, #size) = #root::solution(#evaluation);));
        (is_defined, size)
    }

    /// Returns the size of an expression, or `usize` if it is not known.
    pub fn compute(&mut self, size_expr: impl ToTokens) -> Ident {
        self.simplify(size_expr, 0)
    }

    /// Like [`compute`](Self::compute), with `steps` as in [`solve`](Self::solve).
    pub fn simplify(&mut self, size_expr: impl ToTokens, steps: usize) -> Ident {
        self.solution(size_expr, steps).1
    }

    /// Returns `whole / count`, and requires the division to be exact if the types show whether it is.
    pub fn divide(&mut self, whole: &Ident, count: &dyn ToTokens, steps: usize, failure: Failure) -> Ident {
        let root = self.root;
        self.check(quote!(#root::Divides(#whole, #count)), failure);
        self.simplify(quote!(#root::Ratio(#whole, #count)), steps)
    }

    /// Settles the size that was computed last, with no regard to an annotation, so that another can be computed from it.
    pub fn settle(&mut self) {
        self.rules.extend(self.settling.pop());
    }

    /// Returns a `PhantomData` of what the result's type claims about the size that was computed last.
    pub fn claim(&mut self) -> TokenStream {
        let (root, claim) = (self.root, self.fresh());
        let Some(settling) = self.settling.last_mut() else { return quote!(#root::PhantomData::<()>) };
        settling.extend(quote!(#root::set_result_type(#claim, __settled.2);));
        self.results.push(claim.clone());
        claim.into_token_stream()
    }
}
