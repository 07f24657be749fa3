//! Presents the operands of softmax and cross-entropy to kernels as `[outer, length, inner]`, with no copy if possible.
//!
//! A line is the `length` elements that share a position in `outer` and in `inner`. The array is contiguous, except
//! that if `inner` is 1, each line may be followed by a little padding, as the rows of a matrix product can be.

use super::{Array, CrossEntropyOperands, Input, Offer};
use crate::{
    error::Result,
    layout::{Layout, Sizes},
};
use tenshape_macros::on_demand;

/// The most elements between two lines. Results get the same padding, so more would waste memory.
const MAX_PADDING: usize = 64;

#[on_demand(unoptimized)]
impl Array {
    /// The distance between two positions of `outer`, in an array of lines.
    pub(super) fn pitch(&self) -> usize {
        if self.sizes()[0] == 1 { self.numel() } else { self.layout().strides()[0] as usize }
    }

    /// Allocates an array with this one's dtype, sizes and strides. This one must be dense, or an array of lines.
    ///
    /// # Safety
    /// As for [`uninit`](Self::uninit).
    pub(super) unsafe fn uninit_like(&self) -> Result<Self> {
        // SAFETY: the caller's promise, and no view reaches the padding.
        let uninit = |layout| unsafe { Self::uninit(layout, self.dtype(), self.device()) };
        if self.layout().is_dense() {
            return uninit(self.layout().packed());
        }
        let padded = uninit(Layout::contiguous(Sizes::from_iter([self.sizes()[0], self.pitch(), 1])))?;
        Ok(padded.view(|layout| layout.narrow(1, 0, self.sizes()[1], 1)))
    }

    /// As [`uninit_like`](Self::uninit_like), but returns this very buffer if nothing else holds it.
    ///
    /// # Safety
    /// Every element of the result must be written, and not before the same element of `self` is last read.
    pub(super) unsafe fn reuse_or_uninit_like(&mut self) -> Result<Self> {
        // SAFETY: the caller's promise.
        if self.is_unshared() && !self.is_small_part() { Ok(self.clone()) } else { unsafe { self.uninit_like() } }
    }

    /// Returns this array with the strides of `model`, which has the same sizes and dtype. It copies only if needed.
    pub(super) fn with_strides_of(&self, model: &Self) -> Result<Self> {
        let (own, wanted) = (self.layout().strides(), model.layout().strides());
        if (0..own.len()).all(|axis| own[axis] == wanted[axis] || self.sizes()[axis] == 1) {
            return Ok(self.clone());
        }
        // SAFETY: the array is new, and the copy writes all of it.
        unsafe {
            let out = model.uninit_like()?;
            self.device().backend().copy(Input::Array(self), &out, out.layout())?;
            Ok(out)
        }
    }
}

/// `x`, which must not be empty, as the lines along `axis`.
#[on_demand(unoptimized)]
fn lines_along(x: &Array, axis: usize) -> Result<Array> {
    let (outer, length) = (x.sizes()[..axis].iter().product(), x.sizes().get(axis).copied().unwrap_or(1));
    let lines = x.reshape(Sizes::from_iter([outer, length, x.numel() / outer / length]))?;
    let strides = lines.layout().strides();
    let padding = strides[0] - length as isize;
    let is_padded = lines.sizes()[2] == 1 && strides[1] == 1 && (1..=MAX_PADDING as isize).contains(&padding);
    if is_padded { Ok(lines) } else { lines.contiguous() }
}

#[on_demand(unoptimized)]
pub(super) fn softmax(x: &Array, axis: usize, kernel: &dyn Fn(&Array) -> Result<Array>) -> Offer {
    if x.numel() == 0 {
        return Ok(None);
    }
    kernel(&lines_along(x, axis)?)?.reshape(*x.sizes()).map(Some)
}

/// Runs a kernel that takes the gradient and the softmax, with the same strides.
#[on_demand(unoptimized)]
pub(super) fn softmax_gradient(
    g: &mut Array,
    out: &Array,
    axis: usize,
    kernel: &dyn Fn(&mut Array, &Array) -> Result<Array>,
) -> Offer {
    if out.numel() == 0 {
        return Ok(None);
    }
    let lines = lines_along(out, axis)?;
    *g = g.reshape(*lines.sizes())?.with_strides_of(&lines)?;
    kernel(g, &lines)?.reshape(*out.sizes()).map(Some)
}

/// The order of axes that puts the classes last.
#[on_demand(unoptimized)]
fn classes_last(logits: &Array) -> Sizes {
    let rank = logits.sizes().len();
    if rank == 1 { Sizes::from_iter([0]) } else { [0].into_iter().chain(2..rank).chain([1]).collect() }
}

/// `x` as `[rows, classes, 1]`.
#[on_demand(unoptimized)]
fn rows_of_classes(x: &Array) -> Result<Array> {
    lines_along(&x.view(|layout| layout.permute(&classes_last(x))), x.sizes().len() - 1)
}

#[on_demand(unoptimized)]
impl CrossEntropyOperands {
    /// Makes the labels and the weight contiguous, and gives probabilities the shape and strides of the logits' `rows`.
    fn for_rows(&self, rows: &Array) -> Result<Self> {
        let target = match self.has_labels() {
            true => self.target.contiguous()?,
            false => rows_of_classes(&self.target)?.with_strides_of(rows)?,
        };
        Ok(Self { target, weight: self.weight.as_ref().map(Array::contiguous).transpose()? })
    }
}

/// Runs a kernel that takes logits of `[rows, classes, 1]`, and returns a vector of losses and the statistics.
#[on_demand(unoptimized)]
pub(super) fn cross_entropy(
    logits: &Array,
    operands: &CrossEntropyOperands,
    kernel: &dyn Fn(&Array, &CrossEntropyOperands) -> Result<[Array; 2]>,
) -> Offer<[Array; 2]> {
    let (rows, mut sizes) = (rows_of_classes(logits)?, *logits.sizes());
    let [losses, statistics] = kernel(&rows, &operands.for_rows(&rows)?)?;
    sizes.remove(usize::from(sizes.len() > 1));
    Ok(Some([losses.reshape(sizes)?, statistics]))
}

type CrossEntropyGradientKernel<'a> = &'a dyn Fn(&mut Array, &CrossEntropyOperands, &Array) -> Result<Array>;

/// Runs a kernel that takes logits of `[rows, classes, 1]`, and `g` as a vector with any stride.
#[on_demand(unoptimized)]
pub(super) fn cross_entropy_gradient(
    logits: &mut Array,
    operands: &CrossEntropyOperands,
    g: &Array,
    kernel: CrossEntropyGradientKernel<'_>,
) -> Offer {
    let order = classes_last(logits);
    let permuted_sizes = *logits.layout().permute(&order).sizes();
    // The view replaces the array, so that it can be the only holder of the buffer.
    *logits = rows_of_classes(logits)?;
    let operands = operands.for_rows(logits)?;
    let gradient = kernel(logits, &operands, &g.reshape(Sizes::from_iter([g.numel()]))?)?;
    Ok(Some(gradient.reshape(permuted_sizes)?.view(|layout| layout.unpermute(&order))))
}
