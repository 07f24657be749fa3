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

    /// The results, and then the auxiliary output if there is one.
    fn into_arrays(self) -> Vec<Array>;

    fn from_arrays(arrays: Vec<Array>) -> Self;

    /// The results, which join the graph, and the auxiliary output, which does not.
    fn results_and_aux(tensors: &mut Self::Tensors) -> (&mut [DynTensor], Option<&DynTensor>);

    /// `None` if there is nothing to pass on.
    fn unpack_gradients(of_results: Gradients) -> Option<Self::Gradients>;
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
    fn into_arrays(self) -> Vec<Array> {
        vec![self]
    }

    #[inline]
    fn from_arrays(mut arrays: Vec<Array>) -> Self {
        arrays.swap_remove(0)
    }

    #[inline]
    fn results_and_aux(result: &mut DynTensor) -> (&mut [DynTensor], Option<&DynTensor>) {
        (std::slice::from_mut(result), None)
    }

    #[inline]
    fn unpack_gradients(mut of_results: Gradients) -> Option<DynTensor> {
        of_results[0].take()
    }
}

/// One result, and perhaps an auxiliary output that has no gradient, such as the statistics of a norm.
pub(crate) type WithAux = (Array, Option<Array>);

impl Outputs for WithAux {
    type Tensors = (DynTensor, Option<DynTensor>);
    type Gradients = DynTensor;

    fn into_tensors(self) -> Self::Tensors {
        (DynTensor::untracked(self.0), self.1.map(DynTensor::untracked))
    }

    #[inline]
    fn into_arrays(self) -> Vec<Array> {
        match self {
            (result, Some(aux)) => vec![result, aux],
            (result, None) => vec![result],
        }
    }

    #[inline]
    fn from_arrays(mut arrays: Vec<Array>) -> Self {
        (arrays.swap_remove(0), arrays.pop())
    }

    fn results_and_aux((result, aux): &mut Self::Tensors) -> (&mut [DynTensor], Option<&DynTensor>) {
        (std::slice::from_mut(result), aux.as_ref())
    }

    fn unpack_gradients(of_results: Gradients) -> Option<DynTensor> {
        Array::unpack_gradients(of_results)
    }
}

/// Any number of results. One that nothing used has no gradient.
impl Outputs for SmallVec<[Array; 4]> {
    type Tensors = SmallVec<[DynTensor; 4]>;
    type Gradients = Gradients;

    fn into_tensors(self) -> Self::Tensors {
        self.into_iter().map(DynTensor::untracked).collect()
    }

    #[inline]
    fn into_arrays(self) -> Vec<Array> {
        self.into_vec()
    }

    #[inline]
    fn from_arrays(arrays: Vec<Array>) -> Self {
        Self::from_vec(arrays)
    }

    fn results_and_aux(results: &mut Self::Tensors) -> (&mut [DynTensor], Option<&DynTensor>) {
        (results, None)
    }

    fn unpack_gradients(of_results: Gradients) -> Option<Gradients> {
        Some(of_results)
    }
}
