//! Several elementwise formulas as one kernel.

use super::{Formula, Input};
use crate::{
    device::Array,
    dtype::DType,
    layout::{Layout, Sizes},
};

/// The positions of the values that a formula takes.
pub(crate) type Operands = tinyvec::ArrayVec<[usize; MAX_FORMULA_OPERANDS]>;

/// The most operands of a formula: those of a table entry, and a gradient.
pub(crate) const MAX_FORMULA_OPERANDS: usize = 4;

/// A fused elementwise program over a shape that is not empty. Values are numbered by their position in `steps`.
pub(crate) struct FusedKernel<'a> {
    /// The shape, and the order to visit it in. It is dense.
    pub(crate) order: &'a Layout,
    /// Each is needed by a result.
    pub(crate) steps: &'a [FusedValue<'a>],
    /// Values to convert and write to arrays of the shape, each of which is dense or a part of a dense complex array.
    pub(crate) stores: &'a [(usize, &'a Array)],
    /// Values to add up, each into a new array whose sizes broadcast to the shape.
    pub(crate) sums: &'a [(usize, Sizes)],
}

impl FusedKernel<'_> {
    /// The values that are stored or added up.
    pub(crate) fn results(&self) -> impl Iterator<Item = usize> {
        self.stores.iter().map(|store| store.0).chain(self.sums.iter().map(|sum| sum.0))
    }
}

/// One value of a [`FusedKernel`], and its type.
#[derive(Clone, Copy)]
pub(crate) struct FusedValue<'a> {
    pub(crate) action: Action<'a>,
    pub(crate) dtype: DType,
}

#[derive(Clone, Copy)]
pub(crate) enum Action<'a> {
    /// An input of any dtype, broadcast.
    Read(Input<'a>),
    /// A formula of earlier values of the same type.
    Apply(&'a Formula, Operands),
    /// An earlier value of another type.
    Convert(usize),
}

impl FusedValue<'_> {
    /// The values that it reads.
    pub(crate) fn operands(&self) -> &[usize] {
        match &self.action {
            Action::Read(_) => &[],
            Action::Apply(_, operands) => operands,
            Action::Convert(value) => std::slice::from_ref(value),
        }
    }
}
