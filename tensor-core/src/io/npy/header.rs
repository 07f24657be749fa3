//! The text of an npy header, which is a Python dict: `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
//!
//! An array of numbers needs no nested values, so none are parsed. The crates that read all of Python's literals
//! would take a quarter of a user's debug build.

use crate::error::{Result, bail, ensure, error};
use tenshape_macros::on_demand;

/// The three entries that NumPy requires.
pub(super) struct Header<'a> {
    /// The dtype, as NumPy spells it.
    pub(super) descr: &'a str,
    pub(super) fortran_order: bool,
    pub(super) shape: Vec<usize>,
}

/// One value of the dict.
#[derive(Clone, Copy)]
enum Value<'a> {
    /// What stands between the quotes.
    String(&'a str),
    /// What stands between the parentheses.
    Tuple(&'a str),
    /// A number, or a name such as `True`.
    Word(&'a str),
}

#[on_demand]
impl<'a> Header<'a> {
    /// Takes the entries in any order, and ignores unknown ones. As in Python, the last of two equal keys wins.
    pub(super) fn parse(text: &'a str) -> Result<Self> {
        let is_structured = text.split_once("'descr':").is_some_and(|(_, descr)| descr.trim_start().starts_with('['));
        ensure!(!is_structured, DType, "it is a structured array; save each field as an array of its own");
        let entries = entries(text).ok_or_else(|| error!(Format, "the header is damaged: it is not a Python dict"))?;
        let entry = |name: &str| match entries.iter().rfind(|(key, _)| *key == name) {
            Some(&(_, value)) => Ok(value),
            None => Err(error!(Format, "the header is damaged: it has no '{name}'")),
        };
        let (Value::String(descr), Value::Word(order @ ("True" | "False")), Value::Tuple(shape)) =
            (entry("descr")?, entry("fortran_order")?, entry("shape")?)
        else {
            bail!(Format, "the header is damaged: it does not describe an array");
        };
        let shape = sizes(shape).ok_or_else(|| error!(Format, "the header is damaged: it has no valid shape"))?;
        Ok(Self { descr, fortran_order: order == "True", shape })
    }

    pub(super) fn text(&self) -> String {
        let order = if self.fortran_order { "True" } else { "False" };
        let sizes: String = self.shape.iter().map(|size| format!("{size}, ")).collect();
        format!("{{'descr': '{}', 'fortran_order': {order}, 'shape': ({sizes}), }}", self.descr)
    }
}

/// The keys and values of a dict, in order.
#[on_demand]
fn entries(text: &str) -> Option<Vec<(&str, Value<'_>)>> {
    let (mut rest, mut entries) = (text.trim().strip_prefix('{')?.strip_suffix('}')?.trim(), Vec::new());
    while !rest.is_empty() {
        let (Value::String(key), after_key) = first_value(rest)? else { return None };
        let (value, after_value) = first_value(after_key.strip_prefix(':')?.trim_start())?;
        entries.push((key, value));
        rest = if after_value.is_empty() { "" } else { after_value.strip_prefix(',')?.trim_start() };
    }
    Some(entries)
}

/// The value that `text` starts with, and what follows it and any spaces.
#[on_demand]
fn first_value(text: &str) -> Option<(Value<'_>, &str)> {
    let (value, rest) = match text.chars().next()? {
        quote @ ('\'' | '"') => {
            let mut is_escaped = false;
            let (inside, rest) = text[1..].split_once(|next| {
                let closes = next == quote && !is_escaped;
                is_escaped = next == '\\' && !is_escaped;
                closes
            })?;
            (Value::String(inside), rest)
        }
        '(' => text[1..].split_once(')').map(|(inside, rest)| (Value::Tuple(inside), rest))?,
        _ => {
            let rest = text.trim_start_matches(|next: char| next.is_ascii_alphanumeric() || "+-._".contains(next));
            (Value::Word(text.strip_suffix(rest).filter(|word| !word.is_empty())?), rest)
        }
    };
    Some((value, rest.trim_start()))
}

/// The numbers inside a tuple. Python 2 wrote them as `3L`, which NumPy still reads.
#[on_demand]
fn sizes(tuple: &str) -> Option<Vec<usize>> {
    // In Python `(3)` is a number, and only `(3,)` is a tuple.
    if !tuple.contains(',') && !tuple.trim().is_empty() {
        return None;
    }
    let sizes = tuple.trim().split_terminator(',').map(str::trim);
    sizes.map(|size| size.strip_suffix('L').unwrap_or(size).parse().ok()).collect()
}
