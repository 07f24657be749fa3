//! A checked formula as an op.

use super::{Closing, Few, graph::Graph, lowering::Output};
use crate::{
    autograd::{Arg, Gradients, Op, Saver, Sink, apply, is_grad_enabled, no_gradient},
    device::Array,
    dtype::DType,
    dyn_tensor::DynTensor,
    error::Result,
    layout::Sizes,
};

/// One value of a formula, or its sum or mean. The inputs are the formula's tensors.
pub(super) struct Fused {
    pub(super) graph: Graph,
    pub(super) root: usize,
    pub(super) closing: Closing,
    /// That of the result.
    dtype: DType,
    /// For each input, whether a gradient can flow to it. It is empty if nothing is being recorded.
    is_reached: Few<bool>,
}

impl Fused {
    pub(super) fn run(
        graph: Graph,
        inputs: &[&DynTensor],
        root: usize,
        dtype: DType,
        closing: Closing,
    ) -> Result<DynTensor> {
        let is_recorded = is_grad_enabled() && inputs.iter().any(|input| input.requires_grad());
        let is_reached = if is_recorded { graph.differentiable_inputs(root, inputs.len()) } else { Few::new() };
        let mut inputs: Few<Arg<'_>> = inputs.iter().copied().map(Arg::Borrowed).collect();
        apply(Self { graph, root, closing, dtype, is_reached }, &mut inputs)
    }
}

impl Op for Fused {
    fn grad_fn(&self) -> &'static str {
        "FusedBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let Self { root, dtype, .. } = *self;
        let sizes = &self.graph.nodes[root].sizes;
        let output = match self.closing {
            Closing::Keep => Output::new(root, dtype, *sizes),
            Closing::Sum => Output::new(root, dtype, Sizes::new()),
            Closing::Mean => Output::mean(root, dtype, sizes.iter().product()),
        };
        Ok(self
            .graph
            .run_fused(&inputs.iter().filter_map(Arg::tensor).collect::<Few<_>>(), sizes, &[output])?
            .remove(0))
    }

    fn is_differentiable(&self, input: usize) -> bool {
        self.is_reached.get(input) == Some(&true)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        (0..saver.inputs.len()).for_each(|input| saver.save_input(input));
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        self.give_gradients(g, saved, sink)
    }
}

/// The new values of several donated inputs of one shape, from one kernel. It is used when nothing is recorded.
pub(super) struct FusedUpdate {
    pub(super) graph: Graph,
    /// Each input to update, and the node of its new value.
    pub(super) targets: Few<(usize, usize)>,
}

impl Op<Few<Array>> for FusedUpdate {
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Few<Array>> {
        let mut outputs = Few::new();
        for &(target, root) in &self.targets {
            let array = &mut inputs[target].donated().array;
            let mut output = Output::new(root, array.dtype(), *array.sizes());
            output.reused = array.is_writable().then(|| array.clone());
            outputs.push(output);
        }
        self.graph.run_fused(&inputs.iter().filter_map(Arg::tensor).collect::<Few<_>>(), &outputs[0].sizes, &outputs)
    }

    no_gradient!(Gradients);
}
