//! Table lookups.

use crate::{
    autograd::{Arg, Op, Saver, Sink, expect_tensors},
    device::Array,
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::{Sizes, checked_sizes},
};
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// The row of `weight` at each of these indices. The row at `padding_idx` gets no gradient.
    pub fn embedding(&self, weight: &Self, padding_idx: Option<isize>) -> Result<Self> {
        in_op("embedding", &[self, weight], || {
            let &[rows, width] = weight.size() else {
                bail!(Shape, "the weight must have 2 dims, not {}", weight.ndim())
            };
            let sizes = checked_sizes(&[self.size(), &[width]].concat())?;
            weight.check_same_device(self)?;
            let index = self.checked_positions(rows, "index", "rows")?.flatten(0, -1)?.unsqueeze(1)?;
            let mut picked = weight.gather_unchecked(0, &index.expand(&[-1, width as isize])?)?;
            if let Some(row) = padding_idx {
                let is_inside = (-(rows as isize)..rows as isize).contains(&row);
                ensure!(is_inside, Index, "the padding index {row} is out of range for {rows} rows");
                let is_padding = index.eq(row.rem_euclid(rows as isize))?;
                picked = StopGradientWhere.apply([&picked, &is_padding])?;
            }
            Ok(picked.reshape_to(sizes)?.with_grad_fn("EmbeddingBackward0"))
        })
    }

    /// Adds a last dim of `i64`s, with a 1 at each of these labels. Without `classes`, the largest label is the last.
    pub fn one_hot(&self, classes: Option<usize>) -> Result<Self> {
        in_op("one_hot", &[self], || {
            ensure!(classes.is_some() || self.numel() > 0, Shape, "with no labels, `classes` must be given");
            ensure!(classes != Some(0), Value, "needs at least one class");
            let count = || {
                let largest = self.max()?.to_dtype(DType::I64)?.item::<i64>()?.max(0);
                Ok(usize::try_from(largest).unwrap_or(usize::MAX).saturating_add(1))
            };
            let classes = classes.map_or_else(count, Ok)?;
            let labels = self.checked_positions(classes, "label", "classes")?.unsqueeze(-1)?;
            let sizes: Sizes = self.size().iter().copied().chain([classes]).collect();
            let mut out = Self::zeros(&sizes, DType::I64, self.device())?;
            out.scatter_(-1, &labels, 1)?;
            Ok(out)
        })
    }

    /// These integers as `i64`, if each is one of `count` positions. Messages call one an `item`, and those `things`.
    pub(super) fn checked_positions(&self, count: usize, item: &str, things: &str) -> Result<Self> {
        self.check_is_no_mask()?;
        let is_integer = matches!(self.dtype(), DType::I64 | DType::I32 | DType::U8);
        ensure!(is_integer, DType, "each {item} must be an integer, not {}; convert with `to_dtype`", self.dtype());
        let positions = self.to_dtype(DType::I64)?;
        if let Some(position) = positions.find_out_of_range(count)? {
            bail!(Index, "{item} {position} is out of range for {count} {things}; each must be in 0..{count}");
        }
        Ok(positions)
    }
}

/// Returns input 0 as it is, but passes no gradient back where the mask in input 1 is true.
struct StopGradientWhere;

#[on_demand(unoptimized)]
impl Op for StopGradientWhere {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "EmbeddingBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        Ok(x.array.clone())
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(1);
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, g.masked_fill(&saved[0], 0)?)
    }
}
