//! The forms that an op's outputs can take.

use super::graph::Gradients;
use crate::{device::Array, dyn_tensor::DynTensor};
use smallvec::SmallVec;

/// What an op's forward pass returns.
pub(crate) trait Outputs: 'static {
    /// What [`apply`](super::apply) returns.
    type Tensors;
    /// What the op's `backward` receives.
    type Gradients;

    fn into_tensors(self) -> Self::Tensors;

    /// The results, which join the graph, and the by-product, which does not.
    fn split(tensors: &mut Self::Tensors) -> (&mut [DynTensor], Option<&DynTensor>);

    /// `None` if there is nothing to pass on.
    fn gradients(of_results: Gradients) -> Option<Self::Gradients>;
}

/// One result.
impl Outputs for Array {
    type Tensors = DynTensor;
    type Gradients = DynTensor;

    #[inline]
    fn into_tensors(self) -> DynTensor {
        DynTensor::untracked(self)
    }

    #[inline]
    fn split(result: &mut DynTensor) -> (&mut [DynTensor], Option<&DynTensor>) {
        (std::slice::from_mut(result), None)
    }

    #[inline]
    fn gradients(mut of_results: Gradients) -> Option<DynTensor> {
        of_results[0].take()
    }
}

/// One result, and perhaps a by-product that has no gradient, such as the statistics of a norm.
pub(crate) type WithByProduct = (Array, Option<Array>);

impl Outputs for WithByProduct {
    type Tensors = (DynTensor, Option<DynTensor>);
    type Gradients = DynTensor;

    fn into_tensors(self) -> Self::Tensors {
        (DynTensor::untracked(self.0), self.1.map(DynTensor::untracked))
    }

    fn split((result, by_product): &mut Self::Tensors) -> (&mut [DynTensor], Option<&DynTensor>) {
        (std::slice::from_mut(result), by_product.as_ref())
    }

    fn gradients(of_results: Gradients) -> Option<DynTensor> {
        Array::gradients(of_results)
    }
}

/// Any number of results. One that nothing used has no gradient.
impl Outputs for SmallVec<[Array; 4]> {
    type Tensors = SmallVec<[DynTensor; 4]>;
    type Gradients = Gradients;

    fn into_tensors(self) -> Self::Tensors {
        self.into_iter().map(DynTensor::untracked).collect()
    }

    fn split(results: &mut Self::Tensors) -> (&mut [DynTensor], Option<&DynTensor>) {
        (results, None)
    }

    fn gradients(of_results: Gradients) -> Option<Gradients> {
        Some(of_results)
    }
}
