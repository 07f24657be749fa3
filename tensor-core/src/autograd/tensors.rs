//! Lets one function take a tensor, typed or not, or a tuple or list of them.

use crate::{dyn_tensor::DynTensor, seal::Seal};
use std::collections::BTreeMap;

pub(crate) mod sealed {
    use crate::{dyn_tensor::DynTensor, seal::Seal};

    pub trait Single: Sized {
        /// The caller leaves the shape and dtype as they are.
        fn untyped_mut(&mut self, _: Seal) -> &mut DynTensor;
    }

    pub trait Group {}
}
use sealed::{Group, Single};

/// A `Tensor` of any shape and dtype, or a [`DynTensor`]. The trait is sealed.
pub trait AnyTensor: Single {}

impl<T: Single> AnyTensor for T {}

impl Single for DynTensor {
    fn untyped_mut(&mut self, _: Seal) -> &mut DynTensor {
        self
    }
}

/// One tensor, or a tuple, array, slice, `Vec` or `BTreeMap` of them, owned or borrowed and nested in any way. The
/// trait is sealed.
///
/// ```
/// use tenshape::{autograd::grad, prelude::*};
///
/// let (w, b) = (tensor![1.0, 2.0, requires_grad = true], tensor![0.0, requires_grad = true]);
/// let (dw, db) = grad(&(w.square() + &b).sum(), (&w, &b))?;
/// assert_eq!((dw, db), (tensor![2.0, 4.0], tensor![2.0]));
/// # Ok::<(), tenshape::Error>(())
/// ```
pub trait Tensors: Group {
    /// The same structure, owning its tensors.
    type Owned: Tensors<Owned = Self::Owned>;

    #[doc(hidden)]
    fn list_into<'a>(&'a self, list: &mut Vec<&'a DynTensor>);

    /// The same structure around other tensors, each with the shape and dtype of the one that it replaces.
    #[doc(hidden)]
    fn replaced(&self, next: &mut dyn FnMut() -> DynTensor, _: Seal) -> Self::Owned;
}

pub(crate) fn list(tensors: &impl Tensors) -> Vec<&DynTensor> {
    let mut list = Vec::new();
    tensors.list_into(&mut list);
    list
}

pub(crate) fn replace<T: Tensors>(template: &T, tensors: impl IntoIterator<Item = DynTensor>) -> T::Owned {
    let mut tensors = tensors.into_iter();
    template.replaced(&mut || tensors.next().expect("one tensor for each of the template's"), Seal)
}

/// The same tensors, in a structure that owns them.
pub(crate) fn aliases<T: Tensors>(tensors: &T) -> T::Owned {
    replace(tensors, list(tensors).into_iter().map(DynTensor::alias))
}

/// It inserts, since `collect` would compile a sort.
pub(crate) fn map_values<K: Ord + Clone, T, U>(map: &BTreeMap<K, T>, mut f: impl FnMut(&T) -> U) -> BTreeMap<K, U> {
    let mut mapped = BTreeMap::new();
    mapped.extend(map.iter().map(|(key, value)| (key.clone(), f(value))));
    mapped
}

macro_rules! groups {
    ($([$($generics:tt)*] $type:ty => $owned:ty, |$self:ident, $list:ident, $next:ident| $list_into:expr, $replaced:expr;)*) => {$(
        impl<$($generics)*> Group for $type {}
        impl<$($generics)*> Tensors for $type {
            type Owned = $owned;

            fn list_into<'a>(&'a $self, $list: &mut Vec<&'a DynTensor>) {
                $list_into;
            }

            fn replaced(&$self, $next: &mut dyn FnMut() -> DynTensor, _: Seal) -> Self::Owned {
                $replaced
            }
        }
    )*};
}
groups! {
    [] DynTensor => DynTensor, |self, list, next| list.push(self), next();
    [T: Tensors + ?Sized] &T => T::Owned, |self, list, next| T::list_into(self, list), T::replaced(self, next, Seal);
    [T: Tensors] [T] => Vec<T::Owned>, |self, list, next|
        self.iter().for_each(|item| item.list_into(list)), self.iter().map(|item| item.replaced(next, Seal)).collect();
    [T: Tensors] Vec<T> => Vec<T::Owned>, |self, list, next| self[..].list_into(list), self[..].replaced(next, Seal);
    [T: Tensors, const N: usize] [T; N] => [T::Owned; N], |self, list, next|
        self[..].list_into(list), self.each_ref().map(|item| item.replaced(next, Seal));
    [K: Ord + Clone, T: Tensors] BTreeMap<K, T> => BTreeMap<K, T::Owned>, |self, list, next|
        self.values().for_each(|item| item.list_into(list)), map_values(self, |item| item.replaced(next, Seal));
}

macro_rules! tuples {
    ($(($($T:ident $field:tt),*))*) => {
        groups! {$(
            [$($T: Tensors),*] ($($T,)*) => ($($T::Owned,)*), |self, list, next|
                { $(self.$field.list_into(list);)* }, ($(self.$field.replaced(next, Seal),)*);
        )*}
    };
}

/// Calls a macro with the parameters and the fields of each tuple that can hold tensors.
macro_rules! for_tuples {
    ($implement:ident) => {
        $implement! {
            (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
            (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
        }
    };
}
pub(crate) use for_tuples;

for_tuples!(tuples);
