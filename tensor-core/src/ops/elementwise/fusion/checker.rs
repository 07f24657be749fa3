//! Puts each step of a formula through the checks and rules of its op, without computing it.

use super::{
    Few, Step,
    graph::{Graph, Kind, Node, PerNode},
};
use crate::{
    device::{Device, Operands},
    dtype::{DType, Scalar, with_any_element},
    dyn_tensor::DynTensor,
    error::{Error, Result, ensure},
    layout::{Layout, Sizes, broadcast_into},
    ops::{
        Arg,
        elementwise::{TableEntry, name_op, table},
    },
};
use tenshape_macros::on_demand;

pub(super) struct Checker<'a> {
    graph: Graph,
    inputs: &'a [&'a DynTensor],
    /// A tensor of each dtype that a computed value has, to show the checks in that value's place.
    stand_ins: Few<DynTensor>,
}

#[on_demand(unoptimized)]
impl<'a> Checker<'a> {
    /// `inputs` are the tensors among `args`. Returns the graph, and its node for each value of the formula.
    pub(super) fn check(
        args: &[Arg<'_>],
        inputs: &'a [&'a DynTensor],
        steps: &[Step<'_>],
    ) -> Result<(Graph, PerNode<usize>)> {
        let on_one_device = inputs.iter().try_for_each(|input| inputs[0].check_same_device(input));
        on_one_device.map_err(|error| name_op(error, "fuse", args))?;
        let can_fuse = !inputs.iter().any(|input| input.dtype().is_complex());
        let graph = Graph { nodes: Vec::with_capacity(args.len() + 2 * steps.len()), can_fuse };
        let mut checker = Self { graph, inputs, stand_ins: Few::new() };
        let (mut nodes, mut positions) = (PerNode::new(), 0..);
        for arg in args {
            nodes.push(checker.graph.push(match arg.tensor() {
                Some(tensor) => Node::input(positions.next().expect("an endless range"), tensor),
                None => Node::of_number(arg.number().expect("not a tensor")),
            }));
        }
        for step in steps {
            nodes.push(match *step {
                Step::Apply(op, values) => {
                    let operands: Operands = values.iter().map(|&value| nodes[value]).collect();
                    checker.apply(op, operands).map_err(|error| checker.name_op(error, op.name, &operands))?
                }
                Step::Assign { target, value } => {
                    let operands @ [target, value] = [nodes[target], nodes[value]];
                    checker.assign(target, value).map_err(|error| checker.name_op(error, "fuse", &operands))?
                }
            });
        }
        Ok((checker.graph, nodes))
    }

    fn apply(&mut self, op: &'static TableEntry, operands: Operands) -> Result<usize> {
        let nodes = &self.graph.nodes;
        let is_where = std::ptr::eq(op, &table::Where);
        if is_where {
            let dtype = nodes[operands[0]].result_dtype();
            ensure!(dtype == DType::Bool, DType, "a mask must be bool, not {dtype}; make one with `ne(0)`");
        }
        if operands.iter().all(|&operand| nodes[operand].number().is_some()) {
            let number = fold(op, &operands.iter().map(|&operand| nodes[operand]).collect::<Few<_>>())?;
            return Ok(self.graph.push(Node::of_number(number)));
        }
        let mut sizes = Sizes::new();
        operands.iter().try_for_each(|&operand| broadcast_into(&mut sizes, &nodes[operand].sizes))?;
        let node = self.resolve(op, operands, sizes)?;
        // A condition that is a plain `bool` leaves nothing to compute, if its choice has the result's shape.
        if let Some(condition) = self.graph.nodes[operands[0]].number().filter(|_| is_where) {
            let chosen = operands[if condition.to() { 1 } else { 2 }];
            if self.graph.tensor_at(chosen).is_ok_and(|(_, own)| own == sizes) {
                return Ok(chosen);
            }
        }
        Ok(self.graph.push(node))
    }

    /// The node for `op`, or for the op that its rule picks.
    fn resolve(&mut self, op: &'static TableEntry, mut operands: Operands, sizes: Sizes) -> Result<Node> {
        let mut has_stand_ins = false;
        for &operand in &operands {
            if let Kind::Entry(_) = self.graph.nodes[operand].kind {
                self.provide_stand_in(self.graph.nodes[operand].result_dtype())?;
                has_stand_ins = true;
            }
        }
        let arg = |node: &Node| match node.kind {
            Kind::Number(number) => Arg::Number(number),
            Kind::Input(position) if self.inputs[position].dtype() == node.dtype => {
                Arg::Borrowed(self.inputs[position])
            }
            _ => Arg::Borrowed(self.stand_ins.iter().find(|x| x.dtype() == node.result_dtype()).expect("provided")),
        };
        let mut args: Few<Arg<'_>> = operands.iter().map(|&operand| arg(&self.graph.nodes[operand])).collect();
        let (refined, dtype, _) = op.resolve(&mut args)?;
        self.graph.can_fuse &= !dtype.is_complex();
        // Only for integers does a rule look at elements, as it must to refuse a divisor of 0.
        let op = if op.refine.is_some() && has_stand_ins && !dtype.is_floating_point() {
            self.graph.can_fuse = false;
            op
        } else {
            refined
        };
        operands.truncate(op.arity);
        for (operand, arg) in operands.iter_mut().zip(&args) {
            if let Some(number) = arg.number().filter(|&number| Some(number) != self.graph.nodes[*operand].number()) {
                *operand = self.graph.push(Node::of_number(number));
            }
        }
        Ok(Node { kind: Kind::Entry(op), operands, dtype, sizes })
    }

    fn provide_stand_in(&mut self, dtype: DType) -> Result<()> {
        if self.stand_ins.iter().all(|tensor| tensor.dtype() != dtype) {
            self.stand_ins.push(match self.inputs.iter().find(|input| input.dtype() == dtype) {
                Some(input) if dtype.is_floating_point() => DynTensor::untracked(input.array.clone()),
                // It has no elements for a rule to refuse.
                _ => DynTensor::zeros(&[0], dtype, self.inputs[0].device())?,
            });
        }
        Ok(())
    }

    /// `value` with the shape and dtype of `target`: that is what choosing it over the target gives.
    fn assign(&mut self, target: usize, value: usize) -> Result<usize> {
        let [own, wanted] = [value, target].map(|node| self.graph.nodes[node].sizes);
        let fits = Layout::contiguous(own).stretches_to(&wanted);
        ensure!(fits, Shape, "shape {:?} does not broadcast to the target's {:?}", &own[..], &wanted[..]);
        let always = self.graph.push(Node::of_number(true.into()));
        self.apply(&table::Where, [always, value, target].into_iter().collect())
    }

    #[cold]
    fn name_op(&self, error: Error, name: &'static str, operands: &[usize]) -> Error {
        let describe = |node: &Node| match node.number() {
            Some(number) => number.to_string(),
            None => format!("{} {:?}", node.result_dtype(), &node.sizes[..]),
        };
        error.in_op(name, operands.iter().map(|&operand| describe(&self.graph.nodes[operand])))
    }
}

/// Computes an op of plain numbers once, in `f64` or `i64`.
#[on_demand(unoptimized)]
fn fold(op: &'static TableEntry, operands: &[Node]) -> Result<Scalar> {
    let numbers: Few<Scalar> = operands.iter().filter_map(Node::number).collect();
    let (&last, others) = numbers.split_last().expect("an op has operands");
    let dtypes = operands.iter().map(|node| node.dtype);
    let widest = dtypes.max_by_key(|dtype| (dtype.is_differentiable(), dtype.itemsize())).expect("an op has operands");
    // An op takes its dtype from a tensor. The last operand is never a mask.
    let last = DynTensor::full(&[], last, widest, Device::Cpu)?;
    let mut args: Few<Arg<'_>> = others.iter().copied().map(Arg::Number).chain([Arg::Borrowed(&last)]).collect();
    let result = op.apply(&mut args)?;
    with_any_element!(result.dtype(), T => result.item::<T>().map(Into::into))
}
