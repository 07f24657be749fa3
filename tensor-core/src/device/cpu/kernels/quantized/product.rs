//! The product of rounded activations and a weight in blocks.
//!
//! The weights are read where they lie, a strip of one vector's worth of rows at a time. Each group of a strip is
//! unpacked into registers once, and multiplied there by a whole tile of the input's rows. Every result is summed in
//! the same order whatever its strip and tile, so it depends neither on the threads nor on the rest of the batch.

use super::{
    activations::Activations,
    formats::{BlockFormat, Group},
    words::{Floats, MAX_LANES, Rows, Words, WordsKernel},
};
use crate::device::cpu::runtime::cache::{LINE, prefetch};
use std::{marker::PhantomData, mem::MaybeUninit, ops::Range};

/// The most rows of the input in a tile. Unpacking is then a small part of the work, and the tile still fits in L2.
pub(super) const TILE_ROWS: usize = 64;

/// The product of one tile of the input and some rows of a weight.
pub(super) struct TileProduct<F, const N: usize> {
    /// For each group of columns, that group of each row of the tile.
    pub(super) x: *const Activations<N>,
    pub(super) tile_rows: usize,
    pub(super) weight: *const u8,
    /// The blocks in a row of the weight.
    pub(super) blocks: usize,
    /// The rows of the weight to multiply by, which are also the columns of `out` to write.
    pub(super) outputs: Range<usize>,
    pub(super) bias: Option<*const f32>,
    pub(super) out: *mut f32,
    pub(super) out_stride: usize,
    pub(super) format: PhantomData<F>,
}

impl<F: BlockFormat<N>, const N: usize> WordsKernel for TileProduct<F, N> {
    #[inline(always)]
    unsafe fn run<V: Words>(&self) {
        let Range { mut start, end } = self.outputs;
        // SAFETY: the caller's promise that the product describes valid memory, and these rows are among its own.
        unsafe {
            if self.tile_rows == 1 {
                let mut spacing = (end - start) / V::LANES;
                // Streams that are a multiple of a large power of 2 apart compete for the same cache sets.
                if spacing > 0 && spacing.is_multiple_of(2) && (spacing * self.row_bytes()).is_multiple_of(1024) {
                    spacing -= 1;
                }
                self.by_streams::<V::ForOneRow>(start, spacing);
                start += spacing * V::LANES;
            }
            self.by_neighbours::<V>(start..end);
        }
    }
}

impl<F: BlockFormat<N>, const N: usize> TileProduct<F, N> {
    const GROUPS_PER_BLOCK: usize = F::FORMAT.block_size() / (4 * N);

    fn row_bytes(&self) -> usize {
        self.blocks * F::FORMAT.block_bytes()
    }

    /// Multiplies a single row of the input, which is bound by memory. Each lane reads `spacing` rows of the weight in
    /// order, since memory delivers several distant streams faster than one: by half on Zen 3.
    #[inline(always)]
    unsafe fn by_streams<V: Words>(&self, start: usize, spacing: usize) {
        for first in start..start + spacing {
            // SAFETY: the caller's promise that these rows exist, and no vector has more lanes than the buffer.
            unsafe {
                let strip =
                    Rows { start: self.weight.add(first * self.row_bytes()), stride: spacing * self.row_bytes() };
                let mut lanes = [0.0; MAX_LANES];
                if let Some(bias) = self.bias {
                    (0..V::LANES).for_each(|lane| lanes[lane] = *bias.add(first + lane * spacing));
                }
                let mut sum = Floats::load(lanes.as_ptr());
                for block in 0..self.blocks {
                    let x = self.x.add(block * Self::GROUPS_PER_BLOCK);
                    F::unpack::<V>(
                        strip.at(block * F::FORMAT.block_bytes()),
                        #[inline(always)]
                        |position, weights| sum = Self::add_dot(sum, &weights, &*x.add(position)),
                    );
                }
                sum.store(lanes.as_mut_ptr());
                (0..V::LANES).for_each(|lane| self.out.add(first + lane * spacing).write(lanes[lane]));
            }
        }
    }

