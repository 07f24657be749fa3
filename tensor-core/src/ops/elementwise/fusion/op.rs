//! A checked formula as an op.

use super::{Few, FinalReduction, graph::Graph, lowering::Output};
use crate::{
    autograd::{Arg, Batch, Gradients, Op, Saver, Sink, apply, expect_tensors, no_gradient, would_record},
    device::{Array, Offer},
    dtype::DType,
    dyn_tensor::DynTensor,
    error::Result,
    layout::Sizes,
};
use tenshape_macros::on_demand;

/// One value of a formula, or its sum or mean. The inputs are the formula's tensors.
pub(super) struct Fused {
    pub(super) graph: Graph,
    pub(super) root: usize,
    pub(super) reduction: FinalReduction,
    /// That of the result.
    dtype: DType,
    /// For each input, whether a gradient can flow to it. It is empty if nothing is being recorded.
    is_reached: Few<bool>,
    /// The result, if a [`FusedUpdate`] has computed it already.
    value: Option<Array>,
}

#[on_demand(unoptimized)]
impl Fused {
    pub(super) fn new(graph: Graph, root: usize, dtype: DType, reduction: FinalReduction) -> Self {
        Self { graph, root, reduction, dtype, is_reached: Few::new(), value: None }
    }

    pub(super) fn computed(self, value: DynTensor) -> Self {
        Self { value: Some(value.array), ..self }
    }

    pub(super) fn run(mut self, inputs: &[&DynTensor]) -> Result<DynTensor> {
        if would_record(inputs.iter().copied()) {
            self.is_reached = self.graph.differentiable_inputs(self.root, inputs.len());
        }
        apply(self, &mut inputs.iter().copied().map(Arg::Borrowed).collect::<Few<_>>())
    }

    #[inline]
    fn output(&self) -> Output {
        let (&Self { root, dtype, .. }, sizes) = (self, &self.graph.nodes[self.root].sizes);
        match self.reduction {
            FinalReduction::None => Output::new(root, dtype, *sizes),
            FinalReduction::Sum => Output::new(root, dtype, Sizes::new()),
            FinalReduction::Mean => Output::mean(root, dtype, sizes.iter().product()),
        }
    }

    #[inline]
    fn compute(&self, inputs: &[Arg<'_>], sizes: &Sizes, output: Output) -> Result<Array> {
        let inputs: Few<&DynTensor> = inputs.iter().filter_map(Arg::tensor).collect();
        Ok(self.graph.run_fused(&inputs, sizes, &[output])?.remove(0))
    }
}

#[on_demand(unoptimized)]
impl Op for Fused {
    fn grad_fn_name(&self) -> &'static str {
        "FusedBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        if let Some(value) = self.value.take() {
            return Ok(value);
        }
        self.compute(inputs, &self.graph.nodes[self.root].sizes, self.output())
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        if self.value.is_some() || !batch.fits(inputs) {
            return Ok(self.value.take());
        }
        let own = self.output().sizes;
        let (sizes, of_output) =
            (batch.in_front_of(&self.graph.nodes[self.root].sizes, inputs), batch.in_front_of(&own, inputs));
        let results = batch.call_with_leading(inputs, true, &mut |inputs| {
            let mut output = self.output();
            output.sizes = of_output;
            Ok(vec![self.compute(inputs, &sizes, output)?])
        })?;
        results.map(|results| results[0].reshape(own)).transpose()
    }

    fn is_differentiable(&self, input: usize) -> bool {
        self.is_reached.get(input) == Some(&true)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        (0..saver.inputs.len()).for_each(|input| saver.save_input(input));
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        self.accumulate_gradients(g, saved, sink)
    }
}

/// The new values of several inputs of one shape, from one kernel. A donated input may be overwritten with its own.
pub(super) struct FusedUpdate {
    pub(super) graph: Graph,
    /// Each input to update, and the node of its new value.
    pub(super) targets: Few<(usize, usize)>,
}

#[on_demand(unoptimized)]
impl Op<Few<Array>> for FusedUpdate {
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Few<Array>> {
        let mut outputs = Few::new();
        for &(target, root) in &self.targets {
            let [tensor] = expect_tensors(&inputs[target..]);
            let mut output = Output::new(root, tensor.dtype(), tensor.sizes());
            if let Arg::Donated(DynTensor { array, .. }) = &mut inputs[target] {
                output.reused = array.is_writable().then(|| array.clone());
            }
            outputs.push(output);
        }
        self.graph.run_fused(&inputs.iter().filter_map(Arg::tensor).collect::<Few<_>>(), &outputs[0].sizes, &outputs)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<Few<Array>> {
        // Broadcasting would give the results the rank of an input that none of them uses.
        let [target] = expect_tensors(&inputs[self.targets[0].0..]);
        let has_highest_rank = inputs.iter().filter_map(Arg::tensor).all(|x| x.ndim() <= target.ndim());
        if has_highest_rank { batch.broadcast(self, inputs) } else { Ok(None) }
    }

    no_gradient!(Gradients);
}
