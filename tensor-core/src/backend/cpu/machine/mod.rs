//! Runs a [`Kernel`] in one pass over memory.
//!
//! Each formula was compiled to a loop with the library, so nothing is generated here. The shape is cut into tiles,
//! which threads share out, and each tile into strips. Every step runs over one strip before the next strip starts,
//! so values between steps stay in registers: short buffers in the first-level cache. An array is read or written
//! where it lies if a strip of it is a contiguous run, and otherwise passes through a register too.

mod call;
mod registers;
mod sums;
mod worker;

use super::{
    cache::{self, BEYOND_CORE, BURST},
    threads,
    tiles::{SHORT_ROW, Tiles},
    transfer::{MOST_CONVERTED, Tile},
};
use crate::{
    backend::{Action, Input, Kernel, Step},
    dtype::DType,
    error::Result,
    layout::{Layout, Strides},
    storage::Array,
};
use call::Call;
use registers::Registers;
use smallvec::SmallVec;
use sums::Sum;

/// The longest strip whose registers stay in the first-level cache while the arrays pass through it.
const LONGEST_STRIP: usize = 2048;

type PerValue<T> = SmallVec<[T; 12]>;
type PerArray<T> = SmallVec<[T; 6]>;

/// An array that a value is read from or written to.
struct Port {
    value: usize,
    /// The array's first tile.
    tile: Tile,
    route: Route,
    /// Whether its rows are contiguous, and likely to come from beyond the cache.
    is_distant: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    /// The loops use the array itself.
    Direct,
    /// Into a register, before the steps.
    Load,
    /// From a register, after them.
    Store,
    /// As `Store`, bypassing the cache.
    Stream,
}

struct Machine<'a> {
    kernel: &'a Kernel<'a>,
    /// Its operands are the order, the ports, and the sums.
    tiles: &'a Tiles,
    ports: &'a [Port],
    calls: &'a [Call],
    sums: &'a [Sum],
    registers: &'a Registers,
    /// How a strip of each value is laid out.
    values: &'a [Tile],
    /// The rows and columns of a whole strip.
    strip: [usize; 2],
}

/// See [`Backend::fuse`](crate::backend::Backend::fuse).
pub(super) unsafe fn run(kernel: &Kernel<'_>) -> Result<Vec<Array>> {
    let Kernel { order, steps, stores, sums } = *kernel;
    let mut arrays: PerArray<(usize, &Array)> = PerArray::new();
    for (value, step) in steps.iter().enumerate() {
        if let Action::Read(Input::Array(array)) = step.action {
            arrays.push((value, array));
        }
    }
    let reads = arrays.len();
    arrays.extend_from_slice(stores);

    let mut strides: PerArray<Strides> = PerArray::new();
    strides.push(*order.strides());
    strides.extend(arrays.iter().map(|(_, array)| array.layout().strides_for(order.sizes())));
    strides.extend(sums.iter().map(|&(_, sizes)| Layout::contiguous(sizes).strides_for(order.sizes())));
    let mut tiles = Tiles::new(order.sizes(), &strides);
    tiles.widen();
    let summed = 1 + arrays.len()..strides.len();
    if summed.clone().any(|operand| matches!(tiles.strides(operand), [0, across] if across != 0)) {
        tiles.deepen();
    }

    let ports = open_ports(kernel, &tiles, &arrays, reads);
    let mut registers = Registers::assign(kernel, &ports, find_repeated(kernel, &tiles, &ports));
    let strip = tiles.strip(strip_capacity(kernel, &tiles, &ports, &registers));
    let values = registers.lay_out(kernel, &ports, strip);
    // The loops follow runs that go on from strip to strip. The worker prefetches for transposed tiles.
    let distant = ports.iter().filter(|port| port.is_distant && port.route == Route::Direct && !tiles.is_transposed);
    let calls = Call::list(steps, &values, &registers, distant.map(|port| port.value).collect());
    let sum = |(&(value, sizes), operand)| Sum::new(value, steps[value].dtype, sizes, &tiles, operand);
    let sums = sums.iter().zip(summed).map(sum).collect::<Result<Vec<Sum>>>()?;

    let (tiles, ports, calls, registers) = (&tiles, &ports[..], &calls[..], &registers);
    let machine = Machine { kernel, tiles, ports, calls, sums: &sums, registers, values: &values, strip };
    let (count, elements) = tiles.workload();
    // SAFETY: the caller's promise, and each tile has its own part of every store and sum.
    threads::split(count, elements * calls.len().div_ceil(2).max(1), &|range| unsafe {
        worker::run_tiles(&machine, range)
    });
    sums.into_iter().map(Sum::finish).collect()
}

