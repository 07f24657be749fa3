//! Concatenation whose parts share cache lines. Copied one after another, they would pass those from core to core.

use super::transfer::{Tile, transfer};
use crate::device::{Array, cpu::runtime::threads};

/// The longest row of the result, in bytes, for which that matters.
const SHORT_ROW: usize = 2048;

/// Serves contiguous parts with short rows, by copying a few rows of each in turn. Returns false, having written
/// nothing, for any others.
///
/// # Safety
/// As for [`Backend::concatenate`](crate::device::Backend::concatenate).
pub(crate) unsafe fn join_short_rows(parts: &[&Array], axis: usize, out: &Array) -> bool {
    if out.numel() < threads::GRAIN {
        return false;
    }
    let (rows, dtype) = (out.sizes()[..axis].iter().product::<usize>(), out.dtype());
    let width: usize = out.sizes()[axis..].iter().product();
    let are_plain = || parts.iter().all(|part| part.dtype() == dtype && part.layout().is_contiguous());
    if width * dtype.itemsize() > SHORT_ROW || !are_plain() {
        return false;
    }
    let at_once = (4096 / width).max(32);
    threads::split(rows.div_ceil(at_once), at_once * width, &|blocks| {
        for first in blocks.map(|block| block * at_once) {
            let mut to = Tile::contiguous(out.start(), dtype, width).row(first);
            for part in parts.iter().filter(|part| part.numel() > 0) {
                let columns = part.numel() / rows;
                let from = Tile::contiguous(part.start(), dtype, columns).row(first);
                // SAFETY: the caller's promise, and each block has rows of its own.
                unsafe { transfer(from, to, [at_once.min(rows - first), columns]) };
                to = to.offset(columns as isize);
            }
        }
    });
    true
}
