//! Matrix and vector products.

use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors},
    device::{Array, Offer, fast_path},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{Sizes, broadcast_into, checked_sizes},
};
use std::iter::repeat_n;

/// What a factor of 0 does to one that is infinite or NaN.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Zeros {
    /// The term is NaN.
    Multiplied,
    /// The term is NaN in the product itself, and is left out of the products that give its gradients.
    SkippedInGradients,
    /// The term is left out if the 0 is in the left operand, and always out of the gradients.
    SkippedOnLeft,
    /// The term is left out.
    Skipped,
}

impl DynTensor {
    /// The matrix product. A vector counts as a row on the left and a column on the right, and leading dims broadcast.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        in_op("matmul", &[self, other], || self.matmul_with(other, Zeros::Multiplied))
    }

    /// As [`matmul`](Self::matmul). Only `f32` and `f64` can have their `zeros` skipped.
    pub(super) fn matmul_with(&self, other: &Self, zeros: Zeros) -> Result<Self> {
        self.matmul_as(other, self.dtype(), zeros)
    }

    /// As [`matmul`](Self::matmul), but a product of halves stays in `f32`, for a caller that rounds it later.
    pub(super) fn matmul_widened(&self, other: &Self) -> Result<Self> {
        self.matmul_as(other, self.dtype().compute(), Zeros::Multiplied)
    }

    fn matmul_as(&self, other: &Self, dtype: DType, zeros: Zeros) -> Result<Self> {
        self.check_compatible(other)?;
        Class::NumericOrComplex.check(self.dtype())?;
        ensure!(
            self.ndim() > 0 && other.ndim() > 0,
            Shape,
            "both operands need at least one dim; use `*` for a scalar"
        );
        let (inner, other_inner) = (self.size()[self.ndim() - 1], other.size()[other.ndim().saturating_sub(2)]);
        ensure!(inner == other_inner, Shape, "the inner sizes {inner} and {other_inner} differ");
        Ok(match (self.ndim(), other.ndim()) {
            (1, 1) => self
                .unsqueeze(0)?
                .product(&other.unsqueeze(1)?, dtype, zeros)?
                .squeeze_all()?
                .with_grad_fn("DotBackward0"),
            (_, 1) => self.matmul_as(&other.unsqueeze(1)?, dtype, zeros)?.squeeze(-1)?.with_grad_fn("MvBackward0"),
            (1, _) => self.unsqueeze(0)?.product(other, dtype, zeros)?.squeeze(-2)?,
            // One tall product is faster than many small ones, and its gradient needs no sum over the batch.
            (3.., 2) => {
                let mut sizes = self.sizes();
                sizes[self.ndim() - 1] = other.size()[1];
                let sizes = checked_sizes(&sizes)?;
                self.flatten(0, -2)?.product(other, dtype, zeros)?.reshape_to(sizes)?
            }
            _ => self.product(other, dtype, zeros)?,
        })
    }

    /// The product of two matrices.
    pub fn mm(&self, other: &Self) -> Result<Self> {
        self.matmul_of_ranks("mm", other, [2, 2])
    }

    /// The products of two batches of matrices, `[b, m, k]` and `[b, k, n]`.
    pub fn bmm(&self, other: &Self) -> Result<Self> {
        self.matmul_of_ranks("bmm", other, [3, 3])
    }

    /// The product of a matrix and a vector.
    pub fn mv(&self, vector: &Self) -> Result<Self> {
        self.matmul_of_ranks("mv", vector, [2, 1])
    }

    /// The inner product of two vectors.
    pub fn dot(&self, other: &Self) -> Result<Self> {
        self.matmul_of_ranks("dot", other, [1, 1])
    }

    /// The matrix of all products of an element of this vector and one of `other`.
    pub fn outer(&self, other: &Self) -> Result<Self> {
        in_op("outer", &[self, other], || {
            ensure!(self.ndim() == 1 && other.ndim() == 1, Shape, "needs two vectors");
            self.unsqueeze(1)?.mul(other)
        })
    }

    fn matmul_of_ranks(&self, name: &'static str, other: &Self, [left, right]: [usize; 2]) -> Result<Self> {
        in_op(name, &[self, other], || {
            ensure!(
                [self.ndim(), other.ndim()] == [left, right],
                Shape,
                "needs ranks {left} and {right}; `matmul` takes any"
            );
            ensure!(
                left < 3 || self.size()[0] == other.size()[0],
                Shape,
                "the batch sizes differ; `matmul` broadcasts them"
            );
            self.matmul(other)
        })
    }

    /// The product of operands of at least two dims, whose inner sizes agree.
    fn product(&self, other: &Self, dtype: DType, zeros: Zeros) -> Result<Self> {
        if dtype.is_complex() {
            return Ok(self.complex_matmul(other)?.with_grad_fn("MmBackward0"));
        }
        Matmul { dtype, zeros, is_batched: self.ndim().max(other.ndim()) > 2, is_transposed: [false; 2] }
            .apply([self, other])
    }

    /// The product, summed over the batch dims along which an operand of the sizes `target` was broadcast. Those dims
    /// are merged into the inner dim, so the full batch of products is never stored.
    fn summed_product(&self, other: &Self, target: &Sizes, zeros: Zeros) -> Result<Self> {
        let rank = self.ndim().max(other.ndim());
        let padded = |sizes: &[usize]| Sizes::from_iter(repeat_n(1, rank - sizes.len()).chain(sizes.iter().copied()));
        if rank == 2 {
            return self.product(other, self.dtype(), zeros);
        }
        let (wanted, own) = (padded(target), padded(self.size()));
        let (summed, kept): (Vec<_>, Vec<_>) = (0..rank - 2).partition(|&axis| wanted[axis] == 1 && own[axis] != 1);
        if summed.is_empty() {
            return self.product(other, self.dtype(), zeros);
        }
        let inner = summed.iter().map(|&axis| own[axis]).product::<usize>() * own[rank - 1];
        let merged = |x: &Self, order: [&[usize]; 2], matrix: [usize; 2]| {
            let sizes = padded(x.size());
            let order = Sizes::from_iter(kept.iter().chain(order.into_iter().flatten()).copied());
            x.reshape_to(sizes)?
                .permute_axes(order)?
                .reshape_to(kept.iter().map(|&axis| sizes[axis]).chain(matrix).collect())
        };
        let matrix = [own[rank - 2], other.size()[other.ndim() - 1]];
        let left = merged(self, [&[rank - 2], &[&summed[..], &[rank - 1]].concat()], [matrix[0], inner])?;
        let right = merged(other, [&summed, &[rank - 2, rank - 1]], [inner, matrix[1]])?;
        let sizes = target[..target.len() - 2].iter().copied().chain(matrix).collect();
        left.product(&right, self.dtype(), zeros)?.reshape_to(sizes)
    }
}

