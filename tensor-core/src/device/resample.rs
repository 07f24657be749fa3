//! What the kernels of `interpolate` are told: for each axis that changes, a banded matrix to multiply it by.

use super::{Array, Device};
use crate::{
    dtype::DType,
    error::{Result, try_with_capacity},
    layout::Sizes,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// Makes each output along `axis` a weighted sum of a span of adjacent inputs, which may be empty. Neither end of the
/// span moves back from one output to the next, so the transpose is a band too.
pub(crate) struct Band {
    pub(crate) axis: usize,
    pub(crate) inputs: usize,
    /// The first input of each output.
    pub(crate) firsts: Vec<usize>,
    /// Output `i` has the weights at `offsets[i]..offsets[i + 1]`.
    pub(crate) offsets: Vec<usize>,
    pub(crate) weights: Vec<f64>,
}

#[on_demand]
impl Band {
    /// A band with no outputs yet, and with room for so many outputs and weights.
    pub(crate) fn with_capacity(axis: usize, inputs: usize, outputs: usize, weights: usize) -> Result<Self> {
        let (firsts, mut offsets) = (try_with_capacity(outputs)?, try_with_capacity(outputs + 1)?);
        offsets.push(0);
        Ok(Self { axis, inputs, firsts, offsets, weights: try_with_capacity(weights)? })
    }

    /// Adds an output that reads from `first` on, with the weights that were pushed since the one before.
    #[inline]
    pub(crate) fn end_output(&mut self, first: usize) {
        self.firsts.push(first);
        self.offsets.push(self.weights.len());
    }

    #[inline]
    pub(crate) fn outputs(&self) -> usize {
        self.firsts.len()
    }

    /// The inputs that `output` reads.
    #[inline]
    pub(crate) fn span(&self, output: usize) -> Range<usize> {
        self.firsts[output]..self.firsts[output] + self.offsets[output + 1] - self.offsets[output]
    }

    /// A range of inputs that has all that `outputs` read. For all the outputs, it is all the inputs.
    pub(crate) fn reach(&self, outputs: &Range<usize>) -> Range<usize> {
        if outputs.len() == self.outputs() {
            0..self.inputs
        } else {
            self.firsts[outputs.start]..self.span(outputs.end - 1).end
        }
    }

    fn shrinks(&self) -> bool {
        self.outputs() < self.inputs
    }

    pub(crate) fn transposed(&self) -> Result<Self> {
        let mut transposed = Self::with_capacity(self.axis, self.outputs(), self.inputs, self.weights.len())?;
        let mut first = 0;
        for input in 0..self.inputs {
            while first < self.outputs() && self.span(first).end <= input {
                first += 1;
            }
            let mut output = first;
            while output < self.outputs() && self.firsts[output] <= input {
                transposed.weights.push(self.weights[self.offsets[output] + input - self.firsts[output]]);
                output += 1;
            }
            transposed.end_output(first);
        }
        Ok(transposed)
    }

    /// The weights as a vector for a kernel.
    pub(crate) fn weights_as(&self, dtype: DType, device: Device) -> Result<Array> {
        Array::from_slice(&self.weights, Sizes::from_iter([self.weights.len()]))?.cast(dtype)?.to(device)
    }

    /// The order in which to apply `bands`. Those that shrink come first, so that no array on the way is larger than
    /// both the input and the result. Those that grow come in reverse if `grows_last_axis_first`.
    pub(crate) fn order(bands: &[Self], grows_last_axis_first: bool) -> Sizes {
        let mut order = Sizes::new();
        let mut shrinking = 0;
        for (position, band) in bands.iter().enumerate() {
            order.insert(if band.shrinks() || grows_last_axis_first { shrinking } else { position }, position);
            shrinking += usize::from(band.shrinks());
        }
        order
    }
}
