//! The fast path of `cat` for short rows, where the parts share cache lines of the result.
//!
//! Copying one part after another would move those lines from core to core.

use super::transfer::{Tile, transfer};
use crate::{
    device::{Array, Device, Offer, cpu::runtime::threads},
    layout::{Layout, Sizes},
};

/// The longest row of the result, in bytes, for which that matters.
const SHORT_ROW: usize = 2048;

/// Joins contiguous parts by copying a few rows of each in turn. It declines unless the result is large and has short
/// rows.
pub(crate) fn short_rows(parts: &[&Array], axis: usize, sizes: Sizes) -> Offer {
    let (rows, width) = (sizes[..axis].iter().product::<usize>(), sizes[axis..].iter().product::<usize>());
    if rows * width < threads::GRAIN {
        return Ok(None);
    }
    let dtype = parts[0].dtype();
    if width > SHORT_ROW / dtype.itemsize() || !parts.iter().all(|part| part.layout().is_contiguous()) {
        return Ok(None);
    }
    // SAFETY: the copies below write every element.
    let out = unsafe { Array::uninit(Layout::contiguous(sizes), dtype, Device::Cpu)? };
    let at_once = (4096 / width).max(32);
    threads::split(rows.div_ceil(at_once), at_once * width, &|blocks| {
        for first in blocks.map(|block| block * at_once) {
            let mut to = Tile::contiguous(out.start(), dtype, width).row(first);
            for part in parts.iter().filter(|part| part.numel() > 0) {
                let columns = part.numel() / rows;
                let from = Tile::contiguous(part.start(), dtype, columns).row(first);
                // SAFETY: `out` is new, and each block has rows of its own.
                unsafe { transfer(from, to, [at_once.min(rows - first), columns]) };
                to = to.offset(columns as isize);
            }
        }
    });
    Ok(Some(out))
}
