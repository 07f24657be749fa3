//! What an op can take where PyTorch takes a tensor or a number.

use crate::{
    autograd::Arg,
    call_graph::indirectly,
    device::Input,
    dtype::Scalar,
    dyn_tensor::DynTensor,
    error::{Error, Result, ensure},
    layout::{Sizes, broadcast_into},
    profiler::{Entered, Kind, is_profiling},
};

/// A `&DynTensor`, a [`DynTensor`], or any number. An owned tensor may lend its memory to the result.
///
/// A number takes the tensor's dtype. A float beside integers is an error, since nothing is promoted, and so is
/// arithmetic of a `bool` with numbers.
///
/// ```
/// use tenshape::prelude::*;
///
/// let x = tensor![1, 2].into_dyn();
/// assert_eq!(x.add(&x)?, x.mul(2)?);
/// assert!(x.mul(0.5).is_err());
/// # Ok::<(), tenshape::Error>(())
/// ```
pub trait DynOperand: sealed::Sealed {}

impl<T: sealed::Sealed> DynOperand for T {}

pub(crate) mod sealed {
    use super::Arg;

    pub trait Sealed {
        fn arg(&mut self) -> Arg<'_>;
    }
}

impl sealed::Sealed for &DynTensor {
    #[inline]
    fn arg(&mut self) -> Arg<'_> {
        Arg::Borrowed(self)
    }
}

impl sealed::Sealed for DynTensor {
    #[inline]
    fn arg(&mut self) -> Arg<'_> {
        Arg::Donated(self)
    }
}

/// So that the typed shell can hand on an operand that it has taken apart.
impl sealed::Sealed for Arg<'_> {
    #[inline]
    fn arg(&mut self) -> Arg<'_> {
        match self {
            Self::Borrowed(tensor) => Arg::Borrowed(tensor),
            Self::Donated(tensor) => Arg::Donated(tensor),
            Self::Number(number) => Arg::Number(*number),
        }
    }
}

impl<T: Into<Scalar> + Copy> sealed::Sealed for T {
    #[inline]
    fn arg(&mut self) -> Arg<'_> {
        Arg::Number((*self).into())
    }
}

impl Arg<'_> {
    /// As a tensor to store in `target`. A number becomes one of rank 0.
    pub(crate) fn to_tensor_like(&self, target: &DynTensor) -> Result<DynTensor> {
        match (self.tensor(), self.number()) {
            (Some(tensor), _) => target.check_compatible(tensor).map(|()| tensor.alias()),
            (_, number) => DynTensor::full(&[], number.expect("not a tensor"), target.dtype(), target.device()),
        }
    }

    /// As a tensor that broadcasts to a part of `target` of these `sizes`.
    pub(super) fn to_assign_to(&self, target: &DynTensor, sizes: &[usize]) -> Result<DynTensor> {
        let mut value = self.to_tensor_like(target)?;
        // As in PyTorch, a value may have more dims than the part if the extra ones are of size 1.
        while value.ndim() > sizes.len() && value.size()[0] == 1 {
            value = value.squeeze(0)?;
        }
        Arg::Borrowed(&value).check_fits(sizes).map(|()| value)
    }

    /// Checks that it broadcasts to `sizes` without making them grow.
    #[inline]
    pub(crate) fn check_fits(&self, sizes: &[usize]) -> Result<()> {
        if let Some(tensor) = self.tensor() {
            let fits = tensor.array.layout().stretches_to(sizes);
            ensure!(fits, Shape, "shape {:?} does not broadcast to the target's {sizes:?}", tensor.size());
        }
        Ok(())
    }
}

/// The shape that the tensors among `args` broadcast to.
pub(crate) fn broadcast_sizes(args: &[Arg<'_>]) -> Result<Sizes> {
    let mut sizes = Sizes::new();
    args.iter().filter_map(Arg::tensor).try_for_each(|tensor| broadcast_into(&mut sizes, tensor.size()))?;
    Ok(sizes)
}

/// Adds the op `name` to any profile, until the result is dropped. It is for ops that call [`name_op`].
#[inline(always)]
pub(crate) fn profile_op(name: &'static str, args: &[Arg<'_>]) -> Option<Entered> {
    #[cold]
    fn entered(name: &'static str, args: &[Arg<'_>]) -> Entered {
        Entered::new(Kind::Op, name.into(), &mut args.iter().filter_map(Arg::tensor).map(|tensor| &tensor.array))
    }
    if is_profiling() { Some(entered(name, args)) } else { None }
}

/// Has `error` name the op and its arguments.
#[cold]
pub(crate) fn name_op(error: Error, name: &'static str, args: &[Arg<'_>]) -> Error {
    let describe = |arg: &Arg<'_>| match arg.input() {
        Input::Array(array) => array.to_string(),
        Input::Scalar(number) => number.to_string(),
    };
    indirectly(|| error.in_op(name, args.iter().map(describe)))
}
