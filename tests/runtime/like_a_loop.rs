//! Compares `vmap` of a function with a loop over the examples: its values, and its gradients from a backward pass
//! inside `vmap` and from one outside.

use tenshape::{
    DType, Device, DynTensor, Error, ErrorKind, Result,
    autograd::{GradOptions, grad_using},
    func::{Randomness, vmap_using},
};

pub type Function<'a> = &'a dyn Fn(&[DynTensor]) -> Result<Vec<DynTensor>>;

pub struct Mapped<'a> {
    pub function: Function<'a>,
    /// The operands of each example. One that is not batched is the first example's for all.
    pub examples: &'a [Vec<DynTensor>],
    /// For each operand, whether its gradient is compared.
    pub is_tracked: &'a [bool],
}

/// For each of `count` operands, whether it is batched: none, each alone, and all.
pub fn choices(count: usize) -> Vec<Vec<bool>> {
    let alone = (0..count).filter(|_| count > 1).map(|chosen| (0..count).map(|operand| operand == chosen).collect());
    [vec![false; count]].into_iter().chain(alone).chain([vec![true; count]]).collect()
}

impl Mapped<'_> {
    /// A difference is an error of the kind `Value`.
    pub fn check(&self, is_batched: &[bool]) -> Result<()> {
        let count = self.examples.len();
        let operands_of = |example: usize| self.operands(is_batched, &self.examples[example]);
        let outputs = (self.function)(&operands_of(0))?;
        let weights = |output: &DynTensor| {
            let dtype = if can_track(output) { output.dtype() } else { DType::F32 };
            DynTensor::rand(&[&[count], output.size()].concat(), dtype, Device::Cpu)?.to(output.device())
        };
        let weights = outputs.iter().map(weights).collect::<Result<Vec<_>>>()?;
        let mut looped = Vec::new();
        for example in 0..count {
            let own = weights.iter().map(|all| all.select(0, example as isize)).collect::<Result<Vec<_>>>()?;
            looped.push(self.differentiate(self.function, &operands_of(example), &own)?);
        }
        let (expected, stacked) = (stack_each(&looped)?, stack_each(self.examples)?);

        let inside = |(examples, weights): &(Vec<DynTensor>, Vec<DynTensor>)| {
            self.differentiate(self.function, &self.operands(is_batched, examples), weights)
        };
        compare_all(&vmap_using(inside, (&stacked, &weights), Randomness::Same)?, &expected, "inside vmap")?;
        if !is_batched.contains(&true) {
            return Ok(());
        }

        let mapped = |operands: &[DynTensor]| {
            let all =
                Vec::from_iter((0..operands.len()).map(|i| if is_batched[i] { &operands[i] } else { &stacked[i] }));
            let call = |examples: &Vec<DynTensor>| (self.function)(&choose(is_batched, examples, operands));
            vmap_using(call, all, Randomness::Same)
        };
        let operands = self.operands(is_batched, &stacked);
        compare_all(&mapped(&operands)?, &expected[..outputs.len()], "untracked")?;
        let found = self.differentiate(&mapped, &operands, &weights)?;
        let tracked = (0..operands.len()).filter(|&operand| self.is_tracked[operand]);
        let is_summed = outputs.iter().map(|_| false).chain(tracked.map(|operand| !is_batched[operand]));
        for (position, ((found, each), is_summed)) in found.iter().zip(&expected).zip(is_summed).enumerate() {
            let expected = if is_summed { each.sum_dim(0)? } else { each.clone() };
            compare(found, &expected, each, &format!("outside vmap, result {position}"))?;
        }
        Ok(())
    }

    fn operands(&self, is_batched: &[bool], batched: &[DynTensor]) -> Vec<DynTensor> {
        choose(is_batched, batched, &self.examples[0])
    }

    /// The outputs, and then the gradients of their weighted sum.
    fn differentiate(&self, f: Function<'_>, operands: &[DynTensor], weights: &[DynTensor]) -> Result<Vec<DynTensor>> {
        let track = |(x, &is_tracked): (&DynTensor, &bool)| x.detach().with_requires_grad(is_tracked);
        let operands = operands.iter().zip(self.is_tracked).map(track).collect::<Result<Vec<_>>>()?;
        let mut results = f(&operands)?;
        let leaves = Vec::from_iter(operands.iter().filter(|operand| operand.requires_grad()));
        let gradients = grad_using(&results, leaves, Some(&weights.to_vec()), GradOptions::new().allow_unused(true))?;
        results.extend(gradients);
        Ok(results)
    }
}

pub fn can_track(x: &DynTensor) -> bool {
    x.dtype().is_floating_point() || x.dtype().is_complex()
}

fn choose(is_batched: &[bool], batched: &[DynTensor], shared: &[DynTensor]) -> Vec<DynTensor> {
    (0..is_batched.len()).map(|i| if is_batched[i] { batched[i].clone() } else { shared[i].clone() }).collect()
}

fn stack_each(examples: &[Vec<DynTensor>]) -> Result<Vec<DynTensor>> {
    let stack = |position: usize| DynTensor::stack(&Vec::from_iter(examples.iter().map(|all| &all[position])), 0);
    (0..examples[0].len()).map(stack).collect()
}

fn compare_all(found: &[DynTensor], expected: &[DynTensor], what: &str) -> Result<()> {
    assert_eq!(found.len(), expected.len());
    let mut pairs = found.iter().zip(expected).enumerate();
    pairs.try_for_each(|(at, (found, expected))| compare(found, expected, expected, &format!("{what}, result {at}")))
}

/// A batched kernel may add in another order, and a batched gradient takes other steps. So floats may differ by some
/// roundings of the largest of the `terms`.
fn compare(found: &DynTensor, expected: &DynTensor, terms: &DynTensor, what: &str) -> Result<()> {
    let differs = |why: String| Err(Error::new(ErrorKind::Value, format!("{what}: {why}")));
    let describe = |x: &DynTensor| format!("{} {:?} on {}", x.dtype(), x.size(), x.device());
    if describe(found) != describe(expected) {
        return differs(format!("{}, not {}", describe(found), describe(expected)));
    }
    let epsilon = match found.dtype().to_real() {
        DType::F64 => 1e-11,
        DType::F32 => 2e-5,
        DType::F16 => 4e-3,
        DType::BF16 => 3e-2,
        _ => 0.0,
    };
    let largest = numbers(terms)?.into_iter().filter(|x| x.is_finite()).fold(1.0, |most, x| x.abs().max(most));
    for (position, (found, expected)) in numbers(found)?.into_iter().zip(numbers(expected)?).enumerate() {
        if !(found == expected
            || (found - expected).abs() <= epsilon * largest
            || (found.is_nan() && expected.is_nan()))
        {
            return differs(format!("element {position} is {found}, not {expected}"));
        }
    }
    Ok(())
}

fn numbers(x: &DynTensor) -> Result<Vec<f64>> {
    let x = x.detach().to(Device::Cpu)?;
    if x.dtype().is_complex() { x.flatten(0, -1)?.view_as_real()? } else { x }.to_dtype(DType::F64)?.to_vec()
}