/// The product of `[.., m, k]` and `[.., k, n]`, whose leading dims broadcast.
struct Matmul {
    /// That of the result.
    dtype: DType,
    zeros: Zeros,
    is_batched: bool,
    /// For each input, whether it is a transposed view. It is filled in if the op is recorded.
    is_transposed: [bool; 2],
}

impl Matmul {
    /// `None` unless the forward pass skips zeros, and otherwise whether it does so in both operands.
    fn skips_on_both_sides(&self) -> Option<bool> {
        matches!(self.zeros, Zeros::SkippedOnLeft | Zeros::Skipped).then_some(self.zeros == Zeros::Skipped)
    }
}

impl Op for Matmul {
    fn grad_fn_name(&self) -> &'static str {
        if self.is_batched { "BmmBackward0" } else { "MmBackward0" }
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let (Some(on_both_sides), [left, right]) = (self.skips_on_both_sides(), expect_tensors(inputs)) else {
            return Ok(None);
        };
        let (_, Some([left, right])) = broadcast_batches(&left.array, &right.array)? else { return Ok(None) };
        fast_path!(left.device(), matmul_skipping_zeros(&left, &right, on_both_sides))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [left, right] = expect_tensors(inputs);
        match (broadcast_batches(&left.array, &right.array)?, self.skips_on_both_sides()) {
            ((sizes, None), _) => Array::full(0, sizes, self.dtype, left.device()),
            ((_, Some([left, right])), None) => left.device().backend().matmul(&left, &right, self.dtype),
            (_, Some(on_both_sides)) => Ok(product_skipping_zeros(left, right, on_both_sides)?.array),
        }
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        let [left, right] = expect_tensors(inputs);
        let is_outer = left.size().last() == Some(&1) && self.zeros == Zeros::Multiplied && self.dtype == left.dtype();
        match (left.ndim().max(right.ndim()), left.array.is_batched(), right.array.is_batched()) {
            // As the gradient of a weight is, for one example.
            _ if is_outer => Ok(Some(left.mul(right)?.array)),
            // With a matrix that all share, the examples are the rows or the columns of one product.
            (2, _, false) => batch.merged(self, inputs, &[Some(0)], 0),
            (2, false, _) => batch.merged(self, inputs, &[None, Some(1)], 1),
            _ => batch.broadcast(self, inputs),
        }
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_factors();
        self.is_transposed = expect_tensors(saver.inputs).map(|x| x.stride()[x.ndim() - 2] == 1 && !x.is_contiguous());
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (g, transposed) = (g.into_dtype(saved[0].dtype())?, |x: &DynTensor| x.transpose(-2, -1));
        let zeros = if self.zeros == Zeros::Multiplied { self.zeros } else { Zeros::Skipped };
        // A transposed operand gets a transposed gradient, which is contiguous once that view is undone.
        let product = |input: usize, sink: &Sink<'_>, left: &DynTensor, right: &DynTensor| {
            let merged = sink.merge_examples(input, [(left, left.ndim() - 1), (right, right.ndim() - 2)])?;
            let ([left, right], sizes) =
                (merged.as_ref().map_or([left, right], <[_; 2]>::each_ref), sink.input_sizes(input));
            match self.is_transposed[input] {
                true => transposed(&transposed(right)?.summed_product(&transposed(left)?, &sizes, zeros)?),
                false => left.summed_product(right, &sizes, zeros),
            }
        };
        if sink.wants(0) {
            sink.accumulate(0, product(0, sink, &g, &transposed(&saved[0])?)?)?;
        }
        if sink.wants(1) {
            sink.accumulate(1, product(1, sink, &transposed(&saved[saved.len() - 1])?, &g)?)?;
        }
        Ok(())
    }
}

