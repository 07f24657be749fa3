//! Comparing whole tensors, exactly and with the `approx` crate's tolerances.

use approx::{AbsDiffEq, RelativeEq, UlpsEq};
use tenshape_macros::brief_bounds;

use super::{
    Tensor,
    operand::Accepts,
    shape_check::{OrPanic, check_operands},
};
use crate::{
    DynTensor, Element,
    shape::{Broadcast, SameShape, Shape},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Whether the sizes and all the elements are equal, like `==`. For an elementwise mask, use [`eq`](Self::eq).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(ones![2].equal(&tensor![1.0, 1.0]));
    /// ```
    pub fn equal<R: Shape, U: Element>(&self, other: &Tensor<R, U>) -> bool
    where
        S: SameShape<R>,
        T: Accepts<U>,
    {
        self.untyped.equal(&other.untyped)
    }

    /// Whether each element is within `atol + rtol * |other|` of the other tensor's.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(tensor![1.0, 100.0].allclose(&tensor![1.0, 100.5], 0.01, 0.0));
    /// ```
    #[track_caller]
    pub fn allclose<R: Shape, U: Element>(&self, other: &Tensor<R, U>, rtol: f64, atol: f64) -> bool
    where
        S: Broadcast<R>,
        T: Accepts<U>,
    {
        check_operands!(check_broadcast("allclose", S: self.size(), R: other.size(); 0));
        self.untyped.allclose(&other.untyped, rtol, atol).or_panic()
    }

    /// The mask of the elements that are within `atol + rtol * |other|` of the other tensor's. With `equal_nan`, NaN is
    /// close to NaN. In PyTorch the three are 1e-5, 1e-8 and false unless given.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1.0, 100.0].isclose(&tensor![1.5, 100.5], 0.01, 0.0, false), tensor![false, true]);
    /// ```
    #[track_caller]
    pub fn isclose<R: Shape, U: Element, Out: Shape>(
        &self,
        other: &Tensor<R, U>,
        rtol: f64,
        atol: f64,
        equal_nan: bool,
    ) -> Tensor<Out, bool>
    where
        S: Broadcast<R, Out = Out>,
        T: Accepts<U>,
    {
        check_operands!(check_broadcast("isclose", S: self.size(), R: other.size(); 0));
        Tensor::from_op(self.untyped.isclose(&other.untyped, rtol, atol, equal_nan))
    }
}

impl<S: SameShape<R>, R, T: Accepts<U>, U> PartialEq<Tensor<R, U>> for Tensor<S, T> {
    fn eq(&self, other: &Tensor<R, U>) -> bool {
        self.untyped == other.untyped
    }
}

impl<S: SameShape<R>, R, T: Accepts<U>, U> AbsDiffEq<Tensor<R, U>> for Tensor<S, T> {
    type Epsilon = f64;

    fn default_epsilon() -> f64 {
        DynTensor::default_epsilon()
    }

    fn abs_diff_eq(&self, other: &Tensor<R, U>, epsilon: f64) -> bool {
        self.untyped.abs_diff_eq(&other.untyped, epsilon)
    }
}

impl<S: SameShape<R>, R, T: Accepts<U>, U> RelativeEq<Tensor<R, U>> for Tensor<S, T> {
    fn default_relative_epsilon() -> f64 {
        DynTensor::default_relative_epsilon()
    }

    fn default_max_relative() -> f64 {
        DynTensor::default_max_relative()
    }

    fn relative_eq(&self, other: &Tensor<R, U>, epsilon: f64, max_relative: f64) -> bool {
        self.untyped.relative_eq(&other.untyped, epsilon, max_relative)
    }
}

impl<S: SameShape<R>, R, T: Accepts<U>, U> UlpsEq<Tensor<R, U>> for Tensor<S, T> {
    fn default_max_ulps() -> u32 {
        DynTensor::default_max_ulps()
    }

    fn ulps_eq(&self, other: &Tensor<R, U>, epsilon: f64, max_ulps: u32) -> bool {
        self.untyped.ulps_eq(&other.untyped, epsilon, max_ulps)
    }
}
