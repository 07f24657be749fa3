//! Each block format's layout, and how it unpacks into [`Group`]s. Both the dot product and dequantising start there.
//!
//! Fields are listed in their order in a block. Scales and minimums are `f16`, and all numbers are little-endian.

#![allow(non_camel_case_types, reason = "these are the names that the formats are known by")]

use super::{
    fields::{GroupScales, five_bit_codes, load_32, nibbles, signed_byte, split_nibbles, with_high_bits},
    words::{FIFTH_BITS, Floats, Rows, SIGN_BITS, Words},
};
use crate::device::WeightFormat;

/// `4 * N` neighbouring weights of each row, which share a scale. A weight is `scale * (code - ZERO) + min`.
pub(super) struct Group<V: Words, const N: usize> {
    /// One in each byte, in the order of [`Words::load_codes`].
    pub(super) codes: [V; N],
    pub(super) scale: V::Floats,
    pub(super) min: Option<V::Floats>,
}

/// A format whose groups have `4 * N` weights.
pub(super) trait BlockFormat<const N: usize> {
    const FORMAT: WeightFormat;
    /// The bits of a code.
    const BITS: u32;
    /// The code that stands for the minimum, or without one, for 0.
    const ZERO: i32;

    /// Calls `take` with each group of one block of each row, and with that group's position in the block.
    ///
    /// # Safety
    /// As for [`Words`].
    unsafe fn unpack<V: Words>(block: Rows, take: impl FnMut(usize, Group<V, N>));
}

/// Runs `$body` with `$F` as the type of a block format.
macro_rules! with_block_format {
    ($format:expr, $F:ident => $body:expr) => {
        with_block_format!(@ $format, $F, $body, Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q4_K Q5_K Q6_K)
    };
    (@ $format:expr, $F:ident, $body:expr, $($name:ident)*) => {
        match $format {
            $(WeightFormat::$name => {
                type $F = formats::$name;
                $body
            })*
            WeightFormat::F32 | WeightFormat::F16 | WeightFormat::BF16 => unreachable!("it has no blocks"),
        }
    };
}
pub(super) use with_block_format;

macro_rules! block_formats {
    ($($(#[$doc:meta])* $name:ident: $bits:literal bits from $zero:literal, in groups of $group:literal,
       |$block:ident, $take:ident| $unpack:expr;)*) => {$(
        $(#[$doc])*
        pub(super) struct $name;

        impl BlockFormat<{ $group / 4 }> for $name {
            const FORMAT: WeightFormat = WeightFormat::$name;
            const BITS: u32 = $bits;
            const ZERO: i32 = $zero;

            #[inline(always)]
            unsafe fn unpack<V: Words>($block: Rows, mut $take: impl FnMut(usize, Group<V, { $group / 4 }>)) {
                // SAFETY: the trait's contract, and every read lies inside the block.
                unsafe { $unpack }
            }
        }
    )*};
}

/// Runs `$body` for 0 and for 1. The compiler would not unroll so long a loop, whose shifts would then not be constant.
macro_rules! both {
    ($index:ident => $body:block) => {
        let $index: usize = 0;
        $body
        let $index: usize = 1;
        $body
    };
}

block_formats! {
    /// A scale, and 32 signed bytes.
    Q8_0: 8 bits from 128, in groups of 32, |block, take| {
        let mut codes = load_32::<V>(block.at(2));
        for code in &mut codes {
            *code = code.xor(SIGN_BITS);
        }
        take(0, Group { codes, scale: V::load_f16(block), min: None });
    };

    /// A scale, and 16 bytes of nibbles.
    Q4_0: 4 bits from 8, in groups of 32, |block, take| {
        take(0, Group { codes: split_nibbles(block.at(2)), scale: V::load_f16(block), min: None });
    };

    /// A scale, a minimum, and 16 bytes of nibbles.
    Q4_1: 4 bits from 0, in groups of 32, |block, take| {
        let (scale, min) = (V::load_f16(block), Some(V::load_f16(block.at(2))));
        take(0, Group { codes: split_nibbles(block.at(4)), scale, min });
    };

    /// A scale, 4 bytes of fifth bits, and 16 bytes of nibbles.
    Q5_0: 5 bits from 16, in groups of 32, |block, take| {
        take(0, Group { codes: five_bit_codes(block.at(2)), scale: V::load_f16(block), min: None });
    };

    /// A scale, a minimum, 4 bytes of fifth bits, and 16 bytes of nibbles.
    Q5_1: 5 bits from 0, in groups of 32, |block, take| {
        let (scale, min) = (V::load_f16(block), Some(V::load_f16(block.at(2))));
        take(0, Group { codes: five_bit_codes(block.at(4)), scale, min });
    };

    /// [`GroupScales`], and four times 32 bytes, whose low nibbles are one group and whose high nibbles are the next.
    Q4_K: 4 bits from 0, in groups of 32, |block, take| {
        let scales = GroupScales::<V>::load(block);
        for half in 0..2 {
            both!(pair => {
                let packed = load_32::<V>(block.at(16 + 64 * half + 32 * pair));
                both!(nibble => {
                    let group = 2 * pair + nibble;
                    take(4 * half + group, scales.group(half, group, nibbles(packed, nibble)));
                });
            });
        }
    };

    /// [`GroupScales`], 32 bytes in which bit `g` is the fifth bit in group `g`, and the nibbles of [`Q4_K`].
    Q5_K: 5 bits from 0, in groups of 32, |block, take| {
        let (scales, mut fifth_bits) = (GroupScales::<V>::load(block), load_32::<V>(block.at(16)));
        for half in 0..2 {
            both!(pair => {
                let packed = load_32::<V>(block.at(48 + 64 * half + 32 * pair));
                both!(nibble => {
                    let group = 2 * pair + nibble;
                    let codes = with_high_bits(nibbles(packed, nibble), fifth_bits, group, FIFTH_BITS);
                    take(4 * half + group, scales.group(half, group, codes));
                });
            });
            for bits in &mut fifth_bits {
                *bits = bits.shr(4);
            }
        }
    };

    /// 128 bytes of nibbles, 64 bytes of high pairs of bits, a signed byte to scale each group, and a scale for those.
    ///
    /// Each half of the block has four runs of 32 weights. Run `r` has pair `r` of the half's 32 bytes of pairs. Its
    /// nibbles are the low ones of the half's 64 bytes for the first two runs, and the high ones for the others.
    Q6_K: 6 bits from 32, in groups of 16, |block, take| {
        let (scale, group_scales) = (V::load_f16(block.at(208)), V::load_transposed(block.at(192)));
        for quarter in 0..4 {
            let (half, side) = (quarter / 2, quarter % 2);
            let pairs = V::load_codes(block.at(128 + 16 * quarter));
            // The groups of this quarter have every other byte of two words.
            let shift = 8 * side as u32;
            let group_scales = [group_scales[2 * half].shr(shift), group_scales[2 * half + 1].shr(shift)];
            both!(part => {
                let packed = V::load_codes(block.at(64 * half + 32 * part + 16 * side));
                both!(nibble => {
                    let run = 2 * nibble + part;
                    let codes = with_high_bits(nibbles(packed, nibble), pairs, 2 * run, 0x3030_3030);
                    let scale = scale.mul(signed_byte(group_scales[nibble], 2 * part));
                    take(8 * half + 2 * run + side, Group { codes, scale, min: None });
                });
            });
        }
    };
}
