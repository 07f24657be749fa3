//! Attention against its formula, at sizes that cross the edges of its blocks and tiles.

use crate::support::*;
use tenshape::{
    __testing::{Bf16Instructions, InstructionSet, with_fast_paths},
    DType, Device, DynTensor, Generator, Result,
    autograd::{GradOptions, grad_using, gradcheck},
    nn::AttentionOptions,
    set_num_threads,
};

device_tests! {
    every_option_gives_what_the_formula_does,
    leading_dims_broadcast_and_a_float_mask_gets_its_gradient,
    a_row_masked_by_a_huge_number_has_the_gradients_of_equal_weights,
    pieces_of_one_projection_pass_their_gradients_back,
}

#[derive(Clone, Copy, Debug)]
enum Causal {
    No,
    FromStart,
    FromEnd,
}

#[derive(Clone, Copy, Debug)]
enum Mask {
    None,
    /// Bools, the same for every head and query.
    Padding,
    /// Bools that show only the keys near each query, and so hide whole tiles.
    Window,
    /// Floats for each head, some of them -∞.
    Bias,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    /// `[batch, heads, key_heads]`
    heads: [usize; 3],
    /// `[queries, keys]`
    lengths: [usize; 2],
    /// Of a key and of a value.
    widths: [usize; 2],
    causal: Causal,
    mask: Mask,
    dropout: f64,
}

const fn case(
    heads: [usize; 3],
    lengths: [usize; 2],
    widths: [usize; 2],
    causal: Causal,
    mask: Mask,
    dropout: f64,
) -> Case {
    Case { heads, lengths, widths, causal, mask, dropout }
}

const CASES: [Case; 12] = [
    case([1, 1, 1], [270, 270], [5, 3], Causal::FromStart, Mask::None, 0.0),
    case([2, 6, 2], [23, 101], [17, 33], Causal::FromEnd, Mask::Padding, 0.0),
    case([1, 2, 2], [70, 50], [64, 8], Causal::FromEnd, Mask::Bias, 0.3),
    case([1, 2, 1], [65, 210], [4, 1], Causal::No, Mask::Window, 0.0),
    case([1, 70, 1], [3, 99], [1, 2], Causal::FromStart, Mask::Bias, 0.5),
    case([33, 2, 2], [66, 7], [2, 2], Causal::No, Mask::None, 1.0),
    // Few queries against a cache.
    case([2, 2, 2], [1, 1100], [20, 77], Causal::FromEnd, Mask::Padding, 0.0),
    case([1, 4, 2], [4, 514], [32, 5], Causal::FromEnd, Mask::Bias, 0.2),
    case([1, 9, 3], [2, 101], [16, 24], Causal::FromEnd, Mask::None, 0.0),
    case([1, 2, 1], [3, 2], [3, 3], Causal::FromEnd, Mask::None, 0.0),
    // The default takes several blocks of queries, and of heads.
    case([1, 1, 1], [110, 5001], [1, 1], Causal::FromEnd, Mask::None, 0.1),
    case([1, 3, 1], [40, 4501], [1, 1], Causal::No, Mask::Padding, 0.0),
];

impl Case {
    /// The query, the key, the value and the output's gradient, which lie in memory as `b s h d`.
    fn operands(self, dtype: DType, device: Device) -> Result<Vec<DynTensor>> {
        let Self { heads: [batch, heads, key_heads], lengths: [queries, keys], widths: [depth, width], .. } = self;
        let sizes =
            [[queries, heads, depth], [keys, key_heads, depth], [keys, key_heads, width], [queries, heads, width]];
        let draw =
            |[length, heads, width]: [usize; 3]| randn(&[batch, length, heads, width], dtype, device)?.transpose(1, 2);
        sizes.into_iter().map(draw).collect()
    }

    fn mask(self, dtype: DType, device: Device) -> Result<Option<DynTensor>> {
        let Self { heads: [batch, heads, _], lengths: [queries, keys], .. } = self;
        Ok(Some(match self.mask {
            Mask::None => return Ok(None),
            Mask::Padding => randn(&[batch, 1, 1, keys], dtype, device)?.gt(-0.5)?,
            Mask::Window => DynTensor::ones(&[queries, keys], DType::Bool, device)?.triu(100)?.tril(150)?,
            Mask::Bias => {
                let bias = randn(&[heads, queries, keys], dtype, device)?;
                bias.masked_fill(&bias.lt(-1.0)?, f64::NEG_INFINITY)?
            }
        }))
    }