    /// Multiplies by strips of neighbouring rows, whose results are neighbours too.
    #[inline(always)]
    unsafe fn by_neighbours<V: Words>(&self, outputs: Range<usize>) {
        let (stride, mut padded_strip) = (self.row_bytes(), Vec::new());
        let sums = &mut [MaybeUninit::<V::Floats>::uninit(); TILE_ROWS][..self.tile_rows];
        for first in outputs.clone().step_by(V::LANES) {
            let lanes = V::LANES.min(outputs.end - first);
            // SAFETY: the caller's promise that these rows exist. A strip that lacks rows is read from a copy that has
            // them, and only its own lanes are stored.
            unsafe {
                let mut strip = Rows { start: self.weight.add(first * stride), stride };
                if lanes < V::LANES {
                    padded_strip.resize(V::LANES * stride, 0);
                    strip.start.copy_to_nonoverlapping(padded_strip.as_mut_ptr(), lanes * stride);
                    strip.start = padded_strip.as_ptr();
                }
                let bias = match self.bias {
                    Some(bias) => load_first::<V>(bias.add(first), lanes),
                    None => Floats::splat(0.0),
                };
                for (row, sum) in sums.iter_mut().enumerate() {
                    sum.write(bias);
                    prefetch::<false>(self.out.add(row * self.out_stride + first).cast());
                }
                let sums = sums.assume_init_mut();
                self.add_strip::<V>(strip, sums);
                for (row, &sum) in sums.iter().enumerate() {
                    store_first::<V>(sum, self.out.add(row * self.out_stride + first), lanes);
                }
            }
        }
    }

    /// Adds the product of `strip` and each row of the tile to that row's sums.
    #[inline(always)]
    unsafe fn add_strip<V: Words>(&self, strip: Rows, sums: &mut [V::Floats]) {
        // The strip is read across its rows, but lies in one piece. So the next one is prefetched in order.
        let step = V::LANES * F::FORMAT.block_bytes() / Self::GROUPS_PER_BLOCK;
        let mut ahead = strip.start.wrapping_add(V::LANES * strip.stride);
        for block in 0..self.blocks {
            // SAFETY: the caller's promise. The tile has a row for each sum, and a group for each of the strip's.
            unsafe {
                F::unpack::<V>(
                    strip.at(block * F::FORMAT.block_bytes()),
                    #[inline(always)]
                    |position, weights| {
                        for line in 0..step.div_ceil(LINE) {
                            prefetch::<true>(ahead.wrapping_add(line * LINE));
                        }
                        ahead = ahead.wrapping_add(step);
                        let x = self.x.add((block * Self::GROUPS_PER_BLOCK + position) * sums.len());
                        // Two rows at a time keep more of the processor busy.
                        let (pairs, rest) = sums.as_chunks_mut();
                        for (pair, [a, b]) in pairs.iter_mut().enumerate() {
                            let x = x.add(2 * pair);
                            (*a, *b) = (Self::add_dot(*a, &weights, &*x), Self::add_dot(*b, &weights, &*x.add(1)));
                        }
                        if let [last] = rest {
                            *last = Self::add_dot(*last, &weights, &*x.add(2 * pairs.len()));
                        }
                    },
                );
            }
        }
    }

    #[inline(always)]
    unsafe fn add_dot<V: Words>(sum: V::Floats, weights: &Group<V, N>, x: &Activations<N>) -> V::Floats {
        // SAFETY: the caller's promise.
        unsafe {
            let dot = V::dot(F::BITS, &weights.codes, &x.codes, if F::ZERO == 0 { 0 } else { x.offset });
            let sum = dot.to_floats().mul_add(weights.scale.mul(Floats::splat(x.scale)), sum);
            if let Some(min) = weights.min { min.mul_add(Floats::splat(x.sum), sum) } else { sum }
        }
    }
}

/// Reads only the first `lanes`. The others are 0.
#[inline(always)]
unsafe fn load_first<V: Words>(from: *const f32, lanes: usize) -> V::Floats {
    // SAFETY: the caller's promise, and no vector has more lanes than the buffer.
    unsafe {
        if lanes == V::LANES {
            return Floats::load(from);
        }
        let mut padded = [0.0; MAX_LANES];
        from.copy_to_nonoverlapping(padded.as_mut_ptr(), lanes);
        Floats::load(padded.as_ptr())
    }
}

#[inline(always)]
unsafe fn store_first<V: Words>(values: V::Floats, to: *mut f32, lanes: usize) {
    // SAFETY: the caller's promise, and no vector has more lanes than the buffer.
    unsafe {
        if lanes == V::LANES {
            return values.store(to);
        }
        let mut padded = [0.0; MAX_LANES];
        values.store(padded.as_mut_ptr());
        to.copy_from_nonoverlapping(padded.as_ptr(), lanes);
    }
}
