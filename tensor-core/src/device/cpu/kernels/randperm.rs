//! The order that sorts a list of random keys. They are uniform, so two counting sorts leave little else to do.
//!
//! An entry is the high half of a key above its position. Each chunk of entries is drawn and grouped by its leading bits,
//! into buckets that fit the cache. Each bucket then collects its pieces from the chunks, and sorts them.

use super::{Shared, try_build, workspace};
use crate::{
    device::{Offer, cpu::runtime::simd::vectorized},
    dtype::DType,
    error::{Result, try_with_capacity},
    layout::checked_sizes,
    scalar::philox,
};
use std::{mem::MaybeUninit, ops::Range};
use tenshape_macros::on_demand;

/// The low half of an entry.
const POSITION: u64 = u32::MAX as u64;
/// A bucket has about this many entries, until there would be too many buckets.
const BUCKET: usize = 1 << 12;
const MAX_BUCKET_BITS: u32 = 10;
/// The simple operations that each of the two passes spends on an entry.
const COST: usize = 16;

#[derive(Clone, Copy)]
struct Keys {
    seed: u64,
    counter: u64,
}

#[on_demand]
impl Keys {
    #[cfg_attr(not(unoptimized), inline(always))]
    fn block(self, position: u64) -> [u32; 4] {
        philox::block(self.seed, self.counter.wrapping_add(position))
    }

    #[cold]
    fn at(self, position: u64) -> u64 {
        philox::below(u64::MAX, self.block(position))
    }

    fn entries(self, positions: Range<usize>) -> Result<Vec<u64>> {
        let mut entries = try_with_capacity(positions.len())?;
        let (slots, first) = (&mut entries.spare_capacity_mut()[..positions.len()], positions.start as u64);
        // A key is its block's last two words, or 1 less. So its high half is the last word, unless the other is 0.
        let least = vectorized!({
            let mut least = u32::MAX;
            for (number, slot) in slots.iter_mut().enumerate() {
                let position = first + number as u64;
                let [_, _, low, high] = self.block(position);
                slot.write(u64::from(high) << 32 | position);
                least = least.min(low);
            }
            least
        });
        // SAFETY: the loop has written that many.
        unsafe { entries.set_len(positions.len()) };
        if least == 0 {
            entries.iter_mut().for_each(|entry| *entry = self.at(*entry & POSITION) & !POSITION | *entry & POSITION);
        }
        Ok(entries)
    }

    /// Sorts the entries of a bucket, whose keys share their first `known` bits, and leaves their positions in `out`.
    fn sort_bucket(self, pieces: &[&[u64]], known: u32, out: &mut [MaybeUninit<u64>]) -> Result<()> {
        let bits = out.len().next_power_of_two().ilog2().min(u32::BITS - known);
        let (entries, _) = counting_sort(pieces, known, bits, out)?;
        insertion_sort(entries);
        // Entries whose high halves are equal are still in the order of their positions.
        let pairs = entries.iter().zip(entries.iter().skip(1));
        let has_ties = pairs.fold(false, |found, (one, next)| found | ((one >> 32) as u32 == (next >> 32) as u32));
        for next in 1..if has_ties { entries.len() } else { 0 } {
            let mut at = next;
            while at > 0 && entries[at - 1] ^ entries[at] <= POSITION && self.precedes(entries[at], entries[at - 1]) {
                entries.swap(at - 1, at);
                at -= 1;
            }
        }
        entries.iter_mut().for_each(|entry| *entry &= POSITION);
        Ok(())
    }

    fn precedes(self, entry: u64, other: u64) -> bool {
        self.at(entry & POSITION) < self.at(other & POSITION)
    }
}

