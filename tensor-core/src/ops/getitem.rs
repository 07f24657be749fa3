//! Reads and writes at subscripts that may be tensors: Python's `x[..]`, `index_put` and `masked_scatter`.

use super::{DynOperand, Index, Selection, Subscript, elementwise::table, operand::broadcast_sizes, region::Region};
use crate::{
    autograd::Arg,
    device::ScatterMode,
    dtype::DType,
    dyn_tensor::{DynTensor, in_op, in_view_op},
    error::{Result, ensure, error},
};
use smallvec::SmallVec;
use tenshape_macros::on_demand;

/// A further check of a selection, before anything is read or written. The typed API checks its names with it.
type Check<'a> = &'a dyn Fn(&Selection) -> Result<()>;

#[on_demand]
impl DynTensor {
    /// Python's `self[subscripts]`, by the rules that [`slice!`](crate::slice) describes. Without a tensor among them it is
    /// [`slice`](Self::slice).
    #[track_caller]
    pub fn getitem(&self, subscripts: &[Subscript<'_>]) -> Result<Self> {
        self.read_at("getitem", subscripts, &|_| Ok(()))
    }

    /// Python's `self[subscripts] = value`, where the value broadcasts. Of several writes to one place, the last stays.
    /// After an error, the tensor is unchanged.
    #[track_caller]
    pub fn setitem(&mut self, subscripts: &[Subscript<'_>], mut value: impl DynOperand) -> Result<&mut Self> {
        self.assign_at("setitem", subscripts, value.arg(), &|_| Ok(()))
    }

    /// This tensor with `values`, broadcast, at `indices`: integer tensors or masks for its leading dims. If `accumulate`,
    /// they are added, so every write to one place counts.
    pub fn index_put(&self, indices: &[&Self], mut values: impl DynOperand, accumulate: bool) -> Result<Self> {
        let subscripts = &subscripts_of(indices);
        Put { name: "index_put", subscripts, accumulate, check: &|_| Ok(()) }.on_a_copy(self, values.arg())
    }

    /// [`index_put`](Self::index_put) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn index_put_(
        &mut self,
        indices: &[&Self],
        mut values: impl DynOperand,
        accumulate: bool,
    ) -> Result<&mut Self> {
        let subscripts = &subscripts_of(indices);
        Put { name: "index_put_", subscripts, accumulate, check: &|_| Ok(()) }.in_place(self, values.arg())
    }

    /// Puts the first elements of `source` where `mask` is true, both in row-major order. The tensor and the mask
    /// broadcast.
    pub fn masked_scatter(&self, mask: &Self, source: &Self) -> Result<Self> {
        in_op("masked_scatter", &[self, mask, source], || {
            let sizes = broadcast_sizes(&[Arg::Borrowed(self), Arg::Borrowed(mask)])?;
            self.snapshot().expand_to(sizes)?.scatter_where(mask, source)
        })
    }

    /// [`masked_scatter`](Self::masked_scatter) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn masked_scatter_(&mut self, mask: &Self, source: &Self) -> Result<&mut Self> {
        self.scatter_in_place("masked_scatter_", mask, Arg::Borrowed(source), &|x, _| x.scatter_where(mask, source))
    }

    fn scatter_where(&mut self, mask: &Self, source: &Self) -> Result<Self> {
        mask.check_is_mask()?;
        Arg::Borrowed(mask).check_fits(self.size())?;
        let (mask, given) = (mask.expand_to(self.sizes())?, source.numel());
        let check = |needed: usize| {
            ensure!(needed <= given, Shape, "the mask has {needed} true elements, but the source only {given} in all");
            Ok(())
        };
        if mask.array.is_batched() {
            // The examples of `vmap` differ in how many they take, so each place picks its own, and the mask chooses.
            self.check_compatible(source)?;
            mask.sum()?.all_examples()?.to_vec::<i64>()?.into_iter().try_for_each(|needed| check(needed as usize))?;
            let values = source.flatten(0, -1)?.constant_pad_nd(&[1, 0], 0)?;
            return mask.where_cond(
                values.select_unchecked(0, &mask.flatten(0, -1)?.cumsum(0)?)?.reshape_to(self.sizes())?,
                &*self,
            );
        }
        let selection = Selection::new(self, &[Subscript::Advanced(&mask)])?;
        let needed = selection.sizes[0];
        check(needed)?;
        let values = source.flatten(0, -1)?.narrow(0, 0, needed)?;
        Ok(selection.write(self, ScatterMode::Replace, &Arg::Borrowed(&values))?.with_grad_fn("MaskedScatterBackward0"))
    }

