//! Builds the code that a macro call expands to, which has this form:
//!
//! ```text
//! match (arguments..) {          // each is evaluated once, and its temporaries live to the end
//!     (names..) => {
//!         let shape = PhantomData;
//!         if false { never(); rules..; set_result_type(shape, result); }
//!         op(names.., shape)
//!     }
//! }
//! ```
//!
//! The rules are calls whose only job is to make rustc infer the result's shape or report a mistake. They are in
//! unreachable code, which is type-checked but neither borrow-checked nor compiled. That halves the time of
//! `cargo check`, since the borrow checker would repeat all their arithmetic.
//!
//! If the macro computes a size, the last line is `if true { op(..) } else { never(); settle.. }`. rustc checks the
//! first branch against any annotation, and the second then settles each size that the annotation left open.

mod sizes;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt, quote, quote_spanned};
use syn::{Expr, Token};

pub use self::sizes::steps_for;
use crate::syntax::{
    Site,
    axis::{Axis, AxisArgument, find_axis},
};

/// The hidden module that expansions call into, reached through `$crate`, so that users may rename the dependency.
#[derive(Clone)]
pub struct Root(pub TokenTree);

impl Root {
    /// Generates a call to `function`. If its bounds fail, rustc gives one error, at `site`.
    pub fn call_at(&self, site: Site, function: &str, arguments: TokenStream) -> TokenStream {
        let mut krate = self.0.clone();
        krate.set_span(krate.span().located_at(site.first));
        call(site, quote_spanned!(site.first=> #krate::__private), function, arguments)
    }

    /// Generates a value whose type shows the `isize` `constant` in an error message.
    pub fn int(&self, constant: impl ToTokens) -> TokenStream {
        quote!(#self::Int::<#constant>)
    }

    /// Like [`int`](Self::int), for a `usize`.
    pub fn count(&self, count: usize) -> TokenStream {
        self.int(count.cast_signed())
    }

    /// Clones a tensor or a number, so that the macro does not move it. A tensor's clone shares its buffer.
    pub fn clone_operand(&self, expr: &Expr) -> TokenStream {
        let site = Site::of(expr);
        let receiver = quote_spanned!(site.first=> (#expr));
        quote!({
            use ::core::clone::Clone as _;
            #receiver.clone()
        })
    }

    /// Generates a slice of `operands`, whose shapes may differ but whose dtypes must match.
    pub fn join_operands(&self, site: Site, operands: &[Operand]) -> TokenStream {
        let first = operands.first().map(|operand| &operand.tensor);
        let parts = operands.iter().map(|operand| {
            let tensor = &operand.tensor;
            self.call_at(site, "join_operand", quote!(#tensor, #first))
        });
        quote!(&[#(#parts),*])
    }

    /// Concatenates the shapes in `parts`.
    pub fn concat(&self, site: Site, parts: Vec<TokenStream>) -> TokenStream {
        let join = |front, back| self.call_at(site, "concat", quote!(#front, #back));
        parts.into_iter().reduce(join).unwrap_or_else(|| quote!(()))
    }
}

/// Calls `parent::function` through a tuple. In a direct call, rustc moves some errors about a bound from the path to
/// an argument, and then fails to deduplicate them.
fn call(site: Site, parent: TokenStream, function: &str, arguments: TokenStream) -> TokenStream {
    let path = function.split("::").map(|segment| Ident::new(segment, site.last));
    let function = quote_spanned!(site.first=> (#parent #(::#path)*,).0);
    quote_spanned!(site.last=> #function(#arguments))
}

impl ToTokens for Root {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        // Macros run unoptimised, and joining two streams costs two calls into rustc. Single tokens are batched.
        self.0.to_tokens(tokens);
        <Token![::]>::default().to_tokens(tokens);
        tokens.append(Ident::new("__private", Span::call_site()));
    }
}

/// Keeps a wrong annotation on `value` from being blamed on an argument inside it.
pub fn shielded(value: TokenStream) -> TokenStream {
    quote!(match #value { __result => __result })
}

/// What to tell the user if a rule fails.
pub struct Failure {
    site: Site,
    /// The trait in the core crate that holds the message.
    requirement: &'static str,
    /// Values whose types appear in the message.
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
    /// The tensor to write to. It is borrowed after the arguments are evaluated, so that they can read it.
    target: Option<(Ident, TokenStream)>,
    /// The traits that the rules use. One `use` for all is quicker to check than a block for each.
    imports: TokenStream,
    rules: TokenStream,
    /// A value whose type is inferred only if every requirement so far holds.
    gate: Option<Ident>,
    results: Vec<Ident>,
    /// The evaluations of the sizes that were computed.
    evaluations: Vec<Ident>,
    /// The statements that settle those sizes, one for each that an annotation may name.
    settling: Vec<TokenStream>,
    names: usize,
}

impl<'a> Expansion<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self {
            root,
            arguments: Vec::new(),
            target: None,
            imports: TokenStream::new(),
            rules: TokenStream::new(),
            gate: None,
            results: Vec::new(),
            evaluations: Vec::new(),
            settling: Vec::new(),
            names: 0,
        }
    }

    fn fresh(&mut self) -> Ident {
        self.names += 1;
        Ident::new(&format!("__value{}", self.names), Span::call_site())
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

    /// Borrows a tensor mutably. The method call works whether `expr` is a tensor or a reference to one.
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

    /// Adds `let name = value;` to the rules, and returns the name.
    pub fn rule(&mut self, value: TokenStream) -> Ident {
        let name = self.fresh();
        self.rules.extend(quote!(let #name = #value;));
        name
    }

    /// Like [`rule`](Self::rule), for a value that can fail with its own error. Later requirements wait for it.
    fn gate(&mut self, value: TokenStream) -> Ident {
        let name = self.rule(value);
        self.gate = Some(name.clone());
        name
    }

    /// Requires `rule`, a `Rule` of the core crate, and returns its result.
    ///
    /// A rule is evaluated only if the earlier ones hold, so a macro call gives at most one error.
    pub fn require(&mut self, rule: TokenStream, Failure { site, requirement, shown }: Failure) -> Ident {
        let rule = if self.gate.is_some() { self.gated(rule).into_token_stream() } else { rule };
        // A path that included `$crate` would have a different span from the call, and the error would appear twice.
        let alias = Ident::new(&format!("__Requirement{}", self.names), site.first);
        let requirement = Ident::new(requirement, site.first);
        self.imports.extend(quote!(#requirement as #alias,));
        self.gate(call(site, alias.into_token_stream(), "check", quote!(#(#shown,)* #rule)))
    }

    /// Finds `axis` in the operand's shape, if it is given by name.
    pub fn locate(&mut self, operand: &Operand, axis: AxisArgument) -> Axis {
        let (root, shape) = (self.root, &operand.shape);
        match axis {
            AxisArgument::Number(axis) => axis,
            AxisArgument::Name(name) => {
                let found = self.result(find_axis(root, &quote!(#root::type_of(#shape)), &name));
                Axis::found(root, found, Site::of(name))
            }
        }
    }

    /// Requires the operand to have `axis`, and returns its shape.
    pub fn require_axis(&mut self, operand: &Operand, axis: &Axis) -> Ident {
        self.with_axis("require_axis", operand, axis)
    }

    /// Like [`require_axis`](Self::require_axis), for an op that also accepts a scalar.
    pub fn require_axis_or_scalar(&mut self, operand: &Operand, axis: &Axis) -> Ident {
        self.with_axis("require_axis_or_scalar", operand, axis)
    }

    fn with_axis(&mut self, function: &str, operand: &Operand, axis: &Axis) -> Ident {
        let (value, shape) = (axis.value(self.root), &operand.shape);
        self.gate(self.root.call_at(axis.site.unwrap_or(operand.site), function, quote!(#value, #shape)))
    }

    /// Returns the size of `axis`, which `shape` must already be known to have.
    pub fn size_at(&mut self, shape: impl ToTokens, axis: &Axis) -> Ident {
        let (root, axis) = (self.root, axis.value(self.root));
        self.rule(quote!(#root::size_at(#axis, #shape)))
    }

    /// Returns `shape` with `size` for `axis`, which it must already be known to have.
    pub fn resized(&mut self, shape: impl ToTokens, axis: &Axis, size: impl ToTokens) -> Ident {
        let (root, value) = (self.root, axis.value(self.root));
        self.rule(match axis.is_last() {
            true => quote!(#root::LastAxis(#root::AnyAxis(#shape)).resized(#size)),
            false => quote!(#root::resized(#value, #shape, #size)),
        })
    }

    /// Returns `value`, with a type that is inferred only if every requirement so far holds.
    pub fn gated(&mut self, value: impl ToTokens) -> Ident {
        let root = self.root;
        match self.gate.clone() {
            Some(gate) => self.rule(quote!(#root::after(#gate, #value))),
            None => self.rule(value.into_token_stream()),
        }
    }

    /// Concatenates the shapes in `parts`, if every requirement so far holds.
    pub fn concat(&mut self, site: Site, mut parts: Vec<TokenStream>) -> TokenStream {
        if let Some(first) = parts.first_mut() {
            *first = self.gated(&first).into_token_stream();
        }
        self.root.concat(site, parts)
    }

    /// Passes the type of `value` from the rules to the op, as a `PhantomData`.
    pub fn result(&mut self, value: impl ToTokens) -> Ident {
        let root = self.root;
        let result = self.fresh();
        self.rules.extend(match &self.gate {
            Some(gate) => quote!(#root::set_result_type_after(#gate, #result, #value);),
            None => quote!(#root::set_result_type(#result, #value);),
        });
        self.results.push(result.clone());
        result
    }

    /// Returns the whole expansion, which evaluates to `op`.
    pub fn finish(self, op: TokenStream) -> TokenStream {
        let Self { root, arguments, target, mut imports, rules, results, evaluations, settling, .. } = self;
        let import = target.is_some().then(|| quote!(use #root::Writable as _;));
        let (names, arguments): (Vec<_>, Vec<_>) = arguments.into_iter().chain(target).unzip();
        if !evaluations.is_empty() {
            imports.extend(quote!(Simplify as _));
        }
        let imports = (!imports.is_empty()).then(|| quote!(use #root::{#imports};));
        let mut op = shielded(op);
        if !settling.is_empty() {
            op = quote!(if true { #op } else { #root::never(); #(#settling)* });
        }
        let call = quote!(match (#(#arguments,)*) {
            #[allow(unreachable_code)]
            (#(#names,)*) => {
                #(let #results = #root::PhantomData;)*
                #(let #evaluations;)*
                if false {
                    #imports
                    #root::never();
                    #rules
                }
                #op
            }
        });
        if import.is_some() { quote!({ #import #call }) } else { call }
    }
}
