//! Maps each fixed size to its one canonical type, such as `Thousands<50, 257>`.

use std::fmt;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;

use crate::expansion::Root;

/// The largest size whose type is `Fixed`.
pub const LARGEST_SMALL: u64 = 4096;
/// The largest size that has a type.
pub const LARGEST: u64 = 999_999_999_999_999;

const NAMES: [&str; 5] = ["Fixed", "Thousands", "Millions", "Billions", "Trillions"];

/// A type's name and its const parameters.
pub struct Spelling {
    pub name: &'static str,
    pub groups: Vec<u64>,
}

impl Spelling {
    /// The type of `size`, which must not exceed [`LARGEST`].
    pub fn of(size: u64) -> Self {
        let groups = match size {
            ..=LARGEST_SMALL => vec![size],
            _ => (0..=size.ilog10() / 3).rev().map(|place| size / 1000_u64.pow(place) % 1000).collect(),
        };
        Self { name: NAMES[groups.len() - 1], groups }
    }
}

impl fmt::Display for Spelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups: Vec<_> = self.groups.iter().map(u64::to_string).collect();
        write!(f, "{}<{}>", self.name, groups.join(", "))
    }
}

/// A path that names the size both as a type and as a value.
pub fn literal(root: &Root, size: u64) -> TokenStream {
    let Spelling { name, groups } = Spelling::of(size);
    let name = Ident::new(name, Span::call_site());
    let groups = groups.into_iter().map(Literal::u64_unsuffixed);
    quote!(#root::#name::<#(#groups),*>)
}

/// Like [`literal`], for a constant, whose value only rustc can compute.
pub fn constant(root: &Root, size: &TokenStream) -> TokenStream {
    let places = (0..NAMES.len() as u32).rev();
    quote!(<#root::Digits<{ #root::groups(#size) }, #({ #root::group(#size, #places) }),*> as #root::Constant>::Size)
}
