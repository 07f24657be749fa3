//! Philox 4x32-10, a counter-based generator, and the ways its bits become numbers.
//!
//! Block `n` of a stream depends only on the seed and `n`, so any number of threads, or a GPU, draws the same
//! values. Seeded streams are part of the public API: nothing here may change its results.

use super::approximations::single;

/// The 128 random bits at position `counter` of the stream `seed`.
#[inline(always)]
pub(crate) fn block(seed: u64, counter: u64) -> [u32; 4] {
    let mut key = [seed as u32, (seed >> 32) as u32];
    let mut words = [counter as u32, (counter >> 32) as u32, 0, 0];
    for _ in 0..10 {
        let (low, high) = (u64::from(words[0]) * 0xD251_1F53, u64::from(words[2]) * 0xCD9E_8D57);
        words =
            [(high >> 32) as u32 ^ words[1] ^ key[0], high as u32, (low >> 32) as u32 ^ words[3] ^ key[1], low as u32];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    words
}

/// A multiple of `2^-bits` in `0..1`. With no more bits than a type's precision, it never rounds up to 1.
#[inline(always)]
pub(crate) fn uniform_f32(word: u32, bits: u32) -> f32 {
    (word >> (32 - bits)) as i32 as f32 * (1.0 / (1 << bits) as f32)
}

#[inline(always)]
pub(crate) fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Two multiples of `2^-53` in `0..1`.
#[inline(always)]
pub(crate) fn uniform_f64([a, b, c, d]: [u32; 4]) -> [f64; 2] {
    [join(a, b), join(c, d)].map(|bits| (bits >> 11) as f64 / (1_u64 << 53) as f64)
}

/// Two standard normal draws, by the Box-Muller transform.
#[inline(always)]
pub(crate) fn normal_f32(radius: u32, angle: u32) -> [f32; 2] {
    // In (0, 1], with 31 bits near 0, so that the tails reach 6.6 deviations.
    let unit = ((radius >> 1) as i32 as f32 + 0.5) / (1_u32 << 31) as f32;
    let length = (-2.0 * single::log(unit)).sqrt();
    let (cos, sin) = single::cos_sin_of_turn(uniform_f32(angle, 24));
    [length * cos, length * sin]
}

/// As [`normal_f32`]. It calls `libm`, whose results are the same on every platform.
#[inline(always)]
pub(crate) fn normal_f64(words: [u32; 4]) -> [f64; 2] {
    let [radius, angle] = uniform_f64(words);
    let length = (-2.0 * libm::log(1.0 - radius)).sqrt();
    let (sin, cos) = libm::sincos(std::f64::consts::TAU * angle);
    [length * cos, length * sin]
}

/// A number below `span`. It takes all 128 bits, so that the bias is below `2^-64` for any span.
#[inline(always)]
pub(crate) fn below(span: u64, [a, b, c, d]: [u32; 4]) -> u64 {
    let (low, high) = (u128::from(join(a, b)) * u128::from(span), u128::from(join(c, d)) * u128::from(span));
    ((high + (low >> 64)) >> 64) as u64
}
