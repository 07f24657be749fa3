//! `dims!`, which declares named sizes.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{
    Attribute, Ident, Result, Token, Visibility,
    ext::IdentExt,
    parse::{ParseStream, Parser},
};

use crate::{expansion::Root, syntax::reject};

/// The bits of an id that come from the name's first letter, and those that come from a hash.
const LETTER_BITS: u32 = 5;
const HASH_BITS: u32 = 27;

/// `dims!(Batch, /** Tokens. */ pub(crate) Seq)`
pub fn dims(root: &Root, input: TokenStream) -> Result<TokenStream> {
    let parser = |input: ParseStream<'_>| {
        let (mut items, mut names) = (TokenStream::new(), Vec::new());
        while !input.is_empty() {
            let (attributes, visibility, name) = (Attribute::parse_outer(input)?, input.parse()?, input.parse()?);
            if names.contains(&name) {
                return reject(&name, format!("`{name}` is declared twice"));
            }
            items.extend(declare(root, &attributes, &visibility, &name));
            names.push(name);
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(items)
    };
    parser.parse2(input)
}

fn declare(root: &Root, attributes: &[Attribute], visibility: &Visibility, name: &Ident) -> TokenStream {
    let text = name.unraw().to_string();
    let id = id(root, name);
    let usize = quote!(::core::primitive::usize);
    // A name appears in signatures, so it is public unless the user says otherwise.
    let visibility = if matches!(visibility, Visibility::Inherited) { quote!(pub) } else { quote!(#visibility) };
    let summary = format!("The size `{text}`, whose value is known at run time.");
    let summary =
        (!attributes.iter().any(|attribute| attribute.path().is_ident("doc"))).then(|| quote!(#[doc = #summary]));
    let conditions: Vec<_> = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect();
    let operators = [["Mul", "mul", "Times", "multiply"], ["Div", "div", "DividedBy", "divide"]].map(|words| {
        let [operator, method, result, function] = words.map(|word| format_ident!("{word}"));
        quote! {
            #(#conditions)*
            impl<__Right: #root::Dim> ::core::ops::#operator<__Right> for #name {
                type Output = <Self as #root::Dim>::#result<__Right>;

                #[track_caller]
                fn #method(self, __right: __Right) -> Self::Output {
                    #root::#function(self, __right)
                }
            }
        }
    });
    quote! {
        #summary
        #(#attributes)*
        #[derive(
            ::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug, ::core::hash::Hash,
            ::core::cmp::PartialEq, ::core::cmp::Eq, ::core::cmp::PartialOrd, ::core::cmp::Ord,
        )]
        #visibility struct #name(pub #usize);

        #(#conditions)*
        impl #root::Name for #name {
            const NAME: &'static ::core::primitive::str = #text;
            type Id = #id;

            fn new(__size: #usize) -> Self {
                Self(__size)
            }

            fn get(self) -> #usize {
                self.0
            }
        }

        #(#operators)*
    }
}

/// Generates a name's id, as a string of bits. It starts with the first letter, so that products mostly print in
/// alphabetical order. The rest is a hash of the name and its source location, so that two modules can each have their
/// own `Batch`.
fn id(root: &Root, name: &Ident) -> TokenStream {
    let mut identity = name.unraw().to_string();
    let letter = identity.chars().next().map_or(0, u32::from);
    if proc_macro::is_available() {
        for place in [name.span().unwrap(), proc_macro::Span::call_site()] {
            identity += &format!(" {}:{}:{}", place.file(), place.line(), place.column());
        }
    }
    let fnv = identity.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let bits = letter << HASH_BITS | fnv >> LETTER_BITS;
    (0..LETTER_BITS + HASH_BITS).fold(quote!(#root::UTerm), |inner, place| {
        let bit = format_ident!("B{}", bits >> place & 1);
        quote!(#root::UInt<#inner, #root::#bit>)
    })
}
