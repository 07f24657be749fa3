//! `#[derive(Module)]`: generates code that visits the fields, by reference and by mutable reference.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute, Data, DeriveInput, Error, Fields, Generics, Ident, LitStr, Member, Path, Result, Type, WherePredicate,
    ext::IdentExt, parse_quote, spanned::Spanned,
};

/// A struct, or one variant of an enum.
struct Variant<'a> {
    constructor: TokenStream,
    /// Its name in a model summary.
    title: String,
    fields: Vec<Field<'a>>,
}

/// A field that is not skipped.
struct Field<'a> {
    member: Member,
    /// Empty if the field is flattened.
    name: String,
    ty: &'a Type,
}

pub fn expand(input: TokenStream) -> TokenStream {
    let input: DeriveInput = match syn::parse2(input) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    // Implement the traits even after an error, so that uses of the model do not fail too.
    let mut errors = TokenStream::new();
    let mut report = |error: Error| errors.extend(error.into_compile_error());
    let TypeOptions { root, is_layer } = type_options(&input.attrs).map_err(&mut report).unwrap_or_default();
    let root = root.unwrap_or_else(|| parse_quote!(::tenshape));
    let variants = variants(&input).map_err(&mut report).ok();
    let implementation = implement(&input, &root, is_layer, variants.as_deref());
    quote!(#errors #implementation)
}

fn options(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("module"))
}

#[derive(Default)]
struct TypeOptions {
    /// The path of the library.
    root: Option<Path>,
    /// For the library's own layers, all of whose tensors are weights. It is not part of the API.
    is_layer: bool,
}

fn type_options(attributes: &[Attribute]) -> Result<TypeOptions> {
    let (mut root, mut is_layer) = (None, false);
    for attribute in options(attributes) {
        attribute.parse_nested_meta(|option| {
            if option.path.is_ident("layer") {
                is_layer = true;
                return Ok(());
            }
            if !option.path.is_ident("crate") {
                return Err(option.error("a module's only option is `crate = path`"));
            }
            let value = option.value()?;
            root = Some(if value.peek(LitStr) { value.parse::<LitStr>()?.parse()? } else { value.parse()? });
            Ok(())
        })?;
    }
    Ok(TypeOptions { root, is_layer })
}

fn variants(input: &DeriveInput) -> Result<Vec<Variant<'_>>> {
    let title = input.ident.unraw().to_string();
    match &input.data {
        Data::Struct(data) => {
            Ok(vec![Variant { constructor: quote!(Self), title, fields: fields(&data.fields, false)? }])
        }
        Data::Enum(data) => Result::from_iter(data.variants.iter().map(|variant| {
            if let Some(attribute) = options(&variant.attrs).next() {
                return Err(Error::new_spanned(attribute, "a variant takes no options: put them on its fields"));
            }
            let name = &variant.ident;
            let is_wrapper = matches!(&variant.fields, Fields::Unnamed(fields) if fields.unnamed.len() == 1);
            let title = format!("{title}::{}", name.unraw());
            Ok(Variant { constructor: quote!(Self::#name), title, fields: fields(&variant.fields, is_wrapper)? })
        })),
        Data::Union(data) => Err(Error::new(data.union_token.span, "a module is a struct or an enum, not a union")),
    }
}

fn fields(fields: &Fields, is_wrapper: bool) -> Result<Vec<Field<'_>>> {
    let mut kept: Vec<Field<'_>> = Vec::new();
    for (field, member) in fields.iter().zip(fields.members()) {
        let usual = match &member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(_) if is_wrapper => String::new(),
            Member::Unnamed(position) => position.index.to_string(),
        };
        let Some(name) = name(&field.attrs, usual)? else { continue };
        if !name.is_empty() && kept.iter().any(|earlier| earlier.name == name) {
            return Err(Error::new(field.span(), format!("two fields of this module are named `{name}`")));
        }
        kept.push(Field { member, name, ty: &field.ty });
    }
    Ok(kept)
}

