//! Products by every format, on every instruction set. The portable kernels are as wide as those for AVX-512.

use crate::{BLOCK_FORMATS, Matrix, bits, fixture, kernel_settings};
use tenshape::{
    __testing::{InstructionSet, with_fast_paths},
    Generator, Result,
    prelude::*,
    quantized::{QuantizedMatrix, WeightFormat},
};

type Weight = QuantizedMatrix<usize, usize>;
const FLOAT_FORMATS: [WeightFormat; 3] = [WeightFormat::F32, WeightFormat::F16, WeightFormat::BF16];

fn on_each_instruction_set(mut check: impl FnMut(InstructionSet) -> Result<()>) -> Result<()> {
    let _settings = kernel_settings();
    let sets = [InstructionSet::Portable, InstructionSet::Neon, InstructionSet::Avx2, InstructionSet::Avx512];
    let outcome = sets.into_iter().filter(|set| set.use_at_most() == *set).try_for_each(&mut check);
    InstructionSet::Avx512.use_at_most();
    outcome
}

/// For a block format, it is a draw from the fixture's blocks with ordinary scales, which include the extreme codes.
fn random_weight(format: WeightFormat, rows: usize, width: usize) -> Result<Weight> {
    if FLOAT_FORMATS.contains(&format) {
        return QuantizedMatrix::quantize(&randn![rows, width], format);
    }
    let pool = fixture().load_matrix(&format.to_string(), size![12, 256])?.to_dyn().narrow(0, 0, 6)?.flatten(0, 1)?;
    let (choices, blocks) = (pool.size()[0] as i64, width.div_ceil(format.block_size()));
    let picks: Tensor<(usize, usize), i64> = randint!(0, choices, [rows, blocks]);
    QuantizedMatrix::from_dyn(picks.as_dyn().embedding(&pool, None)?, (rows, width))
}

/// Values that rounding to 8 bits keeps: whole multiples of a power of 2, where each 16 have one of the largest.
fn exactly_rounded_input(rows: usize, width: usize) -> Result<Matrix> {
    let codes: Tensor<(usize, usize), i64> = randint!(-127, 128, [rows, width]);
    let value = |(position, code): (usize, i64)| {
        let (row, column) = (position / width, position % width);
        // The first row has the largest sums that there can be.
        let code = if row == 0 && rows > 1 {
            -127
        } else if column % 16 == 0 {
            127
        } else {
            code
        };
        code as f32 / (1 << ((row + column / 32) % 5)) as f32
    };
    Tensor::from_vec(codes.to_vec().into_iter().enumerate().map(value).collect(), (rows, width))
}

/// Checks each result against the exact one. Its error may be that of `f32`, plus `input_error` in each input.
#[track_caller]
fn assert_near(weight: &Weight, x: &Matrix, bias: Option<&Tensor<(usize,)>>, input_error: f64, what: &str) {
    let (outputs, width) = weight.shape();
    let (found, weights, x) = (weight.linear(x, bias).to_vec(), weight.dequantize().to_vec(), x.to_vec());
    let bias = bias.map_or(vec![0.0; outputs], Tensor::to_vec);
    for (position, found) in found.into_iter().enumerate() {
        let (row, output) = (position / outputs, position % outputs);
        let (mut exact, mut tolerance) = (f64::from(bias[output]), 1e-6);
        for (&x, &weight) in x[row * width..][..width].iter().zip(&weights[output * width..]) {
            exact += f64::from(x) * f64::from(weight);
            tolerance += f64::from(weight.abs()) * (2e-6 * f64::from(x.abs()) + input_error);
        }
        assert!((f64::from(found) - exact).abs() <= tolerance, "{what}: [{row}, {output}] is {found}, not {exact}");
    }
}

#[test]
fn products_are_exact_where_rounding_the_input_loses_nothing() -> Result<()> {
    on_each_instruction_set(|set| {
        Generator::new(0).scope(|| {
            for format in BLOCK_FORMATS.into_iter().chain(FLOAT_FORMATS) {
                // Whole and partial strips, tiles and blocks.
                for [rows, outputs, width] in
                    [[1, 35, 512], [1, 128, 512], [1, 1, 1], [2, 16, 256], [5, 21, 300], [67, 19, 40]]
                {
                    let (weight, x) = (random_weight(format, outputs, width)?, exactly_rounded_input(rows, width)?);
                    let what = format!("{format} on {set:?}, {rows} by {width} by {outputs}");
                    assert_near(&weight, &x, (outputs != 16).then(|| randn![outputs]).as_ref(), 0.0, &what);
                }
            }
            Ok(())
        })
    })
}

