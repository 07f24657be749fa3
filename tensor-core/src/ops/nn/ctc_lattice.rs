//! The sum over all the paths that spell a target, for connectionist temporal classification.

use crate::{
    autograd::{Arg, Op, Saver, Sink, WithAux, backward_by_replay, expect_tensors, is_grad_enabled},
    device::{CtcLattice, Offer, fast_path},
    dtype::{DType, Scalar},
    dyn_tensor::DynTensor,
    error::Result,
};
use tenshape_macros::on_demand;

/// The logarithm of a probability of 0.
const IMPOSSIBLE: f64 = f64::NEG_INFINITY;

/// The inputs are the arrays of a [`CtcLattice`], and the result is each sample's loss. An infinite one has no gradient.
/// A kernel's auxiliary output is the forward sums, in whatever form its gradient kernel takes them.
pub(super) struct NegativeLogLikelihood;

#[on_demand]
impl Op<WithAux> for NegativeLogLikelihood {
    fn grad_fn_name(&self) -> &'static str {
        "CtcLossBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer<WithAux> {
        let lattice = lattice_of(expect_tensors(inputs))?;
        Ok(fast_path!(lattice.emissions.device(), ctc(&lattice))?.map(|[losses, alphas]| (losses, Some(alphas))))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<WithAux> {
        Ok((losses(expect_tensors(inputs))?.array, None))
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        (0..3).for_each(|input| saver.save_input(input));
        saver.save_results();
        saver.save_aux();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        if let [emissions, classes, lengths, losses, alphas] = saved
            && !is_grad_enabled()
        {
            let (lattice, g) = (lattice_of([emissions, classes, lengths])?, g.array.contiguous()?);
            if let Some(gradient) = fast_path!(g.device(), ctc_gradient(&lattice, [&losses.array, &alphas.array], &g))?
            {
                return sink.accumulate(0, DynTensor::untracked(gradient));
            }
        }
        backward_by_replay(&saved[..3], &|x| Ok(vec![losses([&x[0], &x[1], &x[2]])?]), &[Some(g)], sink)
    }
}

#[on_demand]
fn lattice_of([emissions, classes, lengths]: [&DynTensor; 3]) -> Result<CtcLattice> {
    let (emissions, classes) = (emissions.array.contiguous()?, classes.array.contiguous()?);
    Ok(CtcLattice { emissions, classes, lengths: lengths.array.contiguous()? })
}

/// The forward algorithm, a time step at a time.
#[on_demand]
fn losses([emissions, classes, lengths]: [&DynTensor; 3]) -> Result<DynTensor> {
    let (steps, states) = (lengths.narrow(1, 0, 1)?, lengths.narrow(1, 1, 1)?);
    let state = DynTensor::arange(0, classes.size()[1] as i64, 1, DType::I64, classes.device())?;
    let shifted =
        |x: &DynTensor, by: isize, fill: Scalar| x.constant_pad_nd(&[by, 0], fill)?.narrow(1, 0, state.numel());
    let can_skip = classes.ne(shifted(classes, 2, 0.into())?)?;
    let reaching = |alphas: &DynTensor| {
        let skipping = can_skip.where_cond(shifted(alphas, 2, IMPOSSIBLE.into())?, IMPOSSIBLE)?;
        log_sum_exp(&DynTensor::stack(&[alphas.alias(), shifted(alphas, 1, IMPOSSIBLE.into())?, skipping], 0)?)
    };

    let mut alphas = emissions.new_zeros(classes.size())?.masked_fill(&state.gt(0)?, IMPOSSIBLE)?;
    for (time, emission) in (0_i64..).zip(emissions.unbind(0)?) {
        let is_running = steps.gt(time)?;
        let emission = is_running.logical_and(state.lt(&states)?)?.where_cond(emission, 0)?;
        alphas = is_running.where_cond((reaching(&alphas)? + emission)?, &alphas)?;
    }
    // The last state is a blank, so a path can reach it from just the two states in which it may end.
    reaching(&alphas)?.gather_unchecked(1, &(states - 1)?)?.squeeze(1)?.neg()
}

/// Over the first dim. Where all the terms are -∞, derivatives of every order are 0, and not NaN.
#[on_demand]
fn log_sum_exp(terms: &DynTensor) -> Result<DynTensor> {
    let is_impossible = terms.eq(IMPOSSIBLE)?.all_dim(0)?;
    let largest = terms.detach().amax_dim(0)?.masked_fill(&is_impossible, 0)?;
    let sum = (terms - &largest)?.exp()?.sum_dim(0)?.masked_fill(&is_impossible, 1)?;
    (sum.log()? + largest)?.masked_fill(&is_impossible, IMPOSSIBLE)
}