/// The field's name after applying its options, or `None` if it is skipped.
fn name(attributes: &[Attribute], usual: String) -> Result<Option<String>> {
    let mut chosen = None;
    for attribute in options(attributes) {
        attribute.parse_nested_meta(|option| {
            let name = match option.path.get_ident().map(Ident::to_string).as_deref() {
                Some("skip") => None,
                Some("flatten") => Some(String::new()),
                Some("rename") => Some(option.value()?.parse::<LitStr>()?.value()),
                _ => return Err(option.error("a field's options are `skip`, `flatten` and `rename = \"name\"`")),
            };
            chosen.replace(name).map_or(Ok(()), |_| Err(option.error("a field takes one option at most")))
        })?;
    }
    Ok(chosen.unwrap_or(Some(usual)))
}

fn implement(input: &DeriveInput, root: &Path, is_layer: bool, variants: Option<&[Variant<'_>]>) -> TokenStream {
    let (ident, private) = (&input.ident, quote!(#root::__private));
    let generics = bounded(&input.generics, root, variants.unwrap_or_default());
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let walker = Ident::new("walker", Span::mixed_site());
    let walk = |method: &str, binding: TokenStream| {
        let arms = variants?.iter().map(|variant| arm(variant, root, &walker, method, &binding));
        Some(quote!(match *self { #(#arms)* }))
    };
    let (walk_ref, walk_mut) = (walk("walk", quote!(ref)), walk("walk_mut", quote!(ref mut)));
    let holder = if is_layer { quote!(Layer) } else { quote!(Module) };
    quote! {
        #[automatically_derived]
        impl #parameters #root::nn::Part for #ident #arguments #bounds {
            fn walk<'__part>(&'__part self, #walker: &mut #private::Walker<'_, #private::Item<'__part>>) {
                #walk_ref
            }

            fn walk_mut<'__part>(&'__part mut self, #walker: &mut #private::Walker<'_, #private::ItemMut<'__part>>) {
                #walker.held_by(#private::Holder::#holder, move |#walker| { #walk_mut })
            }
        }

        #[automatically_derived]
        impl #parameters #root::nn::Module for #ident #arguments #bounds {}

        #[automatically_derived]
        impl #parameters #private::Model for #ident #arguments #bounds {}
    }
}

fn arm(variant: &Variant<'_>, root: &Path, walker: &Ident, method: &str, binding: &TokenStream) -> TokenStream {
    let Variant { constructor, title, fields } = variant;
    let start = (method == "walk").then(|| quote!(#walker.module(#title);));
    let values =
        Vec::from_iter((0..fields.len()).map(|index| format_ident!("field{index}", span = Span::mixed_site())));
    let members = fields.iter().map(|field| &field.member);
    let visits = fields.iter().zip(&values).map(|(Field { name, ty, .. }, value)| {
        // Both methods report a bad field type with the same message and span, so rustc shows it once.
        let method = Ident::new(method, ty.span());
        let visit = quote_spanned!(ty.span()=> <#ty as #root::__private::Field<_>>::#method);
        quote!(#walker.within(#name, |#walker| #visit(#value, #walker));)
    });
    quote!(#constructor { #(#members: #binding #values,)* .. } => { #start #(#visits)* })
}

/// Adds a `Part` bound for each field whose type mentions a type parameter that has no bounds.
///
/// A parameter that has bounds is a size, a dtype or a module, and its fields need no further bound.
fn bounded(generics: &Generics, root: &Path, variants: &[Variant<'_>]) -> Generics {
    let has_where_bound = |ident: &Ident| {
        let mut predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        predicates.any(|predicate| {
            matches!(predicate, WherePredicate::Type(bound) if mentions(bound.bounded_ty.to_token_stream(), ident))
        })
    };
    let free =
        generics.type_params().filter(|parameter| parameter.bounds.is_empty() && !has_where_bound(&parameter.ident));
    let free = Vec::from_iter(free.map(|parameter| &parameter.ident));
    let mut bounded = generics.clone();
    for Field { ty, .. } in variants.iter().flat_map(|variant| &variant.fields) {
        if free.iter().any(|ident| mentions(ty.to_token_stream(), ident)) {
            bounded.make_where_clause().predicates.push(parse_quote!(#ty: #root::nn::Part));
        }
    }
    bounded
}

/// Whether `tokens` contain `ident`. This works on tokens because a type may be a macro call.
fn mentions(tokens: TokenStream, ident: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(found) => found == *ident,
        TokenTree::Group(group) => mentions(group.stream(), ident),
        _ => false,
    })
}
