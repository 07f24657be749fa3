//! A stack of recurrent layers, with untyped parameters.

use super::{cell::Operands, fused, packing::Packing};
use crate::{
    DType, DynTensor, Result,
    device::{Cell, Recurrence},
    dyn_tensor::in_op,
    error::ensure,
    nn::{
        Dropout,
        default_init::Init,
        part::{Found, Item, ItemMut, Part, Walker},
    },
};
use tenshape_macros::on_demand;

/// The parameters of one direction of one layer, in PyTorch's order.
const NAMES: [&str; 4] = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"];

/// What a type of layer fixes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kind {
    pub(super) name: &'static str,
    pub(super) cell: Cell,
    pub(super) directions: usize,
}

#[on_demand]
impl Kind {
    /// What follows the names of the parameters of the pass `number`.
    fn suffix(self, number: usize) -> String {
        format!("_l{}{}", number / self.directions, if number % self.directions == 1 { "_reverse" } else { "" })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Stack {
    pub(super) kind: Kind,
    /// For each direction of each layer, the parameters of [`NAMES`]: all four, or the weights alone.
    passes: Vec<Vec<DynTensor>>,
    pub(super) dropout: Dropout,
}

#[on_demand]
impl Stack {
    pub(super) fn new(kind: Kind, inputs: usize, hidden: usize, layers: usize, dtype: DType) -> Result<Self> {
        in_op(kind.name, &[], || {
            ensure!(hidden > 0 && layers > 0, Value, "the hidden size and the number of layers must be above 0");
            let (rows, init) = (hidden.saturating_mul(kind.cell.gates()), Init::for_fan_in(hidden));
            let pass = |number| {
                let inputs = if number < kind.directions { inputs } else { hidden.saturating_mul(kind.directions) };
                let shapes: [&[usize]; 4] = [&[rows, inputs], &[rows, hidden], &[rows], &[rows]];
                shapes.into_iter().map(|sizes| init.untyped(sizes, dtype)).collect()
            };
            let passes = (0..layers.saturating_mul(kind.directions)).map(pass).collect::<Result<_>>()?;
            Ok(Self { kind, passes, dropout: Dropout::new(0.0) })
        })
    }

    pub(super) fn remove_biases(&mut self) {
        self.passes.iter_mut().for_each(|pass| pass.truncate(2));
    }

    /// Returns the last layer's output at each step of `x`, and the final state. If `start` is empty, it is zeros.
    pub(super) fn run(
        &self,
        x: &DynTensor,
        lengths: Option<&[usize]>,
        start: &[&DynTensor],
    ) -> Result<(DynTensor, Vec<DynTensor>)> {
        let Kind { name, cell, directions } = self.kind;
        in_op(name, &[&[x], start].concat(), || {
            let (inputs, hidden) = (self.passes[0][0].size()[1], self.passes[0][1].size()[1]);
            ensure!(x.size()[2] == inputs, Shape, "the layer takes {inputs} features");
            let packing = Packing::new([x.size()[0], x.size()[1]], lengths, x.device())?;
            let start = self.sorted_state(x, [self.passes.len(), x.size()[0], hidden], start, &packing)?;

            let (mut sequence, mut ends) = (packing.pack(x)?, [Vec::new(), Vec::new()]);
            for first in (0..self.passes.len()).step_by(directions) {
                if first > 0 && self.dropout.is_training() && self.dropout.p() > 0.0 {
                    // Each element gets the draw of its place in the padded batch, whatever the lengths are.
                    sequence = packing.pack(&packing.unpack(&sequence)?.dropout(self.dropout.p(), true)?)?;
                }
                let mut outputs = Vec::new();
                for number in first..first + directions {
                    let state =
                        start.iter().map(|part| part.select(0, number.cast_signed())).collect::<Result<Vec<_>>>()?;
                    let recurrence = Recurrence { cell, starts: packing.starts.clone(), is_reversed: number > first };
                    let operands = Operands { x: &sequence, state: &state, parameters: &self.passes[number] };
                    let mut results = fused::run(recurrence, operands)?;
                    outputs.push(results.remove(0));
                    ends.iter_mut().zip(results).for_each(|(end, part)| end.push(part));
                }
                sequence = if directions == 1 { outputs.remove(0) } else { DynTensor::cat(&outputs, 1)? };
            }
            let end = ends[..start.len()].iter().map(|end| packing.unsort(DynTensor::stack(end, 0)?));
            Ok((packing.unpack(&sequence)?, end.collect::<Result<_>>()?))
        })
    }

    /// Checks that the initial state has these `sizes`, and puts it in the order of the packed sequences.
    fn sorted_state(
        &self,
        x: &DynTensor,
        sizes: [usize; 3],
        start: &[&DynTensor],
        packing: &Packing,
    ) -> Result<Vec<DynTensor>> {
        let layers = if self.kind.directions == 1 { "layers" } else { "layers times 2" };
        let mut state = Vec::new();
        for part in 0..self.kind.cell.states() {
            let Some(part) = start.get(part) else {
                state.push(x.new_zeros(&sizes)?);
                continue;
            };
            ensure!(
                part.size() == sizes,
                Shape,
                "the state must have shape {sizes:?}: {layers}, batch and hidden size"
            );
            x.check_compatible(part)?;
            state.push(packing.sort(part)?);
        }
        Ok(state)
    }
}

#[on_demand]
impl Part for Stack {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        for (number, pass) in self.passes.iter().enumerate() {
            let suffix = self.kind.suffix(number);
            for (name, parameter) in NAMES.iter().zip(pass) {
                walker.within(format_args!("{name}{suffix}"), |walker| walker.found(Found::Parameter(parameter)));
            }
        }
        self.dropout.walk(walker);
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        for (number, pass) in self.passes.iter_mut().enumerate() {
            let suffix = self.kind.suffix(number);
            for (name, parameter) in NAMES.iter().zip(pass) {
                walker.within(format_args!("{name}{suffix}"), |walker| walker.found_parameter(parameter));
            }
        }
        self.dropout.walk_mut(walker);
    }
}
