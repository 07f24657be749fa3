//! Generated formulas, fused and op by op.
//!
//! The formulas are made at run time, so they go straight to the functions that `fuse!` expands to.

use crate::support::*;
use tenshape::{
    __private::fuse::{self, FinalReduction, Input, Step, entries},
    DType, DynTensor, Result,
    autograd::{GradOptions, grad_using},
    manual_seed, set_num_threads,
};

#[derive(Clone, Copy)]
struct Op {
    name: &'static str,
    arity: usize,
    fused: for<'a> fn(&'a [usize]) -> Step<'a>,
    /// Given the operands, and the last one again if it is a number.
    plain: fn(&[&DynTensor], Option<f64>) -> Result<DynTensor>,
}

macro_rules! op {
    ($name:ident, $arity:literal, $plain:expr) => {
        Op { name: stringify!($name), arity: $arity, fused: |operands| entries::$name.step(operands), plain: $plain }
    };
    ($name:ident 1) => {
        op!($name, 1, |x, _| x[0].$name())
    };
    ($name:ident 2) => {
        op!($name, 2, |x, last| last.map_or_else(|| x[0].$name(x[1]), |last| x[0].$name(last)))
    };
    ($name:ident 3) => {
        op!($name, 3, |x, last| last.map_or_else(|| x[0].$name(x[1], x[2]), |last| x[0].$name(x[1], last)))
    };
}

macro_rules! ops {
    ($($arity:tt: $($name:ident)*;)*) => { &[$($(op!($name $arity),)*)*] };
}

const ANYWHERE: &[Op] = ops! {
    1: neg abs sign square relu floor round sin cos tanh sigmoid erf;
    2: add sub mul add sub mul maximum minimum clamp_min clamp_max;
    3: add_scaled sub_scaled lerp clamp;
};
/// These get operands in `0.5..1.5`.
const ON_POSITIVES: &[Op] = ops! {
    1: sqrt rsqrt exp expm1 log log1p log2 reciprocal;
    2: div pow atan2 remainder div_floor;
};
const COMPARISONS: &[Op] = ops!(2: lt le gt ge eq ne;);
const LOGIC: &[Op] = ops!(2: logical_and logical_or logical_xor;);

/// Each is exact in every float type. Several are powers that have ops of their own.
const NUMBERS: [f64; 5] = [0.5, 2.0, -1.0, 3.0, 1.25];
const TENSORS: usize = 4;
const LEAVES: usize = TENSORS + NUMBERS.len();

fn below(bound: usize) -> usize {
    DynTensor::randint(0, bound as i64, &[], DType::I64, CPU).unwrap().item::<i64>().unwrap() as usize
}

fn pick<T: Copy>(choices: &[T]) -> T {
    choices[below(choices.len())]
}

/// Its values are the tensors, the numbers, and the steps.
#[derive(Default)]
struct Formula(Vec<(Op, Vec<usize>)>);

impl Formula {
    fn random(ops: usize) -> Self {
        let (mut formula, mut known) = (Self::default(), Vec::from_iter(0..TENSORS));
        for _ in 0..ops {
            let (latest, number) = (known[known.len() - 1], TENSORS + below(NUMBERS.len()));
            let last = if below(3) == 0 { number } else { pick(&known) };
            let value = match below(6) {
                0 => {
                    let operands = [formula.positive(latest), formula.positive(pick(&known))];
                    let op = pick(ON_POSITIVES);
                    let second = if op.name == "pow" && last == number { number } else { operands[1] };
                    formula.push(op, &[operands[0], second][..op.arity])
                }
                1 => {
                    let masks = [(); 2].map(|()| formula.push(pick(COMPARISONS), &[pick(&known), last]));
                    let mask = if below(2) == 0 { masks[0] } else { formula.push(pick(LOGIC), &masks) };
                    formula.push(op!(where_cond 3), &[mask, latest, last])
                }
                _ => match pick(ANYWHERE) {
                    op @ Op { arity: 3, .. } => formula.push(op, &[latest, pick(&known), last]),
                    op => formula.push(op, &[latest, last][..op.arity]),
                },
            };
            known.push(value);
        }
        formula
    }

    /// Mostly the arithmetic that runs in chains, on any earlier values.
    fn arithmetic(ops: usize) -> Self {
        const CHAINED: &[Op] = ops! { 1: neg square tanh; 2: add sub mul add sub mul sub; };
        let (mut formula, mut known) = (Self::default(), Vec::from_iter(0..TENSORS));
        for _ in 0..ops {
            let (op, latest, number) = (pick(CHAINED), known[known.len() - 1], TENSORS + below(NUMBERS.len()));
            let (one, other) = (pick(&known), pick(&known));
            let operands = pick(&[[latest, other], [one, latest], [one, other], [latest, latest], [latest, number]]);
            known.push(formula.push(op, &operands[..op.arity]));
        }
        formula
    }

