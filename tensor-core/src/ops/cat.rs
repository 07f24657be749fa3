//! Joining tensors.

use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, apply, expect_tensors},
    device::{Array, Input, Offer, fast_path},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::{Layout, Sizes, axis, checked_sizes},
};
use std::borrow::Borrow;

impl DynTensor {
    /// Joins tensors along `dim`. Their other sizes are equal, except that a tensor of shape `[0]` is skipped.
    pub fn cat(tensors: &[impl Borrow<Self>], dim: isize) -> Result<Self> {
        let parts: Vec<&Self> = tensors.iter().map(Borrow::borrow).collect();
        in_op("cat", &parts, || cat(&parts, dim))
    }

    /// Joins tensors of one shape along a new `dim`.
    pub fn stack(tensors: &[impl Borrow<Self>], dim: isize) -> Result<Self> {
        let parts: Vec<&Self> = tensors.iter().map(Borrow::borrow).collect();
        in_op("stack", &parts, || stack(&parts, dim))
    }
}

fn cat(parts: &[&DynTensor], dim: isize) -> Result<DynTensor> {
    ensure!(!parts.is_empty(), Value, "needs at least one tensor");
    let reference = parts.iter().position(|part| !is_skipped(part.size()));
    let axis = reference.map_or(Ok(0), |reference| axis(dim, parts[reference].ndim()))?;
    let op = Cat { dim, axis, reference: reference.unwrap_or(0), lengths: Vec::new() };
    apply(op, &mut Vec::from_iter(parts.iter().copied().map(Arg::Borrowed)))
}

fn stack(parts: &[&DynTensor], dim: isize) -> Result<DynTensor> {
    if let Some(position) = parts.iter().position(|part| part.size() != parts[0].size()) {
        bail!(
            Shape,
            "tensor {position} has shape {:?}, but tensor 0 has {:?}",
            parts[position].size(),
            parts[0].size()
        );
    }
    let slices = parts.iter().map(|part| part.unsqueeze(dim)).collect::<Result<Vec<_>>>()?;
    Ok(DynTensor::cat(&slices, dim)?.with_grad_fn("StackBackward0"))
}

/// As in PyTorch, a tensor of shape `[0]` can be joined to any other.
fn is_skipped(sizes: &[usize]) -> bool {
    sizes == [0]
}

struct Cat {
    /// As the caller wrote it, for messages.
    dim: isize,
    axis: usize,
    /// The input whose shape the others must match.
    reference: usize,
    /// The size of each input along the axis. It is filled in if the op is recorded.
    lengths: Vec<usize>,
}

impl Cat {
    /// The inputs that are not skipped, and the sizes of the result.
    fn parts<'a>(&self, inputs: &'a [Arg<'_>]) -> Result<(Vec<&'a Array>, Sizes)> {
        let arrays = inputs.iter().filter_map(Arg::tensor).map(|part| &part.array);
        let parts: Vec<&Array> = arrays.filter(|part| !is_skipped(part.sizes())).collect();
        let mut sizes = expect_tensors::<1>(&inputs[self.reference..])[0].sizes();
        sizes[self.axis] = parts.iter().fold(0, |total, part| part.sizes()[self.axis].saturating_add(total));
        Ok((parts, checked_sizes(&sizes)?))
    }
}

impl Op for Cat {
    fn grad_fn_name(&self) -> &'static str {
        "CatBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let ([first], [reference]) = (expect_tensors(inputs), expect_tensors(&inputs[self.reference..]));
        let parts = || inputs.iter().filter_map(Arg::tensor);
        parts().try_for_each(|part| first.check_compatible(part))?;
        for (position, part) in parts().enumerate().filter(|(_, part)| !is_skipped(part.size())) {
            let (dim, own, wanted) = (self.dim, part.size(), reference.size());
            let fits =
                own.len() == wanted.len() && (0..own.len()).all(|axis| axis == self.axis || own[axis] == wanted[axis]);
            ensure!(fits, Shape, "tensor {position} has shape {own:?}, but only dim {dim} may differ from {wanted:?}");
        }
        Ok(())
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let ([first], (parts, sizes)) = (expect_tensors(inputs), self.parts(inputs)?);
        if first.dtype().is_complex() {
            return Ok(None);
        }
        fast_path!(first.device(), cat(&parts, self.axis, sizes))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let ([first], (parts, sizes)) = (expect_tensors(inputs), self.parts(inputs)?);
        let mut start = 0;
        // SAFETY: the array is new, and the parts cover it.
        unsafe {
            let out = Array::uninit(Layout::contiguous(sizes), first.dtype(), first.device())?;
            let bounds = parts.iter().map(|part| part.bounds()).reduce(|all, next| Some(all?.union(next?)));
            for part in parts {
                let length = part.sizes()[self.axis];
                let window = out.layout().narrow(self.axis, start, length, 1);
                out.copy_from(Input::Array(part), &window)?;
                start += length;
            }
            out.note_bounds(bounds.flatten());
            Ok(out)
        }
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        // With more axes, a part that is to be skipped would no longer look like one.
        if inputs.iter().filter_map(Arg::tensor).any(|part| is_skipped(part.size())) {
            return Ok(None);
        }
        batch.leading(&mut Self { axis: self.axis + batch.rank(), lengths: Vec::new(), ..*self }, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        let length = |part: &DynTensor| if is_skipped(part.size()) { 0 } else { part.size()[self.axis] };
        self.lengths = saver.inputs.iter().filter_map(Arg::tensor).map(length).collect();
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let mut start = 0;
        for (input, &length) in self.lengths.iter().enumerate() {
            if sink.wants(input) {
                let is_skipped = is_skipped(&sink.input_sizes(input));
                sink.accumulate(
                    input,
                    if is_skipped { g.new_zeros(&[0])? } else { g.narrow(self.axis as isize, start as isize, length)? },
                )?;
            }
            start += length;
        }
        Ok(())
    }
}
