//! Quantised weights, against the CPU's.

use crate::{harness::*, support::*};
use tenshape::{
    DType, DynTensor, Result, cuda,
    prelude::*,
    quantized::{
        QuantizedMatrix,
        WeightFormat::{self, *},
    },
};

type Weight = QuantizedMatrix<usize, usize>;
type Matrix = Tensor<(usize, usize)>;

const BLOCK_FORMATS: [WeightFormat; 8] = [Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q4_K, Q5_K, Q6_K];

/// Random bytes, whose scales may be subnormal, infinite or NaN.
fn random_blocks(format: WeightFormat, rows: usize, width: usize) -> DynTensor {
    drawn(&[rows, width.div_ceil(format.block_size()), format.block_bytes()], DType::U8)
}

/// On the CPU. A weight in blocks has any codes, and small scales of either sign.
fn random_weight(format: WeightFormat, rows: usize, width: usize) -> Result<Weight> {
    let scales: &[usize] = match format {
        Q8_0 | Q4_0 | Q5_0 => &[0],
        Q4_1 | Q5_1 | Q4_K | Q5_K => &[0, 2],
        Q6_K => &[208],
        _ => return QuantizedMatrix::quantize(&randn![rows, width], format),
    };
    let blocks = random_blocks(format, rows, width);
    let mut bytes = blocks.to_vec::<u8>()?;
    for block in bytes.chunks_mut(format.block_bytes()) {
        scales.iter().for_each(|scale| block[scale + 1] = block[scale + 1] & 0x87 | 0x08);
    }
    QuantizedMatrix::from_dyn(DynTensor::from_vec(bytes, blocks.size())?, (rows, width))
}

fn uploaded(weight: &Weight) -> Result<Weight> {
    QuantizedMatrix::from_dyn(on_gpu(&weight.to_dyn()), weight.shape())
}

#[track_caller]
fn assert_same_bits(found: &DynTensor, expected: &DynTensor, format: WeightFormat) {
    assert!(bits(&downloaded(found)) == bits(expected), "{format} of {:?}", expected.size());
}

