//! Parses a header, and checks it against the file's length.

use super::{
    reader::Reader,
    value::{Decode, Encoded, ValueType},
};
use crate::{
    device::WeightFormat,
    error::{Result, bail, ensure, error},
    layout::{Sizes, checked_sizes},
};
use std::{collections::BTreeMap, fs::File, ops::Range};

/// The most keys, and the most tensors. The largest models have a few thousand.
const MAX_ENTRIES: u64 = 1 << 16;
const MAX_DIMS: u32 = 4;
const DEFAULT_ALIGNMENT: u64 = 32;

pub(super) struct Header {
    /// The header as the file has it. A value is decoded from here when it is asked for.
    bytes: Vec<u8>,
    /// Each value's type, and its position in `bytes`.
    pub(super) metadata: BTreeMap<String, (ValueType, usize)>,
    pub(super) tensors: BTreeMap<String, Entry>,
}

pub(super) struct Entry {
    pub(super) sizes: Sizes,
    pub(super) format: WeightFormat,
    /// Its place in the file. Unless it is empty, it lies inside the file, and is aligned for the format's dtype.
    pub(super) bytes: Range<u64>,
}

impl Header {
    pub(super) fn read(file: &File, length: u64) -> Result<Self> {
        let mut reader = Reader::new(file, length);
        ensure!(reader.take(4)? == b"GGUF", Format, "it is not a GGUF file: it does not open with \"GGUF\"");
        let version = reader.u32()?;
        ensure!(!matches!(version.swap_bytes(), 1..=3), Unsupported, "it is big-endian, which is not supported");
        ensure!(matches!(version, 2 | 3), Unsupported, "GGUF version {version} is not supported, only 2 and 3");
        let (tensor_count, key_count) = (reader.u64()?, reader.u64()?);
        for (count, what) in [(tensor_count, "tensors"), (key_count, "keys")] {
            ensure!(count <= MAX_ENTRIES, Format, "it claims {count} {what}, above the limit of {MAX_ENTRIES}");
        }

        let (mut metadata, mut tensors) = (BTreeMap::new(), BTreeMap::new());
        for _ in 0..key_count {
            let key = reader.name()?;
            ensure!(!metadata.contains_key(&key), Format, "it is damaged: it has the key {key:?} twice");
            let value = read_value(&mut reader).map_err(|error| error.about(format_args!("key {key:?}")))?;
            metadata.insert(key, value);
        }
        for _ in 0..tensor_count {
            let name = reader.name()?;
            ensure!(!tensors.contains_key(&name), Format, "it is damaged: two tensors are named {name:?}");
            let entry = Entry::read(&mut reader).map_err(|error| error.about(format_args!("tensor {name:?}")))?;
            tensors.insert(name, entry);
        }
        let mut header = Self { bytes: reader.bytes, metadata, tensors };
        header.place_tensors(length)?;
        Ok(header)
    }

    pub(super) fn value(&self, key: &str) -> Option<Encoded<'_>> {
        self.metadata.get(key).map(|&(kind, start)| Encoded { kind, bytes: &self.bytes[start..] })
    }

    fn alignment(&self) -> Result<u64> {
        const KEY: &str = "general.alignment";
        let Some(mut value) = self.value(KEY) else { return Ok(DEFAULT_ALIGNMENT) };
        let alignment = u32::decode(&mut value).map_err(|error| error.about(format_args!("key {KEY:?}")))?;
        ensure!(alignment.is_power_of_two(), Format, "it is damaged: the alignment {alignment} is no power of 2");
        Ok(alignment.into())
    }

    /// Makes the tensors' places relative to the file. They must follow one another, with only padding between them:
    /// a gap or an overlap shows that a size, a format or an offset is wrong.
    fn place_tensors(&mut self, file_length: u64) -> Result<()> {
        let alignment = self.alignment()?;
        let data_start = (self.bytes.len() as u64).next_multiple_of(alignment);
        let mut in_order = Vec::from_iter(&mut self.tensors);
        in_order.sort_unstable_by_key(|(_, entry)| (entry.bytes.start, entry.bytes.end));
        let mut expected = 0;
        for (name, Entry { bytes, format, .. }) in in_order {
            let offset = bytes.start;
            ensure!(offset == expected, Format, "it is damaged: tensor {name:?} is at offset {offset}, not {expected}");
            *bytes = data_start + offset..data_start.saturating_add(bytes.end);
            ensure!(
                bytes.end <= file_length || bytes.is_empty(),
                Format,
                "it is truncated: tensor {name:?} ends at byte {}, but the file has {file_length}",
                bytes.end
            );
            let is_aligned = bytes.start.is_multiple_of(format.dtype().itemsize() as u64);
            ensure!(is_aligned, Format, "tensor {name:?} starts at byte {}, which does not suit {format}", bytes.start);
            expected = (bytes.end - data_start).next_multiple_of(alignment);
        }
        let spare = file_length.saturating_sub(data_start + expected);
        ensure!(spare == 0, Format, "it is damaged: it has {spare} more bytes than its header describes");
        Ok(())
    }
}

