//! A stack of recurrent layers, with untyped parameters.

use super::cell::Cell;
use crate::{
    DType, DynTensor, Result,
    dyn_tensor::in_op,
    error::ensure,
    nn::{
        Dropout,
        default_init::Init,
        part::{Found, Item, ItemMut, Part, Walker},
    },
};

/// The parameters of one layer, in PyTorch's order. Each name is followed by `_l` and the layer's number.
const NAMES: [&str; 4] = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"];

#[derive(Clone, Debug)]
pub(super) struct Stack {
    pub(super) cell: Cell,
    /// For each layer, the parameters of [`NAMES`]: all four, or the weights alone.
    layers: Vec<Vec<DynTensor>>,
    pub(super) dropout: Dropout,
}

impl Stack {
    pub(super) fn new(cell: Cell, inputs: usize, hidden: usize, layers: usize, dtype: DType) -> Result<Self> {
        in_op(cell.layer(), &[], || {
            ensure!(hidden > 0 && layers > 0, Value, "the hidden size and the number of layers must be above 0");
            let (rows, init) = (hidden.saturating_mul(cell.gates()), Init::for_fan_in(hidden));
            let layer = |number| {
                let inputs = if number == 0 { inputs } else { hidden };
                let shapes: [&[usize]; 4] = [&[rows, inputs], &[rows, hidden], &[rows], &[rows]];
                shapes.into_iter().map(|sizes| init.untyped(sizes, dtype)).collect()
            };
            Ok(Self { cell, layers: (0..layers).map(layer).collect::<Result<_>>()?, dropout: Dropout::new(0.0) })
        })
    }

    pub(super) fn remove_biases(&mut self) {
        self.layers.iter_mut().for_each(|layer| layer.truncate(2));
    }

    /// Returns the last layer's output at each step of `x`, and the final state. If `start` is `None`, it is zeros.
    pub(super) fn run<const N: usize>(
        &self,
        x: &DynTensor,
        start: Option<[&DynTensor; N]>,
    ) -> Result<(DynTensor, [DynTensor; N])> {
        let operands = Vec::from_iter([x].into_iter().chain(start.into_iter().flatten()));
        in_op(self.cell.layer(), &operands, || {
            let (inputs, hidden) = (self.layers[0][0].size()[1], self.layers[0][1].size()[1]);
            ensure!(x.size()[2] == inputs, Shape, "the layer takes {inputs} features");
            ensure!(x.size()[1] > 0, Shape, "the sequence has no steps");
            let sizes = [self.layers.len(), x.size()[0], hidden];
            let has_right_shape = start.iter().flatten().all(|tensor| tensor.size() == sizes);
            ensure!(has_right_shape, Shape, "the state must have shape {sizes:?}: layers, batch and hidden size");
            let zeros = x.new_zeros(&sizes)?;
            let start = start.unwrap_or([&zeros; N]);

            let (mut sequence, mut ends) = (x.alias(), [const { Vec::new() }; N]);
            for (number, layer) in (0..).zip(&self.layers) {
                if number > 0 {
                    sequence = sequence.dropout(self.dropout.p(), self.dropout.is_training())?;
                }
                let mut state = start.iter().map(|tensor| tensor.select(0, number)).collect::<Result<Vec<_>>>()?;
                sequence = self.run_layer(layer, &sequence, &mut state)?;
                ends.iter_mut().zip(state).for_each(|(end, tensor)| end.push(tensor));
            }
            let ends = ends.iter().map(|end| DynTensor::stack(end, 0)).collect::<Result<Vec<_>>>()?;
            Ok((sequence, ends.try_into().expect("one for each part")))
        })
    }

    fn run_layer(&self, parameters: &[DynTensor], sequence: &DynTensor, state: &mut [DynTensor]) -> Result<DynTensor> {
        let mut outputs = Vec::new();
        // The input projections do not depend on the state, so one matrix product computes them for all steps.
        for input in sequence.linear(&parameters[0], parameters.get(2))?.unbind(1)? {
            let hidden = state[0].linear(&parameters[1], parameters.get(3))?;
            self.cell.step(state, &input, &hidden)?;
            outputs.push(state[0].alias());
        }
        DynTensor::stack(&outputs, 1)
    }
}

impl Part for Stack {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        for (number, layer) in self.layers.iter().enumerate() {
            for (name, parameter) in NAMES.iter().zip(layer) {
                walker.within(format_args!("{name}_l{number}"), |walker| walker.found(Found::Parameter(parameter)));
            }
        }
        self.dropout.walk(walker);
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        for (number, layer) in self.layers.iter_mut().enumerate() {
            for (name, parameter) in NAMES.iter().zip(layer) {
                walker.within(format_args!("{name}_l{number}"), |walker| walker.found_parameter(parameter));
            }
        }
        self.dropout.walk_mut(walker);
    }
}