#[test]
#[ignore = "needs a GPU"]
fn weights_unpack_bit_for_bit() -> Result<()> {
    for format in BLOCK_FORMATS {
        // Whole blocks, and padded ones in rows that do and do not start on a vector.
        for (rows, width) in [(9, 512), (3, 300), (3, 37)] {
            let weight = QuantizedMatrix::from_dyn(random_blocks(format, rows, width), (rows, width))?;
            assert_same_bits(uploaded(&weight)?.dequantize().as_dyn(), weight.dequantize().as_dyn(), format);
        }
        let (weight, tokens) = (random_weight(format, 5, 256)?, tensor![[4_i64, 0], [4, 2]]);
        let found = uploaded(&weight)?.embedding(&tokens.to(GPU));
        assert_same_bits(found.as_dyn(), weight.embedding(&tokens).as_dyn(), format);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn blocks_may_start_at_any_byte() -> Result<()> {
    let bytes = drawn(&[1 + 2 * 144], DType::U8);
    let weight = |bytes: &DynTensor| Weight::from_dyn(bytes.narrow(0, 1, 2 * 144)?.reshape(&[2, 1, 144])?, (2, 256));
    assert_same_bits(weight(&on_gpu(&bytes))?.dequantize().as_dyn(), weight(&bytes)?.dequantize().as_dyn(), Q4_K);
    Ok(())
}

/// Whole multiples of a power of two, of which each 32 have the largest, so that rounding to 8 bits loses nothing.
fn exact_input(rows: usize, width: usize) -> Result<Matrix> {
    let codes = randint!(-127, 128, [rows * width]).to_vec().into_iter().enumerate();
    let value = |(position, code): (usize, i64)| {
        let (row, column) = (position / width, position % width);
        (if column % 32 == 0 { 127 } else { code }) as f32 / (64 << ((row + column / 32) % 3)) as f32
    };
    Tensor::from_vec(codes.map(value).collect(), (rows, width))
}

/// Compares the GPU's product with that by the unpacked weight, to the rounding of `f32` in each term.
#[track_caller]
fn check_product(format: WeightFormat, [rows, outputs, width]: [usize; 3], has_bias: bool) -> Result<()> {
    let (weight, x) = (random_weight(format, outputs, width)?, exact_input(rows, width)?);
    let bias = has_bias.then(|| randn![outputs]);
    let found = uploaded(&weight)?.linear(&x.to(GPU), bias.as_ref().map(|bias| bias.to(GPU)).as_ref());
    let exact = |x: &DynTensor| x.to_dtype(DType::F64);
    let (x, weight) = (exact(x.as_dyn())?, exact(weight.dequantize().as_dyn())?);
    let expected = x.linear(&weight, bias.map(|bias| exact(bias.as_dyn())).transpose()?.as_ref())?;
    let terms = values(&x.abs()?.linear(&weight.abs()?, None)?);
    for ((found, expected), terms) in values(&downloaded(found.as_dyn())).iter().zip(values(&expected)).zip(terms) {
        let what = format_args!("{format}, {rows} by {width} by {outputs}");
        assert!((found - expected).abs() <= 1e-6 * (terms + expected.abs()), "{what}: {found}, not {expected}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn products_with_one_row_a_few_or_many_are_right() -> Result<()> {
    for format in BLOCK_FORMATS.into_iter().chain([BF16]) {
        check_product(format, [1, 7, 1056], true)?;
        check_product(format, [1, 2, 8], false)?;
    }
    check_product(Q4_K, [5, 6, 300], true)?;
    check_product(F16, [2, 5, 37], true)?;
    check_product(Q5_0, [9, 6, 64], true)
}

#[test]
#[ignore = "needs a GPU"]
fn every_format_multiplies_any_number_of_rows() -> Result<()> {
    for format in BLOCK_FORMATS.into_iter().chain([F32, F16, BF16]) {
        for (rows, width) in [(1, 45), (1, 768), (3, 45), (8, 768), (9, 45)] {
            check_product(format, [rows, 5, width], rows != 3)?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_input_is_rounded_as_on_the_cpu_and_keeps_what_is_not_finite() -> Result<()> {
    let (weight, mut x) = (random_weight(Q4_K, 6, 256)?, randn![6 * 256].to_vec());
    (x[3], x[256 + 255]) = (f32::NAN, f32::INFINITY);
    x[2 * 256..3 * 256].fill(1e-44);
    x[3 * 256..4 * 256].fill(0.0);
    let x = Matrix::from_vec(x, (6, 256))?;
    let (found, expected) = (uploaded(&weight)?.linear(&x.to(GPU), None).to_vec(), weight.linear(&x, None).to_vec());
    assert!(found[..6].iter().all(|y| y.is_nan()) && found[6..12].iter().all(|y| !y.is_finite()), "{found:?}");
    assert_close(&values(&vector(&found[12..])), &values(&vector(&expected[12..])), 1e-5, "finite rows");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gradients_reach_the_input_and_nothing_passes_through_the_cpu() {
    alone(&[], || {
        let weight = random_weight(Q4_K, 6, 256)?;
        let (there, x) = (uploaded(&weight)?, exact_input(5, 256)?);
        assert_same_gradients("a product", &[x.as_dyn().clone()], |x| {
            let weight = if x[0].device() == GPU { &there } else { &weight };
            Ok(weight.linear(&x[0].typed::<(usize, usize), f32>()?, None).into_dyn())
        });

        let (row, token) = (slice!(x[0]).to(GPU), tensor![3_i64].to(GPU));
        let only_launches =
            |cost: Cost| (cost.synchronizations + cost.uploads + cost.downloads == 0).then_some(cost.launches);
        assert_eq!(only_launches(cost_of(|| there.linear(&row, None))), Some(2));
        assert_eq!(only_launches(cost_of(|| there.embedding(&token))), Some(2));

        // One row reads the weight as it is stored.
        let before = cuda::memory_stats(0)?.allocated;
        cuda::reset_peak_memory_stats(0)?;
        drop(there.linear(&row, None));
        assert!(cuda::memory_stats(0)?.peak_allocated - before < 2 * 256);
        Ok(())
    });
}
