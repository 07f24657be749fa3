//! The values of the metadata, which are decoded only when they are asked for.

use crate::error::{Error, Result, ensure, error, try_with_capacity};

/// A type that [`Gguf::get`](super::Gguf::get) can read a value as.
///
/// | Type | Reads |
/// |---|---|
/// | any integer | any stored integer that fits |
/// | `f32`, `f64` | any stored number |
/// | `bool` | a bool |
/// | `&str` | a string, without a copy |
/// | a `Vec` of one of those | an array |
#[diagnostic::on_unimplemented(
    message = "cannot read a GGUF value as `{Self}`",
    label = "expected a number, `bool`, `&str`, or a `Vec` of one of those"
)]
pub trait GgufValue<'a>: Decode<'a> {}

/// It cannot be named outside, which seals [`GgufValue`].
pub trait Decode<'a>: Sized {
    /// Decodes `value`, and moves it on to the bytes that follow.
    fn decode(value: &mut Encoded<'a>) -> Result<Self>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ValueType {
    /// It has this many bytes.
    Unsigned(usize),
    Signed(usize),
    F32,
    F64,
    Bool,
    String,
    Array,
}

impl ValueType {
    pub(super) fn from_id(id: u32) -> Result<Self> {
        use ValueType::*;
        #[rustfmt::skip]
        const BY_ID: [ValueType; 13] = [
            Unsigned(1), Signed(1), Unsigned(2), Signed(2), Unsigned(4), Signed(4), F32, Bool, String, Array,
            Unsigned(8), Signed(8), F64,
        ];
        BY_ID.get(id as usize).copied().ok_or_else(|| error!(Format, "it is damaged: no value has the type {id}"))
    }

    /// The bytes of a value, or of what opens a string or an array.
    pub(super) fn min_bytes(self) -> usize {
        match self {
            Self::Unsigned(bytes) | Self::Signed(bytes) => bytes,
            Self::Bool => 1,
            Self::F32 => 4,
            Self::F64 | Self::String => 8,
            Self::Array => 12,
        }
    }
}

/// A value at the start of `bytes`. Opening the file has checked that all of it is there.
pub struct Encoded<'a> {
    pub(super) kind: ValueType,
    pub(super) bytes: &'a [u8],
}

impl<'a> Encoded<'a> {
    fn take(&mut self, count: usize) -> &'a [u8] {
        self.bytes.split_off(..count).expect("the header was checked")
    }

    fn unsigned(&mut self, bytes: usize) -> u64 {
        self.take(bytes).iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    /// Messages say that the value should have been `wanted`.
    fn integer(&mut self, wanted: &str) -> Result<i128> {
        match self.kind {
            ValueType::Unsigned(bytes) => Ok(self.unsigned(bytes).into()),
            ValueType::Signed(bytes) => {
                let spare = 64 - 8 * bytes;
                Ok(((self.unsigned(bytes) << spare).cast_signed() >> spare).into())
            }
            _ => Err(self.is_not(wanted)),
        }
    }

    fn is_not(&self, wanted: &str) -> Error {
        let found = match self.kind {
            ValueType::Unsigned(_) | ValueType::Signed(_) => "an integer",
            ValueType::F32 | ValueType::F64 => "a float",
            ValueType::Bool => "a bool",
            ValueType::String => "a string",
            ValueType::Array => "an array",
        };
        error!(Format, "expected {wanted}, found {found}")
    }
}

macro_rules! integers {
    ($($Integer:ident)*) => {$(
        impl GgufValue<'_> for $Integer {}

        impl Decode<'_> for $Integer {
            #[inline]
            fn decode(value: &mut Encoded<'_>) -> Result<Self> {
                let number = value.integer("an integer")?;
                number.try_into().map_err(|_| error!(Format, "{number} does not fit in {}", stringify!($Integer)))
            }
        }
    )*};
}
integers!(u8 i8 u16 i16 u32 i32 u64 i64 usize isize);

impl GgufValue<'_> for f64 {}

impl Decode<'_> for f64 {
    fn decode(value: &mut Encoded<'_>) -> Result<Self> {
        Ok(match value.kind {
            ValueType::F32 => f32::from_bits(value.unsigned(4) as u32).into(),
            ValueType::F64 => f64::from_bits(value.unsigned(8)),
            _ => value.integer("a number")? as f64,
        })
    }
}

impl GgufValue<'_> for f32 {}

impl Decode<'_> for f32 {
    fn decode(value: &mut Encoded<'_>) -> Result<Self> {
        let wide = f64::decode(value)?;
        ensure!((wide as f32).is_finite() || !wide.is_finite(), Format, "{wide:e} does not fit in f32");
        Ok(wide as f32)
    }
}

impl GgufValue<'_> for bool {}

impl Decode<'_> for bool {
    fn decode(value: &mut Encoded<'_>) -> Result<Self> {
        if value.kind != ValueType::Bool {
            return Err(value.is_not("a bool"));
        }
        let byte = value.unsigned(1);
        ensure!(byte <= 1, Format, "it is damaged: a bool is {byte}");
        Ok(byte == 1)
    }
}

impl<'a> GgufValue<'a> for &'a str {}

impl<'a> Decode<'a> for &'a str {
    fn decode(value: &mut Encoded<'a>) -> Result<Self> {
        if value.kind != ValueType::String {
            return Err(value.is_not("a string"));
        }
        let length = value.unsigned(8) as usize;
        str::from_utf8(value.take(length)).map_err(|error| error!(Format, "a string is not UTF-8: {error}"))
    }
}

impl<'a, T: GgufValue<'a>> GgufValue<'a> for Vec<T> {}

impl<'a, T: Decode<'a>> Decode<'a> for Vec<T> {
    fn decode(value: &mut Encoded<'a>) -> Result<Self> {
        if value.kind != ValueType::Array {
            return Err(value.is_not("an array"));
        }
        let (kind, count) = (ValueType::from_id(value.unsigned(4) as u32)?, value.unsigned(8) as usize);
        let (mut items, mut rest) = (try_with_capacity(count)?, Encoded { kind, bytes: value.bytes });
        for item in 0..count {
            items.push(T::decode(&mut rest).map_err(|error| error.about(format_args!("item {item}")))?);
        }
        value.bytes = rest.bytes;
        Ok(items)
    }
}
