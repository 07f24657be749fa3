//! Blocks are read and written as the `gguf` package does.

use crate::{BLOCK_FORMATS, Matrix, assert_fails, bits, fixture};
use tenshape::{
    Result, catch,
    prelude::*,
    quantized::{QuantizedMatrix, WeightFormat},
};

#[test]
fn unpacking_equals_the_gguf_package() -> Result<()> {
    let file = fixture();
    for format in BLOCK_FORMATS {
        let expected: Matrix = file.load(&format!("{format}.values"))?;
        let matrix = file.load_matrix(&format.to_string(), expected.shape())?;
        assert_eq!(matrix.format(), format);
        assert_eq!(bits(&matrix.dequantize().to_vec()), bits(&expected.to_vec()), "{format}");

        let bytes = matrix.to_dyn().to_vec::<u8>()?;
        let wider = QuantizedMatrix::from_bytes(format, &bytes, (4_usize, 768_usize))?;
        assert_eq!(bits(&wider.dequantize().to_vec()), bits(&expected.to_vec()), "{format}");

        let indices = tensor![[11, 0, 4], [5, 5, 9]];
        assert_eq!(bits(&matrix.embedding(&indices).to_vec()), bits(&indices.embedding(&expected, None).to_vec()));
    }
    Ok(())
}

#[test]
fn packing_equals_the_gguf_package() -> Result<()> {
    let file = fixture();
    let source: Matrix = file.load("source")?;
    let column_major = source.t().contiguous().t();
    for format in [WeightFormat::Q8_0, WeightFormat::Q4_0, WeightFormat::BF16] {
        let expected = file.load_matrix(&format!("source.{format}"), source.shape())?.to_dyn();
        assert_eq!(QuantizedMatrix::quantize(&source, format)?.to_dyn(), expected, "{format}");
        assert_eq!(QuantizedMatrix::quantize(&column_major.to_dtype::<f64>(), format)?.to_dyn(), expected, "{format}");
    }
    Ok(())
}

#[test]
fn a_short_row_is_padded_with_zeros() -> Result<()> {
    let weight = randn![3, 40];
    for format in [WeightFormat::Q8_0, WeightFormat::Q4_0] {
        let short = QuantizedMatrix::quantize(&weight, format)?;
        let padded = QuantizedMatrix::quantize(&cat!([weight, zeros![3, 24]], dim = 1), format)?;
        assert_eq!(short.to_dyn(), padded.to_dyn());
        assert_eq!(short.dequantize().into_dyn(), padded.dequantize().as_dyn().narrow(1, 0, 40)?);
    }
    Ok(())
}

#[test]
fn weights_that_a_format_cannot_hold_are_refused() {
    use WeightFormat::*;
    let with = |value: f64, format| QuantizedMatrix::quantize(&tensor![[0.0, 1.0], [2.0, value]], format);
    for format in [Q8_0, Q4_0, F16, BF16, F32] {
        assert_fails(with(f64::NAN, format), "quantize: the weight at [1, 1] is NaN");
        assert_fails(with(f64::NEG_INFINITY, format), "the weight at [1, 1] is -inf");
        assert_fails(with(1e300, format), &format!("the weight at [1, 1] is 1e300, which is too large for {format}"));
    }
    for (format, largest) in [(Q8_0, 8.3e6), (Q4_0, 5.24e5), (F16, 65504.0)] {
        assert!(with(-largest, format).is_ok());
        assert_fails(with(-1.01 * largest, format), "too large");
    }
    assert_fails(with(1.0, Q4_K), "Q4_K can be read but not written");
}

#[test]
fn stored_weights_of_the_wrong_size_are_refused() {
    let from_bytes = |shape: (usize, usize)| QuantizedMatrix::from_bytes(WeightFormat::Q4_0, &[0; 36], shape);
    assert_fails(from_bytes((2, 33)), "a matrix of [2, 33] in Q4_0 takes 72 bytes, not 36");
    assert_fails(from_bytes((usize::MAX, usize::MAX)), "overflows");
    let from_dyn = |stored: DynTensor| QuantizedMatrix::from_dyn(stored, (2_usize, 64_usize));
    assert_fails(from_dyn(zeros![2, 1, 18, dtype = u8].into_dyn()), "is stored as [2, 2, 18]");
    assert_fails(from_dyn(zeros![2, 2, 19, dtype = u8].into_dyn()), "a known block");
    assert_fails(from_dyn(zeros![2, 64, dtype = f64].into_dyn()), "f32, f16 or bf16");
    let table = from_bytes((2, 32)).unwrap();
    assert_fails(catch(|| table.embedding(&tensor![2])), "embedding: index 2 is out of range for 2 rows");
}
