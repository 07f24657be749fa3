//! `slice!`, which reads or writes a part of a tensor.

use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Expr, RangeLimits, Result, Token,
    parse::{Parse, ParseStream, Parser},
    punctuated::Punctuated,
};

use super::{
    rank::{AxisCounts, unpack},
    subscript::Computed,
};
use crate::{
    expansion::{Expansion, Failure, Root},
    syntax::{
        MAX_RANK, Site,
        axis::Axis,
        peel, reject,
        size::{Offset, Size},
    },
};

/// One comma-separated index.
enum Item {
    Ellipsis,
    NewAxis,
    /// A single position, or any expression that is not written as a range.
    At(Offset),
    Range(Range),
}

struct Range {
    start: Option<Offset>,
    end: Option<Offset>,
    inclusive: bool,
    step: Option<Size>,
}

/// An item, and the tokens that it was written with.
struct Written(Item, TokenStream);

impl Parse for Written {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if let Some(ellipsis) = input.parse::<Option<Token![...]>>()? {
            return Ok(Self(Item::Ellipsis, ellipsis.into_token_stream()));
        }
        if input.peek(Token![:]) {
            return Err(input.error("a range is written as in Rust: `..` for `:`, `1..3` for `1:3`, `..;2` for `::2`"));
        }
        let expr: Expr = input.parse()?;
        let semicolon: Option<Token![;]> = input.parse()?;
        let step: Option<Expr> = semicolon.map(|_| input.parse()).transpose()?;
        if input.peek(Token![:]) {
            return Err(input.error("a range is written as in Rust: `1..3` for `1:3`, `1..;2` for `1::2`"));
        }
        let item = match (peel(&expr), &step) {
            (Expr::Range(range), _) => Item::Range(Range {
                start: range.start.as_deref().map(Offset::parse).transpose()?.filter(|start| !start.is_zero()),
                end: range.end.as_deref().map(Offset::parse).transpose()?,
                inclusive: matches!(range.limits, RangeLimits::Closed(_)),
                step: step.as_ref().map(parse_step).transpose()?.filter(|step| !matches!(step, Size::Literal(1))),
            }),
            (_, Some(step)) => return reject(step, "only a range can have a step, as in `..;2`"),
            (Expr::Path(path), None) if path.path.is_ident("None") => Item::NewAxis,
            (_, None) => Item::At(Offset::parse(&expr)?),
        };
        Ok(Self(item, quote!(#expr #semicolon #step)))
    }
}

fn parse_step(step: &Expr) -> Result<Size> {
    match Offset::parse(step)? {
        Offset::Backward(_) | Offset::Forward(Size::Literal(0)) => {
            reject(step, "a step must be positive; to reverse an axis, use `flip`")
        }
        _ => Size::parse(step),
    }
}

/// A call of `slice!`, split at its brackets.
struct Call {
    tensor: Expr,
    brackets: Group,
    /// The operator, such as `=` or `+=`, and the value.
    write: Option<(TokenStream, Expr)>,
}

impl Call {
    fn parse(input: TokenStream) -> Result<Self> {
        let tokens: Vec<TokenTree> = input.clone().into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..index], &tokens[index + 1..]);
            let (TokenTree::Group(group), Some(length)) = (token, assignment_length(after)) else { continue };
            match (group.delimiter(), before.last()) {
                // A fragment from another macro holds the brackets.
                (Delimiter::None, None) => {
                    return Self::parse(group.stream().into_iter().chain(after.to_vec()).collect());
                }
                (Delimiter::Bracket, Some(previous)) if previous.to_string() != "!" => {
                    let (operator, value) = after.split_at(length);
                    let value = (length > 0).then(|| syn::parse2(quote!(#(#value)*))).transpose()?;
                    let write = value.map(|value| (quote!(#(#operator)*), value));
                    return Ok(Self { tensor: syn::parse2(quote!(#(#before)*))?, brackets: group.clone(), write });
                }
                _ => {}
            }
        }
        reject(input, "expected a tensor and its indices: write `slice!(x[0, 1..3])` or `slice!(x[0] = value)`")
    }
}

/// The number of tokens in the assignment operator at the start of `tokens`, or 0 if `tokens` is empty.
fn assignment_length(tokens: &[TokenTree]) -> Option<usize> {
    match tokens {
        [] => Some(0),
        [TokenTree::Punct(sign), ..] if sign.as_char() == '=' => Some(1),
        [TokenTree::Punct(sign), TokenTree::Punct(equals), ..] if sign.spacing() == Spacing::Joint => {
            ("+-*/".contains(sign.as_char()) && equals.as_char() == '=').then_some(2)
        }
        _ => None,
    }
}

/// `slice!(x[0, 1..3, ..;2, None, ...])`, and the same followed by `= value` or `+= value`.
pub fn slice(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let Call { tensor, brackets, write } = Call::parse(input)?;
    let items = Punctuated::<Written, Token![,]>::parse_terminated.parse2(brackets.stream())?;
    if let Some(Written(_, second)) = items.iter().filter(|item| matches!(item.0, Item::Ellipsis)).nth(1) {
        return reject(second, "`...` can appear only once");
    }
    let on_axes = items.iter().filter(|item| !matches!(item.0, Item::NewAxis));
    let axis_counts = AxisCounts::of(on_axes.map(|item| matches!(item.0, Item::Ellipsis)));
    if axis_counts.named() > MAX_RANK || items.len() > 2 * MAX_RANK + 1 {
        return reject(&brackets, format!("too many indices: a shape has at most {MAX_RANK} axes"));
    }

    // As in Rust's own assignments, the value is evaluated first. The target is last, so that the others can read it.
    let mut expansion = Expansion::new(root);
    let write = write.map(|(operator, value)| (operator, expansion.bind(root.clone_operand(&value)), Site::of(value)));
    let x = match write {
        None => expansion.operand(&tensor),
        Some(_) => expansion.target(&tensor),
    };
    let site = Site::of(&brackets);
    let mut computed = Computed::new(root, axis_counts);
    for Written(item, tokens) in &items {
        match item {
            Item::At(Offset::Value(expr)) => computed.bind(&mut expansion, expr, tokens),
            Item::At(_) | Item::Range(_) => computed.skip_axis(),
            Item::NewAxis | Item::Ellipsis => {}
        }
    }
    let shape = computed.merge_masked_axes(&mut expansion, x.shape);
    let failure = Failure::new(site, "SliceAxes", &[&root.count(axis_counts.named()), &shape]);
    let unpacked = unpack(
        root,
        &mut expansion,
        &shape,
        AxisCounts { after: axis_counts.after.or(Some(0)), ..axis_counts },
        failure,
    );

    let (mut axes, mut values) = (unpacked.sizes.iter(), computed.values());
    let (mut indices, mut pieces) = (Vec::new(), Vec::new());
    for Written(item, tokens) in &items {
        let axis = if matches!(item, Item::At(_) | Item::Range(_)) { axes.next() } else { None };
        let (index, piece) = match (item, axis) {
            (Item::At(Offset::Value(_)), Some((_, size))) => {
                let value = values.next();
                indices.push(quote!(#value.value.subscript()));
                pieces.push(quote!(#root::indexed(&#value, #size)));
                continue;
            }
            (Item::At(offset), Some((axis, size))) => {
                let index = IndexedAxis { root, shape: &unpacked.shape, axis, size, tokens }.at(&mut expansion, offset);
                (index, computed.piece_of_position())
            }
            (Item::Range(range), Some((axis, size))) => {
                IndexedAxis { root, shape: &unpacked.shape, axis, size, tokens }.range(&mut expansion, range)
            }
            (Item::NewAxis, _) => {
                let one = Size::Literal(1).value(root);
                (quote!(#root::Index::NewAxis), quote!((#one,)))
            }
            _ => (quote!(#root::Index::Ellipsis), unpacked.middle.to_token_stream()),
        };
        indices.push(quote!(#root::Subscript::Basic(#index)));
        pieces.push(piece);
    }
    pieces.extend(axis_counts.after.is_none().then(|| unpacked.middle.into_token_stream()));

    let (shape, values) = (computed.arrange(&mut expansion, site, pieces), computed.values());
    let (tensor, result) = (x.tensor, expansion.result(shape));
    let common = quote!(#tensor, &[#(#indices),*], &[#(&#values.value),*], #result);
    Ok(expansion.finish(match write {
        None => quote!(#root::slice(#common)),
        Some((operator, value, site)) if operator.to_string() == "=" => {
            root.call_at(site, "assign", quote!(#common, #value))
        }
        Some((operator, value, site)) => {
            let update = quote_spanned!(site.first=> |mut __slice| { __slice #operator #value; __slice });
            quote!(#root::update(#common, #update))
        }
    }))
}

/// An axis that is being indexed. Each method returns the runtime `Index`, and `range` also the shape that is left.
struct IndexedAxis<'a> {
    root: &'a Root,
    shape: &'a Ident,
    axis: &'a Axis,
    size: &'a Ident,
    tokens: &'a TokenStream,
}

impl IndexedAxis<'_> {
    fn failure(&self, requirement: &'static str, offsets: &[TokenStream]) -> Failure {
        let numbers = Vec::from_iter(offsets.iter().map(|offset| self.root.int(offset)));
        let (dim, shape) = (self.axis.shown(self.root), self.shape);
        Failure::new(Site::of(self.tokens), requirement, &[&quote!(#dim, #(#numbers,)* #shape)])
    }

    /// Chooses the error message that shows as much of the range as is known at compile time.
    fn range_failure(&self, range: &Range) -> Failure {
        let start = range.start.as_ref().map_or(Some(quote!(0)), Offset::as_constant);
        match (start, range.end.as_ref().map(Offset::as_constant)) {
            (Some(start), None) => self.failure("SliceRangeFrom", &[start]),
            (Some(start), Some(Some(end))) if range.inclusive => self.failure("SliceRangeInclusive", &[start, end]),
            (Some(start), Some(Some(end))) => self.failure("SliceRange", &[start, end]),
            _ => self.failure("SliceWithin", &[]),
        }
    }

    fn at(&self, expansion: &mut Expansion<'_>, offset: &Offset) -> TokenStream {
        let Self { root, size, .. } = self;
        let needed = match offset {
            Offset::Value(_) => unreachable!("it is one of the computed subscripts"),
            Offset::Forward(index) => successor(root, index),
            Offset::Backward(back) => Size::Literal(*back).value(root),
        };
        let failure = self.failure("SliceAt", offset.as_constant().as_slice());
        expansion.check(quote!(#root::Difference(#size, #needed)), failure);
        let position = offset.value(root);
        quote!(#root::Index::At(#position.offset))
    }

    fn range(&self, expansion: &mut Expansion<'_>, range: &Range) -> (TokenStream, TokenStream) {
        let Self { root, size, .. } = self;
        let [start, end] =
            [&range.start, &range.end].map(|bound| bound.as_ref().map(|b| expansion.bind(b.value(root))));
        let step = range.step.as_ref().map(|step| expansion.bind(step.value(root)));
        let index = {
            let [start, end] = [&start, &end].map(|bound| match bound {
                Some(position) => quote!(::core::option::Option::Some(#position.offset)),
                None => quote!(::core::option::Option::None),
            });
            let (inclusive, step) = (range.inclusive, step.as_ref().map_or(quote!(1), |s| quote!(#root::number(#s))));
            quote!(#root::range(#start, #end, #inclusive, #step))
        };

        // With no start and no step, the length is the end itself, which keeps its name, even in generic code.
        let plain = range.start.is_none() && step.is_none();
        if plain && range.end.is_none() {
            return (index, quote!((#size,)));
        }
        let (from, to) = range.bounds(root, end.as_ref());
        let length = match (&from, &to) {
            (Bound::Front(from), Bound::Front(to)) | (Bound::Back(to), Bound::Back(from)) => {
                quote!(#root::Difference(#to, #from))
            }
            (Bound::Front(from), Bound::Back(back)) => quote!(#root::Difference(#size, #root::Sum(#from, #back))),
            (Bound::Back(back), Bound::Front(to)) => quote!(#root::Difference(#root::Sum(#to, #back), #size)),
        };
        let length = step.map_or(length.clone(), |step| quote!(#root::CeilRatio(#length, #step)));
        let [from_fits, to_fits] =
            [&from, &to].map(|(Bound::Front(reach) | Bound::Back(reach))| quote!(#root::Difference(#size, #reach)));
        let failure = self.range_failure(range);
        expansion.check(quote!(#root::Both(#root::Both(#from_fits, #to_fits), #length)), failure);
        let length = match to {
            Bound::Front(end) if plain && !range.inclusive => end,
            _ => expansion.compute(length).into_token_stream(),
        };
        (index, quote!((#length,)))
    }
}

impl Range {
    /// The start and the end of the range. `end` is the variable that holds the evaluated end.
    fn bounds(&self, root: &Root, end: Option<&Ident>) -> (Bound, Bound) {
        let zero = Size::Literal(0).value(root);
        let from = match &self.start {
            None => Bound::Front(zero.clone()),
            Some(Offset::Forward(start)) => Bound::Front(start.value(root)),
            Some(Offset::Backward(back)) => Bound::Back(Size::Literal(*back).value(root)),
            Some(Offset::Value(_)) => Bound::Front(quote!(0_usize)),
        };
        let to = match (&self.end, self.inclusive) {
            (None, _) => Bound::Back(zero),
            (Some(Offset::Forward(end)), false) => Bound::Front(end.value(root)),
            (Some(Offset::Forward(last)), true) => Bound::Front(successor(root, last)),
            (Some(Offset::Backward(back)), inclusive) => {
                Bound::Back(Size::Literal(back - u64::from(inclusive)).value(root))
            }
            (Some(Offset::Value(_)), false) => Bound::Front(quote!(#root::extent(#end))),
            (Some(Offset::Value(_)), true) => Bound::Front(quote!(0_usize)),
        };
        (from, to)
    }
}

/// One end of a range, as a size expression for its distance from the front or the back of the axis.
enum Bound {
    Front(TokenStream),
    Back(TokenStream),
}

/// A size expression for `size + 1`.
fn successor(root: &Root, size: &Size) -> TokenStream {
    let (size, one) = (size.value(root), Size::Literal(1).value(root));
    quote!(#root::Sum(#size, #one))
}
