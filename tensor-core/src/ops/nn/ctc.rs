//! The loss of connectionist temporal classification: its options, and the states that it makes of the targets.

use super::{Reduction, ctc_lattice::NegativeLogLikelihood};
use crate::{
    autograd::Op,
    device::Device,
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure, try_with_capacity},
    layout::checked_sizes,
};
use tenshape_macros::on_demand;

/// The options of [`ctc_loss`](crate::Tensor::ctc_loss). They start as PyTorch's defaults.
///
/// ```
/// use tenshape::{nn::CtcOptions, prelude::*};
///
/// // One time step cannot spell two labels.
/// let (log_probs, targets) = (zeros![1, 1, 3].log_softmax::<2>(), tensor![[0, 1]]);
/// let options = CtcOptions::new().blank(2);
/// assert_eq!(log_probs.ctc_loss_using(&targets, &[1], &[2], options).item(), f32::INFINITY);
/// assert_eq!(log_probs.ctc_loss_using(&targets, &[1], &[2], options.zero_infinity(true)).item(), 0.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct CtcOptions {
    blank: usize,
    reduction: Reduction,
    zero_infinity: bool,
}

#[on_demand]
impl CtcOptions {
    /// Class 0 is the blank, the reduction is the mean, and infinite losses stay.
    pub fn new() -> Self {
        Self::default()
    }

    /// The class that stands for no label.
    pub fn blank(self, blank: usize) -> Self {
        Self { blank, ..self }
    }

    /// What becomes of the samples' losses. The mean first divides each by the length of its target.
    pub fn reduction(self, reduction: Reduction) -> Self {
        Self { reduction, ..self }
    }

    /// Counts an infinite loss as 0. A loss is infinite if its input is too short for its target.
    pub fn zero_infinity(self, zero_infinity: bool) -> Self {
        Self { zero_infinity, ..self }
    }
}

#[on_demand]
impl DynTensor {
    /// The mean loss of connectionist temporal classification, for these log-probabilities of `[time, batch, classes]`
    /// or `[time, classes]`. The `targets` are `[batch, longest]` with any padding, or a vector of one after another.
    ///
    /// See [`Tensor::ctc_loss`](crate::Tensor::ctc_loss).
    pub fn ctc_loss(&self, targets: &Self, input_lengths: &[usize], target_lengths: &[usize]) -> Result<Self> {
        self.ctc_loss_using(targets, input_lengths, target_lengths, CtcOptions::new())
    }

    /// As [`ctc_loss`](Self::ctc_loss), with options.
    pub fn ctc_loss_using(
        &self,
        targets: &Self,
        input_lengths: &[usize],
        target_lengths: &[usize],
        options: CtcOptions,
    ) -> Result<Self> {
        in_op("ctc_loss", &[self, targets], || {
            Class::Float.check(self.dtype())?;
            let log_probs = if self.ndim() == 2 { self.unsqueeze(1)? } else { self.alias() };
            let mut losses = log_probs.ctc_losses(targets, input_lengths, target_lengths, options.blank)?;
            if options.zero_infinity {
                losses = losses.masked_fill(&losses.eq(f64::INFINITY)?, 0)?;
            }
            if options.reduction == Reduction::Mean {
                let divisors = Vec::from_iter(target_lengths.iter().map(|&length| length.max(1) as i64));
                let divisors = Self::from_vec(divisors, losses.size())?.to_dtype(losses.dtype())?.to(self.device())?;
                losses = (losses / divisors)?;
            }
            let losses = if self.ndim() == 2 { losses.squeeze(0)? } else { losses };
            Ok(options.reduction.of(losses)?.into_dtype(self.dtype())?.with_grad_fn("CtcLossBackward0"))
        })
    }

