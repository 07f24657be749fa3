//! The strings that NumPy takes for a dtype, such as `<f4`, `=f`, `u1`, `?` and `float32`.

use crate::{
    DType,
    error::{Result, bail},
    io::elements::StoredType,
};
use std::ffi::c_long;
use tenshape_macros::on_demand;

const LONG: usize = size_of::<c_long>();
const POINTER: usize = size_of::<usize>();

/// Each type's letters and names, with its kind and its size in bytes. NumPy 1 has a few names that NumPy 2 lacks.
const ALIASES: &[(&[&str], char, usize)] = &[
    (&["?", "bool", "bool_", "bool8"], 'b', 1),
    (&["e", "half", "float16"], 'f', 2),
    (&["f", "single", "float32"], 'f', 4),
    (&["d", "double", "float", "float_", "float64"], 'f', 8),
    (&["b", "byte", "int8"], 'i', 1),
    (&["h", "short", "int16"], 'i', 2),
    (&["i", "intc", "int32"], 'i', 4),
    (&["q", "longlong", "int64"], 'i', 8),
    (&["l", "long"], 'i', LONG),
    (&["n", "p", "int", "int_", "intp", "int0"], 'i', POINTER),
    (&["B", "ubyte", "uint8"], 'u', 1),
    (&["H", "ushort", "uint16"], 'u', 2),
    (&["I", "uintc", "uint32"], 'u', 4),
    (&["Q", "ulonglong", "uint64"], 'u', 8),
    (&["L", "ulong"], 'u', LONG),
    (&["N", "P", "uint", "uintp", "uint0"], 'u', POINTER),
    (&["F", "csingle", "singlecomplex", "complex64"], 'c', 8),
    (&["D", "cdouble", "cfloat", "complex", "complex_", "complex128"], 'c', 16),
    // No tensor holds these, so only their kind matters.
    (&["object", "object_"], 'O', 0),
    (&["c", "T", "bytes", "bytes_", "str", "str_", "unicode"], 'S', 0),
];

/// The type of the elements, and whether they are big-endian.
#[on_demand]
pub(super) fn parse(descr: &str) -> Result<(StoredType, bool)> {
    let big_endian = descr.starts_with('>') || (cfg!(target_endian = "big") && !descr.starts_with('<'));
    let code = descr.strip_prefix(['<', '>', '=', '|']).unwrap_or(descr);
    let (kind, size) = match ALIASES.iter().find(|(names, ..)| names.contains(&code)) {
        Some(&(_, kind, size)) => (Some(kind), Some(size)),
        None => (code.chars().next(), code.get(1..).and_then(|size| size.trim_start().parse().ok())),
    };
    let stored = match (kind, size) {
        (Some('b'), Some(1)) => StoredType::As(DType::Bool),
        (Some('f'), Some(2)) => StoredType::As(DType::F16),
        (Some('f'), Some(4)) => StoredType::As(DType::F32),
        (Some('f'), Some(8)) => StoredType::As(DType::F64),
        (Some('i'), Some(1)) => StoredType::I8,
        (Some('i'), Some(2)) => StoredType::I16,
        (Some('i'), Some(4)) => StoredType::As(DType::I32),
        (Some('i'), Some(8)) => StoredType::As(DType::I64),
        (Some('u'), Some(1)) => StoredType::As(DType::U8),
        (Some('u'), Some(2)) => StoredType::U16,
        (Some('u'), Some(4)) => StoredType::U32,
        (Some('u'), Some(8)) => StoredType::U64,
        (Some('c'), Some(8)) => StoredType::As(DType::ComplexF32),
        (Some('c'), Some(16)) => StoredType::As(DType::ComplexF64),
        (Some('O'), _) => bail!(DType, "it is an object array, of pickled Python values; save it as numbers"),
        (Some('S' | 'U' | 'a'), _) => bail!(DType, "tensors cannot hold strings (dtype '{descr}')"),
        (Some('M' | 'm'), _) => {
            bail!(DType, "tensors cannot hold dates or durations; convert them with `astype` before saving")
        }
        _ => bail!(DType, "tensors cannot hold the dtype '{descr}'; convert it with `astype` before saving"),
    };
    Ok((stored, big_endian))
}