    fn attend(self, x: &[DynTensor], mask: Option<&DynTensor>) -> Result<DynTensor> {
        let options = AttentionOptions::new().dropout(self.dropout).is_causal(matches!(self.causal, Causal::FromStart));
        x[0].grouped_query_attention(
            &x[1],
            &x[2],
            mask,
            options.is_causal_from_end(matches!(self.causal, Causal::FromEnd)),
        )
    }

    fn formula(self, x: &[DynTensor], mask: Option<&DynTensor>) -> Result<DynTensor> {
        let Self { heads: [_, heads, key_heads], lengths: [queries, keys], .. } = self;
        let repeated =
            |x: &DynTensor| x.unsqueeze(2)?.expand(&[-1, -1, (heads / key_heads) as isize, -1, -1])?.flatten(1, 2);
        let diagonal = match self.causal {
            Causal::No => keys as isize,
            Causal::FromStart => 0,
            Causal::FromEnd => keys as isize - queries as isize,
        };
        let is_later = DynTensor::ones(&[queries, keys], DType::Bool, x[0].device())?.triu(diagonal + 1)?;
        let later = is_later.where_cond(DynTensor::full(&[], f64::NEG_INFINITY, DType::F64, x[0].device())?, 0)?;
        let bias = match mask {
            Some(mask) if mask.dtype() == DType::Bool => mask.where_cond(&later, f64::NEG_INFINITY)?,
            Some(mask) => mask.to_dtype(DType::F64)?.add(later)?,
            None => later,
        };
        formula(&x[0], &repeated(&x[1])?, &repeated(&x[2])?, &bias, self.dropout)
    }
}

fn randn(sizes: &[usize], dtype: DType, device: Device) -> Result<DynTensor> {
    DynTensor::randn(sizes, dtype, device)
}

fn formula(query: &DynTensor, key: &DynTensor, value: &DynTensor, bias: &DynTensor, dropout: f64) -> Result<DynTensor> {
    let depth = query.size()[query.ndim() - 1] as f64;
    let scores = (query.matmul(&key.transpose(-2, -1)?)? / depth.sqrt())?.add(bias)?;
    let sees_none = scores.detach().amax_keepdim(-1)?.eq(f64::NEG_INFINITY)?;
    scores.masked_fill(&sees_none, 0)?.softmax(-1)?.masked_fill(&sees_none, 0)?.dropout(dropout, true)?.matmul(value)
}

/// The gradient of each operand but the last, which is the result's gradient, then the result and the next draw.
fn results(
    operands: &[DynTensor],
    dtype: DType,
    op: impl Fn(&[DynTensor]) -> Result<DynTensor>,
) -> Result<Vec<DynTensor>> {
    let (g, inputs) = operands.split_last().expect("a gradient");
    let inputs = inputs.iter().map(|x| x.detach().to_dtype(dtype).map(tracked)).collect::<Result<Vec<_>>>()?;
    let (out, next_draw) = Generator::new(5).scope(|| (op(&inputs), DynTensor::rand(&[], DType::F32, CPU)));
    let out = out?;
    let gradients = grad_using(&out, &inputs, Some(&g.to_dtype(dtype)?), GradOptions::new())?;
    Ok(gradients.into_iter().chain([out, next_draw?]).collect())
}

#[track_caller]
fn assert_all_close(found: &[DynTensor], expected: &[DynTensor], what: &str) {
    assert_eq!(found.len(), expected.len());
    for (number, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(found.size(), expected.size(), "{what}");
        let roundings = if found.dtype().itemsize() == 2 { 4.0 } else { 100.0 };
        let tolerance = roundings * epsilon(found.dtype());
        assert_close(&values(found), &values(expected), tolerance, &format!("result {number} of {what}"));
    }
}

fn every_option_gives_what_the_formula_does(device: Device) -> Result<()> {
    Generator::new(0).scope(|| {
        let halves = [(1, DType::BF16), (2, DType::F16), (6, DType::BF16), (7, DType::F16)];
        for (number, dtype) in (0..CASES.len()).map(|number| (number, DType::F32)).chain(halves) {
            let case = CASES[number];
            let (operands, mask) = (case.operands(dtype, device)?, case.mask(dtype, device)?);
            let found = results(&operands, dtype, |x| case.attend(x, mask.as_ref()))?;
            let expected = results(&operands, DType::F64, |x| case.formula(x, mask.as_ref()))?;
            assert_all_close(&found, &expected, &format!("{case:?} in {dtype}"));
        }
        Ok(())
    })
}

