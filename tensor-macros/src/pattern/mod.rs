//! The parsers of einsum and rearrange patterns, which know nothing of tensors or of `syn`.
//!
//! The runtime needs them too, but a proc-macro crate can only export macros. So [`SOURCES`] passes their text to
//! the core crate.

pub(crate) mod einsum;
pub(crate) mod rearrange;
pub(crate) mod token;

/// The name and the text of each module above.
pub(crate) const SOURCES: [(&str, &str); 3] = [
    ("einsum", include_str!("einsum.rs")),
    ("rearrange", include_str!("rearrange.rs")),
    ("token", include_str!("token.rs")),
];