/// The most elements of a strip.
fn strip_capacity(kernel: &Kernel<'_>, tiles: &Tiles, ports: &[Port], registers: &Registers) -> usize {
    let mut capacity = registers.capacity();
    if ports.iter().any(|port| port.tile.dtype != kernel.steps[port.value].dtype) {
        capacity = capacity.min(MOST_CONVERTED);
    }
    let is_one_loop = is_one_loop(kernel) && ports.iter().all(|port| port.route != Route::Stream);
    let prefetches = ports.iter().any(|port| port.is_distant && port.route == Route::Direct);
    match tiles.is_transposed {
        true => capacity,
        false if prefetches && !is_one_loop => capacity.min(cache::Lookahead::best().strip),
        false if registers.is_empty() => capacity,
        // Such a register takes a burst for each row, however long that is.
        false if registers.are_all_repeated() => {
            capacity.min(LONGEST_STRIP) * (tiles.extent[1] * registers.itemsize() / BURST).max(1)
        }
        false => capacity.min(LONGEST_STRIP),
    }
}

fn is_one_loop(kernel: &Kernel<'_>) -> bool {
    kernel.steps.iter().filter(|step| !step.operands().is_empty()).count() == 1
}

/// Which values are the same all along a row, and are read by nothing but loops.
fn find_repeated(kernel: &Kernel<'_>, tiles: &Tiles, ports: &[Port]) -> PerValue<bool> {
    /// Loops take a shorter row faster as part of one long run, with the column laid out in full.
    const SHORT_ROW_BYTES: usize = 384;
    let is_number = |step: &Step<'_>| matches!(step.action, Action::Read(Input::Scalar(_)));
    let mut repeated: PerValue<bool> = kernel.steps.iter().map(is_number).collect();
    let [rows, columns] = tiles.plane();
    for port in ports.iter().filter(|port| port.route == Route::Load && port.tile.strides[1] == 0) {
        let is_long = columns * kernel.steps[port.value].dtype.itemsize() >= SHORT_ROW_BYTES && !tiles.is_transposed;
        repeated[port.value] = rows == 1 || port.tile.strides[0] == 0 || is_long;
    }
    let converted =
        kernel.steps.iter().filter(|step| matches!(step.action, Action::Convert(_))).flat_map(Step::operands);
    converted.copied().chain(kernel.results()).for_each(|value| repeated[value] = false);
    repeated
}

/// Decides how each of `arrays` is reached, of which the first `reads` are read and the rest written.
fn open_ports(kernel: &Kernel<'_>, tiles: &Tiles, arrays: &[(usize, &Array)], reads: usize) -> PerArray<Port> {
    /// A repeated row that is shorter than this is better laid out in a register once.
    const SHORT_REPEATED_ROW: usize = 256;
    let [rows, columns] = tiles.plane();
    // With a gap between rows, every step is called once for each row.
    let short_row = SHORT_ROW * (kernel.steps.len() - reads).clamp(1, 4);
    let bytes: usize = arrays.iter().map(|(_, array)| array.layout().span().len() * array.dtype().itemsize()).sum();
    let prefetch_from = if tiles.is_transposed { BEYOND_CORE } else { cache::beyond_prefetcher() };
    let mut ports = PerArray::<Port>::new();
    for (position, &(value, array)) in arrays.iter().enumerate() {
        let (step, is_read) = (&kernel.steps[value], position < reads);
        let dtype = if is_read && array.dtype() == DType::Bool { DType::U8 } else { array.dtype() };
        let strides @ [down, across] = tiles.strides(1 + position);
        let is_long = columns >= if down == 0 { SHORT_REPEATED_ROW } else { short_row };
        let is_packed = rows == 1 || down == columns as isize;
        let is_run = across == 1 && (is_long || is_packed) && dtype == step.dtype;
        let others = if is_read { &arrays[reads..] } else { &arrays[..reads] };
        let is_updated = others.iter().any(|(_, other)| other.start() == array.start());
        let route = match (is_read, is_run) {
            // The compiler vectorises a loop only if its output overlaps no input.
            (true, true) if !is_updated => Route::Direct,
            (true, _) => Route::Load,
            (false, true) if cache::streams_runs(bytes, tiles.is_transposed) && !is_updated => Route::Stream,
            (false, true)
                if matches!(step.action, Action::Apply(..)) && ports.iter().all(|port| port.value != value) =>
            {
                Route::Direct
            }
            (false, _) => Route::Store,
        };
        let is_distant = bytes >= prefetch_from && across == 1 && (is_packed || (down != 0 && is_long));
        ports.push(Port { value, tile: Tile { start: array.start(), dtype, strides }, route, is_distant });
    }
    ports
}