/// The sizes of the product, and the operands with their leading dims broadcast. Those are `None` if a size is 0.
fn broadcast_batches(left: &Array, right: &Array) -> Result<(Sizes, Option<[Array; 2]>)> {
    let (left_batch, &[m, k]) = left.sizes().split_last_chunk().expect("a matrix");
    let (right_batch, &[_, n]) = right.sizes().split_last_chunk().expect("a matrix");
    let mut batch: Sizes = left_batch.iter().copied().collect();
    let broadcasts = broadcast_into(&mut batch, right_batch).is_ok();
    ensure!(broadcasts, Shape, "the batch shapes {left_batch:?} and {right_batch:?} do not broadcast");
    let batched = |matrix: [usize; 2]| checked_sizes(&batch.into_iter().chain(matrix).collect::<Sizes>());

    let sizes = batched([m, n])?;
    if k == 0 || sizes.contains(&0) {
        return Ok((sizes, None));
    }
    let expanded = |x: &Array, matrix| {
        let sizes = batched(matrix)?;
        Ok(if *x.sizes() == sizes { x.clone() } else { x.view(|layout| layout.expand(sizes)) })
    };
    Ok((sizes, Some([expanded(left, [m, k])?, expanded(right, [k, n])?])))
}

/// A product in which a 0 of `left`, or with `on_both_sides` of either operand, cancels even an infinity or NaN.
///
/// It multiplies the finite elements, and finds the sums that have an infinite or NaN term with products of masks.
fn product_skipping_zeros(left: &DynTensor, right: &DynTensor, on_both_sides: bool) -> Result<DynTensor> {
    let finite = |x: &DynTensor| x.abs()?.lt(f64::INFINITY)?.where_cond(x, 0);
    let any_pair = |in_left: Result<DynTensor>, in_right: Result<DynTensor>| {
        in_left?.to_dtype(DType::F32)?.matmul(&in_right?.to_dtype(DType::F32)?)?.gt(0)
    };
    let mut product = finite(left)?.matmul(&finite(right)?)?;
    for (left_sign, right_sign) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
        let (x, y) = (left.mul(left_sign)?, right.mul(right_sign)?);
        let is_infinite =
            any_pair(x.eq(f64::INFINITY), y.gt(0))?.logical_or(any_pair(x.gt(0), y.eq(f64::INFINITY))?)?;
        product = is_infinite.where_cond(product.add(left_sign * right_sign * f64::INFINITY)?, &product)?;
    }
    let mut is_nan = any_pair(left.isnan(), right.ne(0))?.logical_or(any_pair(left.ne(0), right.isnan())?)?;
    if !on_both_sides {
        is_nan = is_nan.logical_or(any_pair(left.isnan()?.logical_or(left.isinf()?), right.eq(0))?)?;
    }
    product.masked_fill(&is_nan, f64::NAN)
}
