//! A recurrent layer as one op, where the device has a kernel for it.

use std::mem;

use smallvec::SmallVec;

use super::cell::Operands;
use crate::{
    DynTensor, Result,
    autograd::{Arg, Gradients, Op, Saver, Sink, apply, backward_by_replay, is_grad_enabled, would_record},
    device::{Array, Cell, Recurrence, RecurrentGradients, RecurrentOperands, RecurrentResults, fast_path},
};
use tenshape_macros::on_demand;

type Results = SmallVec<[Array; 4]>;

/// Returns the packed outputs and then the final state.
///
/// The kernel is asked before anything is recorded. So if it declines, the ops of the default make their own graph, and
/// the backward pass need not run them again.
#[on_demand]
pub(super) fn run(
    recurrence: Recurrence,
    operands @ Operands { x, state, parameters }: Operands<'_>,
) -> Result<Vec<DynTensor>> {
    let inputs = Vec::from_iter([x].into_iter().chain(state).chain(parameters));
    let (mut gates, keeps_history) = (operands.project()?, would_record(inputs.iter().copied()));
    if inputs.iter().any(|input| input.array.is_batched()) {
        return operands.unroll(&recurrence, &gates);
    }
    let for_kernel = RecurrentOperands {
        weight: &parameters[1].array,
        bias: parameters.get(3).map(|bias| &bias.array),
        state: &Vec::from_iter(state.iter().map(|part| part.array.clone())),
        keeps_history,
    };
    let offer = fast_path!(x.device(), recurrence(&recurrence, &mut gates.array, &for_kernel))?;
    let Some(RecurrentResults { output, state: end, history }) = offer else {
        return operands.unroll(&recurrence, &gates);
    };
    let mut results = Results::new();
    for result in [output].iter().chain(&end) {
        results.push(result.cast(x.dtype())?);
    }
    let count = results.len();
    results.push(gates.array.clone());
    results.extend(history);
    let op = Fused { recurrence, inputs: inputs.len(), results };
    let mut results = apply(op, &mut Vec::from_iter(inputs.into_iter().map(Arg::Borrowed)))?.into_vec();
    results.truncate(count);
    Ok(results)
}

/// Records what a kernel has computed. The inputs are those of [`Operands`], in order. The results are the outputs and
/// the final state, and then for the backward pass the gates and the history.
struct Fused {
    recurrence: Recurrence,
    /// How many there are.
    inputs: usize,
    results: Results,
}

#[on_demand]
impl Fused {
    fn operands<'a>(&self, inputs: &'a [DynTensor]) -> Operands<'a> {
        let (state, parameters) = inputs[1..self.inputs].split_at(self.recurrence.cell.states());
        Operands { x: &inputs[0], state, parameters }
    }

    /// Returns whether a kernel gave the gradients.
    fn fast_backward(&self, g: &Gradients, saved: &mut [DynTensor], sink: &mut Sink<'_>) -> Result<bool> {
        let (inputs, results) = saved.split_at_mut(self.inputs);
        let Operands { x, state, parameters } = self.operands(inputs);
        let [visible @ .., gates, previous, rest] = results else { unreachable!("the history is saved") };
        let mut incoming = Vec::new();
        for (result, g) in visible.iter().zip(g) {
            incoming.push(if let Some(g) = g { g.array.clone() } else { result.new_zeros(result.size())?.array });
        }
        let (output, of_state) = incoming.split_first_mut().expect("there is an output");
        let operands = RecurrentGradients {
            weight: &parameters[1].array,
            history: [&previous.array, &rest.array],
            output,
            state: of_state,
            wants_state: (1..=state.len()).any(|part| sink.wants(part)),
        };
        let offer = fast_path!(x.device(), recurrence_gradients(&self.recurrence, &mut gates.array, operands))?;
        let Some(of_hidden) = offer else { return Ok(false) };

        let rounded = |array: &Array| array.cast(x.dtype()).map(DynTensor::untracked);
        let (of_input, are_same) = (rounded(&gates.array)?, self.recurrence.cell != Cell::Gru);
        let of_hidden = if are_same { of_input.alias() } else { rounded(&of_hidden)? };
        sink.accumulate_with(0, || of_input.matmul(&parameters[0]))?;
        for (part, gradient) in of_state.iter().enumerate() {
            sink.accumulate_with(1 + part, || rounded(gradient))?;
        }
        let [weight_ih, weight_hh, bias_ih, bias_hh] = [1, 2, 3, 4].map(|number| state.len() + number);
        sink.accumulate_with(weight_ih, || of_input.t()?.matmul(x))?;
        sink.accumulate_with(weight_hh, || of_hidden.t()?.matmul(&rounded(&previous.array)?))?;
        if bias_hh < self.inputs && (sink.wants(bias_ih) || sink.wants(bias_hh)) {
            let sum = of_input.sum_dim(0)?;
            sink.accumulate_with(bias_hh, || if are_same { Ok(sum.alias()) } else { of_hidden.sum_dim(0) })?;
            sink.accumulate(bias_ih, sum)?;
        }
        Ok(true)
    }
}

#[on_demand]
impl Op<Results> for Fused {
    fn grad_fn_name(&self) -> &'static str {
        "RnnBackward0"
    }

    fn forward(&mut self, _: &mut [Arg<'_>]) -> Result<Results> {
        Ok(mem::take(&mut self.results))
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        (0..self.inputs).for_each(|input| saver.save_input(input));
        saver.save_results();
    }

    fn backward_in_place(&self, g: Gradients, saved: &mut [DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        // A kernel records nothing, so a pass that will be differentiated again takes the default.
        if !is_grad_enabled() && self.fast_backward(&g, saved, sink)? { Ok(()) } else { self.backward(g, saved, sink) }
    }

    fn backward(&self, g: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let forward = |inputs: &[DynTensor]| {
            let operands = self.operands(inputs);
            operands.unroll(&self.recurrence, &operands.project()?)
        };
        backward_by_replay(&saved[..self.inputs], &forward, &g, sink)
    }
}