/// Reads past a value, and returns its type and its position.
fn read_value(reader: &mut Reader<'_>) -> Result<(ValueType, usize)> {
    let (kind, start) = (ValueType::from_id(reader.u32()?)?, reader.bytes.len());
    let (item, count) =
        if kind == ValueType::Array { (ValueType::from_id(reader.u32()?)?, reader.u64()?) } else { (kind, 1) };
    ensure!(item != ValueType::Array, Unsupported, "arrays of arrays are not supported");
    reader.check_room(count, item.min_bytes(), "values")?;
    if item == ValueType::String {
        for _ in 0..count {
            let length = reader.u64()?;
            reader.take(length)?;
        }
    } else {
        reader.take(count * item.min_bytes() as u64)?;
    }
    Ok((kind, start))
}

impl Entry {
    /// Reads what follows a tensor's name. Its place is still relative to the first tensor's.
    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let rank = reader.u32()?;
        ensure!(rank <= MAX_DIMS, Format, "it is damaged: it claims {rank} dims, and the most is {MAX_DIMS}");
        let mut sizes = Vec::new();
        for _ in 0..rank {
            sizes.insert(0, usize::try_from(reader.u64()?).unwrap_or(usize::MAX));
        }
        let (format, offset) = (format_of(reader.u32()?)?, reader.u64()?);
        let overflow = || error!(Format, "it is damaged: the shape {sizes:?} at offset {offset} overflows");
        let mut entry = Self { sizes: checked_sizes(&sizes).map_err(|_| overflow())?, format, bytes: 0..0 };
        let ([rows, width], block_size) = (entry.as_matrix(), format.block_size());
        ensure!(
            width.is_multiple_of(block_size),
            Format,
            "it is damaged: a row of {width} is not a whole number of {format} blocks, which hold {block_size}"
        );
        let length = ((rows * (width / block_size)) as u64).checked_mul(format.block_bytes() as u64);
        entry.bytes = offset..length.and_then(|length| length.checked_add(offset)).ok_or_else(overflow)?;
        Ok(entry)
    }

    /// The rows and the columns, with all leading dims taken as rows.
    pub(super) fn as_matrix(&self) -> [usize; 2] {
        self.sizes.split_last().map_or([1, 1], |(&width, leading)| [leading.iter().product(), width])
    }
}

fn format_of(id: u32) -> Result<WeightFormat> {
    use WeightFormat::*;
    const SUPPORTED: [(u32, WeightFormat); 11] = [
        (0, F32),
        (1, F16),
        (30, BF16),
        (8, Q8_0),
        (2, Q4_0),
        (3, Q4_1),
        (6, Q5_0),
        (7, Q5_1),
        (12, Q4_K),
        (13, Q5_K),
        (14, Q6_K),
    ];
    #[rustfmt::skip]
    const OTHERS: [(u32, &str); 26] = [
        (9, "Q8_1"), (10, "Q2_K"), (11, "Q3_K"), (15, "Q8_K"), (16, "IQ2_XXS"), (17, "IQ2_XS"), (18, "IQ3_XXS"),
        (19, "IQ1_S"), (20, "IQ4_NL"), (21, "IQ3_S"), (22, "IQ2_S"), (23, "IQ4_XS"), (24, "I8"), (25, "I16"), (26, "I32"),
        (27, "I64"), (28, "F64"), (29, "IQ1_M"), (31, "Q4_0_4_4"), (32, "Q4_0_4_8"), (33, "Q4_0_8_8"), (34, "TQ1_0"),
        (35, "TQ2_0"), (39, "MXFP4"), (40, "NVFP4"), (41, "Q1_0"),
    ];
    if let Some(&(_, format)) = SUPPORTED.iter().find(|(known, _)| *known == id) {
        return Ok(format);
    }
    let name = OTHERS
        .iter()
        .find(|(known, _)| *known == id)
        .map_or_else(|| format!("number {id}"), |(_, name)| (*name).into());
    let supported = SUPPORTED.map(|(_, format)| format.to_string()).join(", ");
    bail!(Unsupported, "the format {name} is not supported, only {supported}")
}
