//! Attention's default, made of other ops. It takes the queries in blocks, and holds the scores of one block at a time.
//!
//! A block has all the scores of its queries, so the backward pass finds the weights again with one softmax.

use super::{Attend, Operands};
use crate::{
    autograd::{Accumulate, Arg, Op, is_grad_enabled},
    device::{Device, SoftmaxKind},
    dtype::DType,
    dyn_tensor::DynTensor,
    error::Result,
    layout::{Sizes, checked_sizes},
    ops::{Index, elementwise::table, matmul::Zeros, region::Region, slice::Slice, softmax::Softmax},
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// A block has about this many scores, which fit in the cache.
const BLOCK_SCORES: usize = 1 << 19;
/// A GPU needs this many to be kept busy.
const GPU_BLOCK_SCORES: usize = 1 << 24;
/// Smaller blocks would make for slow products.
const MIN_QUERIES: usize = 96;

/// Some consecutive rows of the scores.
struct Block {
    /// A range of each leading dim.
    leading: Vec<Range<usize>>,
    queries: Range<usize>,
    /// These queries see no later key.
    keys: usize,
    /// The block's first row, counted through all dims.
    first_row: usize,
}

#[on_demand(unoptimized)]
impl Block {
    /// The block's share of `x`: its leading dims, then `matrix`. A dim that `x` broadcasts along stays whole.
    fn region(&self, x: &DynTensor, matrix: [Range<usize>; 2]) -> Region {
        let ranges = self.leading.iter().chain(&matrix).skip(self.leading.len() + 2 - x.ndim());
        let index = |(range, &size): (&Range<usize>, &usize)| {
            let (start, end) = if size == 1 { (0, 1) } else { (range.start as isize, range.end as isize) };
            Index::Range { start: Some(start), end: Some(end), step: 1 }
        };
        Region::Indexed(ranges.zip(x.size()).map(index).collect())
    }

    fn query_rows(&self, x: &DynTensor) -> Region {
        self.region(x, [self.queries.clone(), 0..x.size()[x.ndim() - 1]])
    }

    fn key_rows(&self, x: &DynTensor) -> Region {
        self.region(x, [0..self.keys, 0..x.size()[x.ndim() - 1]])
    }

    fn scores(&self, mask: &DynTensor) -> Region {
        self.region(mask, [self.queries.clone(), 0..self.keys])
    }

    /// The sizes of a matrix of `columns` for each of the block's heads.
    fn sizes(&self, columns: usize) -> Sizes {
        self.leading.iter().chain([&self.queries]).map(Range::len).chain([columns]).collect()
    }

    /// The block's share of `x`, in the dtype that it is computed in.
    fn read(&self, x: &DynTensor, share: Share) -> Result<DynTensor> {
        Slice::new(&share(self, x)).apply([x])?.widened()
    }
}

/// Which part of a tensor belongs to a block.
type Share = fn(&Block, &DynTensor) -> Region;

/// What both passes compute for a block.
struct Weighted {
    /// Already scaled.
    query: DynTensor,
    key: DynTensor,
    value: DynTensor,
    /// Before dropout.
    weights: DynTensor,
    /// What dropout multiplies the weights by.
    dropout: Option<DynTensor>,
}

#[on_demand(unoptimized)]
impl Weighted {
    fn dropped(&self, x: &DynTensor) -> Result<DynTensor> {
        self.dropout.as_ref().map_or(Ok(x.alias()), |factors| x.mul(factors))
    }
}

#[on_demand(unoptimized)]
impl Attend {
    pub(super) fn output_in_blocks(&self, operands: Operands<'_>) -> Result<DynTensor> {
        let Operands { query, value, .. } = operands;
        let mut sizes = self.scores;
        sizes[self.scores.len() - 1] = value.size()[value.ndim() - 1];
        let mut output = query.new_zeros(&checked_sizes(&sizes)?)?;
        for block in self.blocks(query.device()) {
            let (region, (mixed, _)) = (block.query_rows(&output), self.mix(operands, &block)?);
            output.write_region("CopySlices", region, &Arg::Borrowed(&mixed))?;
        }
        Ok(output)
    }

    /// Takes all the scores as one block, with ops that are recorded.
    pub(super) fn output_and_weights(&self, operands: Operands<'_>) -> Result<(DynTensor, DynTensor)> {
        let (leading, &[queries, keys]) = self.scores.split_last_chunk().expect("two dims");
        let whole =
            Block { leading: leading.iter().map(|&size| 0..size).collect(), queries: 0..queries, keys, first_row: 0 };
        let (output, weights) = self.mix(operands, &whole)?;
        Ok((output, weights.into_dtype(operands.query.dtype())?))
    }

    /// The block's output, and its weights after dropout.
    fn mix(&self, operands: Operands<'_>, block: &Block) -> Result<(DynTensor, DynTensor)> {
        let weighted = self.weigh(operands, block)?;
        let weights = weighted.dropped(&weighted.weights)?;
        let mixed = weights.matmul_with(&weighted.value, self.if_hiding(operands, Zeros::SkippedOnLeft))?;
        Ok((mixed.into_dtype(operands.query.dtype())?, weights))
    }

    /// The gradients of the query, the key, the value and the mask, where they are `wanted`.
    pub(super) fn gradients_in_blocks(
        &self,
        operands: Operands<'_>,
        g: &DynTensor,
        wanted: [bool; 4],
    ) -> Result<[Option<DynTensor>; 4]> {
        let Operands { query, key, value, mask } = operands;
        let mut totals = [const { None }; 4];
        for ((total, x), is_wanted) in totals.iter_mut().zip([query, key, value].into_iter().chain(mask)).zip(wanted) {
            *total = is_wanted.then(|| DynTensor::zeros(x.size(), g.dtype().compute(), g.device())).transpose()?;
        }
        let zeros = self.if_hiding(operands, Zeros::Skipped);
        for block in self.blocks(g.device()) {
            let mut add = |input: usize, share: Share, gradient: &dyn Fn() -> Result<DynTensor>| {
                let Some(total) = &mut totals[input] else { return Ok(()) };
                let (region, gradient) = (share(&block, total), gradient()?);
                let sizes = *region.within(total.array.layout())?.sizes();
                total.add_to_region(
                    &region,
                    &if gradient.sizes() == sizes { gradient } else { gradient.sum_to(&sizes)? },
                )
            };
            let (weighted, g) = (self.weigh(operands, &block)?, block.read(g, Block::query_rows)?);
            let Weighted { query, key, value, weights, .. } = &weighted;
            add(2, Block::key_rows, &|| weighted.dropped(weights)?.transpose(-2, -1)?.matmul_with(&g, zeros))?;

            let of_weights = weighted.dropped(&g.matmul_with(&value.transpose(-2, -1)?, zeros)?)?;
            let mean = of_weights.alias().mul_or_zero(weights)?.sum_keepdim(-1)?;
            let of_scores = (of_weights - mean)?.mul_or_zero(weights)?;
            add(0, Block::query_rows, &|| of_scores.matmul_with(key, zeros)? * self.attention.scale)?;
            add(1, Block::key_rows, &|| of_scores.transpose(-2, -1)?.matmul_with(query, zeros))?;
            add(3, Block::scores, &|| Ok(of_scores.alias()))?;
        }
        for total in &mut totals {
            *total = total.take().map(|total| total.into_dtype(g.dtype())).transpose()?;
        }
        Ok(totals)
    }

    /// A hidden key has the weight 0 and its score the gradient 0, which must cancel whatever they multiply.
    fn if_hiding(&self, operands: Operands<'_>, zeros: Zeros) -> Zeros {
        if self.attention.causal_diagonal.is_some() || operands.mask.is_some() { zeros } else { Zeros::Multiplied }
    }

    /// The blocks that see any key. Each takes a range of one dim, and the whole of the dims after it.
    fn blocks(&self, device: Device) -> impl Iterator<Item = Block> {
        let (&keys, rows) = self.scores.split_last().expect("two dims");
        let most_rows = match device {
            // A recorded pass keeps the scores of every block anyway.
            _ if is_grad_enabled() => usize::MAX,
            Device::Cpu => (BLOCK_SCORES / keys.max(1)).max(MIN_QUERIES),
            _ => (GPU_BLOCK_SCORES / keys.max(1)).max(MIN_QUERIES),
        };
        let rows_in_each = move |axis: usize| rows[axis + 1..].iter().product::<usize>().max(1);
        let cut = (0..rows.len()).find(|&axis| rows_in_each(axis) <= most_rows).expect("the last dim has single rows");
        let (step, outer) = (most_rows / rows_in_each(cut), rows[..cut].iter().product::<usize>());
        let outer = if self.scores.contains(&0) { 0 } else { outer };
        let starts = (0..outer).flat_map(move |outer| (0..rows[cut]).step_by(step).map(move |start| (outer, start)));
        let blocks = starts.map(move |(outer, start)| {
            let first_row = (outer * rows[cut] + start) * rows_in_each(cut);
            let range = |axis: usize| {
                let first = first_row / rows_in_each(axis) % rows[axis];
                first
                    ..first
                        + if axis < cut {
                            1
                        } else {
                            (rows[axis] - first).min(if axis == cut { step } else { usize::MAX })
                        }
            };
            let queries = range(rows.len() - 1);
            let keys = self.attention.keys_seen(queries.end, keys);
            Block { leading: (0..rows.len() - 1).map(range).collect(), queries, keys, first_row }
        });
        // Later queries see more keys. If they go first, the other blocks can reuse their buffers.
        blocks.rev().filter(|block| block.keys > 0)
    }

    fn weigh(&self, operands: Operands<'_>, block: &Block) -> Result<Weighted> {
        let query = (block.read(operands.query, Block::query_rows)? * self.attention.scale)?;
        let query = query.expand_to(block.sizes(query.size()[query.ndim() - 1]))?;
        let (key, value) = (block.read(operands.key, Block::key_rows)?, block.read(operands.value, Block::key_rows)?);
        let (dtype, device) = (query.dtype(), query.device());
        let mut scores =
            query.matmul_with(&key.transpose(-2, -1)?, self.if_hiding(operands, Zeros::SkippedInGradients))?;
        if let Some(mask) = operands.mask {
            let mask = Slice::new(&block.scores(mask)).apply([mask])?;
            let additive = match mask.dtype() {
                DType::Bool => mask.where_cond(DynTensor::zeros(&[], dtype, device)?, f64::NEG_INFINITY),
                _ => mask.to_dtype(dtype),
            };
            scores = add_mask(scores, &additive?)?;
        }
        if let Some(diagonal) = self.attention.causal_diagonal {
            let hidden = DynTensor::full(&[block.queries.len(), block.keys], f64::NEG_INFINITY, dtype, device)?;
            scores = add_mask(scores, &hidden.triu(block.queries.start as isize + diagonal + 1)?)?;
        }
        let weights = Softmax { kind: SoftmaxKind::Masked, dim: -1 }.apply([&scores])?;
        Ok(Weighted { dropout: self.dropout_factors(block, dtype, device)?, query, key, value, weights })
    }

    fn dropout_factors(&self, block: &Block, dtype: DType, device: Device) -> Result<Option<DynTensor>> {
        let Some(dropout) = self.attention.dropout else { return Ok(self.drawn.as_ref().map(DynTensor::alias)) };
        let keys = self.scores[self.scores.len() - 1];
        dropout.factors(block.first_row * keys, block.sizes(keys), dtype, device)?.narrow(-1, 0, block.keys).map(Some)
    }
}

#[on_demand(unoptimized)]
fn add_mask(mut scores: DynTensor, mask: &DynTensor) -> Result<DynTensor> {
    table::AddMask.apply(&mut [Arg::Donated(&mut scores), Arg::Borrowed(mask)])
}