/// Fills `out` with the entries of `pieces`, grouped by the `bits` bits that follow the first `known`. Also returns where
/// each group ends.
#[on_demand]
fn counting_sort<'a>(
    pieces: &[&[u64]],
    known: u32,
    bits: u32,
    out: &'a mut [MaybeUninit<u64>],
) -> Result<(&'a mut [u64], Vec<u32>)> {
    let (shift, mask) = (u64::BITS - known - bits, (1_usize << bits) - 1);
    let mut ends = try_with_capacity(mask + 1)?;
    ends.resize(mask + 1, 0_u32);
    let (next, digit) = (&mut ends[..=mask], |entry: u64| entry.wrapping_shr(shift) as usize & mask);
    for piece in pieces {
        piece.iter().for_each(|&entry| next[digit(entry)] += 1);
    }
    let mut total = 0;
    next.iter_mut().for_each(|count| total += std::mem::replace(count, total));
    assert_eq!(total as usize, out.len());
    for piece in pieces {
        for &entry in *piece {
            let slot = &mut next[digit(entry)];
            out[*slot as usize].write(entry);
            *slot += 1;
        }
    }
    // SAFETY: the groups cover `out`, and each is full.
    Ok((unsafe { out.assume_init_mut() }, ends))
}

/// Sorts entries that are nearly in order. The two largest so far stay in registers, so a short move takes no branch.
#[on_demand]
fn insertion_sort(entries: &mut [u64]) {
    let [first, second, ..] = *entries else { return };
    let (mut lower, mut upper) = (first.min(second), first.max(second));
    for next in 2..entries.len() {
        let (entry, mut at) = (entries[next], next - 2);
        let least = entry.min(lower);
        (lower, upper) = (entry.min(upper).max(lower), entry.max(upper));
        while at > 0 && entries[at - 1] > least {
            entries[at] = entries[at - 1];
            at -= 1;
        }
        entries[at] = least;
    }
    let last = entries.len() - 1;
    (entries[last - 1], entries[last]) = (lower, upper);
}

/// See [`FastPaths::randperm`](crate::device::FastPaths::randperm).
#[on_demand]
pub(crate) fn randperm(count: usize, seed: u64, counter: u64) -> Offer {
    if count == 0 || u32::try_from(count).is_err() {
        return Ok(None);
    }
    let (keys, sizes) = (Keys { seed, counter }, checked_sizes(&[count])?);
    if count <= 2 * BUCKET {
        // SAFETY: the one unit writes every element.
        let sort =
            |_, out: &Shared<u64>| keys.sort_bucket(&[&keys.entries(0..count)?], 0, unsafe { out.write(0, count) });
        // SAFETY: as above.
        return unsafe { try_build(sizes, DType::I64, (1, 1), sort) }.map(Some);
    }
    let bits = count.div_ceil(BUCKET).next_power_of_two().ilog2().min(MAX_BUCKET_BITS);
    let (buckets, chunks) = (1_usize << bits, count.div_ceil(BUCKET.max(64 << bits)).next_multiple_of(2));
    let chunk_start = |chunk: usize| (count as u64 * chunk as u64 / chunks as u64) as usize;

    let grouped = workspace(&[count], DType::I64)?;
    let grouped = Shared::<u64>::start_of(&grouped);
    let (table, cost) = (checked_sizes(&[chunks, buckets])?, COST * (count / chunks));
    // SAFETY: each chunk writes all of its own entries, and its own row of the table.
    let ends = unsafe {
        try_build::<i64>(table, DType::I64, (chunks, cost), |range, table| {
            for chunk in range {
                let positions = chunk_start(chunk)..chunk_start(chunk + 1);
                let out = grouped.write(positions.start, positions.len());
                let (_, ends) = counting_sort(&[&keys.entries(positions)?], 0, bits, out)?;
                for (slot, end) in table.write(chunk * buckets, buckets).iter_mut().zip(ends) {
                    slot.write(end.into());
                }
            }
            Ok(())
        })?
    };
    let ends = ends.as_slice::<i64>();
    // SAFETY: the pieces have been written. A bucket's place in the result follows those of all earlier buckets.
    let sorted = unsafe {
        try_build::<u64>(sizes, DType::I64, (buckets, COST * (count / buckets)), |range, out| {
            for bucket in range {
                let (mut pieces, mut before, mut length) = (Vec::with_capacity(chunks), 0, 0);
                for (chunk, ends) in ends.chunks_exact(buckets).enumerate() {
                    let (start, end) = (if bucket == 0 { 0 } else { ends[bucket - 1] as usize }, ends[bucket] as usize);
                    pieces.push(grouped.read(chunk_start(chunk) + start, end - start));
                    (before, length) = (before + start, length + end - start);
                }
                keys.sort_bucket(&pieces, bits, out.write(before, length))?;
            }
            Ok(())
        })
    };
    sorted.map(Some)
}
