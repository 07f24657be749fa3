//! Products in which one operand is small. Packing the other would cost more than multiplying.

use super::{
    Matrix, Product, Products,
    panel::{Panel, ROWS, per_row},
};
use crate::{
    device::cpu::{kernels::transfer::transfer, runtime::vector::Packed},
    dtype::{DType, Element},
};
use smallvec::SmallVec;

/// An operand of this size stays in the first-level cache.
const SMALL_BYTES: usize = 32 << 10;
/// So does, in the second level, one that is this narrow and this long.
const NARROW: usize = 32;
const LONGEST_INNER: usize = 4096;
/// Packing a transposed operand costs more, so it is avoided for longer.
const WIDEST_TRANSPOSED: usize = 96;
/// The most terms of one chain of additions, whose error grows with its length.
const CHAIN: usize = 1024;
/// The rows of a large operand that are read at once, each as a stream, and the columns taken in one sweep.
const SWEEP: [usize; 2] = [16, 768];

#[derive(Clone, Copy)]
pub(super) enum Method {
    /// The right operand is small, and rows of the left one pass by.
    Straight,
    /// The left operand is small, and columns of the right one pass by.
    Transposed,
    /// The left operand is small, and rows of the right one pass by.
    Sweeping,
}

impl Method {
    pub(super) fn suiting([m, k, n]: [usize; 3], right_strides: [isize; 2], dtype: DType) -> Option<Self> {
        let repays_packing = m >= 128 && n >= 64 && k >= 32;
        match right_strides {
            _ if k > LONGEST_INNER => None,
            _ if (k * n * dtype.itemsize() <= SMALL_BYTES && !repays_packing) || n <= NARROW => Some(Self::Straight),
            [_, 1] => (m <= NARROW).then_some(Self::Sweeping),
            _ => (m <= WIDEST_TRANSPOSED && m * k <= NARROW * LONGEST_INNER).then_some(Self::Transposed),
        }
    }

    /// # Safety
    /// Each product describes valid memory, and has an output whose rows are contiguous.
    pub(super) unsafe fn multiply<T: Packed + Element>(self, products: Products<'_, T>) {
        let (mut steps, mut turned) = (Steps::default(), Vec::new());
        for product @ Product { m, k, n, out, .. } in products {
            // SAFETY: the caller's promise. Each part is inside the product, and each buffer holds what it is given.
            unsafe {
                match self {
                    Self::Straight => steps.multiply(with_rows(product, &mut turned), CHAIN),
                    Self::Sweeping => {
                        for column in (0..n).step_by(SWEEP[1]) {
                            steps.multiply(product.columns(column..n.min(column + SWEEP[1])), SWEEP[0]);
                        }
                    }
                    Self::Transposed => {
                        const TALL: usize = 64;
                        let mut part = std::mem::MaybeUninit::<[T; TALL * WIDEST_TRANSPOSED]>::uninit();
                        let part = Matrix::with_width(part.as_mut_ptr().cast(), m);
                        let Product { left, right, .. } = with_rows(product.transposed(), &mut turned);
                        for top in (0..n).step_by(TALL) {
                            let (rows, left) = (TALL.min(n - top), left.starting_at(top, 0));
                            steps.multiply(Product { m: rows, k, n: m, left, right, out: part }, CHAIN / 4);
                            transfer(part.transposed().tile(), out.starting_at(0, top).tile(), [m, rows]);
                        }
                    }
                }
            }
        }
    }
}

/// The product with a right operand whose rows are contiguous, which may be a copy in `buffer`.
unsafe fn with_rows<T: Element>(product: Product<T>, buffer: &mut Vec<T>) -> Product<T> {
    let Product { k, n, right, .. } = product;
    let room = || {
        buffer.reserve(k * n);
        buffer.as_mut_ptr()
    };
    // SAFETY: the caller's promise, and there is room for the copy.
    Product { right: unsafe { right.with_rows([k, n], room) }, ..product }
}

/// The offsets along the inner axis, which the products of a batch have in common.
#[derive(Default)]
struct Steps {
    strides: [isize; 2],
    offsets: SmallVec<[[isize; 2]; 128]>,
}

impl Steps {
    /// Takes the inner axis in blocks of `depth`.
    unsafe fn multiply<T: Packed>(&mut self, Product { m, k, n, left, right, out }: Product<T>, depth: usize) {
        let strides = [left.column_stride, right.row_stride];
        if self.strides != strides || self.offsets.is_empty() {
            let offsets = (0..k.min(depth) as isize).map(|step| strides.map(|stride| step * stride));
            *self = Self { strides, offsets: offsets.collect() };
        }
        for first in (0..k).step_by(depth) {
            for top in (0..m).step_by(ROWS) {
                let rows = ROWS.min(m - top);
                let panel = Panel {
                    rows,
                    columns: n,
                    steps: &self.offsets[..depth.min(k - first)],
                    left: per_row(rows, |row| left.at(top + row, first).cast_const()),
                    right: right.at(first, 0),
                    initial: [T::of(0.0); ROWS],
                    out: out.at(top, 0),
                    out_stride: out.row_stride as usize,
                    accumulates: first > 0,
                };
                // SAFETY: the caller's promise.
                unsafe { panel.multiply() };
            }
        }
    }
}
