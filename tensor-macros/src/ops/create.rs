//! The macros that make a tensor from sizes and options.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, Result};

use crate::{
    expansion::{Expansion, Root},
    syntax::{
        Site,
        arguments::Arguments,
        number::{Literal, Untyped, widened},
        reject,
        size::{InferredSizes, Size, Sizes},
    },
};

/// The options that all these macros take.
pub struct Options {
    dtype: Option<Expr>,
    /// The other options, each named as the method of `Factory` that sets it.
    settings: Vec<(&'static str, Expr)>,
}

impl Options {
    pub fn take(arguments: &mut Arguments, random: bool) -> Self {
        let dtype = arguments.option("dtype");
        let names = ["device", "requires_grad"].into_iter().chain(random.then_some("generator"));
        let mut settings: Vec<_> = names.filter_map(|name| Some((name, arguments.option(name)?))).collect();
        // `requires_grad = false` is the default, and must not require a float dtype.
        settings.retain(|(name, value)| {
            *name != "requires_grad" || !matches!(Literal::parse(value), Ok(Some(Literal::Bool(false))))
        });
        Self { dtype, settings }
    }

    pub fn has_dtype(&self) -> bool {
        self.dtype.is_some()
    }

    /// Generates a `Factory` with these options. Its dtype is `default` unless the options give one.
    pub fn factory(&self, root: &Root, default: TokenStream) -> TokenStream {
        self.apply(root, quote!(#root::factory::<#default>()))
    }

    /// Applies these options to `factory`.
    fn apply(&self, root: &Root, mut factory: TokenStream) -> TokenStream {
        if let Some(dtype) = &self.dtype {
            factory = root.call_at(Site::of(dtype), "with_dtype", quote!(#root::PhantomData::<#dtype>, #factory));
        }
        for (name, value) in &self.settings {
            let site = Site::of(value);
            let method = format_ident!("{name}", span = site.first);
            factory = quote_spanned!(site.last=> #factory.#method(#value));
        }
        factory
    }

    /// Like [`apply`](Self::apply), but omits `inferred` if the options give a dtype, so that it need not type-check.
    fn apply_or(&self, root: &Root, inferred: TokenStream) -> TokenStream {
        if self.has_dtype() { self.factory(root, Untyped::Float.dtype()) } else { self.apply(root, inferred) }
    }
}

fn is_random(function: &str) -> bool {
    function.starts_with("rand")
}

/// `zeros![2, 3]`, and the others that take nothing but sizes.
pub fn filled(root: &Root, input: TokenStream, function: &str) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "zeros![2, 3]")?;
    let sizes = Sizes::parse(&arguments.rest(), InferredSizes::None)?.value(root);
    let factory = Options::take(&mut arguments, is_random(function)).factory(root, Untyped::Float.dtype());
    arguments.finish()?;
    let function = format_ident!("{function}");
    Ok(quote!(#root::#function(#sizes, #factory)))
}

/// `zeros_like!(x)`, `full_like!(x, value)`, `randint_like!(x, low, high)` and the rest.
pub fn like(root: &Root, input: TokenStream, function: &str) -> Result<TokenStream> {
    let usage = match function {
        "full" => "full_like!(x, value)",
        "randint" => "randint_like!(x, low, high)",
        _ => "zeros_like!(x)",
    };
    let mut arguments = Arguments::parse(input, usage)?;
    let mut expansion = Expansion::new(root);
    let x = expansion.operand(&arguments.required("input")?).tensor;
    let values = match function {
        "full" => vec![scalar(root, &arguments.required("fill_value")?)],
        "randint" => bounds(root, &mut arguments, 0)?.to_vec(),
        _ => Vec::new(),
    };
    let factory = Options::take(&mut arguments, is_random(function)).apply(root, quote!(#root::factory_like(#x)));
    arguments.finish()?;
    let function = format_ident!("{function}");
    Ok(expansion.finish(quote!(#root::#function(#root::shape_of(#x), #(#values,)* #factory))))
}

pub fn scalar(root: &Root, value: &Expr) -> TokenStream {
    root.call_at(Site::of(value), "scalar", widened(value))
}

/// `full!([2, 3], value)`
pub fn full(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "full!([2, 3], value)")?;
    let sizes = Sizes::parse_argument(&arguments.required("size")?, InferredSizes::None)?.value(root);
    let value = arguments.required("fill_value")?;
    let options = Options::take(&mut arguments, false);
    arguments.finish()?;
    Ok(match Untyped::of(&value) {
        None if !options.has_dtype() => {
            let factory = options.factory(root, quote!(_));
            root.call_at(Site::of(&value), "full_of", quote!(#sizes, #value, #factory))
        }
        kind => {
            let (value, factory) =
                (scalar(root, &value), options.factory(root, kind.unwrap_or(Untyped::Float).dtype()));
            quote!(#root::full(#sizes, #value, #factory))
        }
    })
}

/// `eye!(n)` and `eye!(n, m)`
pub fn eye(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "eye!(n, m)")?;
    let rows = Size::parse(&arguments.required("n")?)?.value(root);
    let sizes = match arguments.optional("m") {
        Some(columns) => {
            let columns = Size::parse(&columns)?.value(root);
            quote!((#rows, #columns))
        }
        None => quote!(#root::square(#rows)),
    };
    let factory = Options::take(&mut arguments, false).factory(root, Untyped::Float.dtype());
    arguments.finish()?;
    Ok(quote!(#root::eye(#sizes, #factory)))
}

/// `arange!(end)`, `arange!(start, end)` and `arange!(start, end, step)`
pub fn arange(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "arange!(start, end, step)")?;
    let start = if arguments.positional_count() == 1 { None } else { arguments.optional("start") };
    let (end, step) = (arguments.required("end")?, arguments.optional("step"));
    let options = Options::take(&mut arguments, false);
    arguments.finish()?;

    let site = Site::of(quote!(#start #end #step));
    let given = [start.unwrap_or_else(|| syn::parse_quote!(0)), end, step.unwrap_or_else(|| syn::parse_quote!(1))];
    let literals = [Literal::parse(&given[0])?, Literal::parse(&given[1])?, Literal::parse(&given[2])?];
    let mut expansion = Expansion::new(root);
    let [start, end, step] = given.each_ref().map(|bound| {
        let value = match Size::parse(bound) {
            Ok(constant @ Size::Constant(_)) => constant.value(root),
            _ => widened(bound),
        };
        expansion.bind(root.call_at(Site::of(bound), "bound", value))
    });
    let constants = given.each_ref().map(|bound| Size::parse(bound).ok()?.as_constant());
    let length = match (literals, constants) {
        ([Some(start), Some(end), Some(step)], _) => match range_length(start, end, step) {
            Ok(length) => Size::literal(length, &given[1])?.value(root),
            Err(mistake) => return Err(site.error(mistake)),
        },
        ([Some(Literal::Integer(0)), _, Some(Literal::Integer(1))], _) => quote!(#root::length_of(#end)),
        (_, [Some(start), Some(end), Some(step)]) => {
            Size::Constant(quote!({ #root::range_length(#start, #end, #step) })).value(root)
        }
        _ => quote!(0_usize),
    };
    let shape = expansion.result(quote!((#length,)));
    let factory = options.apply_or(root, quote!(#root::factory_for_range(#start, #end, #step)));
    Ok(expansion.finish(quote!(#root::arange([#start.value, #end.value, #step.value], #shape, #factory))))
}

/// The number of values in a range, computed as the runtime computes it.
fn range_length(start: Literal, end: Literal, step: Literal) -> std::result::Result<u64, String> {
    let [from, to, by] = [start, end, step].map(Literal::to_f64);
    let attempt = format!("cannot make a range from {from} to {to} in steps of {by}");
    if by == 0.0 || (to - from) * by.signum() < 0.0 {
        return Err(format!("{attempt}: it never gets there"));
    }
    Ok(match (start, end, step) {
        (Literal::Integer(start), Literal::Integer(end), Literal::Integer(step)) => {
            end.abs_diff(start).div_ceil(step.unsigned_abs())
        }
        _ => ((to - from) / by).ceil() as u64,
    })
}

/// `linspace!(start, end, steps)`
pub fn linspace(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "linspace!(start, end, steps)")?;
    let spacing = spacing(root, &mut arguments)?;
    let factory = Options::take(&mut arguments, false).factory(root, Untyped::Float.dtype());
    arguments.finish()?;
    Ok(quote!(#root::linspace(#spacing, #factory)))
}

/// `logspace!(0, 2, 3, base = 2)`
pub fn logspace(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "logspace!(start, end, steps)")?;
    let spacing = spacing(root, &mut arguments)?;
    let base = scalar(root, &arguments.optional("base").unwrap_or_else(|| syn::parse_quote!(10)));
    let factory = Options::take(&mut arguments, false).factory(root, Untyped::Float.dtype());
    arguments.finish()?;
    Ok(quote!(#root::logspace(#spacing, #base, #factory)))
}

/// The start, the end and the shape of `linspace!` and `logspace!`.
fn spacing(root: &Root, arguments: &mut Arguments) -> Result<TokenStream> {
    let (start, end) = (scalar(root, &arguments.required("start")?), scalar(root, &arguments.required("end")?));
    let steps = Size::parse(&arguments.required("steps")?)?.value(root);
    Ok(quote!(#start, #end, (#steps,)))
}

/// The bounds of `randint!`. `low` may be left out, and `after` more positional arguments may follow.
fn bounds(root: &Root, arguments: &mut Arguments, after: usize) -> Result<[TokenStream; 2]> {
    let low = if arguments.positional_count() == 1 + after { None } else { arguments.optional("low") };
    let high = arguments.required("high")?;
    let literal_low = low.as_ref().map_or(Ok(Some(Literal::Integer(0))), Literal::parse)?;
    if let (Some(Literal::Integer(from)), Some(Literal::Integer(to))) = (literal_low, Literal::parse(&high)?)
        && from >= to
    {
        return reject(quote!(#low #high), format!("cannot draw integers from the empty range {from}..{to}"));
    }
    let integer = |bound: &Expr| root.call_at(Site::of(bound), "integer", widened(bound));
    Ok([low.as_ref().map_or_else(|| 0_i64.into_token_stream(), integer), integer(&high)])
}

/// `randint!(high, [2, 3])` and `randint!(low, high, [2, 3])`
pub fn randint(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "randint!(low, high, [2, 3])")?;
    let mut expansion = Expansion::new(root);
    let [low, high] = bounds(root, &mut arguments, 1)?.map(|bound| expansion.bind(bound));
    let sizes = Sizes::parse_argument(&arguments.required("size")?, InferredSizes::None)?.value(root);
    let factory = Options::take(&mut arguments, true).factory(root, Untyped::Integer.dtype());
    arguments.finish()?;
    Ok(expansion.finish(quote!(#root::randint(#sizes, #low, #high, #factory))))
}

/// `randperm!(n)`
pub fn randperm(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "randperm!(n)")?;
    let length = Size::parse(&arguments.required("n")?)?.value(root);
    let factory = Options::take(&mut arguments, true).factory(root, Untyped::Integer.dtype());
    arguments.finish()?;
    Ok(quote!(#root::randperm((#length,), #factory)))
}

/// `normal!(mean, std, [2, 3])` for two numbers, and `normal!(mean, std)` if either is a tensor.
pub fn normal(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let mut arguments = Arguments::parse(input, "normal!(mean, std, [2, 3])")?;
    let (mean, std) = (arguments.required("mean")?, arguments.required("std")?);
    let expansion = match arguments.optional("size") {
        Some(sizes) => {
            let (mean, std) = (scalar(root, &mean), scalar(root, &std));
            let sizes = Sizes::parse_argument(&sizes, InferredSizes::None)?.value(root);
            let factory = Options::take(&mut arguments, true).factory(root, Untyped::Float.dtype());
            quote!(#root::normal_sized(#mean, #std, #sizes, #factory))
        }
        None => {
            let site = Site::of(quote!(#mean #std));
            let (mean, std) = (root.clone_operand(&mean), root.clone_operand(&std));
            let generator = match arguments.option("generator") {
                Some(generator) => quote!(::core::option::Option::Some(#generator)),
                None => quote!(::core::option::Option::None),
            };
            root.call_at(site, "normal", quote!(#mean, #std, #generator))
        }
    };
    arguments.finish()?;
    Ok(expansion)
}
