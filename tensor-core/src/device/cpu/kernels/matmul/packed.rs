//! Products of two wide matrices.
//!
//! The right operand is packed a slab at a time, which stays in the second-level cache while the rows of the left one
//! pass by in [`Band`]s. Each band prefetches the operands of the next, so that arithmetic hides the wait for memory.

use super::{
    Matrix, Product, Products,
    band::{Band, HEIGHT, Left, Strips, even_part},
};
use crate::{
    device::cpu::{
        kernels::{transfer::RunCopy, workspace},
        runtime::simd::InstructionSet,
    },
    dtype::Element,
    error::Result,
};

/// The rows of a band.
const BAND: usize = 8 * HEIGHT;

/// The most rows of a slab. It takes 512 KiB where there is AVX-512, and so a second-level cache of 1 MiB or more.
/// Elsewhere, half that.
pub(super) fn deepest(strips: Strips) -> usize {
    if strips.0 == InstructionSet::Avx512 { 512 } else { 256 }
}

/// An output of another type is made by `round`, band by band, so its product must be no deeper than one slab.
///
/// # Safety
/// Each product describes valid memory, and has an output whose rows are contiguous. `multiply_band` suits the `strips`.
pub(super) unsafe fn multiply<T: Element, Out: Element>(
    products: Products<'_, T, T, Out>,
    strips: Strips,
    prefetches: bool,
    round: Option<RunCopy>,
    multiply_band: impl Fn(&Band<'_, T, Matrix<T>>),
) -> Result<()> {
    let (deepest, widest, rounds) = (deepest(strips), 1024 / size_of::<T>(), round.is_some());
    assert_eq!(rounds, Out::DTYPE != T::DTYPE);
    let room = workspace(&[deepest + if rounds { BAND } else { 0 }, BAND + widest], T::DTYPE)?;
    let [turned, packed, unrounded] =
        [0, deepest * BAND, deepest * (BAND + widest)].map(|offset| room.start().cast::<T>().wrapping_add(offset));
    // The depth rests on `k` alone, so sums have one order however threads share the work.
    let cut = |all: Product<T, T, Out>| {
        slabs(all, even_part(all.k, deepest, 16), even_part(all.n, widest, strips.width::<T>()))
    };
    let mut slabs = products.flat_map(cut).peekable();
    let mut wanted = Vec::new();
    while let Some((slab, accumulates)) = slabs.next() {
        let (next_slab, bands) = (slabs.peek().map(|&(slab, _)| slab), slab.m.div_ceil(BAND));
        // SAFETY: the caller's promise, and there is room for a slab.
        unsafe { strips.pack(slab.right.tile(), [slab.k, slab.n], packed) };
        for number in 0..bands {
            wanted.clear();
            if let Some(Product { k, n, right, .. }) = next_slab.filter(|_| prefetches) {
                right.tile().list_bursts([k, n], [number, bands], &mut wanted);
            }
            let next =
                if number + 1 < bands { Some(band(slab, number + 1)) } else { next_slab.map(|slab| band(slab, 0)) };
            if let Some(Product { m, k, n, left, out, .. }) = next.filter(|_| prefetches) {
                left.tile().list_bursts([m, k], [0, 1], &mut wanted);
                out.tile().list_bursts([m, n], [0, 1], &mut wanted);
            }
            let Product { m, k, n, left, out, .. } = band(slab, number);
            // SAFETY: the caller's promise, and there is room for a band.
            unsafe {
                multiply_band(&Band {
                    rows: m,
                    depth: k,
                    columns: n,
                    left: left.with_rows([m, k], || turned),
                    right: packed,
                    out: if rounds { unrounded } else { out.start.cast() },
                    out_stride: if rounds { n } else { out.row_stride as usize },
                    accumulates,
                    wanted: &wanted,
                });
                if let Some(round) = round {
                    assert!(!accumulates);
                    let at_once = if out.row_stride == n as isize { m } else { 1 };
                    for row in (0..m).step_by(at_once) {
                        round(unrounded.add(row * n).cast(), out.at(row, 0).cast(), at_once * n);
                    }
                }
            }
        }
    }
    Ok(())
}

/// The part of the product that each slab takes part in, and whether an earlier slab has written its output.
fn slabs<T: Copy, Out: Copy>(
    product: Product<T, T, Out>,
    depth: usize,
    width: usize,
) -> impl Iterator<Item = (Product<T, T, Out>, bool)> {
    let Product { k, n, left, right, .. } = product;
    (0..n).step_by(width).flat_map(move |column| {
        (0..k).step_by(depth).map(move |first| {
            let (left, right) = (left.starting_at(0, first), right.starting_at(first, 0));
            let deep = Product { k: depth.min(k - first), left, right, ..product };
            (deep.columns(column..n.min(column + width)), first > 0)
        })
    })
}

fn band<T: Copy, Out: Copy>(slab: Product<T, T, Out>, number: usize) -> Product<T, T, Out> {
    slab.rows(number * BAND..slab.m.min((number + 1) * BAND))
}

/// For a matrix whose rows are contiguous.
impl<T> Left<T> for Matrix<T> {
    #[inline(always)]
    unsafe fn row(&self, row: usize) -> *const T {
        self.start.wrapping_offset(row as isize * self.row_stride)
    }

    #[inline(always)]
    unsafe fn column(&self, column: usize) -> isize {
        column as isize
    }
}
