//! Vectors of 32-bit words, in which each lane belongs to one row of a weight matrix.
//!
//! A lane holds four one-byte codes of its row, which is the shape that dot-product instructions take. So a row's
//! total builds up in its own lane, beside its own scale, and no sum across lanes is ever needed.

#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(super) use portable::Portable;

use crate::device::cpu::runtime::{simd::InstructionSet, vector::Vector};

/// The most lanes of any [`Words`].
pub(super) const MAX_LANES: usize = 16;

/// The same place in each of several rows of bytes.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) start: *const u8,
    pub(super) stride: usize,
}

impl Rows {
    /// So many bytes further along each row.
    #[inline(always)]
    pub(super) fn at(self, offset: usize) -> Self {
        Self { start: self.start.wrapping_add(offset), ..self }
    }

    #[inline(always)]
    fn row<T>(self, row: usize) -> *const T {
        self.start.wrapping_add(row * self.stride).cast()
    }

    /// The first two bytes of `N` rows, as little-endian numbers.
    #[inline(always)]
    unsafe fn first_halves<const N: usize>(self) -> [u16; N] {
        let mut halves = [0; N];
        for (row, half) in halves.iter_mut().enumerate() {
            // SAFETY: the caller's promise that they are readable.
            *half = u16::from_le_bytes(unsafe { self.row::<[u8; 2]>(row).read() });
        }
        halves
    }
}

/// # Safety
/// Every method needs the instruction set of the implementing type, and [`LANES`](Self::LANES) rows of one matrix of blocks.
pub(super) trait Words: Copy {
    const LANES: usize;
    type Floats: Floats;
    /// The vectors to use where each group of codes meets only one row of the input. They have as many lanes.
    type ForOneRow: Words;

    /// Reads 16 bytes of each row. The result has the first word of every row, then the second, and so on.
    unsafe fn load_transposed(rows: Rows) -> [Self; 4];
    /// Reads 16 bytes of each row, in the order that [`dot`](Self::dot) takes them. That may be another than
    /// `load_transposed` gives, so every byte must then be treated alike.
    #[inline(always)]
    unsafe fn load_codes(rows: Rows) -> [Self; 4] {
        // SAFETY: the trait's contract.
        unsafe { Self::load_transposed(rows) }
    }
    /// Reads one `f16` of each row.
    unsafe fn load_f16(rows: Rows) -> Self::Floats;

    unsafe fn and(self, mask: u32) -> Self;
    unsafe fn or(self, other: Self) -> Self;
    unsafe fn xor(self, mask: u32) -> Self;
    /// This and the other shifts take fewer than 32 `bits`.
    unsafe fn shl(self, bits: u32) -> Self;
    unsafe fn shr(self, bits: u32) -> Self;
    unsafe fn shr_signed(self, bits: u32) -> Self;
    /// Converts each word as a signed number.
    unsafe fn to_floats(self) -> Self::Floats;
    /// Given a word with a bit for each of 32 codes, returns those bits as bit 4 of each byte of this `vector` of codes.
    unsafe fn spread_bits(self, vector: u32) -> Self;

    /// For each lane, `offset` plus the products of its unsigned `codes` of so many `bits` with the signed bytes of `x`.
    ///
    /// No byte of `x` is -128. With 8 bits, `offset` is -128 times their sum, so that an implementation may leave it
    /// out, and take 128 from each code.
    unsafe fn dot<const N: usize>(bits: u32, codes: &[Self; N], x: &[[i8; 4]; N], offset: i32) -> Self;
}

/// Moves bit `i` of a nibble to bit `8 * i + 4` when it multiplies it, among other bits that [`FIFTH_BITS`] drops.
const SPREADER: u32 = 1 << 4 | 1 << 11 | 1 << 18 | 1 << 25;
/// Bits 0 to 3 of each byte.
pub(super) const LOW_NIBBLES: u32 = 0x0F0F_0F0F;
/// Bit 4 of each byte.
pub(super) const FIFTH_BITS: u32 = 0x1010_1010;
/// Bit 7 of each byte. Flipping it turns a signed byte into an unsigned one that is 128 more, and back.
pub(super) const SIGN_BITS: u32 = 0x8080_8080;

/// An `f32` for each lane of some [`Words`].
///
/// # Safety
/// As for [`Vector`].
pub(super) trait Floats: Copy {
    unsafe fn splat(value: f32) -> Self;
    unsafe fn load(from: *const f32) -> Self;
    unsafe fn store(self, to: *mut f32);
    unsafe fn mul(self, other: Self) -> Self;
    unsafe fn mul_add(self, factor: Self, term: Self) -> Self;
}

/// Defines inline methods from one expression for each.
macro_rules! methods {
    ($(fn $name:ident($($parameters:tt)*) $(-> $output:ty)? = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        unsafe fn $name($($parameters)*) $(-> $output)? {
            // SAFETY: the trait's contract.
            unsafe { $body }
        }
    )*};
}
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
use methods;

impl<V: Vector<Element = f32>> Floats for V {
    methods! {
        fn splat(value: f32) -> Self = Vector::splat(value);
        fn load(from: *const f32) -> Self = Vector::load(from);
        fn store(self, to: *mut f32) = Vector::store(self, to);
        fn mul(self, other: Self) -> Self = Vector::mul(self, other);
        fn mul_add(self, factor: Self, term: Self) -> Self = Vector::mul_add(self, factor, term);
    }
}

/// A kernel that is written once for every kind of [`Words`].
pub(super) trait WordsKernel {
    /// It must be `#[inline(always)]`, so that it is compiled for the instruction set of `V`.
    unsafe fn run<V: Words>(&self);
}

/// Runs `kernel` on the best vectors of the current instruction set.
///
/// # Safety
/// As the kernel requires.
pub(super) unsafe fn run(kernel: &impl WordsKernel) {
    // SAFETY: the caller's promise, and the processor has the current set.
    unsafe {
        match InstructionSet::current() {
            #[cfg(all(target_arch = "x86_64", not(unoptimized)))]
            InstructionSet::Avx512 => x86::run_avx512(kernel),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => x86::run_avx2(kernel),
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => neon::run(kernel),
            // It is as wide as AVX-512, so that any machine can test the kernels at that width.
            _ => kernel.run::<Portable<MAX_LANES>>(),
        }
    }
}
