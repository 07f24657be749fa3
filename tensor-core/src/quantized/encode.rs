//! Rounds a matrix of floats to a weight format. The blocks equal those of llama.cpp's `gguf` package.

use crate::{
    DType, DynTensor, Result,
    device::WeightFormat,
    error::{bail, ensure, try_with_capacity},
    layout::checked_sizes,
};
use half::f16;

/// The weights in a block of either format that can be written.
const BLOCK: usize = 32;
/// The most weights that are widened to `f32` at once.
const SLAB_WEIGHTS: usize = 1 << 20;

/// The tensor that stores the matrix `weight` in `format`, on the same device.
pub(super) fn encode(weight: &DynTensor, format: WeightFormat) -> Result<DynTensor> {
    let (weight, rows, width) = (weight.detach(), weight.size()[0], weight.size()[1]);
    let encode_block = match format {
        WeightFormat::Q8_0 => encode_q8_0,
        WeightFormat::Q4_0 => encode_q4_0,
        WeightFormat::F32 | WeightFormat::F16 | WeightFormat::BF16 => {
            let stored = weight.array.snapshot()?.contiguous_as(format.dtype()).map(DynTensor::untracked)?;
            for_each_row(&stored, &mut |row, values| check_finite(&weight, format, row, values))?;
            return Ok(stored);
        }
        _ => bail!(Value, "{format} can be read but not written; quantise to Q8_0 or Q4_0"),
    };
    let sizes = checked_sizes(&format.stored_sizes(rows, width))?;
    let mut bytes = try_with_capacity(sizes.iter().product())?;
    for_each_row(&weight, &mut |row, values| {
        check_finite(&weight, format, row, values)?;
        for (number, values) in values.chunks(BLOCK).enumerate() {
            let mut block = [0.0; BLOCK];
            block[..values.len()].copy_from_slice(values);
            // The first of several that are as large.
            let largest =
                (0..BLOCK).fold(0, |best, next| if block[next].abs() > block[best].abs() { next } else { best });
            if !encode_block(&block, block[largest], &mut bytes).is_finite() {
                return refuse(&weight, format, [row, number * BLOCK + largest]);
            }
        }
        Ok(())
    })?;
    DynTensor::from_vec(bytes, &sizes)?.array.to(weight.device()).map(DynTensor::untracked)
}

/// Calls `visit` with the number and the values of each row that is not empty.
fn for_each_row(matrix: &DynTensor, visit: &mut dyn FnMut(usize, &[f32]) -> Result<()>) -> Result<()> {
    let (rows, width) = (matrix.size()[0], matrix.size()[1]);
    if width == 0 {
        return Ok(());
    }
    let height = SLAB_WEIGHTS.div_ceil(width);
    for top in (0..rows).step_by(height) {
        let slab = matrix.narrow(0, top as isize, height.min(rows - top))?;
        let slab = slab.array.contiguous_as(DType::F32)?.readable()?;
        (top..).zip(slab.as_slice().chunks(width)).try_for_each(|(row, values)| visit(row, values))?;
    }
    Ok(())
}

fn check_finite(weight: &DynTensor, format: WeightFormat, row: usize, values: &[f32]) -> Result<()> {
    values.iter().position(|value| !value.is_finite()).map_or(Ok(()), |column| refuse(weight, format, [row, column]))
}

fn refuse(weight: &DynTensor, format: WeightFormat, position @ [row, column]: [usize; 2]) -> Result<()> {
    let value =
        weight.narrow(0, row as isize, 1)?.narrow(1, column as isize, 1)?.to_dtype(DType::F64)?.item::<f64>()?;
    ensure!(value.is_finite(), Value, "the weight at {position:?} is {value}");
    bail!(Value, "the weight at {position:?} is {value:e}, which is too large for {format}")
}

/// Appends a block whose value of the greatest magnitude is `largest`, and returns its scale.
fn encode_q8_0(block: &[f32; BLOCK], largest: f32, out: &mut Vec<u8>) -> f16 {
    let scale = largest.abs() / 127.0;
    let inverse = Some(1.0 / scale).filter(|inverse| inverse.is_finite()).unwrap_or(0.0);
    out.extend(f16::from_f32(scale).to_le_bytes());
    out.extend(block.map(|value| ((value * inverse).round() as i8).cast_unsigned()));
    f16::from_f32(scale)
}

/// As [`encode_q8_0`]. The codes stand for -8 to 7, and `largest` gets the -8.
fn encode_q4_0(block: &[f32; BLOCK], largest: f32, out: &mut Vec<u8>) -> f16 {
    let scale = largest / -8.0;
    let inverse = if scale == 0.0 { 0.0 } else { 1.0 / scale };
    // Where the inverse overflows, the stored scale is 0, so any code would do.
    let code = |value: f32| if inverse.is_finite() { ((value * inverse + 8.5) as u8).min(15) } else { 0 };
    out.extend(f16::from_f32(scale).to_le_bytes());
    out.extend((0..BLOCK / 2).map(|column| code(block[column]) | code(block[column + BLOCK / 2]) << 4));
    f16::from_f32(scale)
}
