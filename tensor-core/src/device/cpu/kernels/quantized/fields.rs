//! Reads the fields that several block formats have: nibbles, their high bits, and packed scales.
//!
//! Every function has the conditions of [`Words`].

use super::{
    formats::Group,
    words::{Floats, LOW_NIBBLES, Rows, Words},
};

#[inline(always)]
pub(super) unsafe fn load_32<V: Words>(rows: Rows) -> [V; 8] {
    // SAFETY: the caller's promise.
    unsafe { join(V::load_codes(rows), V::load_codes(rows.at(16))) }
}

#[inline(always)]
fn join<V>([a, b, c, d]: [V; 4], [e, f, g, h]: [V; 4]) -> [V; 8] {
    [a, b, c, d, e, f, g, h]
}

/// The low nibble of each byte if `which` is 0, and the high one if it is 1.
#[inline(always)]
pub(super) unsafe fn nibbles<V: Words, const N: usize>(mut packed: [V; N], which: usize) -> [V; N] {
    for word in &mut packed {
        // SAFETY: the caller's promise.
        *word = unsafe { word.shr(4 * which as u32).and(LOW_NIBBLES) };
    }
    packed
}

/// Reads 16 bytes, whose low nibbles are the first 16 codes and whose high nibbles are the rest.
#[inline(always)]
pub(super) unsafe fn split_nibbles<V: Words>(rows: Rows) -> [V; 8] {
    // SAFETY: the caller's promise.
    unsafe {
        let packed = V::load_codes(rows);
        join(nibbles(packed, 0), nibbles(packed, 1))
    }
}

/// Reads a word whose bit `i` is the fifth bit of code `i`, and then [`split_nibbles`].
#[inline(always)]
pub(super) unsafe fn five_bit_codes<V: Words>(rows: Rows) -> [V; 8] {
    // SAFETY: the caller's promise.
    unsafe {
        let ([fifth_bits, ..], mut codes) = (V::load_transposed(rows), split_nibbles::<V>(rows.at(4)));
        for (vector, code) in codes.iter_mut().enumerate() {
            *code = code.or(fifth_bits.spread_bits(vector as u32));
        }
        codes
    }
}

/// Moves the bits from `position` on of each byte of `high` to bit 4, and adds those in `mask` to the codes.
#[inline(always)]
pub(super) unsafe fn with_high_bits<V: Words, const N: usize>(
    mut codes: [V; N],
    high: [V; N],
    position: usize,
    mask: u32,
) -> [V; N] {
    let position = position as u32;
    for (code, high) in codes.iter_mut().zip(&high) {
        // SAFETY: the caller's promise.
        *code =
            unsafe { code.or(if position < 4 { high.shl(4 - position) } else { high.shr(position - 4) }.and(mask)) };
    }
    codes
}

#[inline(always)]
pub(super) unsafe fn signed_byte<V: Words>(word: V, byte: usize) -> V::Floats {
    // SAFETY: the caller's promise.
    unsafe { word.shl(24 - 8 * byte as u32).shr_signed(24).to_floats() }
}

/// The first 16 bytes of a Q4_K or Q5_K block: a scale for the groups' scales, one for their negated minimums,
/// and three words with 6 bits of both for each group.
///
/// The bytes of the first two words have the scales and the minimums of groups 0 to 3, and in their top two bits, those
/// of groups 4 to 7. The low four bits of the latter are the nibbles of the third word.
pub(super) struct GroupScales<V: Words> {
    scale: V::Floats,
    min_scale: V::Floats,
    /// A byte for each group.
    scales: [V; 2],
    mins: [V; 2],
}

impl<V: Words> GroupScales<V> {
    #[inline(always)]
    pub(super) unsafe fn load(block: Rows) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let [_, scales, mins, packed] = V::load_transposed(block);
            let [last_scales, last_mins] = with_high_bits(
                [packed.and(LOW_NIBBLES), packed.shr(4).and(LOW_NIBBLES)],
                [scales, mins],
                6,
                0x3030_3030,
            );
            Self {
                scale: V::load_f16(block),
                min_scale: V::load_f16(block.at(2)).mul(Floats::splat(-1.0)),
                scales: [scales.and(0x3F3F_3F3F), last_scales],
                mins: [mins.and(0x3F3F_3F3F), last_mins],
            }
        }
    }

    /// One of the four groups in one half of the block.
    #[inline(always)]
    pub(super) unsafe fn group(&self, half: usize, group: usize, codes: [V; 8]) -> Group<V, 8> {
        // SAFETY: the caller's promise.
        unsafe {
            let min = Some(self.min_scale.mul(signed_byte(self.mins[half], group)));
            Group { codes, scale: self.scale.mul(signed_byte(self.scales[half], group)), min }
        }
    }
}
