//! Table lookups that are reduced in groups, without holding the rows.

use super::in_op_with;
use crate::{
    device::unbatchable,
    dtype::{Class, DType},
    dyn_tensor::DynTensor,
    error::{Result, bail, ensure, error},
    ops::{
        scatter::Scatter,
        sparse::{Sparse, SparseForm},
    },
};
use tenshape_macros::on_demand;

/// How [`embedding_bag`](crate::Tensor::embedding_bag) reduces the rows in a bag. An empty bag gives zeros.
///
/// ```
/// use tenshape::{nn::{BagMode, EmbeddingBagOptions}, prelude::*};
///
/// let options = EmbeddingBagOptions::new().mode(BagMode::Max);
/// assert_eq!(tensor![[0, 1]].embedding_bag(&tensor![[1.0, 4.0], [3.0, 2.0]], None, options), tensor![[3.0, 4.0]]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BagMode {
    /// The sum. It is the only mode that takes a weight for each index.
    Sum,
    /// The mean.
    #[default]
    Mean,
    /// The largest element of each column. The first of several gets the gradient.
    Max,
}

/// The options of [`embedding_bag`](crate::Tensor::embedding_bag), with PyTorch's defaults.
///
/// ```
/// use tenshape::{nn::EmbeddingBagOptions, prelude::*};
///
/// let options = EmbeddingBagOptions::new().padding_idx(0);
/// assert_eq!(tensor![[1, 2, 0]].embedding_bag(&tensor![[9.0], [1.0], [2.0]], None, options), tensor![[1.5]]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct EmbeddingBagOptions {
    mode: BagMode,
    pub(crate) include_last_offset: bool,
    padding_idx: Option<isize>,
}

#[on_demand]
impl EmbeddingBagOptions {
    /// The mean of each bag, with no padding.
    pub fn new() -> Self {
        Self::default()
    }

    /// How to reduce a bag.
    pub fn mode(self, mode: BagMode) -> Self {
        Self { mode, ..self }
    }

    /// Whether the last offset is the end of the last bag, and not the start of another.
    pub fn include_last_offset(self, include_last_offset: bool) -> Self {
        Self { include_last_offset, ..self }
    }

    /// The row to leave out of every bag, and of its count. A negative index counts from the end.
    pub fn padding_idx(self, padding_idx: isize) -> Self {
        Self { padding_idx: Some(padding_idx), ..self }
    }
}

#[on_demand]
impl DynTensor {
    /// Looks up the rows of `weight` at these indices, and reduces each bag of them to one row.
    ///
    /// The indices are a matrix with a bag in each row, or a vector in which `offsets` gives the start of each bag.
    /// `per_sample_weights` has their shape, and scales each row of a sum.
    pub fn embedding_bag(
        &self,
        weight: &Self,
        offsets: Option<&Self>,
        per_sample_weights: Option<&Self>,
        options: EmbeddingBagOptions,
    ) -> Result<Self> {
        in_op_with("embedding_bag", &[Some(self), Some(weight), offsets, per_sample_weights], || {
            Class::Float.check(weight.dtype())?;
            ensure!(weight.ndim() == 2, Shape, "the weight must have 2 dims, not {}", weight.ndim());
            weight.check_same_device(self)?;
            weight.check_parameter("per-sample weights", per_sample_weights, self.size())?;
            let takes_weights = options.mode == BagMode::Sum;
            ensure!(takes_weights || per_sample_weights.is_none(), Value, "per-sample weights need the mode `Sum`");
            let (starts, length) = self.bag_starts(offsets, options.include_last_offset)?;
            let used = |list: &Self| list.flatten(0, -1)?.narrow(0, 0, length);
            let columns = used(self)?.checked_positions(weight.size()[0], "index", "rows")?;
            let values = per_sample_weights.map(|weights| used(weights)?.widened()).transpose()?;
            let form = SparseForm { rows: starts.numel() - 1, is_compressed: true };
            let bags = Sparse { form, row_indices: &starts, columns: &columns, values: values.as_ref() };
            let reduced = match options.padding_idx {
                Some(row) => reduce_without(row, bags, weight, options.mode)?,
                None => reduce(bags, weight, options.mode)?,
            };
            reduced.into_dtype(weight.dtype())
        })
    }