    fn push(&mut self, op: Op, operands: &[usize]) -> usize {
        self.0.push((op, operands.to_vec()));
        LEAVES + self.0.len() - 1
    }

    fn positive(&mut self, value: usize) -> usize {
        let fraction = self.push(op!(sigmoid 1), &[value]);
        self.push(op!(add 2), &[fraction, TENSORS])
    }

    fn fused(&self, tensors: &[DynTensor], reduction: FinalReduction) -> Result<DynTensor> {
        let numbers = NUMBERS;
        let tensor_leaves = tensors.iter().map(|tensor| tensor.fuse_input().0);
        let mut leaves = Vec::from_iter(tensor_leaves.chain(numbers.iter().map(|number| number.fuse_input().0)));
        let steps = Vec::from_iter(self.0.iter().map(|(op, operands)| (op.fused)(operands)));
        fuse::evaluate(&mut leaves, &steps, (LEAVES + steps.len() - 1, reduction), tensors[0].fuse_input().1)
    }

    fn plain(&self, tensors: &[DynTensor], reduction: FinalReduction) -> Result<DynTensor> {
        let mut values = Vec::from_iter(tensors.iter().cycle().take(LEAVES).cloned());
        for (op, operands) in &self.0 {
            let number = operands[op.arity - 1].checked_sub(TENSORS).and_then(|position| NUMBERS.get(position));
            values.push((op.plain)(&Vec::from_iter(operands.iter().map(|&value| &values[value])), number.copied())?);
        }
        let result = values.pop().expect("a formula has steps");
        match reduction {
            FinalReduction::None => Ok(result),
            FinalReduction::Sum => result.sum(),
            FinalReduction::Mean => result.mean(),
        }
    }

    fn describe(&self, tensors: &[DynTensor]) -> String {
        let steps = Vec::from_iter(self.0.iter().map(|(op, operands)| format!("{}{operands:?}", op.name)));
        let layouts = Vec::from_iter(tensors.iter().map(|x| (x.size(), x.stride())));
        format!("{} on {} {layouts:?}", steps.join(" "), tensors[0].dtype())
    }
}

/// A leaf that broadcasts to `sizes`, in some layout.
fn random_input(sizes: &[usize], dtype: DType) -> Result<DynTensor> {
    let mut own = Vec::from_iter(sizes.iter().map(|&size| if below(4) == 0 { 1 } else { size }));
    own.drain(..pick(&[0, 0, 0, 0, 1, sizes.len()]));
    let draw = |sizes: &[usize]| DynTensor::randn(sizes, dtype, CPU);
    let mut input = match (below(5), &own[..]) {
        (0, [outer @ .., rows, columns]) => draw(&[outer, &[*columns, *rows]].concat())?.transpose(-1, -2)?,
        (1, [outer @ .., last]) => draw(&[outer, &[last + 3]].concat())?.narrow(-1, 2, *last)?,
        (2, [_, ..]) => draw(&[&own[..], &[2]].concat())?.select(-1, 1)?.flip(&[0])?,
        _ => draw(&own)?,
    };
    input.requires_grad_(below(4) != 0)?;
    Ok(input)
}

fn random_inputs(sizes: &[usize], dtype: DType) -> Vec<DynTensor> {
    (0..TENSORS).map(|_| random_input(sizes, dtype).unwrap()).collect()
}

/// The gradient of each of `tensors` that has one, given that of `output`.
fn gradients(output: &DynTensor, tensors: &[DynTensor], seed: &DynTensor, recorded: bool) -> Result<Vec<DynTensor>> {
    let tracked = Vec::from_iter(tensors.iter().filter(|tensor| tensor.requires_grad()));
    grad_using(output, tracked, Some(seed), GradOptions::new().allow_unused(true).create_graph(recorded))
}

/// Sums are taken in another order, so the error is measured against the largest element.
#[track_caller]
fn assert_alike(found: &[DynTensor], expected: &[DynTensor], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(found.size(), expected.size(), "{what}");
        let scale = values(expected).into_iter().map(f64::abs).filter(|size| size.is_finite()).fold(1.0, f64::max);
        let [found, expected] = [found, expected].map(|x| Vec::from_iter(values(x).iter().map(|value| value / scale)));
        assert_close(&found, &expected, tolerance, what);
    }
}

