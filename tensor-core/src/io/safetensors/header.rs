//! The header: JSON that gives each tensor's dtype, shape and range of bytes.
//!
//! The crate `safetensors` needs serde's derive macro, which would add a tenth to a user's debug build. The tests check
//! this file against that crate.

use crate::{
    DType,
    error::{Error, Result, ensure, error},
    io::elements::StoredType,
};
use serde_json::Value;
use std::collections::BTreeMap;
use tenshape_macros::on_demand;

const METADATA_KEY: &str = "__metadata__";

const DTYPES: [(&str, StoredType); 14] = [
    ("F32", StoredType::As(DType::F32)),
    ("F64", StoredType::As(DType::F64)),
    ("F16", StoredType::As(DType::F16)),
    ("BF16", StoredType::As(DType::BF16)),
    ("I64", StoredType::As(DType::I64)),
    ("I32", StoredType::As(DType::I32)),
    ("U8", StoredType::As(DType::U8)),
    ("BOOL", StoredType::As(DType::Bool)),
    ("C64", StoredType::As(DType::ComplexF32)),
    ("I8", StoredType::I8),
    ("I16", StoredType::I16),
    ("U16", StoredType::U16),
    ("U32", StoredType::U32),
    ("U64", StoredType::U64),
];

#[derive(Default)]
pub(super) struct Header {
    /// In the order of their data, which has no gaps.
    pub(super) entries: Vec<Entry>,
    pub(super) metadata: BTreeMap<String, String>,
}

pub(super) struct Entry {
    pub(super) name: String,
    dtype: String,
    pub(super) shape: Vec<usize>,
    pub(super) start: u64,
    pub(super) end: u64,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(Format, "the header is damaged: {cause}")
}

#[on_demand(unoptimized)]
impl Header {
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        let Value::Object(fields) = serde_json::from_slice(text).map_err(damaged)? else {
            return Err(damaged("it is not a JSON object"));
        };
        let mut header = Self::default();
        for (name, value) in &fields {
            if name != METADATA_KEY {
                let lacking = || damaged(format!("{name:?} lacks a dtype, a shape or two offsets"));
                header.entries.push(Entry::parse(name, value).ok_or_else(lacking)?);
            } else if !value.is_null() {
                header.metadata = parse_metadata(value).ok_or_else(|| damaged("the metadata is not all text"))?;
            }
        }
        header.entries.sort_unstable_by_key(|entry| (entry.start, entry.end));
        let mut end = 0;
        for entry in &header.entries {
            entry.check_range(end)?;
            end = entry.end;
        }
        Ok(header)
    }

    pub(super) fn data_bytes(&self) -> u64 {
        self.entries.last().map_or(0, |entry| entry.end)
    }

    /// Adds a tensor after the others.
    pub(super) fn push(&mut self, name: &str, dtype: DType, shape: &[usize]) -> Result<()> {
        ensure!(name != METADATA_KEY, Value, "the format keeps the name {METADATA_KEY:?} for itself");
        let is_ours = |(_, stored): &&(&str, StoredType)| matches!(stored, StoredType::As(ours) if *ours == dtype);
        let (spelling, _) = DTYPES.iter().find(is_ours).ok_or_else(|| {
            error!(DType, "the format has no {dtype}, which {name:?} is; save its `view_as_real()`, or use npz")
        })?;
        let start = self.data_bytes();
        let end = bytes_of(shape, dtype.itemsize()).and_then(|bytes| start.checked_add(bytes));
        let end =
            end.ok_or_else(|| error!(Format, "the tensors do not fit in the format, whose offsets have 64 bits"))?;
        self.entries.push(Entry { name: name.into(), dtype: (*spelling).into(), shape: shape.into(), start, end });
        Ok(())
    }

    /// The fields keep their order, so that the same tensors give the same bytes.
    pub(super) fn to_json(&self) -> String {
        let quoted = |text: &str| Value::from(text).to_string();
        let mut fields = Vec::new();
        if !self.metadata.is_empty() {
            let pairs = self.metadata.iter().map(|(key, value)| format!("{}:{}", quoted(key), quoted(value)));
            fields.push(format!("\"{METADATA_KEY}\":{{{}}}", Vec::from_iter(pairs).join(",")));
        }
        for Entry { name, dtype, shape, start, end } in &self.entries {
            let (name, shape) = (quoted(name), Value::from(&shape[..]));
            fields.push(format!(r#"{name}:{{"dtype":"{dtype}","shape":{shape},"data_offsets":[{start},{end}]}}"#));
        }
        format!("{{{}}}", fields.join(","))
    }
}

#[on_demand(unoptimized)]
impl Entry {
    fn parse(name: &str, fields: &Value) -> Option<Self> {
        let [start, end] = &fields["data_offsets"].as_array()?[..] else { return None };
        let mut shape = Vec::new();
        for size in fields["shape"].as_array()? {
            shape.push(size.as_u64()?.try_into().ok()?);
        }
        let (dtype, start, end) = (fields["dtype"].as_str()?.into(), start.as_u64()?, end.as_u64()?);
        Some(Self { name: name.into(), dtype, shape, start, end })
    }

    pub(super) fn stored_type(&self) -> Result<StoredType> {
        let known = DTYPES.iter().find(|(spelling, _)| *spelling == self.dtype);
        known.map(|&(_, stored)| stored).ok_or_else(|| error!(DType, "tensors cannot hold the dtype {}", self.dtype))
    }

    /// Checks that the data starts at `offset` and fits the shape.
    fn check_range(&self, offset: u64) -> Result<()> {
        let Self { name, dtype, shape, start, end } = self;
        let refused = |cause: &str| damaged(format!("{name:?}, which is {dtype} {shape:?}, {cause}"));
        // A dtype that we lack may have any size, since that tensor is never read.
        let bytes = match self.stored_type() {
            Ok(stored) => bytes_of(shape, stored.itemsize()).ok_or_else(|| refused("has a size that overflows"))?,
            Err(_) => end.saturating_sub(offset),
        };
        let fits = *start == offset && offset.checked_add(bytes) == Some(*end);
        if fits { Ok(()) } else { Err(refused(&format!("cannot be at bytes {start} to {end}"))) }
    }
}

#[on_demand(unoptimized)]
fn bytes_of(shape: &[usize], itemsize: usize) -> Option<u64> {
    shape.iter().try_fold(itemsize as u64, |bytes, &size| bytes.checked_mul(size as u64))
}

#[on_demand(unoptimized)]
fn parse_metadata(value: &Value) -> Option<BTreeMap<String, String>> {
    let mut metadata = BTreeMap::new();
    for (key, text) in value.as_object()? {
        metadata.insert(key.clone(), text.as_str()?.to_owned());
    }
    Some(metadata)
}