#[test]
fn instructions_for_bf16_give_what_the_formula_does() -> Result<()> {
    let _settings = kernel_settings();
    let cases = [
        case([1, 2, 1], [35, 101], [33, 40], Causal::FromEnd, Mask::Bias, 0.1),
        case([1, 1, 1], [100, 100], [64, 32], Causal::FromStart, Mask::None, 0.0),
    ];
    for case in cases {
        let dtype = DType::BF16;
        let (operands, mask) =
            Generator::new(4).scope(|| Result::Ok((case.operands(dtype, CPU)?, case.mask(dtype, CPU)?)))?;
        let expected = results(&operands, DType::F64, |x| case.formula(x, mask.as_ref()))?;
        for instructions in Bf16Instructions::ALL.into_iter().filter(|instructions| instructions.is_available()) {
            Bf16Instructions::force(Some(instructions));
            let (found, used) = with_fast_paths(true, || results(&operands, dtype, |x| case.attend(x, mask.as_ref())));
            Bf16Instructions::force(None);
            assert_eq!(used.contains(&"attention_gradients"), has_kernels());
            assert_all_close(&found?, &expected, &format!("{case:?} with {instructions:?}"));
        }
    }
    Ok(())
}

/// A processor that cannot multiply and add in one step has no kernels for attention.
fn has_kernels() -> bool {
    InstructionSet::Avx512.use_at_most() != InstructionSet::Portable
}

#[test]
fn results_have_the_same_bits_on_any_number_of_threads() -> Result<()> {
    for case in [CASES[0], CASES[1], CASES[6]] {
        let (operands, mask) = (case.operands(DType::F32, CPU)?, case.mask(DType::F32, CPU)?);
        on_each_instruction_set(|set| {
            let [one, many] = [1, 5].map(|threads| {
                set_num_threads(threads);
                Vec::from_iter(
                    results(&operands, DType::F32, |x| case.attend(x, mask.as_ref())).unwrap().iter().map(bits),
                )
            });
            assert!(one == many, "{case:?} with {set:?}");
        });
    }
    Ok(())
}

fn leading_dims_broadcast_and_a_float_mask_gets_its_gradient(device: Device) -> Result<()> {
    let leading_dims: [[&[usize]; 5]; 4] = [
        [&[], &[2], &[3, 1], &[], &[3, 2]],
        [&[2, 3], &[3], &[2, 1], &[2, 1], &[2, 3]],
        [&[2, 3, 2], &[2, 3, 1], &[2, 3, 1], &[2, 1, 1], &[2, 3, 2]],
        [&[2, 3, 2], &[2, 1, 2], &[3, 1], &[3, 2], &[2, 3, 2]],
    ];
    for leading in leading_dims {
        let matrices = [[9, 4], [5, 4], [5, 3], [1, 5], [9, 3]];
        let draw = |(leading, matrix): (&[usize], [usize; 2])| randn(&[leading, &matrix].concat(), DType::F32, device);
        let mut operands =
            Generator::new(1).scope(|| leading.into_iter().zip(matrices).map(draw).collect::<Result<Vec<_>>>())?;
        let attend = |x: &[DynTensor], mask: &DynTensor| {
            x[0].scaled_dot_product_attention(&x[1], &x[2], Some(mask), AttentionOptions::new())
        };
        let mut expected = results(&operands, DType::F64, |x| formula(&x[0], &x[1], &x[2], &x[3], 0.0))?;
        let what = format!("{leading:?}");
        assert_all_close(&results(&operands, DType::F32, |x| attend(x, &x[3]))?, &expected, &what);
        // A kernel gives the gradients only if the mask needs none.
        let (mask, _) = (operands.remove(3), expected.remove(3));
        assert_all_close(&results(&operands, DType::F32, |x| attend(x, &mask))?, &expected, &what);
    }
    Ok(())
}

fn a_row_masked_by_a_huge_number_has_the_gradients_of_equal_weights(device: Device) -> Result<()> {
    let (x, value) = (eighths(&[16, 4], DType::F32, device), tracked(eighths(&[16, 4], DType::F32, device)));
    let mask = DynTensor::full(&[], f32::MIN, DType::F32, device)?;
    x.scaled_dot_product_attention(&x, &value, Some(&mask), AttentionOptions::new())?.sum()?.backward()?;
    assert_close(&grad(&value), &[1.0; 64], 1e-6, "the gradient of the values");
    Ok(())
}

type Cut = fn(&DynTensor) -> Result<Vec<DynTensor>>;

