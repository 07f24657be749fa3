//! How the loops of a kernel reach each of its arrays.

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

/// An array that a value is read from or written to.
pub(super) struct Port {
    pub(super) value: usize,
    /// The array's first tile.
    pub(super) tile: Tile,
    pub(super) route: Route,
    /// Whether it is written bypassing the cache. Only a chain can do that directly.
    pub(super) streams: bool,
    /// Whether its rows are contiguous, and likely to come from beyond the cache.
    pub(super) is_distant: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// The loops use the array itself.
    Direct,
    /// Into a register, before the steps.
    Load,
    /// From a register, after them.
    Store,
}

/// What the loops are to do about the caches, for the arrays that they reach directly.
pub(super) struct Hints {
    distant: PerArray<usize>,
    streamed: PerArray<usize>,
}

impl Hints {
    pub(super) fn new(ports: &[Port], tiles: &Tiles) -> Self {
        let direct = |wanted: &dyn Fn(&Port) -> bool| {
            ports.iter().filter(|port| port.route == Route::Direct && wanted(port)).map(|port| port.value).collect()
        };
        // The loops follow runs that go on from strip to strip. The worker prefetches for transposed tiles.
        Self {
            distant: direct(&|port| port.is_distant && !tiles.is_transposed),
            streamed: direct(&|port| port.streams),
        }
    }

    /// True for a distant value, and only for the first loop that asks.
    pub(super) fn take_prefetch(&mut self, value: usize) -> bool {
        let position = self.distant.iter().position(|&other| other == value);
        position.map(|position| self.distant.remove(position)).is_some()
    }

    pub(super) fn streams(&self, value: usize) -> bool {
        self.streamed.contains(&value)
    }
}

/// Decides how each of `arrays` is reached, of which the first `reads` are read and the rest written.
pub(super) fn open(
    kernel: &FusedKernel<'_>,
    tiles: &Tiles,
    arrays: &[(usize, &Array)],
    reads: usize,
    sole_chain: Option<&Chain>,
) -> PerArray<Port> {
    /// A repeated row that is shorter than this is better laid out in a register once.
    const SHORT_REPEATED_ROW: usize = 256;
    let [rows, columns] = tiles.plane();
    // With a gap between rows, every step starts afresh on each row.
    let short_row = SHORT_ROW * (kernel.steps.len() - reads).clamp(1, 4);
    let bytes: usize = arrays.iter().map(|(_, array)| array.layout().span().len() * array.dtype().itemsize()).sum();
    let prefetch_from = if tiles.is_transposed { EXCEEDS_L2 } else { cache::min_bytes_to_prefetch() };
    // A formula on its own may read one column where it lies.
    let mut takes_column = match kernel.steps {
        [first, second, last] if let Action::Apply(formula, operands) = last.action => {
            let is_alone = operands[..] == [0, 1] && first.operands().is_empty() && second.operands().is_empty();
            is_alone && kernel.results().all(|value| value == 2) && formula.cpu.broadcasting(last.dtype, 0).is_some()
        }
        _ => false,
    };
    let mut ports = PerArray::<Port>::new();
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
        let route = match (is_read, is_run || is_broadcast) {
            // The compiler vectorises a loop only if its output overlaps no input.
            (true, true) if !is_updated => Route::Direct,
            (true, _) => Route::Load,
            // What is streamed is slow to read back.
            (false, true) if streams && (is_summed || sole_chain.is_none_or(|chain| chain.reads(value))) => {
                Route::Store
            }
            (false, true)
                if matches!(step.action, Action::Apply(..)) && ports.iter().all(|port| port.value != value) =>
            {
                Route::Direct
            }
            (false, _) => Route::Store,
        };
        let is_distant = bytes >= prefetch_from && !streams && across == 1 && (is_contiguous || (down != 0 && is_long));
        ports.push(Port { value, tile: Tile { start: array.start(), dtype, strides }, route, streams, is_distant });
    }
    ports
}
