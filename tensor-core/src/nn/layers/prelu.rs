//! The activation whose slopes learn.

use tenshape_macros::brief_bounds;

use crate::{
    Dim, Float, Shape, Tensor,
    nn::{Module, default_init::Init},
    shape::{Fixed, Slopes},
};

/// A leaky ReLU that learns its slope: one for all elements, or one for each of `C` channels.
///
/// ```
/// use tenshape::{nn::PRelu, prelude::*};
///
/// assert_eq!(PRelu::new(dim![1]).forward(&tensor![-4.0, 2.0]), tensor![-1.0, 2.0]);
/// assert_eq!(PRelu::new(dim![2]).init(0.5).forward(&tensor![[-4.0, 2.0]]), tensor![[-2.0, 2.0]]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
#[doc(alias = "PReLU")]
pub struct PRelu<C: Dim = Fixed<1>, T: Float = f32> {
    /// The slopes for negative elements.
    pub weight: Tensor<(C,), T>,
}

#[brief_bounds]
impl<C: Dim, T: Float> PRelu<C, T> {
    /// A layer whose slopes start at 0.25.
    #[track_caller]
    pub fn new(num_parameters: C) -> Self {
        Self { weight: Init::Constant(0.25).parameter((num_parameters,)) }
    }

    /// Starts the slopes at `slope` instead.
    #[must_use]
    #[track_caller]
    pub fn init(self, slope: f64) -> Self {
        Self { weight: Init::Constant(slope).parameter(self.weight.shape()) }
    }

    /// Takes `[batch, C, ..]`, or with one slope, any shape.
    #[track_caller]
    pub fn forward<S: Shape + Slopes<(C,)>>(&self, x: &Tensor<S, T>) -> Tensor<S, T> {
        x.prelu(&self.weight)
    }
}
