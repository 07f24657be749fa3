//! The loss of connectionist temporal classification.

use tenshape_macros::brief_bounds;

use super::loss::reduced;
use crate::{
    Element, Float,
    ops::nn::{CtcOptions, Reduction},
    shape::{Shape, Transcribe},
    tensor::{IndexElement, Tensor, shape_check::check_operands},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// The mean loss of connectionist temporal classification (CTC), which trains a model to spell a target without
    /// being told which time step gives which label. Each sample's loss is first divided by the length of its target.
    ///
    /// These are log-probabilities `[time, batch, classes]`, as in PyTorch, so transpose a layer's output. Class 0 is
    /// the blank. The `targets` are `[batch, longest]` with any padding, or a vector of one after another. They may stay
    /// on the CPU, which spares a GPU the wait for their check.
    ///
    /// The gradient is the true derivative, where PyTorch's assumes that `log_softmax` came before. Through that op the
    /// two are the same. A sample whose loss is infinite adds nothing to the gradient.
    ///
    /// ```
    /// # use tenshape::{nn::CtcOptions, prelude::*};
    /// // Of the four paths through two steps and two classes, three spell the label 1.
    /// let (log_probs, targets) = (zeros![2, 1, 2].log_softmax::<2>(), tensor![[1]]);
    /// assert!((log_probs.ctc_loss(&targets, &[2], &[1]).item() + 0.75_f32.ln()).abs() < 1e-6);
    /// let _: Tensor<shape![1]> = log_probs.ctc_loss_unreduced(&targets, &[2], &[1], CtcOptions::new());
    /// ```
    #[doc(alias = "CTCLoss")]
    #[track_caller]
    pub fn ctc_loss<R: Shape, U: Element + IndexElement>(
        &self,
        targets: &Tensor<R, U>,
        input_lengths: &[usize],
        target_lengths: &[usize],
    ) -> Tensor<(), T>
    where
        S: Transcribe<R>,
        T: Float,
    {
        self.ctc_loss_using(targets, input_lengths, target_lengths, CtcOptions::new())
    }

    /// [`ctc_loss`](Self::ctc_loss), with options. The reduction must be the mean or the sum.
    #[track_caller]
    pub fn ctc_loss_using<R: Shape, U: Element + IndexElement>(
        &self,
        targets: &Tensor<R, U>,
        input_lengths: &[usize],
        target_lengths: &[usize],
        options: CtcOptions,
    ) -> Tensor<(), T>
    where
        S: Transcribe<R>,
        T: Float,
    {
        check_operands!(check_names("ctc_loss", S: self.size(), R: targets.size()));
        reduced("ctc_loss", self.untyped.ctc_loss_using(&targets.untyped, input_lengths, target_lengths, options))
    }

    /// The losses that [`ctc_loss_using`](Self::ctc_loss_using) reduces, ignoring the reduction in `options`.
    #[track_caller]
    pub fn ctc_loss_unreduced<R: Shape, U: Element + IndexElement, Out: Shape>(
        &self,
        targets: &Tensor<R, U>,
        input_lengths: &[usize],
        target_lengths: &[usize],
        options: CtcOptions,
    ) -> Tensor<Out, T>
    where
        S: Transcribe<R, Out = Out>,
        T: Float,
    {
        check_operands!(check_names("ctc_loss", S: self.size(), R: targets.size()));
        let options = options.reduction(Reduction::None);
        Tensor::from_op(self.untyped.ctc_loss_using(&targets.untyped, input_lengths, target_lengths, options))
    }
}