/// Ways to cut `[batch, length, 24]` into heads-first queries, keys and values.
const CUTS: [Cut; 4] = [
    |x| x.chunk(3, -1)?.iter().map(|part| part.unflatten(-1, &[2, 4])?.transpose(1, 2)).collect(),
    |x| x.unflatten(-1, &[3, 2, 4])?.permute(&[2, 0, 3, 1, 4])?.unbind(0),
    |x| x.unflatten(-1, &[2, 12])?.transpose(1, 2)?.chunk(3, -1),
    |x| x.split_with_sizes(&[16, 4, 4], -1)?.iter().map(|part| part.unflatten(-1, &[-1, 4])?.transpose(1, 2)).collect(),
];

fn pieces_of_one_projection_pass_their_gradients_back(device: Device) -> Result<()> {
    for (number, cut) in CUTS.into_iter().enumerate() {
        let x = Generator::new(2).scope(|| randn(&[2, 10, 24], DType::F32, device))?;
        let [heads, key_heads] = [0, 1].map(|piece| cut(&x).unwrap()[piece].size()[1]);
        let case = case([2, heads, key_heads], [10, 10], [4, 4], Causal::FromStart, Mask::None, 0.0);
        let operands = [x, eighths(&[2, heads, 10, 4], DType::F32, device)];
        // The pieces are used as they were cut, in another order, and with one of them changed.
        let uses: [fn(&mut [DynTensor]); 3] = [|_| {}, |x| x.swap(1, 2), |x| x[1] = x[1].sin().unwrap()];
        for change in uses {
            let pieces = |x: &DynTensor| cut(x).map(|mut pieces| (change(&mut pieces), pieces).1);
            let found = results(&operands, DType::F32, |x| case.attend(&pieces(&x[0])?, None))?;
            let expected = results(&operands, DType::F64, |x| case.formula(&pieces(&x[0])?, None))?;
            assert_all_close(&found, &expected, &format!("cut {number}"));
        }
    }
    Ok(())
}

#[test]
fn the_kernels_make_no_copy_to_join_the_heads_or_the_gradients_of_a_projection() -> Result<()> {
    let _settings = kernel_settings();
    for cut in CUTS {
        let whole = tracked(eighths(&[2, 10, 24], DType::F32, CPU));
        let mut x = cut(&whole)?;
        x.push(whole);
        let (out, used) =
            with_fast_paths(true, || x[0].grouped_query_attention(&x[1], &x[2], None, AttentionOptions::new()));
        assert_eq!(used.contains(&"attention"), has_kernels());
        if used.contains(&"attention") {
            let out = out?;
            assert!(out.transpose(1, 2)?.is_contiguous());
            let gradients = grad_using(out.sum()?, &x, None, GradOptions::new())?;
            assert_eq!(gradients[3].data_ptr(), gradients[0].data_ptr());
        }
    }
    Ok(())
}

#[test]
fn second_derivatives_hold_with_shared_heads_a_mask_and_dropout() -> Result<()> {
    let case = case([1, 4, 2], [2, 3], [2, 2], Causal::FromEnd, Mask::None, 0.25);
    let mut inputs = case.operands(DType::F64, CPU)?;
    inputs[3] = randn(&[4, 1, 3], DType::F64, CPU)?;
    let inputs = Vec::from_iter(inputs.into_iter().map(tracked));
    let gradients = |x: &Vec<DynTensor>| {
        let out = Generator::new(3).scope(|| case.attend(x, Some(&x[3])))?;
        let gradients = grad_using(out.square()?.sum()?, x, None, GradOptions::new().create_graph(true))?;
        DynTensor::cat(&gradients.iter().map(|g| g.flatten(0, -1)).collect::<Result<Vec<_>>>()?, 0)
    };
    gradcheck(gradients, &inputs)
}

#[test]
fn heads_that_cannot_be_shared_are_refused() {
    let attend = |[query, key, value]: [&[usize]; 3]| {
        message(ones(query).grouped_query_attention(&ones(key), &ones(value), None, AttentionOptions::new()))
    };
    for (sizes, cause) in [
        ([&[4, 1, 2][..], &[3, 5, 2], &[3, 5, 2]], "4 heads do not divide among 3 key heads"),
        ([&[4, 1, 2], &[0, 5, 2], &[0, 5, 2]], "4 heads do not divide among 0 key heads"),
        ([&[4, 1, 2], &[2, 5, 2], &[4, 5, 2]], "the keys have 2 heads, but the values 4"),
        ([&[4, 1, 2], &[2, 5, 3], &[2, 5, 2]], "a query has 2 elements, but a key has 3"),
        ([&[4, 1, 2], &[5, 2], &[5, 2]], "at least 3 dims"),
    ] {
        let message = attend(sizes);
        assert!(message.contains("grouped_query_attention") && message.contains(cause), "{message}");
    }
}
