//! Combines the rows of a matrix as a sparse matrix picks them. `embedding_bag` is made of these.

use super::scatter::Scatter;
use crate::{
    autograd::{Arg, Op, Saver, Sink, apply, expect_tensors, no_gradient},
    device::{Array, Device, Offer, ScatterMode, SparseMatrix, fast_path},
    dtype::DType,
    dyn_tensor::DynTensor,
    error::Result,
    layout::checked_sizes,
};
use tenshape_macros::on_demand;

/// A [`SparseMatrix`] of tensors.
#[derive(Clone, Copy)]
pub(super) struct Sparse<'a> {
    pub(super) form: SparseForm,
    pub(super) row_indices: &'a DynTensor,
    pub(super) columns: &'a DynTensor,
    /// In the dtype that the dense matrix is computed in.
    pub(super) values: Option<&'a DynTensor>,
}

#[derive(Clone, Copy)]
pub(super) struct SparseForm {
    pub(super) rows: usize,
    pub(super) is_compressed: bool,
}

#[on_demand]
impl<'a> Sparse<'a> {
    /// The product with `dense`, in the dtype that `dense` is computed in.
    pub(super) fn matmul(self, dense: &DynTensor) -> Result<DynTensor> {
        let [rows, columns, dense] = [self.row_indices, self.columns, dense].map(Arg::Borrowed);
        apply(SparseMatmul(self.form), &mut [dense, rows, columns, Arg::optional(self.values, 1)])
    }

    /// For each row of the sparse matrix and each column of `dense`: which of the rows of `dense` that it picks has the
    /// first largest element there. As in PyTorch, a NaN wins only if it comes first. An empty row gets any valid index.
    /// There must be an entry.
    pub(super) fn argmax(self, dense: &DynTensor) -> Result<DynTensor> {
        SparseArgmax(self.form).apply([dense, self.row_indices, self.columns])
    }

    /// The row of each entry.
    pub(super) fn rows_of_entries(self) -> Result<DynTensor> {
        if !self.form.is_compressed {
            return Ok(self.row_indices.alias());
        }
        let (ends, entries) = (self.row_indices.narrow(0, 1, self.form.rows)?, self.columns.numel());
        let ones = ends.new_ones(&[])?.expand_to(ends.sizes())?;
        Scatter::adding(0).onto(&mut ends.new_zeros(&[entries + 1])?, &ends, &ones)?.cumsum(0)?.narrow(0, 0, entries)
    }

    /// The inputs of both ops are the dense matrix, and then these.
    fn of_inputs(form: SparseForm, inputs: &'a [Arg<'_>]) -> (Self, &'a DynTensor) {
        let [dense, row_indices, columns] = expect_tensors(inputs);
        (Self { form, row_indices, columns, values: inputs.get(3).and_then(Arg::tensor) }, dense)
    }

    fn for_kernel(self) -> SparseMatrix<'a> {
        let (SparseForm { rows, is_compressed }, values) = (self.form, self.values.map(|values| &values.array));
        SparseMatrix { rows, is_compressed, row_indices: &self.row_indices.array, columns: &self.columns.array, values }
    }

    /// Calls `visit` with some of the entries at a time, so that the rows of `dense` which they pick take little memory.
    fn in_blocks(self, dense: &DynTensor, visit: &mut dyn FnMut(Block) -> Result<()>) -> Result<()> {
        let (rows, entries, width) = (self.rows_of_entries()?, self.columns.numel(), dense.size()[1]);
        let most = match dense.device() {
            Device::Cpu => ((1 << 18) / width.max(1)).min(Scatter::MAX_F32_TERMS),
            _ => (1 << 24) / width.max(1),
        };
        // Without entries there is still one block, so that a result has its place in the graph.
        for start in (0..entries.max(1)).step_by(most.max(1)) {
            let length = most.max(1).min(entries - start);
            let sizes = checked_sizes(&[length, width])?;
            let spread = |list: &DynTensor| list.narrow(0, start as isize, length)?.unsqueeze(1)?.expand_to(sizes);
            let picked = dense.gather_unchecked(0, &spread(self.columns)?)?.into_dtype(dense.dtype().compute())?;
            visit(Block { picked, rows: spread(&rows)?, values: self.values.map(spread).transpose()? })?;
        }
        Ok(())
    }
}

