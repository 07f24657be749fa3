//! Einstein summation, lowered to diagonals, sums and batched matrix products.

use super::pattern::{einsum::Equation, token::Axis};
use crate::{
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure, error},
    layout::{Sizes, checked_sizes},
};
use std::{borrow::Borrow, collections::BTreeMap};
use tenshape_macros::on_demand;

/// What one dim of an operand stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Label<'a> {
    /// A dim of `...`, counted from its last, which is how they line up to broadcast.
    Unnamed(usize),
    Named(&'a str),
}

/// A tensor with a label for each dim.
struct Term<'a> {
    tensor: DynTensor,
    labels: Vec<Label<'a>>,
}

#[on_demand]
impl DynTensor {
    /// Sums products of `operands` as `equation` says, in the notation of `einsum!`.
    ///
    /// ```
    /// use tenshape::prelude::*;
    ///
    /// let m = tensor![[1, 2], [3, 4]].into_dyn();
    /// assert_eq!(DynTensor::einsum("ii", &[&m])?.item::<i64>()?, 5);
    /// assert_eq!(DynTensor::einsum("row mid, mid col -> row col", &[&m, &m])?, m.matmul(&m)?);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn einsum(equation: &str, operands: &[impl Borrow<Self>]) -> Result<Self> {
        let operands: &[&Self] = &Vec::from_iter(operands.iter().map(Borrow::borrow));
        in_op("einsum", operands, || {
            let parsed = Equation::parse(equation).map_err(|mistake| error!(Value, "in {equation:?}, {mistake}"))?;
            let (wanted, given) = (parsed.inputs.len(), operands.len());
            ensure!(wanted == given, Value, "{equation:?} has {wanted} operands, but {given} are given");
            operands.iter().try_for_each(|operand| operands[0].check_compatible(operand))?;
            Class::NumericOrComplex.check(operands[0].dtype())?;
            let dtype = operands[0].dtype();
            evaluate(&parsed, operands)?.to_dtype(if parsed.is_plain_sum() { dtype.sum() } else { dtype })
        })
    }
}

/// Spells out `axes`, where `...` stands for `unnamed` dims.
#[on_demand]
fn labels(axes: &[Axis], unnamed: usize) -> Vec<Label<'_>> {
    let mut labels = Vec::new();
    for axis in axes {
        match axis {
            Axis::Named(name) => labels.push(Label::Named(name)),
            Axis::Ellipsis => labels.extend((0..unnamed).rev().map(Label::Unnamed)),
        }
    }
    labels
}

#[on_demand]
fn evaluate(equation: &Equation, operands: &[&DynTensor]) -> Result<DynTensor> {
    let mut terms = Vec::new();
    let mut sizes: BTreeMap<Label<'_>, usize> = BTreeMap::new();
    for (position, (axes, operand)) in equation.inputs.iter().zip(operands).enumerate() {
        let named = axes.iter().filter(|axis| **axis != Axis::Ellipsis).count();
        let labels = labels(axes, operand.ndim().saturating_sub(named));
        ensure!(
            labels.len() == operand.ndim(),
            Shape,
            "operand {position} has {} dims, but {named} are named",
            operand.ndim()
        );
        let term = Term { tensor: operand.widened()?, labels }.without_repeats()?;
        for (&label, &size) in term.labels.iter().zip(term.tensor.size()) {
            let known = sizes.entry(label).or_insert(size);
            ensure!(
                *known == size || *known == 1 || size == 1,
                Shape,
                "{label} is {known} in one operand and {size} in another"
            );
            *known = if size == 1 { *known } else { size };
        }
        terms.push(term);
    }
    let output = labels(&equation.output, sizes.keys().filter(|label| matches!(label, Label::Unnamed(_))).count());
    checked_sizes(&output.iter().map(|label| sizes[label]).collect::<Vec<_>>())?;

    // A dim that is stretched from 1 does not vary, so its operand need not know of it.
    for term in &mut terms {
        term.sum_out(|label, size| size != sizes[&label])?;
    }
    // How many terms have each label, with the output as one that never goes away.
    let mut uses: BTreeMap<Label<'_>, usize> = BTreeMap::new();
    terms.iter().flat_map(|term| &term.labels).chain(&output).for_each(|&label| *uses.entry(label).or_default() += 1);
    for term in &mut terms {
        term.sum_out(|label, _| uses[&label] == 1)?;
    }

    while let Some((first, second)) = cheapest_pair(&terms, &sizes, &uses) {
        let (right, left) = (terms.remove(second), terms.remove(first));
        let shared: Vec<Label<'_>> = left.labels.iter().copied().filter(|label| right.labels.contains(label)).collect();
        shared.iter().for_each(|label| _ = uses.entry(*label).and_modify(|count| *count -= 1));
        let (summed, batch): (Vec<_>, Vec<_>) = shared.iter().partition(|label| uses[label] == 1);
        terms.insert(first, left.contract(&right, &batch, &summed, &sizes)?);
    }
    terms[0].arranged(&output)
}

