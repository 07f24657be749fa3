//! The form that a macro call expands to.
//!
//! ```text
//! match (arguments..) {          // each is evaluated once, and its temporaries live to the end
//!     (names..) => {
//!         let shape = PhantomData;
//!         if false { never(); rules..; settle(shape, result); }
//!         op(names.., shape)
//!     }
//! }
//! ```
//!
//! The rules are calls whose only job is to make rustc work out the result's shape or report a mistake. They stand in
//! unreachable code, which is type-checked but neither borrow-checked nor compiled. That halves the time of
//! `cargo check`, since the borrow checker would do all their arithmetic again.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Expr;

use crate::syntax::{Site, arguments::Axis};

/// The hidden module that expansions call into, reached through `$crate`, so that users may rename the dependency.
#[derive(Clone)]
pub struct Root(pub TokenTree);

impl Root {
    /// A call whose bounds, if they fail, give one error at `site`.
    pub fn call_at(&self, site: Site, function: &str, arguments: TokenStream) -> TokenStream {
        let mut krate = self.0.clone();
        krate.set_span(krate.span().located_at(site.first));
        call(site, quote_spanned!(site.first=> #krate::__private), function, arguments)
    }

    /// A value whose type shows an `isize` constant in a message.
    pub fn int(&self, constant: impl ToTokens) -> TokenStream {
        quote!(#self::Int::<#constant>)
    }

    /// As [`int`](Self::int), for a count.
    pub fn count(&self, count: usize) -> TokenStream {
        self.int(count.cast_signed())
    }

    /// A tensor or a number that the macro only reads. A tensor's clone shares its buffer.
    pub fn lend(&self, expr: &Expr) -> TokenStream {
        let site = Site::of(expr);
        let receiver = quote_spanned!(site.first=> (#expr));
        quote!({
            use ::core::clone::Clone as _;
            #receiver.clone()
        })
    }

    /// A slice of tensors whose shapes may differ, but whose dtypes may not.
    pub fn parts(&self, site: Site, operands: &[Operand]) -> TokenStream {
        let first = operands.first().map(|operand| &operand.tensor);
        let parts = operands.iter().map(|operand| {
            let tensor = &operand.tensor;
            self.call_at(site, "part", quote!(#tensor, #first))
        });
        quote!(&[#(#parts),*])
    }

    /// One shape from several, end to end.
    pub fn concat(&self, site: Site, parts: Vec<TokenStream>) -> TokenStream {
        let join = |front, back| self.call_at(site, "concat", quote!(#front, #back));
        parts.into_iter().reduce(join).unwrap_or_else(|| quote!(()))
    }
}

/// Calls `parent::function` by way of a tuple. In a direct call, rustc moves some errors about a bound from the path to
/// an argument, and then no longer sees that they are one and the same.
fn call(site: Site, parent: TokenStream, function: &str, arguments: TokenStream) -> TokenStream {
    let path = function.split("::").map(|segment| Ident::new(segment, site.last));
    let function = quote_spanned!(site.first=> (#parent #(::#path)*,).0);
    quote_spanned!(site.last=> #function(#arguments))
}

impl ToTokens for Root {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let krate = &self.0;
        tokens.extend(quote!(#krate::__private));
    }
}

/// What to tell the user if a rule fails.
pub struct Failure {
    site: Site,
    /// The trait in the core crate that holds the message.
    requirement: &'static str,
    /// Values whose types fill the gaps in the message.
    shown: Vec<TokenStream>,
}

impl Failure {
    pub fn new(site: Site, requirement: &'static str, shown: &[&dyn ToTokens]) -> Self {
        Self { site, requirement, shown: shown.iter().map(|value| value.to_token_stream()).collect() }
    }
}

/// A tensor that a macro was given.
pub struct Operand {
    /// A reference to it.
    pub tensor: Ident,
    /// Its shape, for the rules.
    pub shape: TokenStream,
    pub site: Site,
}

/// An expansion under construction.
pub struct Expansion<'a> {
    root: &'a Root,
    arguments: Vec<(Ident, TokenStream)>,
    /// The tensor to write to, which is borrowed after the arguments, so that they may read it.
    target: Option<(Ident, TokenStream)>,
    rules: TokenStream,
    /// A value whose type is known only once every requirement so far has been met.
    gate: Option<Ident>,
    results: Vec<Ident>,
    names: usize,
}

impl<'a> Expansion<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self {
            root,
            arguments: Vec::new(),
            target: None,
            rules: TokenStream::new(),
            gate: None,
            results: Vec::new(),
            names: 0,
        }
    }

    fn fresh(&mut self) -> Ident {
        self.names += 1;
        format_ident!("__value{}", self.names)
    }

    /// Evaluates an argument, once, in the order of these calls.
    pub fn bind(&mut self, argument: TokenStream) -> Ident {
        let name = self.fresh();
        self.arguments.push((name.clone(), argument));
        name
    }

    /// Borrows a tensor, through any references or smart pointers.
    pub fn operand(&mut self, expr: &Expr) -> Operand {
        let site = Site::of(expr);
        let borrowed = quote_spanned!(site.first=> &(#expr));
        let tensor = self.bind(self.root.call_at(site, "tensor", borrowed));
        self.with_shape(tensor, site)
    }

    /// Borrows a tensor to write to. A method call does so whether `expr` is a tensor or a reference to one.
    pub fn target(&mut self, expr: &Expr) -> Operand {
        let (site, tensor) = (Site::of(expr), self.fresh());
        let borrowed = quote_spanned!(site.first=> (#expr).writable());
        self.target = Some((tensor.clone(), borrowed));
        self.with_shape(tensor, site)
    }

    fn with_shape(&mut self, tensor: Ident, site: Site) -> Operand {
        let root = self.root;
        let shape = self.rule(quote!(#root::shape_of(#tensor))).into_token_stream();
        Operand { tensor, shape, site }
    }

    /// Names a value among the rules.
    pub fn rule(&mut self, value: TokenStream) -> Ident {
        let name = self.fresh();
        self.rules.extend(quote!(let #name = #value;));
        name
    }

    /// Names a value whose computation may fail with an error of its own, and is the last such so far.
    fn gate(&mut self, value: TokenStream) -> Ident {
        let name = self.rule(value);
        self.gate = Some(name.clone());
        name
    }

    /// The answer to a question, which is a `Rule` of the core crate.
    ///
    /// It is asked only once those before it have been answered, so a call gives one error at the most.
    pub fn require(&mut self, question: TokenStream, Failure { site, requirement, shown }: Failure) -> Ident {
        let (root, question) = (self.root, self.gated(question));
        let requirement = Ident::new(requirement, site.first);
        // With `$crate` in it, the path would not span the same tokens as the call, and each would report the error.
        let answer = call(site, requirement.to_token_stream(), "answer", quote!(#(#shown,)* #question));
        self.gate(quote!({
            use #root::#requirement;
            #answer
        }))
    }

    /// The value of a formula. The literal is what lets a size default to `usize` in generic code.
    fn evaluate(&mut self, formula: impl ToTokens) -> Ident {
        let root = self.root;
        self.rule(quote!(#root::value(#root::probe(#formula).evaluate(0))))
    }

    /// Requires a formula to have a value.
    pub fn check(&mut self, formula: TokenStream, failure: Failure) -> Ident {
        let root = self.root;
        let value = self.evaluate(formula);
        self.require(quote!(#root::Holds(#value)), failure)
    }

    /// The size that a formula must give.
    pub fn solve(&mut self, formula: TokenStream, failure: Failure) -> Ident {
        let root = self.root;
        let value = self.evaluate(formula);
        self.require(quote!(#root::Holds(#value)), failure);
        self.rule(quote!(#root::size_or_unknown(#value)))
    }

    /// The size that a formula gives, or `usize` if it gives none.
    pub fn compute(&mut self, formula: impl ToTokens) -> Ident {
        let root = self.root;
        let value = self.evaluate(formula);
        self.rule(quote!(#root::size_or_unknown(#value)))
    }

    /// As [`compute`](Self::compute), for a formula over sizes of `shape` that generic code may have left open.
    pub fn compute_in(&mut self, shape: impl ToTokens, formula: impl ToTokens) -> Ident {
        let root = self.root;
        self.rule(quote!(#root::size_or_unknown(#root::value(#root::probe_in(#shape, #formula).evaluate(0)))))
    }

    /// The size of each part when `whole` is cut into `count`. That must be even if the types can tell.
    pub fn share(&mut self, whole: &Ident, count: &dyn ToTokens, failure: Failure) -> Ident {
        let root = self.root;
        self.check(quote!(#root::Divides(#whole, #count)), failure);
        self.compute(quote!(#root::Ratio(#whole, #count)))
    }

    /// The operand's shape, once it is known to have an axis to cut or join along.
    pub fn cut(&mut self, operand: &Operand, axis: &Axis) -> Ident {
        self.with_axis("cut", operand, axis)
    }

    /// As [`cut`](Self::cut), for an op that a scalar accepts too.
    pub fn along(&mut self, operand: &Operand, axis: &Axis) -> Ident {
        self.with_axis("along", operand, axis)
    }

    fn with_axis(&mut self, function: &str, operand: &Operand, axis: &Axis) -> Ident {
        let (root, shape) = (self.root, &operand.shape);
        self.gate(root.call_at(axis.site.unwrap_or(operand.site), function, quote!(#root::Axis::<#axis>, #shape)))
    }

    /// The size of an axis that `shape` is known to have.
    pub fn size_at(&mut self, shape: impl ToTokens, axis: &Axis) -> Ident {
        let root = self.root;
        self.rule(quote!(#root::size_at::<#axis, _>(#shape)))
    }

    /// `shape` with another size for an axis that it is known to have.
    pub fn resized(&mut self, shape: impl ToTokens, axis: &Axis, size: impl ToTokens) -> Ident {
        let root = self.root;
        self.rule(quote!(#root::resized::<#axis, _, _>(#shape, #size)))
    }

    /// `value`, withheld until every requirement so far has been met.
    pub fn gated(&mut self, value: impl ToTokens) -> Ident {
        let root = self.root;
        match self.gate.clone() {
            Some(gate) => self.rule(quote!(#root::after(#gate, #value))),
            None => self.rule(value.into_token_stream()),
        }
    }

    /// One shape from several, end to end, once every requirement so far has been met.
    pub fn concat(&mut self, site: Site, mut parts: Vec<TokenStream>) -> TokenStream {
        if let Some(first) = parts.first_mut() {
            *first = self.gated(&first).into_token_stream();
        }
        self.root.concat(site, parts)
    }

    /// Carries the type of a value from the rules to the op, as a `PhantomData`.
    pub fn result(&mut self, value: impl ToTokens) -> Ident {
        let root = self.root;
        let (value, result) = (self.gated(value), self.fresh());
        self.rules.extend(quote!(#root::settle(#result, #value);));
        self.results.push(result.clone());
        result
    }

    /// The whole expansion, whose value is that of `op`.
    pub fn finish(self, op: TokenStream) -> TokenStream {
        let Self { root, arguments, target, rules, results, .. } = self;
        let import = target.is_some().then(|| quote!(use #root::Writable as _;));
        let (names, arguments): (Vec<_>, Vec<_>) = arguments.into_iter().chain(target).unzip();
        let call = quote!(match (#(#arguments,)*) {
            (#(#names,)*) => {
                #(let #results = #root::PhantomData;)*
                #[allow(unreachable_code)]
                if false {
                    #root::never();
                    #rules
                }
                #op
            }
        });
        if import.is_some() { quote!({ #import #call }) } else { call }
    }
}
