//! A formula whose shapes and dtypes are known to fit.

use super::Few;
use crate::{
    device::{Formula, Operands},
    dtype::{DType, Scalar},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::Sizes,
    ops::{
        Arg,
        elementwise::{TableEntry, gradient::replay},
    },
};
use smallvec::{SmallVec, smallvec};
use tenshape_macros::on_demand;

pub(super) type PerNode<T> = SmallVec<[T; 32]>;

/// Values, each of which may use earlier ones.
#[derive(Clone)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    /// False if some op must look at the elements of a value before it runs, or if a value is complex.
    pub(super) can_fuse: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) operands: Operands,
    /// That of the operands, or of an input itself.
    pub(super) dtype: DType,
    pub(super) sizes: Sizes,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// By its position among the tensors.
    Input(usize),
    Number(Scalar),
    Entry(&'static TableEntry),
    Gradient(&'static Formula),
}

#[on_demand(unoptimized)]
impl Node {
    pub(super) fn input(position: usize, tensor: &DynTensor) -> Self {
        Self { kind: Kind::Input(position), operands: Operands::new(), dtype: tensor.dtype(), sizes: tensor.sizes() }
    }

    pub(super) fn of_number(number: Scalar) -> Self {
        let dtype = match number {
            Scalar::Float(_) => DType::F64,
            Scalar::Complex(_) => DType::ComplexF64,
            _ => number.default_dtype(),
        };
        Self { kind: Kind::Number(number), operands: Operands::new(), dtype, sizes: Sizes::new() }
    }

    pub(super) fn number(&self) -> Option<Scalar> {
        if let Kind::Number(number) = self.kind { Some(number) } else { None }
    }

    pub(super) fn result_dtype(&self) -> DType {
        match self.kind {
            Kind::Entry(op) if op.yields_bool => DType::Bool,
            Kind::Entry(op) if op.yields_real => self.dtype.to_real(),
            _ => self.dtype,
        }
    }
}

#[on_demand(unoptimized)]
impl Graph {
    pub(super) fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The dtype and sizes of a node that must not be a plain number.
    pub(super) fn tensor_at(&self, node: usize) -> Result<(DType, Sizes)> {
        let node = &self.nodes[node];
        ensure!(node.number().is_none(), Value, "the result depends on no tensor");
        Ok((node.result_dtype(), node.sizes))
    }

    /// For each node, whether one of `roots` needs it.
    pub(super) fn needed_by(&self, roots: impl Iterator<Item = usize>) -> PerNode<bool> {
        let mut is_needed: PerNode<bool> = smallvec![false; self.nodes.len()];
        roots.for_each(|root| is_needed[root] = true);
        for (position, node) in self.nodes.iter().enumerate().rev() {
            if is_needed[position] {
                node.operands.iter().for_each(|&operand| is_needed[operand] = true);
            }
        }
        is_needed
    }

    /// Computes `roots` with one ordinary op after another, each of which records its own gradient. A result may
    /// have yet to be broadcast.
    pub(super) fn run_unfused(&self, inputs: &[&DynTensor], roots: &[usize]) -> Result<Few<DynTensor>> {
        let device = inputs[0].device();
        let mut values: Vec<Option<DynTensor>> = Vec::with_capacity(self.nodes.len());
        for (node, is_needed) in self.nodes.iter().zip(self.needed_by(roots.iter().copied())) {
            let arg = |&operand: &usize| match self.nodes[operand].number() {
                Some(number) => Arg::Number(number),
                None => Arg::Borrowed(values[operand].as_ref().expect("an operand comes first")),
            };
            let args = || node.operands.iter().map(arg).collect::<Few<_>>();
            values.push(match node.kind {
                _ if !is_needed => None,
                Kind::Number(_) => None,
                Kind::Input(position) => Some(inputs[position].snapshot()),
                Kind::Entry(op) => Some(op.apply(&mut args())?),
                Kind::Gradient(formula) => {
                    Some(replay(formula, &args(), node.dtype.compute(), device)?.to_dtype(node.dtype)?)
                }
            });
        }
        Ok(roots.iter().map(|&root| values[root].as_ref().expect("a root is a tensor").alias()).collect())
    }
}
