//! The inputs of an op.

use crate::{device::Input, dtype::Scalar, dyn_tensor::DynTensor};

/// One input of an op. It is `pub` because a sealed trait's signature names it.
pub enum Arg<'a> {
    Borrowed(&'a DynTensor),
    /// The op may overwrite this tensor, once nothing can fail any more.
    Donated(&'a mut DynTensor),
    Number(Scalar),
}

impl<'a> Arg<'a> {
    /// An optional input. The number `absent` stands for a missing one, as 0 does for a bias.
    pub(crate) fn optional(tensor: Option<&'a DynTensor>, absent: i64) -> Self {
        tensor.map_or(Self::Number(absent.into()), Self::Borrowed)
    }

    #[inline]
    pub(crate) fn tensor(&self) -> Option<&DynTensor> {
        match self {
            Self::Borrowed(tensor) => Some(tensor),
            Self::Donated(tensor) => Some(tensor),
            Self::Number(_) => None,
        }
    }

    #[inline]
    pub(crate) fn is_batched(&self) -> bool {
        self.tensor().is_some_and(|tensor| tensor.array.is_batched())
    }

    #[inline]
    pub(crate) fn number(&self) -> Option<Scalar> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    #[inline]
    pub(crate) fn input(&self) -> Input<'_> {
        match self {
            Self::Borrowed(tensor) => Input::Array(&tensor.array),
            Self::Donated(tensor) => Input::Array(&tensor.array),
            Self::Number(number) => Input::Scalar(*number),
        }
    }

    /// The tensor of an input that must be donated.
    #[inline]
    pub(crate) fn donated(&mut self) -> &mut DynTensor {
        let Self::Donated(tensor) = self else { unreachable!("the caller donates this input") };
        tensor
    }
}

/// The first `N` inputs, which must be tensors.
#[inline]
pub(crate) fn expect_tensors<'a, const N: usize>(inputs: &'a [Arg<'_>]) -> [&'a DynTensor; N] {
    std::array::from_fn(|input| inputs[input].tensor().expect("this input is a tensor"))
}
