//! Rounds a product's input to 8 bits, in groups that line up with those of the weights.

use crate::device::cpu::runtime::simd::vectorized;
use std::{array, mem::MaybeUninit};

/// `4 * N` neighbouring elements of one row of the input, each of which is about `scale * code`.
#[repr(C)]
pub(super) struct Activations<const N: usize> {
    /// From -127 to 127, unless the scale is not finite.
    pub(super) codes: [[i8; 4]; N],
    /// If an element is NaN or infinite, so is this, and with it every result of the row.
    pub(super) scale: f32,
    /// What the weights' zero point adds to a dot product of codes.
    pub(super) offset: i32,
    /// The sum of the rounded elements, which the weights' minimum multiplies.
    pub(super) sum: f32,
}

impl<const N: usize> Activations<N> {
    /// Rounds `row` into every `step`th slot of `out`. Slots past the end of the row get zeros.
    pub(super) fn round_row(row: &[f32], zero_point: i32, out: &mut [MaybeUninit<Self>], step: usize) {
        vectorized!(writing out, {
            for (group, slot) in out.iter_mut().step_by(step).enumerate() {
                let rest = row.get(group * 4 * N..).unwrap_or_default();
                let padded;
                let values = if let Some(values) = rest.as_chunks().0.first_chunk() {
                    values
                } else {
                    padded = padded_with_zeros(rest);
                    &padded
                };
                slot.write(Self::round(values, zero_point));
            }
        });
    }

    #[inline(always)]
    fn round(values: &[[f32; 4]; N], zero_point: i32) -> Self {
        /// The least that the largest magnitude is taken to be, so that 127 times its reciprocal is finite.
        const FLOOR: f32 = 128.0 / f32::MAX;
        /// Adding it rounds a small number to an integer, which the low bits of the sum then hold.
        const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
        // Magnitudes are in the order of their bits, where NaN comes last. `f32::max` would drop it.
        let mut largest = FLOOR.to_bits();
        for value in values.as_flattened() {
            largest = largest.max(value.abs().to_bits());
        }
        let (scale, inverse) = (f32::from_bits(largest) / 127.0, 127.0 / f32::from_bits(largest));
        let (mut codes, mut sum) = ([[0; 4]; N], 0);
        for (code, value) in codes.as_flattened_mut().iter_mut().zip(values.as_flattened()) {
            *code = (value * inverse + ROUNDER).to_bits() as i8;
            sum += i32::from(*code);
        }
        Self { codes, scale, offset: -zero_point * sum, sum: scale * sum as f32 }
    }
}

#[cold]
fn padded_with_zeros<const N: usize>(values: &[f32]) -> [[f32; 4]; N] {
    array::from_fn(|word| array::from_fn(|byte| values.get(4 * word + byte).copied().unwrap_or(0.0)))
}
