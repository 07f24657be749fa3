//! Decides, for each array of a kernel, whether the loops use it in place or through a scratch buffer.

use super::{PerArray, chain::Chain};
use crate::{
    device::{
        Action, Array, FusedKernel,
        cpu::{
            kernels::{
                tiles::{SHORT_ROW, Tiles},
                transfer::Tile,
            },
            runtime::cache::{self, EXCEEDS_L2},
        },
    },
    dtype::DType,
};

/// Binds one of the kernel's values to the array that it is read from or written to.
pub(super) struct Binding {
    pub(super) value: usize,
    /// The array's first tile.
    pub(super) tile: Tile,
    pub(super) access: Access,
    /// Whether it is written with non-temporal stores, which bypass the cache. Only a chain can do that in place.
    pub(super) streams: bool,
    /// Whether it is worth prefetching: its rows are contiguous, and the kernel is too large for the cache.
    pub(super) needs_prefetch: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// The loops use the array itself.
    Direct,
    /// Each strip is copied into a buffer before the steps run.
    Load,
    /// Each strip is copied out of a buffer after the steps have run.
    Store,
}

/// Which values the loops should prefetch or stream, among those that they use in place.
pub(super) struct CacheHints {
    prefetched: PerArray<usize>,
    streamed: PerArray<usize>,
}

impl CacheHints {
    pub(super) fn new(bindings: &[Binding], tiles: &Tiles) -> Self {
        let direct = |wanted: &dyn Fn(&Binding) -> bool| {
            bindings
                .iter()
                .filter(|binding| binding.access == Access::Direct && wanted(binding))
                .map(|binding| binding.value)
                .collect()
        };
        // A loop prefetches past the end of its strip, which is wrong for transposed tiles. The worker does those.
        Self {
            prefetched: direct(&|binding| binding.needs_prefetch && !tiles.is_transposed),
            streamed: direct(&|binding| binding.streams),
        }
    }

    /// Whether the caller should prefetch `value`. Only the first loop that asks is told to.
    pub(super) fn take_prefetch(&mut self, value: usize) -> bool {
        let position = self.prefetched.iter().position(|&other| other == value);
        position.map(|position| self.prefetched.remove(position)).is_some()
    }

    pub(super) fn streams(&self, value: usize) -> bool {
        self.streamed.contains(&value)
    }
}

/// Binds each of `arrays`. The first `reads` of them are inputs, and the rest are outputs.
pub(super) fn bind(
    kernel: &FusedKernel<'_>,
    tiles: &Tiles,
    arrays: &[(usize, &Array)],
    reads: usize,
    sole_chain: Option<&Chain>,
) -> PerArray<Binding> {
    /// A repeated row that is shorter than this is better laid out in a buffer once.
    const SHORT_REPEATED_ROW: usize = 256;
    let [rows, columns] = tiles.plane();
    // With a gap between rows, every step starts afresh on each row.
    let short_row = SHORT_ROW * (kernel.steps.len() - reads).clamp(1, 4);
    let bytes: usize = arrays.iter().map(|(_, array)| array.layout().span().len() * array.dtype().itemsize()).sum();
    let prefetch_from = if tiles.is_transposed { EXCEEDS_L2 } else { cache::min_bytes_to_prefetch() };
    // A kernel of one formula may read one broadcast column in place.
    let mut takes_column = match kernel.steps {
        [first, second, last] if let Action::Apply(formula, operands) = last.action => {
            let is_alone = operands[..] == [0, 1] && first.operands().is_empty() && second.operands().is_empty();
            is_alone && kernel.results().all(|value| value == 2) && formula.cpu.broadcasting(last.dtype, 0).is_some()
        }
        _ => false,
    };
    let mut bindings = PerArray::<Binding>::new();
    for (position, &(value, array)) in arrays.iter().enumerate() {
        let (step, is_read) = (&kernel.steps[value], position < reads);
        let dtype = if is_read && array.dtype() == DType::Bool { DType::U8 } else { array.dtype() };
        let strides @ [down, across] = tiles.strides(1 + position);
        let is_long = columns >= if down == 0 { SHORT_REPEATED_ROW } else { short_row };
        let is_contiguous = rows == 1 || down == columns as isize;
        let is_run = across == 1 && (is_long || is_contiguous) && dtype == step.dtype;
        let others = if is_read { &arrays[reads..] } else { &arrays[..reads] };
        let is_updated = others.iter().any(|(_, other)| other.start() == array.start());
        let streams = !is_read && is_run && !is_updated && cache::should_stream(bytes, tiles.is_transposed);
        let is_summed = kernel.sums.iter().any(|sum| sum.0 == value);
        let is_column = across == 0 && columns >= SHORT_ROW / 2 && dtype == step.dtype && !tiles.is_transposed;
        let is_broadcast = is_read && is_column && std::mem::take(&mut takes_column);
        let access = match (is_read, is_run || is_broadcast) {
            // The compiler vectorises a loop only if its output overlaps no input.
            (true, true) if !is_updated => Access::Direct,
            (true, _) => Access::Load,
            // A streamed value is slow to read back.
            (false, true) if streams && (is_summed || sole_chain.is_none_or(|chain| chain.reads(value))) => {
                Access::Store
            }
            (false, true)
                if matches!(step.action, Action::Apply(..))
                    && bindings.iter().all(|binding| binding.value != value) =>
            {
                Access::Direct
            }
            (false, _) => Access::Store,
        };
        let needs_prefetch =
            bytes >= prefetch_from && !streams && across == 1 && (is_contiguous || (down != 0 && is_long));
        bindings.push(Binding {
            value,
            tile: Tile { start: array.start(), dtype, strides },
            access,
            streams,
            needs_prefetch,
        });
    }
    bindings
}