    /// Where each bag starts in these indices, and then where the last one ends. Also returns that end.
    fn bag_starts(&self, offsets: Option<&Self>, include_last_offset: bool) -> Result<(Self, usize)> {
        let (length, offsets) = match (self.size(), offsets) {
            (&[bags, length], None) => {
                return Ok((Self::arange(0, bags + 1, 1, DType::I64, self.device())?.mul(length)?, self.numel()));
            }
            (&[length], Some(offsets)) => (length, self.index_as_i64(offsets)?),
            _ => bail!(Shape, "the indices must be a matrix without offsets, or a vector with offsets"),
        };
        ensure!(offsets.ndim() == 1, Shape, "the offsets must have one dim, not {}", offsets.ndim());
        ensure!(offsets.numel() > 0 || !include_last_offset, Shape, "`include_last_offset` needs an offset");
        if offsets.numel() == 0 {
            return Ok((offsets.new_zeros(&[1])?, 0));
        }
        let (count, ends) = (offsets.numel(), offsets.constant_pad_nd(&[0, 1], length)?);
        let is_ordered = offsets.le(ends.narrow(0, 1, count)?)?.all()?.into_dtype(DType::I64)?;
        // One read, since on a GPU each waits for the work before it.
        let facts = Self::stack(&[is_ordered, offsets.select(0, 0)?, offsets.select(0, -1)?], 0)?;
        let mut last = None;
        for (example, facts) in facts.all_examples()?.to_vec::<i64>()?.chunks(3).enumerate() {
            ensure!(facts[1] == 0, Value, "the first offset must be 0, not {}", facts[1]);
            if facts[0] == 0 {
                let offsets = &offsets.all_examples()?.to_vec::<i64>()?[example * count..][..count];
                return Err(match offsets.iter().find(|&&offset| offset as u64 > length as u64) {
                    Some(offset) => error!(Index, "offset {offset} is out of range for {length} indices"),
                    None => {
                        let pair = offsets.windows(2).find(|pair| pair[0] > pair[1]).expect("they are out of order");
                        error!(Value, "the offsets must not decrease, but {} follows {}", pair[1], pair[0])
                    }
                });
            }
            // The last offset is the number of indices that are used.
            if include_last_offset && *last.get_or_insert(facts[2] as usize) != facts[2] as usize {
                return Err(unbatchable());
            }
        }
        Ok(if include_last_offset { (offsets, last.unwrap_or(length)) } else { (ends, length) })
    }
}

#[on_demand]
fn reduce(bags: Sparse<'_>, weight: &DynTensor, mode: BagMode) -> Result<DynTensor> {
    if mode == BagMode::Sum || bags.columns.numel() == 0 {
        return bags.matmul(weight);
    }
    let (indices, rows) = (bags.row_indices, bags.form.rows);
    let counts = if bags.form.is_compressed {
        indices.narrow(0, 1, rows)?.sub(indices.narrow(0, 0, rows)?)?
    } else {
        let ones = indices.new_ones(&[])?.expand_to(indices.sizes())?;
        Scatter::adding(0).onto(&mut indices.new_zeros(&[rows])?, indices, &ones)?
    };
    let counts = counts.unsqueeze(1)?;
    match mode {
        BagMode::Max => counts.gt(0)?.where_cond(weight.gather_unchecked(0, &bags.argmax(weight)?)?, 0),
        _ => bags.matmul(weight)? / counts.clamp_min(1)?.into_dtype(weight.dtype().compute())?,
    }
}

/// Moves the indices of the row `padding` to one more bag, which is then dropped.
#[on_demand]
fn reduce_without(padding: isize, bags: Sparse<'_>, weight: &DynTensor, mode: BagMode) -> Result<DynTensor> {
    let (count, rows) = (bags.form.rows, weight.size()[0] as isize);
    ensure!((-rows..rows).contains(&padding), Index, "the padding index {padding} is out of range for {rows} rows");
    let is_padding = bags.columns.eq(padding.rem_euclid(rows))?;
    let row_indices = &is_padding.where_cond(count, bags.rows_of_entries()?)?;
    // That bag's gradient of 0 would give NaN where it met a weight or a row that is not finite.
    let values = bags.values.map(|values| is_padding.where_cond(0, values)).transpose()?;
    let form = SparseForm { rows: count + 1, is_compressed: false };
    reduce(Sparse { form, row_indices, values: values.as_ref(), ..bags }, weight, mode)?.narrow(0, 0, count)
}
