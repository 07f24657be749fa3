//! Saves memory by computing an activation again in the backward pass.
//!
//! In `linear(gelu(x))`, GELU saves `x` and the product saves GELU's result. In a transformer each of those is a quarter
//! of all that is saved. So the product shares `x`, and its backward pass applies the formula again, which costs about 1% of
//! a step.

use super::{graph::Edge, saved::Origin};
use crate::{
    device::{Array, Device, Formula, Input},
    error::Result,
    layout::Layout,
};

/// A smaller result saves too little to be worth a second pass.
const MIN_BYTES: usize = 4 << 20;
/// How many nodes are searched for the activation. Those in between can only be reshapes.
const MAX_DISTANCE: usize = 4;

/// Whether an elementwise op on `argument` alone may be computed again.
///
/// A kernel that fuses the activation rounds halves only once, so their bits would differ. On a GPU the extra pass over
/// memory would cost more than it does here.
#[inline]
pub(super) fn is_worthwhile(argument: &Array) -> bool {
    let (dtype, layout) = (argument.dtype(), argument.layout());
    layout.numel() >= MIN_BYTES / dtype.itemsize()
        && dtype == dtype.compute()
        && argument.device() == Device::Cpu
        && layout.is_contiguous()
        && !argument.is_batched()
}

/// If `result` still holds what a nearby node computed from its one argument: that argument, in the shape of `result`,
/// and the formula.
#[cold]
pub(super) fn find_argument(result: &Array, sequence: u64, mut edge: &Edge) -> Option<(Array, &'static Formula)> {
    for _ in 0..MAX_DISTANCE {
        if edge.node.sequence == sequence {
            let (argument, Origin::Argument(formula)) = edge.node.saved.as_ref()?.peek()? else { return None };
            return Some((argument.reshape(*result.sizes()).ok()?, formula));
        }
        edge = edge.node.inputs.first()?.as_ref()?;
    }
    None
}

pub(super) fn recompute(argument: &Array, formula: &Formula) -> Result<Array> {
    let (dtype, device) = (argument.dtype(), argument.device());
    // SAFETY: the array is new, and `map` writes every element.
    unsafe {
        let result = Array::uninit(Layout::contiguous(*argument.sizes()), dtype, device)?;
        device.backend().map(formula, dtype, &[Input::Array(argument)], &result)?;
        Ok(result)
    }
}