/// Halves are rounded only at the end, so they are compared with the formula in `f32`.
fn check_values_and_gradients(formula: &Formula, tensors: &[DynTensor]) -> Result<()> {
    let (what, dtype) = (formula.describe(tensors), tensors[0].dtype());
    let wide = if dtype == DType::F64 { dtype } else { DType::F32 };
    let widened = tensors.iter().map(|tensor| tensor.to_dtype(wide)).collect::<Result<Vec<_>>>()?;
    let tolerance = epsilon(dtype).max(256.0 * epsilon(wide));
    for reduction in [FinalReduction::None, pick(&[FinalReduction::Sum, FinalReduction::Mean])] {
        let (fused, plain) = (formula.fused(tensors, reduction)?, formula.plain(&widened, reduction)?.to_dtype(dtype)?);
        assert_eq!((fused.dtype(), fused.requires_grad()), (dtype, plain.requires_grad()), "{what}");
        assert!(reduction != FinalReduction::None || bits(&fused) == bits(&plain), "{what}");
        let seed = DynTensor::randn(fused.size(), dtype, CPU)?;
        let [found, expected] =
            [fused, plain].map(|y| [gradients(&y, tensors, &seed, false).unwrap(), vec![y]].concat());
        assert_alike(&found, &expected, tolerance, &what);
    }
    Ok(())
}

#[test]
fn values_and_gradients_agree_with_the_plain_formula() -> Result<()> {
    manual_seed(20);
    for &dtype in FLOATS {
        for _ in 0..150 {
            let sizes = pick::<&[usize]>(&[&[7], &[5, 3], &[2, 3, 4], &[19, 70], &[2, 35, 17], &[3, 1100]]);
            check_values_and_gradients(&Formula::random(1 + below(9)), &random_inputs(sizes, dtype))?;
        }
    }
    Ok(())
}

#[test]
fn large_tensors_and_long_formulas_agree_too() -> Result<()> {
    manual_seed(21);
    for sizes in [&[100_003][..], &[70, 2500], &[30_000, 3], &[5, 130, 150]] {
        for &dtype in FLOATS {
            check_values_and_gradients(&Formula::random(5), &random_inputs(sizes, dtype))?;
        }
    }
    // More values than the stack has room for.
    (0..4).try_for_each(|_| check_values_and_gradients(&Formula::random(150), &random_inputs(&[9, 70], DType::F64)))
}

#[test]
fn chains_of_arithmetic_agree_on_every_instruction_set() {
    manual_seed(24);
    on_each_instruction_set(|_| {
        // Whole blocks in one run, in rows and in transposed tiles, and a ragged end.
        for sizes in [&[16_384][..], &[65, 256], &[128, 128], &[17_001], &[130, 131]] {
            for dtype in [DType::F32, DType::F64, DType::F32, DType::F64, DType::BF16] {
                let formula = Formula::arithmetic(2 + below(7));
                check_values_and_gradients(&formula, &random_inputs(sizes, dtype)).unwrap();
            }
        }
    });
}

#[test]
fn second_derivatives_agree_with_the_plain_formula() -> Result<()> {
    manual_seed(22);
    for &dtype in FLOATS {
        for _ in 0..100 {
            let (formula, tensors) = (Formula::random(1 + below(6)), random_inputs(&[3, 4], dtype));
            let reduction = pick(&[FinalReduction::None, FinalReduction::Sum, FinalReduction::Mean]);
            let outputs = [formula.fused(&tensors, reduction)?, formula.plain(&tensors, reduction)?];
            let seed = tracked(DynTensor::randn(outputs[0].size(), dtype, CPU)?);
            let derivatives = |output: DynTensor| -> Result<Vec<DynTensor>> {
                let first = gradients(&output, &tensors, &seed, true)?;
                let zero = DynTensor::zeros(&[], dtype, CPU)?;
                let total = first.iter().try_fold(zero, |total, gradient| total + gradient.tanh()?.sum()?)?;
                let inputs = [&tensors[..], std::slice::from_ref(&seed)].concat();
                Ok([gradients(&total, &inputs, &DynTensor::ones(&[], dtype, CPU)?, false)?, first].concat())
            };
            let [found, expected] = outputs.map(derivatives);
            assert_alike(&found?, &expected?, 16.0 * epsilon(dtype), &formula.describe(&tensors));
        }
    }
    Ok(())
}

#[test]
fn sums_are_bit_identical_on_any_number_of_threads() {
    let _settings = kernel_settings();
    let [one, two, seven] = [1, 2, 7].map(|threads| {
        set_num_threads(threads);
        manual_seed(23);
        let [x, row, column] = [&[3, 301, 259][..], &[259], &[301, 1]]
            .map(|sizes| tracked(DynTensor::randn(sizes, DType::F32, CPU).unwrap()));
        let loss = tenshape::fuse!((x * row + column).tanh().mean()).unwrap();
        loss.backward().unwrap();
        [loss, x.grad().unwrap(), row.grad().unwrap(), column.grad().unwrap()].map(|result| bits(&result))
    });
    assert!(one == two && one == seven);
}

#[test]
fn long_sums_keep_their_precision() -> Result<()> {
    let (x, w) = (ones(&[1, 2]).expand(&[20_000_000, 2])?, leaf(&[1.0, 1.0]));
    let total = tenshape::fuse!((x * w).sum())?;
    total.backward()?;
    assert_eq!((values(&total), grad(&w)), (vec![4e7], vec![2e7, 2e7]));
    Ok(())
}
