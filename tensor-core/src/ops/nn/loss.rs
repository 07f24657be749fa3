//! The losses over classes, and what all losses share.

use super::{check_probability, in_op_with};
use crate::{
    autograd::Arg,
    dtype::{Class, DType},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
};
use tenshape_macros::on_demand;

/// What becomes of the losses of single elements.
///
/// ```
/// use tenshape::{nn::Reduction, prelude::*};
///
/// let (x, target) = (tensor![1.0, 2.0].into_dyn(), zeros![2].into_dyn());
/// assert_eq!(x.mse_loss_using(&target, Reduction::None)?.to_vec::<f32>()?, [1.0, 4.0]);
/// assert_eq!(x.mse_loss_using(&target, Reduction::Sum)?.item::<f32>()?, 5.0);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// They are kept apart.
    None,
    /// They are averaged.
    #[default]
    Mean,
    /// They are added up.
    Sum,
}

#[on_demand(unoptimized)]
impl Reduction {
    pub(super) fn of(self, losses: DynTensor) -> Result<DynTensor> {
        match self {
            Self::None => Ok(losses),
            Self::Mean => losses.mean(),
            Self::Sum => losses.sum(),
        }
    }
}

/// The options of a loss over classes. They start as PyTorch's defaults.
///
/// ```
/// use tenshape::{nn::LossOptions, prelude::*};
///
/// let (logits, labels) = (tensor![[0.0, 0.0], [9.0, 0.0]].into_dyn(), tensor![0, 1].into_dyn());
/// let loss = logits.cross_entropy_using(&labels, None, LossOptions::new().ignore_index(1))?;
/// assert_eq!(loss.item::<f32>()?, 2_f32.ln());
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct LossOptions {
    pub(super) reduction: Reduction,
    pub(super) ignore_index: i64,
    pub(super) label_smoothing: f64,
}

#[on_demand(unoptimized)]
impl Default for LossOptions {
    fn default() -> Self {
        Self { reduction: Reduction::Mean, ignore_index: -100, label_smoothing: 0.0 }
    }
}

#[on_demand(unoptimized)]
impl LossOptions {
    /// The mean over all labels other than -100, with no smoothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// What becomes of the losses of single labels.
    pub fn reduction(self, reduction: Reduction) -> Self {
        Self { reduction, ..self }
    }

    /// The label that adds nothing to the loss, and does not count towards its mean.
    pub fn ignore_index(self, ignore_index: i64) -> Self {
        Self { ignore_index, ..self }
    }

    /// Spreads this fraction of each target evenly over all classes.
    pub fn label_smoothing(self, label_smoothing: f64) -> Self {
        Self { label_smoothing, ..self }
    }
}

#[on_demand(unoptimized)]
impl DynTensor {
    /// As [`cross_entropy`](Self::cross_entropy) with labels, from the logarithms of probabilities.
    pub fn nll_loss(&self, target: &Self) -> Result<Self> {
        self.nll_loss_using(target, None, LossOptions::new())
    }

    /// As [`nll_loss`](Self::nll_loss), with a weight for each class and with options.
    pub fn nll_loss_using(&self, target: &Self, weight: Option<&Self>, options: LossOptions) -> Result<Self> {
        in_op_with("nll_loss", &[Some(self), Some(target), weight], || {
            let (dim, weight) = (self.class_dim(target, weight, options)?, weight.map(Self::widened).transpose()?);
            self.widened()?.label_loss(dim, target, weight, options)?.into_dtype(self.dtype())
        })
    }

    /// The mean cross-entropy of the sigmoids of these logits, against probabilities of the same shape.
    pub fn binary_cross_entropy_with_logits(&self, target: &Self) -> Result<Self> {
        self.binary_cross_entropy_with_logits_using(target, None, None, Reduction::Mean)
    }

    /// As [`binary_cross_entropy_with_logits`](Self::binary_cross_entropy_with_logits), with a `weight` on each loss
    /// and a `pos_weight` on its positive part. Both broadcast.
    pub fn binary_cross_entropy_with_logits_using(
        &self,
        target: &Self,
        weight: Option<&Self>,
        pos_weight: Option<&Self>,
        reduction: Reduction,
    ) -> Result<Self> {
        /// From here on, `log(1 + exp(x))` rounds to `x` even in `f64`.
        const LINEAR_FROM: f64 = 40.0;
        in_op_with("binary_cross_entropy_with_logits", &[Some(self), Some(target), weight, pos_weight], || {
            Class::Float.check(self.dtype())?;
            self.check_parameter("target", Some(target), self.size())?;
            for factor in [weight, pos_weight].into_iter().flatten() {
                self.check_compatible(factor)?;
                Arg::Borrowed(factor).check_fits(self.size())?;
            }
            let (mut x, target, weight) = (self.widened()?, target.widened()?, weight.map(Self::widened).transpose()?);
            if let Some(weight) = &weight {
                // The gradient of `softplus` is NaN there, even where none arrives.
                x = x.masked_fill(&x.isnan()?.logical_and(weight.eq(0)?)?, 0)?;
            }
            // A term for each class, so that one of probability 0 adds nothing even if the logit is infinite.
            let positive = target.alias().weighted(pos_weight.map(Self::widened).transpose()?.as_ref())?;
            let of_negative = x.softplus(1, LINEAR_FROM)?.mul_or_zero((1.0 - target)?)?;
            let of_positive = (-x.softplus(-1, LINEAR_FROM)?)?.mul_or_zero(positive)?;
            let losses = (of_negative + of_positive)?.weighted(weight.as_ref())?;
            Ok(reduction.of(losses)?.into_dtype(self.dtype())?.with_grad_fn("BinaryCrossEntropyWithLogitsBackward0"))
        })
    }

