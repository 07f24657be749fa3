//! Turns a graph into a kernel, and runs it.

use super::{
    Few,
    graph::{Graph, Kind, PerNode},
};
use crate::{
    device::{Action, Array, Epilogue, FusedKernel, FusedValue, Input},
    dtype::DType,
    dyn_tensor::DynTensor,
    error::Result,
    layout::{Layout, Sizes},
};
use smallvec::smallvec;
use tenshape_macros::on_demand;

/// A node whose values are wanted. They are added up if `sizes` are smaller than the kernel's.
pub(super) struct Output {
    node: usize,
    epilogue: Epilogue,
    pub(super) sizes: Sizes,
    /// Where to write them: a dense array of the kernel's sizes, which only the inputs share.
    pub(super) reused: Option<Array>,
}

#[on_demand(unoptimized)]
impl Output {
    pub(super) fn new(node: usize, dtype: DType, sizes: Sizes) -> Self {
        Self { node, epilogue: Epilogue::total(dtype), sizes, reused: None }
    }

    /// The mean of all `count` values of a node.
    pub(super) fn mean(node: usize, dtype: DType, count: usize) -> Self {
        Self { node, epilogue: Epilogue { dtype, divisor: count }, sizes: Sizes::new(), reused: None }
    }
}

#[on_demand(unoptimized)]
impl Graph {
    /// Computes `outputs` in one pass over the shape `sizes`, and records nothing.
    pub(super) fn run_fused(&self, inputs: &[&DynTensor], sizes: &Sizes, outputs: &[Output]) -> Result<Few<Array>> {
        let device = inputs[0].device();
        let mut layouts = inputs.iter().map(|input| input.array.layout());
        let widest = layouts.find(|layout| layout.sizes() == sizes && layout.is_dense());
        let order = widest.map_or_else(|| Layout::contiguous(*sizes), Layout::packed);
        if order.numel() == 0 {
            return outputs.iter().map(|out| out.epilogue.empty_result(0, out.sizes, device)).collect();
        }

        let mut lowering = Lowering::new(self, inputs, outputs);
        let is_stored = |output: &Output| output.sizes.iter().product::<usize>() == order.numel();
        let (mut stored, mut sums, mut epilogues) = (Few::new(), Few::new(), Few::new());
        for output in outputs {
            if is_stored(output) {
                // SAFETY: the kernel writes every element.
                let fresh = || unsafe { Array::uninit(order, output.epilogue.dtype, device) };
                stored.push((lowering.as_computed(output.node), output.reused.clone().map_or_else(fresh, Ok)?));
            } else {
                sums.push((lowering.value(output.node, output.epilogue.dtype.accumulator()), output.sizes));
                epilogues.push(output.epilogue);
            }
        }
        let stores: Few<(usize, &Array)> = stored.iter().map(|(value, array)| (*value, array)).collect();
        let kernel = FusedKernel { order: &order, steps: &lowering.steps, stores: &stores, sums: &sums };
        // SAFETY: each array that is stored to is new, or is reused and so read only in its own layout.
        let mut summed = unsafe { device.backend().fuse(&kernel, &epilogues)? }.into_iter();

        let mut stored = stored.iter();
        let result = |output: &Output| match is_stored(output) {
            true => stored.next().expect("one for each").1.reshape(output.sizes),
            false => Ok(summed.next().expect("one for each")),
        };
        outputs.iter().map(result).collect()
    }
}

struct Lowering<'a> {
    graph: &'a Graph,
    inputs: &'a [&'a DynTensor],
    steps: Vec<FusedValue<'a>>,
    /// The step that holds each node, once there is one.
    values: PerNode<Option<usize>>,
}

#[on_demand(unoptimized)]
impl<'a> Lowering<'a> {
    /// Starts with a step for each formula that `outputs` need.
    fn new(graph: &'a Graph, inputs: &'a [&'a DynTensor], outputs: &[Output]) -> Self {
        let count = graph.nodes.len();
        let mut lowering = Self { graph, inputs, steps: Vec::with_capacity(count), values: smallvec![None; count] };
        let is_needed = graph.needed_by(outputs.iter().map(|output| output.node));
        for (position, node) in graph.nodes.iter().enumerate().filter(|&(position, _)| is_needed[position]) {
            let (formula, yields_bool) = match node.kind {
                Kind::Input(_) | Kind::Number(_) => continue,
                Kind::Entry(op) => (&op.formula, op.yields_bool),
                Kind::Gradient(formula) => (formula, false),
            };
            let compute = node.dtype.compute();
            let operands = node.operands.iter().map(|&operand| lowering.value(operand, compute)).collect();
            let mut value = lowering.push(Action::Apply(formula, operands), compute);
            // As bytes, true and true add up to 2.
            if node.dtype == DType::Bool && !yields_bool {
                value = lowering.push(Action::Convert(value), DType::Bool);
            }
            lowering.values[position] = Some(value);
        }
        lowering
    }

    fn push(&mut self, action: Action<'a>, dtype: DType) -> usize {
        self.steps.push(FusedValue { action, dtype });
        self.steps.len() - 1
    }

    /// A step that holds `node` as `dtype`. A comparison stays in the type of its operands until another is needed.
    fn value(&mut self, node: usize, dtype: DType) -> usize {
        let input = match (self.values[node], self.graph.nodes[node].kind) {
            (Some(value), _) if self.steps[value].dtype == dtype => return value,
            (_, Kind::Input(position)) => Input::Array(&self.inputs[position].array),
            (_, Kind::Number(number)) => Input::Scalar(number),
            (value, _) => return self.push(Action::Convert(value.expect("an operand comes first")), dtype),
        };
        let value = self.push(Action::Read(input), dtype);
        *self.values[node].insert(value)
    }

    fn as_computed(&mut self, node: usize) -> usize {
        self.values[node].unwrap_or_else(|| self.value(node, self.graph.nodes[node].dtype.compute()))
    }
}