#[test]
fn rounding_the_input_costs_at_most_half_a_step() -> Result<()> {
    Generator::new(1).scope(|| {
        for format in BLOCK_FORMATS {
            // With one weight to each result, the errors cannot cancel.
            let (rows, one) = (40_usize, 1_usize);
            let x = rand![rows, one] * 2.0 - 1.0;
            assert_near(&random_weight(format, 3, 1)?, &x, None, 1e-6, &format.to_string());
        }
        let (rows, width) = (3_usize, 64_usize);
        let (identity, x) =
            (QuantizedMatrix::quantize(&eye![width], WeightFormat::Q4_0)?, rand![rows, width] * 2.0 - 1.0);
        assert_near(&identity, &x, None, 1.0 / 254.0, "the identity");
        Ok(())
    })
}

#[test]
fn the_default_agrees_with_the_kernels() -> Result<()> {
    for format in BLOCK_FORMATS.into_iter().chain(FLOAT_FORMATS) {
        let (weight, x) = (random_weight(format, 5, 70)?, exactly_rounded_input(3, 70)?);
        let check = || assert_near(&weight, &x.t().contiguous().t(), Some(&randn![weight.shape().0]), 0.0, "default");
        assert!(with_fast_paths(true, check).1.contains(&"quantized_linear"));
        with_fast_paths(false, check);
    }
    Ok(())
}

#[test]
fn the_bits_do_not_depend_on_the_threads() -> Result<()> {
    let _settings = kernel_settings();
    for (format, rows, outputs) in [
        (WeightFormat::Q4_0, 1, 1003),
        (WeightFormat::Q6_K, 70, 37),
        (WeightFormat::BF16, 3, 203),
        (WeightFormat::F16, 40, 203),
    ] {
        let (rows, width): (usize, usize) = (rows, 512);
        let (weight, x) = (random_weight(format, outputs, width)?, randn![rows, width]);
        let on = |threads| {
            tenshape::set_num_threads(threads);
            bits(&weight.linear(&x, None).to_vec())
        };
        assert!(on(1) == on(2) && on(5) == on(0) && on(1) == on(5), "{format}");
    }
    Ok(())
}

#[test]
fn a_product_by_blocks_does_not_depend_on_the_rest_of_the_batch() -> Result<()> {
    let _settings = kernel_settings();
    let width = 256_usize;
    for format in BLOCK_FORMATS {
        let (weight, x) = (random_weight(format, 9, width)?, randn![4, width]);
        let together = weight.linear(&x, None);
        assert_eq!(slice!(together[2]), weight.linear(&slice!(x[2]), None), "{format}");
    }
    Ok(())
}

#[test]
fn nan_and_infinity_reach_every_result_of_their_row() -> Result<()> {
    on_each_instruction_set(|set| {
        for format in BLOCK_FORMATS.into_iter().chain(FLOAT_FORMATS) {
            let (weight, mut x) = (random_weight(format, 9, 70)?, vec![0.5; 5 * 70]);
            (x[3], x[70 + 69], x[140 + 40]) = (f32::NAN, f32::INFINITY, f32::NEG_INFINITY);
            x[210..280].fill(1e-44);
            x[280..].fill(0.0);
            let y = weight.linear(&Matrix::from_vec(x, (5, 70))?, None).to_vec();
            assert!(y[..9].iter().all(|y| y.is_nan()), "{format} on {set:?}");
            assert!(y[9..27].iter().all(|y| !y.is_finite()), "{format} on {set:?}");
            assert!(y[27..].iter().all(|y| y.abs() < 1e-30), "{format} on {set:?}");
        }
        Ok(())
    })
}

#[test]
fn empty_operands_give_empty_results_or_the_bias() -> Result<()> {
    for [rows, outputs, width] in [[0_usize, 3, 32], [2, 0, 32], [2, 3, 0]] {
        let (weight, bias) = (QuantizedMatrix::quantize(&ones![outputs, width], WeightFormat::Q8_0)?, randn![outputs]);
        let x = ones![rows, width, requires_grad = true];
        let y = weight.linear(&x, Some(&bias));
        assert_eq!(y, x.linear(&weight.dequantize(), Some(&bias)));
        y.sum().backward();
        assert_eq!(x.grad().unwrap(), zeros![rows, width]);
        assert_eq!(weight.embedding(&zeros![0, dtype = i64]).size(), [0, width]);
    }
    Ok(())
}
