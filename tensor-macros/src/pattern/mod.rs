//! The parsers of einsum and rearrange patterns, which know nothing of tensors or of `syn`.
//!
//! The runtime needs them too, but a proc-macro crate can only export macros. So [`source`] passes their source text to
//! the core crate.

pub(crate) mod einsum;
pub(crate) mod rearrange;
pub(crate) mod token;

/// The three modules above, as items to place in a module of another crate.
pub(crate) fn source() -> String {
    [
        ("einsum", include_str!("einsum.rs")),
        ("rearrange", include_str!("rearrange.rs")),
        ("token", include_str!("token.rs")),
    ]
    .map(|(name, text)| format!("pub(crate) mod {name} {{\n{text}\n}}\n"))
    .concat()
}
