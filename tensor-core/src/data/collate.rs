//! How samples become a batch, and how a batch reaches a device.

use crate::{
    Device, Dim, DynTensor, Element, Shape, Tensor, bf16,
    error::{Result, bail, ensure},
    f16,
    shape::NewAxis,
};
use tenshape_macros::on_demand;

/// A sample that a [`DataLoader`](super::DataLoader) can gather into a batch of size `B`.
///
/// | Sample | Batch |
/// |---|---|
/// | `Tensor<shape![..], T>`, or a `DynTensor` | The tensors, stacked: `Tensor<shape![B, ..], T>` |
/// | A number or a `bool` | `Tensor<shape![B], T>`, where `usize` becomes `i64` |
/// | `String` | `Vec<String>` |
/// | A tuple of up to six of these | A tuple of their batches |
///
/// ```
/// use tenshape::{Result, data::Collate, prelude::*};
///
/// struct Point {
///     place: Tensor<shape![2]>,
///     label: i64,
/// }
///
/// impl<B: Dim> Collate<B> for Point {
///     type Batch = (Tensor<shape![B, 2]>, Tensor<shape![B], i64>);
///
///     fn collate(points: Vec<Self>, size: B) -> Result<Self::Batch> {
///         Collate::collate(points.into_iter().map(|point| (point.place, point.label)).collect(), size)
///     }
/// }
///
/// let (places, labels) = Point::collate(vec![Point { place: ones![2], label: 4 }], dim![1])?;
/// assert_eq!((places, labels), (ones![1, 2], tensor![4]));
/// # Ok::<(), tenshape::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "samples of type `{Self}` cannot be gathered into a batch",
    label = "a sample is a tensor, a number, a `String` or a tuple of those",
    note = "for other samples, use `DataLoader::with_collate`, or implement `Collate`"
)]
pub trait Collate<B: Dim>: Sized {
    /// The batch.
    type Batch;

    /// Gathers `size` samples.
    fn collate(samples: Vec<Self>, size: B) -> Result<Self::Batch>;
}

#[on_demand]
fn check_count(samples: usize, size: usize) -> Result<()> {
    ensure!(samples == size, Shape, "collate: a batch of {size} cannot hold {samples} samples");
    Ok(())
}

#[on_demand]
fn stack(samples: &[DynTensor], size: usize) -> Result<DynTensor> {
    check_count(samples.len(), size)?;
    if let Some(place) = samples.iter().position(|sample| sample.size() != samples[0].size()) {
        bail!(
            Shape,
            "collate: the first sample has the shape {:?}, but the one at place {place} has {:?}; to pad them, use \
             `DataLoader::with_collate`",
            samples[0].size(),
            samples[place].size()
        );
    }
    DynTensor::stack(samples, 0)
}

#[diagnostic::do_not_recommend]
impl<B: Dim> Collate<B> for DynTensor {
    type Batch = Self;

    fn collate(samples: Vec<Self>, size: B) -> Result<Self> {
        stack(&samples, size.size())
    }
}

#[diagnostic::do_not_recommend]
impl<B: Dim, S: NewAxis<0>, T: Element> Collate<B> for Tensor<S, T> {
    type Batch = Tensor<S::Inserted<B>, T>;

    fn collate(samples: Vec<Self>, size: B) -> Result<Self::Batch> {
        stack(&Vec::from_iter(samples.into_iter().map(Tensor::into_dyn)), size.size()).map(Tensor::trusted)
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<B: Dim> Collate<B> for $number {
            type Batch = Tensor<(B,), Self>;

            fn collate(samples: Vec<Self>, size: B) -> Result<Self::Batch> {
                Tensor::from_vec(samples, (size,))
            }
        }
    )*};
}
numbers!(f32, f64, f16, bf16, i64, i32, u8, bool);

#[diagnostic::do_not_recommend]
impl<B: Dim> Collate<B> for usize {
    type Batch = Tensor<(B,), i64>;

    fn collate(samples: Vec<Self>, size: B) -> Result<Self::Batch> {
        if let Some(large) = samples.iter().find(|&&sample| i64::try_from(sample).is_err()) {
            bail!(Value, "collate: {large} does not fit in i64");
        }
        Tensor::from_vec(samples.into_iter().map(|sample| sample as i64).collect(), (size,))
    }
}

#[diagnostic::do_not_recommend]
impl<B: Dim> Collate<B> for String {
    type Batch = Vec<Self>;

    fn collate(samples: Vec<Self>, size: B) -> Result<Vec<Self>> {
        check_count(samples.len(), size.size()).map(|()| samples)
    }
}

/// A batch that [`DataLoader::device`](super::DataLoader::device) can move: a tensor, or a tuple, `Vec` or `Option` of
/// batches. A `String` or a `usize` stays as it is.
///
/// ```
/// use tenshape::{Result, data::ToDevice, prelude::*};
///
/// struct Texts {
///     tokens: Tensor<shape![usize, usize], i64>,
///     lengths: Vec<usize>,
/// }
///
/// impl ToDevice for Texts {
///     fn to_device(self, device: Device) -> Result<Self> {
///         Ok(Self { tokens: self.tokens.to_device(device)?, ..self })
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a batch of type `{Self}` cannot be moved to a device",
    label = "implement `data::ToDevice` for it"
)]
pub trait ToDevice: Sized {
    /// The batch, with its tensors on `device`.
    fn to_device(self, device: Device) -> Result<Self>;
}

#[on_demand]
impl ToDevice for DynTensor {
    fn to_device(self, device: Device) -> Result<Self> {
        self.to(device)
    }
}

impl<S: Shape, T: Element> ToDevice for Tensor<S, T> {
    fn to_device(self, device: Device) -> Result<Self> {
        self.as_dyn().to(device).map(Self::trusted)
    }
}

#[on_demand]
impl ToDevice for String {
    fn to_device(self, _: Device) -> Result<Self> {
        Ok(self)
    }
}

#[on_demand]
impl ToDevice for usize {
    fn to_device(self, _: Device) -> Result<Self> {
        Ok(self)
    }
}

impl<P: ToDevice> ToDevice for Vec<P> {
    fn to_device(self, device: Device) -> Result<Self> {
        self.into_iter().map(|part| part.to_device(device)).collect()
    }
}

impl<P: ToDevice> ToDevice for Option<P> {
    fn to_device(self, device: Device) -> Result<Self> {
        self.map(|part| part.to_device(device)).transpose()
    }
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),+))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<B: Dim, $($part: Collate<B>),+> Collate<B> for ($($part,)+) {
            type Batch = ($($part::Batch,)+);

            fn collate(samples: Vec<Self>, size: B) -> Result<Self::Batch> {
                let columns: ($(Vec<$part>,)+) = samples.into_iter().collect();
                Ok(($($part::collate(columns.$at, size)?,)+))
            }
        }

        impl<$($part: ToDevice),+> ToDevice for ($($part,)+) {
            fn to_device(self, device: Device) -> Result<Self> {
                Ok(($(self.$at.to_device(device)?,)+))
            }
        }
    )*};
}
super::for_tuples!(tuples);
