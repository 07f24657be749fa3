//! The gradient of a fused formula: the table's gradient formulas, chained after the formula itself.
//!
//! Only the inputs are saved. Whatever else a gradient reads is computed again, which costs less than loading it.

use super::{
    Few, FinalReduction,
    graph::{Graph, Kind, Node, PerNode},
    lowering::Output,
    op::Fused,
};
use crate::{
    autograd::{Sink, would_record},
    dyn_tensor::DynTensor,
    error::Result,
    ops::elementwise::{
        gradient::{Gradient, INCOMING, OPERANDS, RESULT},
        table,
    },
};
use smallvec::smallvec;
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl Graph {
    /// For each of `count` inputs, whether a gradient can flow to it from `root`.
    pub(super) fn differentiable_inputs(&self, root: usize, count: usize) -> Few<bool> {
        let mut is_reached: PerNode<bool> = smallvec![false; self.nodes.len()];
        let mut inputs: Few<bool> = smallvec![false; count];
        is_reached[root] = true;
        for (position, node) in self.nodes.iter().enumerate().rev() {
            match node.kind {
                _ if !is_reached[position] => {}
                Kind::Input(input) => inputs[input] = true,
                _ => differentiable(node).for_each(|(operand, _)| is_reached[operand] = true),
            }
        }
        inputs
    }
}

/// The operands of a node that have gradients, and how each is found.
#[on_demand(unoptimized)]
fn differentiable(node: &Node) -> impl Iterator<Item = (usize, &'static Gradient)> {
    let gradients = if let Kind::Entry(op) = node.kind { op.gradients } else { &[] };
    node.operands.into_iter().zip(gradients)
}

#[on_demand(unoptimized)]
impl Fused {
    pub(super) fn accumulate_gradients(
        &self,
        mut incoming: DynTensor,
        saved: &[DynTensor],
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let Node { dtype, sizes, .. } = self.graph.nodes[self.root];
        // Ops can be recorded and batched, which a kernel cannot.
        let tensors = || saved.iter().chain([&incoming]);
        let needs_ops = would_record(tensors()) || tensors().any(|x| x.array.is_batched());
        if self.reduction == FinalReduction::Mean {
            // A half could not hold the quotient of a large count, and the kernel computes in `f32` anyway.
            incoming = (incoming.to_dtype(if needs_ops { dtype } else { dtype.compute() })?
                / sizes.iter().product::<usize>())?;
        }
        let inputs: Few<&DynTensor> = saved.iter().chain([&incoming]).collect();
        let mut graph = self.graph.clone();
        let seed = graph.push(Node::input(saved.len(), &incoming));
        let (wanted, roots): (Few<usize>, Few<usize>) = self.differentiate(&mut graph, seed, sink).unzip();

        if needs_ops {
            let gradients = graph.run_unfused(&inputs, &roots)?;
            return wanted
                .iter()
                .zip(gradients)
                .try_for_each(|(&input, x)| sink.accumulate(input, x.expand_to(sizes)?));
        }
        let output = |(&input, root): (&usize, usize)| Output::new(root, saved[input].dtype(), saved[input].sizes());
        let gradients = graph.run_fused(&inputs, &sizes, &wanted.iter().zip(roots).map(output).collect::<Few<_>>())?;
        wanted.iter().zip(gradients).try_for_each(|(&input, x)| sink.accumulate(input, DynTensor::untracked(x)))
    }

    /// Extends `graph` by the chain rule, from the node `seed` that is the root's gradient. Gives each input that
    /// `sink` wants and the node of its gradient, which has yet to be summed over any broadcast.
    fn differentiate(
        &self,
        graph: &mut Graph,
        seed: usize,
        sink: &Sink<'_>,
    ) -> impl Iterator<Item = (usize, usize)> + use<> {
        let nodes = &self.graph.nodes;
        let mut leads_to_input = PerNode::new();
        for node in nodes {
            leads_to_input.push(match node.kind {
                Kind::Input(input) => sink.wants(input),
                _ => differentiable(node).any(|(operand, _)| leads_to_input[operand]),
            });
        }
        let mut totals: PerNode<Option<usize>> = smallvec![None; nodes.len()];
        let mut found = Few::new();
        totals[self.root] = Some(seed);
        for (position, node) in nodes.iter().enumerate().rev() {
            let Some(incoming) = totals[position] else { continue };
            if let Kind::Input(input) = node.kind {
                found.push((input, incoming));
            }
            for (operand, gradient) in differentiable(node).filter(|&(operand, _)| leads_to_input[operand]) {
                let mut term = incoming;
                if let Gradient::Formula { reads, formula } = gradient {
                    let read = |&value: &usize| match value {
                        INCOMING => incoming,
                        RESULT => position,
                        _ => node.operands[value - OPERANDS],
                    };
                    let operands = reads.iter().map(read).collect();
                    term = graph.push(Node { kind: Kind::Gradient(formula), operands, ..*node });
                }
                if let Some(total) = totals[operand] {
                    let operands = [total, term].into_iter().collect();
                    term = graph.push(Node { kind: Kind::Entry(&table::Add), operands, ..*node });
                }
                totals[operand] = Some(term);
            }
        }
        found.into_iter()
    }
}