/// Some entries, each as a row as wide as the dense matrix.
struct Block {
    picked: DynTensor,
    rows: DynTensor,
    values: Option<DynTensor>,
}

struct SparseMatmul(SparseForm);

#[on_demand]
impl Op for SparseMatmul {
    fn grad_fn_name(&self) -> &'static str {
        "EmbeddingBagBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let (sparse, dense) = Sparse::of_inputs(self.0, inputs);
        fast_path!(dense.device(), sparse_matmul(sparse.for_kernel(), &dense.array))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let (sparse, dense) = Sparse::of_inputs(self.0, inputs);
        let mut sums = DynTensor::zeros(&[self.0.rows, dense.size()[1]], dense.dtype().compute(), dense.device())?;
        sparse.in_blocks(dense, &mut |Block { picked, rows, values }| {
            let terms = if let Some(values) = values { (picked * values)? } else { picked };
            sums = Scatter::adding(0).onto(&mut sums, &rows, &terms)?;
            Ok(())
        })?;
        Ok(sums.array)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        if saver.wants(3) {
            saver.save_input(0);
        }
        (1..4).for_each(|input| saver.save_input(input));
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        // The dense matrix is saved only beside the values.
        let (dense, lists) = saved.split_at(saved.len().saturating_sub(3));
        let sparse = Sparse { form: self.0, row_indices: &lists[0], columns: &lists[1], values: lists.get(2) };
        if sink.wants(0) {
            let form = SparseForm { rows: sink.input_sizes(0)[0], is_compressed: false };
            let transposed =
                Sparse { form, row_indices: sparse.columns, columns: &sparse.rows_of_entries()?, ..sparse };
            sink.accumulate(0, transposed.matmul(&g)?.into_dtype(sink.input_dtype(0))?)?;
        }
        sink.accumulate_with(3, || {
            let mut parts = Vec::new();
            sparse.in_blocks(&dense[0], &mut |Block { picked, rows, .. }| {
                parts.push((picked * g.gather_unchecked(0, &rows)?)?.sum_dim(1)?);
                Ok(())
            })?;
            DynTensor::cat(&parts, 0)
        })
    }
}

struct SparseArgmax(SparseForm);

#[on_demand]
impl Op for SparseArgmax {
    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let (sparse, dense) = Sparse::of_inputs(self.0, inputs);
        fast_path!(dense.device(), sparse_argmax(sparse.for_kernel(), &dense.array))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let (sparse, dense) = Sparse::of_inputs(self.0, inputs);
        let (sizes, last) = ([self.0.rows, dense.size()[1]], sparse.columns.numel() - 1);
        let numbers = DynTensor::arange(0, last + 1, 1, DType::I64, dense.device())?;
        let sparse = Sparse { values: Some(&numbers), ..sparse };
        let without_nans = |x: DynTensor| x.isnan()?.where_cond(f64::NEG_INFINITY, x);
        let least = || Scatter::new(ScatterMode::Min, 0);

        let mut largest = DynTensor::full(&sizes, f64::NEG_INFINITY, dense.dtype().compute(), dense.device())?;
        sparse.in_blocks(dense, &mut |Block { picked, rows, .. }| {
            largest = Scatter::new(ScatterMode::Max, 0).onto(&mut largest, &rows, &without_nans(picked)?)?;
            Ok(())
        })?;
        let mut winners = numbers.new_full(&sizes, last)?;
        sparse.in_blocks(dense, &mut |Block { picked, rows, values }| {
            let is_largest = without_nans(picked)?.eq(largest.gather_unchecked(0, &rows)?)?;
            winners = least().onto(&mut winners, &rows, &is_largest.where_cond(values.expect("the numbers"), last)?)?;
            Ok(())
        })?;

        let columns_of = |entries: DynTensor| sparse.columns.gather_unchecked(0, &entries.flatten(0, -1)?);
        let firsts = least().onto(&mut numbers.new_full(&sizes[..1], last)?, &sparse.rows_of_entries()?, &numbers)?;
        let firsts = columns_of(firsts)?.unsqueeze(1)?.expand_to(winners.sizes())?;
        let winners = columns_of(winners)?.reshape_to(firsts.sizes())?;
        Ok(dense.gather_unchecked(0, &firsts)?.isnan()?.where_cond(&firsts, winners)?.array)
    }

    no_gradient!();
}