    /// [`getitem`](Self::getitem) under another name. Here and below, `check` runs only if a subscript is a tensor.
    #[track_caller]
    pub(crate) fn read_at(&self, name: &'static str, subscripts: &[Subscript<'_>], check: Check<'_>) -> Result<Self> {
        in_view_op(name, self, || match basic_indices(subscripts) {
            Some(indices) => self.part_or_copy("SliceBackward0", Region::Indexed(indices)),
            None => {
                let selection = Selection::new(self, subscripts)?;
                check(&selection).and_then(|()| selection.read(self))
            }
        })
    }

    #[track_caller]
    pub(crate) fn assign_at(
        &mut self,
        name: &'static str,
        subscripts: &[Subscript<'_>],
        value: Arg<'_>,
        check: Check<'_>,
    ) -> Result<&mut Self> {
        match basic_indices(subscripts) {
            Some(indices) => self.assign(name, "CopySlices", &indices, value),
            None => Put { name, subscripts, accumulate: false, check }.in_place(self, value),
        }
    }
}

/// A write at subscripts of which at least one must be a tensor.
pub(crate) struct Put<'a> {
    pub(crate) name: &'static str,
    pub(crate) subscripts: &'a [Subscript<'a>],
    pub(crate) accumulate: bool,
    pub(crate) check: Check<'a>,
}

#[on_demand]
impl Put<'_> {
    pub(crate) fn on_a_copy(self, x: &DynTensor, value: Arg<'_>) -> Result<DynTensor> {
        x.scattered(self.name, self.first_tensor()?, value, &|x, value| self.onto(x, value))
    }

    #[track_caller]
    pub(crate) fn in_place<'x>(self, x: &'x mut DynTensor, value: Arg<'_>) -> Result<&'x mut DynTensor> {
        x.scatter_in_place(self.name, self.first_tensor()?, value, &|x, value| self.onto(x, value))
    }

    fn first_tensor(&self) -> Result<&DynTensor> {
        let first = self.subscripts.iter().find_map(|subscript| match *subscript {
            Subscript::Advanced(tensor) => Some(tensor),
            Subscript::Basic(_) => None,
        });
        first.ok_or_else(|| error!(Index, "needs at least one tensor of indices").in_op(self.name, []))
    }

    fn onto(&self, target: &mut DynTensor, value: &Arg<'_>) -> Result<DynTensor> {
        // Filling by a mask of the whole shape needs no positions, and so no wait for a GPU to count them.
        if let [Subscript::Advanced(mask)] = self.subscripts
            && (mask.dtype(), mask.size()) == (DType::Bool, target.size())
            && !self.accumulate
            && value.tensor().is_none_or(|value| value.ndim() == 0)
        {
            let value = value.to_tensor_like(target)?;
            return table::Where.apply(&mut [Arg::Borrowed(mask), Arg::Borrowed(&value), Arg::Donated(target)]);
        }
        let selection = Selection::new(target, self.subscripts)?;
        (self.check)(&selection)?;
        selection.write(target, if self.accumulate { ScatterMode::Add } else { ScatterMode::Replace }, value)
    }
}

/// `None` if there is a tensor among the subscripts.
#[on_demand]
fn basic_indices(subscripts: &[Subscript<'_>]) -> Option<SmallVec<[Index; 4]>> {
    let mut indices = SmallVec::new();
    for subscript in subscripts {
        let Subscript::Basic(index) = subscript else { return None };
        indices.push(*index);
    }
    Some(indices)
}

#[on_demand]
fn subscripts_of<'a>(indices: &[&'a DynTensor]) -> Vec<Subscript<'a>> {
    indices.iter().map(|&index| Subscript::Advanced(index)).collect()
}
