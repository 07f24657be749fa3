//! Tensors as `{"shape": [2], "data": {"f32": [1.0, 2.0]}}`, in any of serde's formats.

use crate::{Complex, ComplexPart, DType, DynTensor, Element, Result, Scalar, Shape, Tensor, bf16, f16};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use std::{fmt, marker::PhantomData};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Tensor", deny_unknown_fields)]
struct Record {
    shape: Vec<usize>,
    data: Data,
}

macro_rules! data {
    ($($(#[$tag:meta])* $dtype:ident($element:ty as $wire:ty),)*) => {
        /// The elements in row-major order. Binary formats store a variant's position, so new ones go last.
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        enum Data {
            $($(#[$tag])* $dtype(Vec<$wire>),)*
        }

        impl Data {
            fn of(tensor: &DynTensor) -> Result<Self> {
                Ok(match tensor.dtype() {
                    $(DType::$dtype => Self::$dtype(tensor.to_vec::<$element>()?.into_iter().map(Wire::send).collect()),)*
                })
            }

            fn into_tensor(self, sizes: &[usize]) -> Result<DynTensor> {
                match self {
                    $(Self::$dtype(data) => DynTensor::from_vec::<$element>(data.into_iter().map(Wire::take).collect(), sizes),)*
                }
            }
        }
    };
}
// Binary formats store the position in this list, so a new dtype goes at its end.
data! {
    F32(f32 as Real<f32>),
    F64(f64 as Real<f64>),
    F16(f16 as Real<f32>),
    BF16(bf16 as Real<f32>),
    I64(i64 as i64),
    I32(i32 as i32),
    U8(u8 as u8),
    Bool(bool as bool),
    #[serde(rename = "Complex<f32>")] ComplexF32(Complex<f32> as [Real<f32>; 2]),
    #[serde(rename = "Complex<f64>")] ComplexF64(Complex<f64> as [Real<f64>; 2]),
}

/// The serialised form of an element of type `T`.
trait Wire<T> {
    fn send(element: T) -> Self;
    fn take(self) -> T;
}

impl<T: Element> Wire<T> for T {
    fn send(element: T) -> Self {
        element
    }

    fn take(self) -> T {
        self
    }
}

impl<T: Element, F: Element> Wire<T> for Real<F> {
    fn send(element: T) -> Self {
        Self(Into::<Scalar>::into(element).to())
    }

    fn take(self) -> T {
        Into::<Scalar>::into(self.0).to()
    }
}

impl<P: ComplexPart> Wire<Complex<P>> for [Real<P>; 2] {
    fn send(Complex { re, im }: Complex<P>) -> Self {
        [Real(re), Real(im)]
    }

    fn take(self) -> Complex<P> {
        Complex::new(self[0].0, self[1].0)
    }
}

/// A float. JSON would turn NaN and the infinities into `null`, so text formats get `"NaN"`, `"inf"` and `"-inf"`.
struct Real<F>(F);

impl<F: Element + Serialize + Into<f64>> Serialize for Real<F> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        if serializer.is_human_readable() && !Into::<f64>::into(self.0).is_finite() {
            return serializer.collect_str(&self.0);
        }
        self.0.serialize(serializer)
    }
}

impl<'de, F: Element + Deserialize<'de>> Deserialize<'de> for Real<F> {
    fn deserialize<R: Deserializer<'de>>(deserializer: R) -> Result<Self, R::Error> {
        if deserializer.is_human_readable() {
            return deserializer.deserialize_any(RealVisitor(PhantomData));
        }
        F::deserialize(deserializer).map(Self)
    }
}

struct RealVisitor<F>(PhantomData<F>);

impl<F: Element> de::Visitor<'_> for RealVisitor<F> {
    type Value = Real<F>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a number, "NaN", "inf" or "-inf""#)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Real<F>, E> {
        Ok(Real::send(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Real<F>, E> {
        Ok(Real::send(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Real<F>, E> {
        Ok(Real::send(value as f64))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Real<F>, E> {
        let value = text.parse::<f64>().ok().filter(|value| !value.is_finite());
        value.map(Real::send).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

/// Writes the shape, the dtype and the values: not the device, and nothing about gradients.
///
/// ```
/// # use tenshape::prelude::*;
/// let json = serde_json::to_string(&tensor![[1.5, f32::NAN]].into_dyn())?;
/// assert_eq!(json, r#"{"shape":[1,2],"data":{"f32":[1.5,"NaN"]}}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
impl Serialize for DynTensor {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let data = self.detach().to(crate::Device::Cpu).and_then(|tensor| Data::of(&tensor));
        Record { shape: self.size().to_vec(), data: data.map_err(ser::Error::custom)? }.serialize(serializer)
    }
}

/// Checks that the values fill the shape.
impl<'de> Deserialize<'de> for DynTensor {
    fn deserialize<R: Deserializer<'de>>(deserializer: R) -> Result<Self, R::Error> {
        let Record { shape, data } = Record::deserialize(deserializer)?;
        data.into_tensor(&shape).map_err(|error| de::Error::custom(error.in_op("deserialize", [])))
    }
}

/// The same form as a [`DynTensor`]'s.
impl<S: Shape, T: Element> Serialize for Tensor<S, T> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        self.as_dyn().serialize(serializer)
    }
}

/// Checks the shape and the dtype against the type.
///
/// ```
/// # use tenshape::prelude::*;
/// let json = r#"{"shape": [2], "data": {"i64": [7, 8]}}"#;
/// assert_eq!(serde_json::from_str::<Tensor<shape![2], i64>>(json)?, tensor![7, 8]);
/// assert!(serde_json::from_str::<Tensor<shape![3], i64>>(json).is_err());
/// # Ok::<(), serde_json::Error>(())
/// ```
impl<'de, S: Shape, T: Element> Deserialize<'de> for Tensor<S, T> {
    fn deserialize<R: Deserializer<'de>>(deserializer: R) -> Result<Self, R::Error> {
        Self::checked("deserialize", DynTensor::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