    /// The loss of each sample, in the dtype that `self` is computed in.
    fn ctc_losses(
        &self,
        targets: &Self,
        input_lengths: &[usize],
        target_lengths: &[usize],
        blank: usize,
    ) -> Result<Self> {
        let &[time, batch, classes] = self.size() else {
            bail!(Shape, "the log-probabilities must be `[time, batch, classes]` or `[time, classes]`")
        };
        ensure!(self.numel() > 0, Shape, "the log-probabilities are empty");
        ensure!(blank < classes, Index, "the blank {blank} is out of range for {classes} classes");
        for (role, count) in [("input", input_lengths.len()), ("target", target_lengths.len())] {
            ensure!(count == batch, Shape, "there are {count} {role} lengths for a batch of {batch}");
        }
        let mut lengths = Vec::new();
        for (&steps, &labels) in input_lengths.iter().zip(target_lengths) {
            ensure!(steps <= time, Shape, "an input length is {steps}, but there are only {time} time steps");
            let most = targets.size().last().copied().unwrap_or(0);
            ensure!(labels <= most, Shape, "a target length is {labels}, but the targets hold at most {most} labels");
            lengths.extend([steps as i64, (labels as i64).saturating_mul(2).saturating_add(1)]);
        }
        let lengths = Self::from_vec(lengths, &[batch, 2])?.to(self.device())?;
        if targets.device() != Device::Cpu {
            self.check_same_device(targets)?;
        }
        let states = targets.classes_of_states(target_lengths, classes, blank)?.to(self.device())?;
        let index = states.unsqueeze(0)?.expand_to(checked_sizes(&[time, batch, states.size()[1]])?)?;
        let emissions = self.gather_unchecked(2, &index)?.widened()?;
        Ok(NegativeLogLikelihood.apply([&emissions, &states, &lengths])?.0)
    }

    /// The [classes of the states](crate::device::CtcLattice) of these targets, padded with blanks.
    fn classes_of_states(&self, lengths: &[usize], classes: usize, blank: usize) -> Result<Self> {
        /// Stands in for a label that is the blank, so that one check of the range finds that mistake too.
        const MISPLACED_BLANK: i64 = i64::MIN;

        let (dtype, batch) = (self.dtype(), lengths.len());
        let is_integer = matches!(dtype, DType::I64 | DType::I32 | DType::U8);
        ensure!(is_integer, DType, "the targets must be integers, not {dtype}; convert with `to_dtype`");
        let total = lengths.iter().fold(0, |total: usize, &length| total.saturating_add(length));
        match *self.size() {
            [count] if count != total => {
                bail!(Shape, "the target lengths add up to {total}, but there are {count} labels")
            }
            [count, _] if count != batch => bail!(Shape, "there are {count} targets for a batch of {batch}"),
            [_] | [_, _] => {}
            _ => bail!(Shape, "the targets must be `[batch, longest]`, or a vector of one after another"),
        }

        let states = lengths.iter().fold(0, |longest, &length| length.max(longest)).saturating_mul(2).saturating_add(1);
        let count = checked_sizes(&[batch, states])?.iter().product();
        // The blank goes after the last label of all.
        let (mut positions, mut start) = (try_with_capacity(count)?, 0);
        positions.resize(count, self.numel() as i64);
        for (sample, &length) in lengths.iter().enumerate() {
            (0..length).for_each(|label| positions[sample * states + 2 * label + 1] = (start + label) as i64);
            start += self.size().get(1).unwrap_or(&length);
        }
        let labels = self.flatten(0, -1)?.to_dtype(DType::I64)?;
        let labels =
            labels.masked_fill(&labels.eq(blank as i64)?, MISPLACED_BLANK)?.constant_pad_nd(&[0, 1], blank as i64)?;
        let found = labels.gather_unchecked(0, &Self::from_vec(positions, &[count])?.to(self.device())?)?;
        match found.find_out_of_range(classes)? {
            None => found.reshape_to(checked_sizes(&[batch, states])?),
            Some(MISPLACED_BLANK) => bail!(Value, "a target holds the blank, {blank}, which can be no label"),
            Some(label) => {
                bail!(Index, "label {label} is out of range for {classes} classes; each must be in 0..{classes}")
            }
        }
    }
}