/// The greedy choice: among terms that share a label, the pair whose product grows the data least, and then the
/// one with the fewest multiplications.
#[on_demand]
fn cheapest_pair(
    terms: &[Term<'_>],
    sizes: &BTreeMap<Label<'_>, usize>,
    uses: &BTreeMap<Label<'_>, usize>,
) -> Option<(usize, usize)> {
    /// Comparing all pairs of a very long list would cost more than a poor order does.
    const MAX_COMPARED: usize = 32;
    let pairs = (0..terms.len().min(MAX_COMPARED)).flat_map(|second| (0..second).map(move |first| (first, second)));
    pairs.min_by_key(|&(first, second)| {
        let (left, right) = (&terms[first], &terms[second]);
        let is_shared = |label: &Label<'_>| left.labels.contains(label) && right.labels.contains(label);
        let all = || left.labels.iter().chain(right.labels.iter().filter(|label| !is_shared(label)));
        let volume = |total: i128, label| total.saturating_mul(sizes[label] as i128);
        let result = all().filter(|label| !is_shared(label) || uses[label] > 2).fold(1, volume);
        let growth = result - left.tensor.numel() as i128 - right.tensor.numel() as i128;
        (!left.labels.iter().any(is_shared), growth, all().fold(1, volume))
    })
}

#[on_demand]
impl<'a> Term<'a> {
    /// Takes the diagonal wherever a label appears twice.
    fn without_repeats(mut self) -> Result<Self> {
        while let Some((first, second)) = (0..self.labels.len()).find_map(|second| {
            Some((self.labels[..second].iter().position(|label| *label == self.labels[second])?, second))
        }) {
            let (label, sizes) = (self.labels[first], self.tensor.size());
            if sizes[first] != sizes[second] {
                bail!(Shape, "{label} is both {} and {} in one operand", sizes[first], sizes[second]);
            }
            self.tensor = self.tensor.diagonal(0, first as isize, second as isize)?;
            self.labels.remove(second);
            self.labels[first..].rotate_left(1);
        }
        Ok(self)
    }

    /// Sums over the dims that `is_summed` picks by label and size.
    fn sum_out(&mut self, is_summed: impl Fn(Label<'a>, usize) -> bool) -> Result<()> {
        let (summed, kept): (Vec<usize>, Vec<usize>) =
            (0..self.labels.len()).partition(|&axis| is_summed(self.labels[axis], self.tensor.size()[axis]));
        if !summed.is_empty() {
            self.tensor = self.tensor.sum_axes(summed.into_iter().collect(), false)?;
            self.labels = kept.into_iter().map(|axis| self.labels[axis]).collect();
        }
        Ok(())
    }

    /// With its dims in this order.
    fn arranged(&self, order: &[Label<'_>]) -> Result<DynTensor> {
        self.tensor.permute_axes(
            order.iter().filter_map(|wanted| self.labels.iter().position(|label| label == wanted)).collect(),
        )
    }

    fn contract(
        &self,
        other: &Self,
        batch: &[Label<'a>],
        summed: &[Label<'a>],
        sizes: &BTreeMap<Label<'a>, usize>,
    ) -> Result<Self> {
        let own = |term: &Self| -> Vec<Label<'a>> {
            term.labels.iter().copied().filter(|label| !batch.contains(label) && !summed.contains(label)).collect()
        };
        let (rows, columns) = (own(self), own(other));
        let labels = [batch, &rows, &columns].concat();
        let result_sizes = checked_sizes(&labels.iter().map(|label| sizes[label]).collect::<Vec<_>>())?;
        let matrices = |term: &Self, groups: [&[Label<'a>]; 3]| {
            let merged: Sizes = groups.iter().map(|group| group.iter().map(|label| sizes[label]).product()).collect();
            term.arranged(&groups.concat())?.reshape_to(merged)
        };
        let (left, right) = (matrices(self, [batch, &rows, summed])?, matrices(other, [batch, summed, &columns])?);
        // Summing has made a term of small integers `i64`. Either way they wrap to the same result.
        let dtype = if left.dtype() == right.dtype() { left.dtype() } else { left.dtype().sum() };
        let (left, right) = (left.to_dtype(dtype)?, right.to_dtype(dtype)?);
        let product = if summed.is_empty() { left.mul(&right)? } else { left.bmm(&right)? };
        Ok(Self { tensor: product.reshape_to(result_sizes)?, labels })
    }
}

#[on_demand]
impl std::fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Named(name) => write!(f, "`{name}`"),
            Self::Unnamed(from_end) => write!(f, "dim -{} of `...`", from_end + 1),
        }
    }
}
