//! Large matrix products, blocked for the cache as in BLIS.
//!
//! The right operand is packed one `kc` by `nc` block at a time. That block stays in L2 while a [`MacroKernel`]
//! multiplies it by [`MC`] rows of the left operand at a time, and prefetches the operands of its next call.

use super::{
    Matrix, Product, Products,
    macro_kernel::{LeftOperand, MR, MacroKernel, Packing, balanced_size},
};
use crate::{
    device::cpu::{
        kernels::{transfer::RunCopy, workspace},
        runtime::simd::InstructionSet,
    },
    dtype::Element,
    error::Result,
};

/// The rows of the left operand in one call of the macro-kernel.
const MC: usize = 8 * MR;

/// The most rows of a packed block. A block takes 256 KiB, or 512 KiB with AVX-512, where L2 has 1 MiB or more.
pub(super) fn max_kc(packing: Packing) -> usize {
    if packing.0 == InstructionSet::Avx512 { 512 } else { 256 }
}

/// If `Out` is not `T`, `round` converts each result as it is made, so `k` must be at most [`max_kc`].
///
/// # Safety
/// Each product describes valid memory, and its output has contiguous rows. `macro_kernel` expects this `packing`.
pub(super) unsafe fn multiply<T: Element, Out: Element>(
    products: Products<'_, T, T, Out>,
    packing: Packing,
    prefetches: bool,
    round: Option<RunCopy>,
    macro_kernel: impl Fn(&MacroKernel<'_, T, Matrix<T>>),
) -> Result<()> {
    let (max_kc, max_nc, rounds) = (max_kc(packing), 1024 / size_of::<T>(), round.is_some());
    assert_eq!(rounds, Out::DTYPE != T::DTYPE);
    let buffer = workspace(&[max_kc + if rounds { MC } else { 0 }, MC + max_nc], T::DTYPE)?;
    let [left_copy, packed, unrounded] =
        [0, max_kc * MC, max_kc * (MC + max_nc)].map(|offset| buffer.start().cast::<T>().wrapping_add(offset));
    // `kc` depends on `k` alone, so the order of each sum does not depend on how threads split the work.
    let cut = |all: Product<T, T, Out>| {
        blocks(all, balanced_size(all.k, max_kc, 16), balanced_size(all.n, max_nc, packing.width::<T>()))
    };
    let mut blocks = products.flat_map(cut).peekable();
    let mut to_prefetch = Vec::new();
    while let Some((block, accumulates)) = blocks.next() {
        let (next_block, row_blocks) = (blocks.peek().map(|&(block, _)| block), block.m.div_ceil(MC));
        // SAFETY: the caller's promise, and the buffer has room for a block.
        unsafe { packing.pack(block.right.tile(), [block.k, block.n], packed) };
        for number in 0..row_blocks {
            to_prefetch.clear();
            if let Some(Product { k, n, right, .. }) = next_block.filter(|_| prefetches) {
                right.tile().list_bursts([k, n], [number, row_blocks], &mut to_prefetch);
            }
            let next = if number + 1 < row_blocks {
                Some(row_block(block, number + 1))
            } else {
                next_block.map(|block| row_block(block, 0))
            };
            if let Some(Product { m, k, n, left, out, .. }) = next.filter(|_| prefetches) {
                left.tile().list_bursts([m, k], [0, 1], &mut to_prefetch);
                out.tile().list_bursts([m, n], [0, 1], &mut to_prefetch);
            }
            let Product { m, k, n, left, out, .. } = row_block(block, number);
            // SAFETY: the caller's promise, and the buffer has room for `MC` rows.
            unsafe {
                macro_kernel(&MacroKernel {
                    rows: m,
                    depth: k,
                    columns: n,
                    left: left.row_major([m, k], || left_copy),
                    right: packed,
                    out: if rounds { unrounded } else { out.start.cast() },
                    out_stride: if rounds { n } else { out.row_stride as usize },
                    accumulates,
                    to_prefetch: &to_prefetch,
                });
                if let Some(round) = round {
                    assert!(!accumulates);
                    let rows_at_once = if out.row_stride == n as isize { m } else { 1 };
                    for row in (0..m).step_by(rows_at_once) {
                        round(unrounded.add(row * n).cast(), out.at(row, 0).cast(), rows_at_once * n);
                    }
                }
            }
        }
    }
    Ok(())
}

/// Splits a product by blocks of its right operand. The flag is set where an earlier block has written the same output.
fn blocks<T: Copy, Out: Copy>(
    product: Product<T, T, Out>,
    depth: usize,
    width: usize,
) -> impl Iterator<Item = (Product<T, T, Out>, bool)> {
    let Product { k, n, left, right, .. } = product;
    (0..n).step_by(width).flat_map(move |column| {
        (0..k).step_by(depth).map(move |first| {
            let (left, right) = (left.starting_at(0, first), right.starting_at(first, 0));
            let slice = Product { k: depth.min(k - first), left, right, ..product };
            (slice.columns(column..n.min(column + width)), first > 0)
        })
    })
}

fn row_block<T: Copy, Out: Copy>(block: Product<T, T, Out>, number: usize) -> Product<T, T, Out> {
    block.rows(number * MC..block.m.min((number + 1) * MC))
}

/// For a matrix whose rows are contiguous.
impl<T> LeftOperand<T> for Matrix<T> {
    #[inline(always)]
    unsafe fn row(&self, row: usize) -> *const T {
        self.start.wrapping_offset(row as isize * self.row_stride)
    }

    #[inline(always)]
    unsafe fn column(&self, column: usize) -> isize {
        column as isize
    }
}