    /// Checks what all losses over classes share. Gives the dim of the classes.
    pub(super) fn class_dim(&self, target: &Self, weight: Option<&Self>, options: LossOptions) -> Result<isize> {
        Class::Float.check(self.dtype())?;
        self.check_same_device(target)?;
        check_probability("label smoothing", options.label_smoothing)?;
        ensure!(self.ndim() > 0, Shape, "the input needs a dim of classes");
        let dim = usize::from(self.ndim() > 1);
        self.check_parameter("weight", weight, &self.size()[dim..=dim])?;
        Ok(dim as isize)
    }

    /// Checks the shape and dtype of labels for the classes along `dim`, and gives them in the shape of the losses.
    pub(super) fn shaped_labels(&self, dim: isize, target: &Self) -> Result<Self> {
        let mut sizes = self.sizes();
        sizes.remove(dim as usize);
        let fits = target.size() == sizes.as_slice() || (self.ndim() == 1 && target.size() == [1]);
        ensure!(fits, Shape, "the labels must have shape {:?}, not {:?}", sizes.as_slice(), target.size());
        Class::Numeric.check(target.dtype())?;
        target.reshape_to(sizes)?.into_dtype(target.dtype().sum())
    }

    /// Checks that each of these labels is a class or `ignore_index`. Returns whether it is certain that none is
    /// ignored, which is usual, and saves masking.
    pub(super) fn check_labels(&self, classes: usize, ignore_index: i64) -> Result<bool> {
        if self.is_in_range_without_sync(classes)? {
            return Ok(!(0..classes as i64).contains(&ignore_index));
        }
        if self.dtype() != DType::I64 || !self.array.is_known_below_except(classes, ignore_index) {
            drop(self.ne(ignore_index)?.where_cond(self, 0)?.checked_positions(classes, "label", "classes")?);
        }
        Ok(false)
    }

    /// The loss of these log-probabilities against labels.
    fn label_loss(&self, dim: isize, target: &Self, weight: Option<Self>, options: LossOptions) -> Result<Self> {
        let (target, classes) = (self.shaped_labels(dim, target)?, self.size()[dim as usize]);
        let (sizes, all_count) = (target.sizes(), target.check_labels(classes, options.ignore_index)?);
        let is_counted = if all_count { None } else { Some(target.ne(options.ignore_index)?) };
        let counted = |x: Self| if let Some(is_counted) = &is_counted { is_counted.where_cond(x, 0) } else { Ok(x) };
        let labels = if all_count || target.is_in_range_without_sync(classes)? { target } else { counted(target)? };
        let label_weights =
            weight.as_ref().map(|weight| weight.gather_unchecked(0, &labels.flatten(0, -1)?)?.reshape_to(sizes));
        let label_weights = label_weights.transpose()?;

        // Masking comes before weighting, so that an ignored label gets no gradient even when all are ignored.
        let picked = self.gather_unchecked(dim as usize, &labels.unsqueeze(dim)?)?.squeeze(dim)?;
        let mut losses = counted((-picked)?)?.weighted(label_weights.as_ref())?;
        if options.label_smoothing > 0.0 {
            let all = counted(self.weighted_classes(dim, weight)?.sum_dim(dim)?)?;
            losses = losses
                .mul_or_zero(1.0 - options.label_smoothing)?
                .sub_scaled(all, options.label_smoothing / classes as f64)?;
        }
        let loss = match (options.reduction, label_weights, &is_counted) {
            (Reduction::Mean, Some(weights), _) => (losses.sum()? / counted(weights)?.sum()?)?,
            (Reduction::Mean, None, Some(is_counted)) => (losses.sum()? / is_counted.sum()?.to_dtype(self.dtype())?)?,
            (reduction, ..) => reduction.of(losses)?,
        };
        Ok(loss.with_grad_fn("NllLossBackward0"))
    }

    /// What has the weight 0 adds no loss, even if it is infinite.
    pub(super) fn weighted(self, weight: Option<&Self>) -> Result<Self> {
        match weight {
            Some(weight) => self.mul_or_zero(weight),
            None => Ok(self),
        }
    }

    pub(super) fn weighted_classes(&self, dim: isize, weight: Option<Self>) -> Result<Self> {
        self.alias()
            .weighted(weight.map(|weight| weight.view_along_axis(dim as usize, self.ndim())).transpose()?.as_ref())
    }
}
