//! A call that PyTorch refuses must be refused by the same op, and for the same kind of reason.

use super::case::Case;
use std::{collections::HashMap, sync::LazyLock};
use tenshape::{
    Error,
    ErrorKind::{self, Index, Shape, Value},
};

/// What a method's name may add to that of PyTorch's op, as in `sum_dims` and `div_floor`.
const VARIANTS: [&str; 12] =
    ["", "2d", "_all", "_cond", "_dim", "_dims", "_floor", "_keepdim", "_max", "_min", "_scaled", "_trunc"];

/// Phrases in PyTorch's messages, and the kinds of error that match them. The first row that fits counts, and a
/// message that fits none is about shapes.
const REASONS: &[(&[&str], &[ErrorKind])] = &[
    // A count is a `usize` here, so a negative one arrives as a huge one.
    (&["greater or equal to 0", "greater than or equal to 0", "must be non-negative"], &[Shape, Index, Value]),
    // PyTorch's own samples of these have a wrong shape too, which we find first.
    (&["pad should be at most", "negative padding", "non-positive stride", "non-positive groups"], &[Shape, Value]),
    // As may a drawn call, which can also name a wrong dim after the empty one.
    (&["running_mean must be defined"], &[Shape, Value]),
    (&["Expected reduction dim"], &[Shape, Index]),
    // One message for a wrong rank and for a negative element.
    (&["1-d non-negative integral inputs"], &[Shape, Value]),
    (
        &[
            "between 0 and 1",
            "greater than or equal to zero",
            "is not finite",
            "margin must be",
            "max must be larger",
            "min_val cannot be",
            "non-positive values for delta",
            "number k out of range",
            "weights cannot be negative",
        ],
        &[Value],
    ),
    (
        &["is singular", "not positive-definite", "would result in a division by zero", "linalg.matrix_norm: Order"],
        &[Value],
    ),
    (&["at least one-dimensional", "glu does not support scalars"], &[Index]),
    (&["too many indices", "FFT dims must be unique"], &[Index]),
    (&["number of data points", "window overlap add", "onesided output"], &[Value]),
    (&["hop_length > 0", "0 < hop_length", "0 < win_length"], &[Value]),
    (&["offsets[0] has to be 0", "per_sample_weights was not None"], &[Value]),
    (&["offsets[-1] can not be greater", "padding_idx must be within", "valid range", "Expected idx >= 0"], &[Index]),
    (
        &[
            "ZeroDivisionError",
            "`chunks` to be greater",
            "dilation should be",
            "ignore_index is not supported",
            "index k out of range",
            "negative integer powers",
            "non-empty list",
            "output padding must be smaller",
            "pad should be smaller",
            "padding should be at most",
            "padding='same'",
            "shifts",
            "split_size can only be",
            "step must be",
            "step sign",
            "unsupported range",
        ],
        &[Value],
    ),
    (
        &[
            "0-dim tensor",
            "Class values must be",
            "appears multiple times",
            "at least a 1-dimensional",
            "cannot be identical",
            "cannot come after",
            "duplicate dims",
            "exceeds dimension size",
            "has no dimensions",
            "indexing axis dim",
            "out of DATA bounds",
            "out of bounds",
            "out of range",
            "repeated dim",
            "zero-dimensional tensor",
        ],
        &[Index],
    ),
];

/// Why PyTorch refuses the cases from its operator database, by id. `scripts/record_reasons.py` writes the file.
static RECORDED: LazyLock<HashMap<String, String>> =
    LazyLock::new(|| serde_json::from_str(include_str!("reasons.json")).expect("a map of ids to messages"));

pub fn check(error: &Error, case: &Case) -> Result<(), String> {
    let (message, op) = (error.to_string(), case.op.rsplit('.').next().unwrap_or_default());
    let op = if op == "scaled_dot_product_attention_gqa" { "grouped_query_attention" } else { op };
    let variant = message.split_once(": ").and_then(|(named, _)| named.strip_prefix(op));
    if !variant.is_some_and(|variant| VARIANTS.contains(&variant)) {
        return Err(format!("refused, but not by {op}: {message}"));
    }
    let reason = case.reason.as_ref().or(RECORDED.get(&case.id));
    // With no reason on record, the arguments must still be at fault, and not the dtype, the device or the memory.
    let kinds = reason.map_or(&[Shape, Index, Value][..], |reason| kinds_matching(op, reason));
    if !kinds.contains(&error.kind()) {
        let reason = reason.map_or("a bad argument", String::as_str);
        return Err(format!("refused for another reason: {message} ({:?}), but for PyTorch: {reason}", error.kind()));
    }
    Ok(())
}

fn kinds_matching(op: &str, reason: &str) -> &'static [ErrorKind] {
    match REASONS.iter().find(|(phrases, _)| phrases.iter().any(|phrase| reason.contains(phrase))) {
        // We compare the shapes before we look at the dim, and both may be wrong.
        Some((_, [Index])) if op == "stack" => &[Index, Shape],
        Some((_, kinds)) => kinds,
        None => &[Shape],
    }
}
