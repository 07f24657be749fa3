//! Runs a [`FusedKernel`] in one pass over memory.
//!
//! Each formula was compiled to a loop with the library, so nothing is generated here. The shape is cut into tiles,
//! which threads share out, and each tile into strips. Every step runs over one strip before the next strip starts,
//! so values between steps stay in registers: short buffers in the first-level cache. An array is read or written
//! where it lies if a strip of it is a contiguous run, and otherwise passes through a register too.
//! Neighbouring steps of plain arithmetic run as one [`Chain`].

mod call;
mod chain;
mod ports;
mod registers;
mod sums;
mod worker;

use crate::{
    device::{
        Action, Array, FusedKernel, Input,
        cpu::{
            kernels::{
                tiles::Tiles,
                transfer::{MAX_CONVERTED, Tile},
            },
            runtime::{cache::BURST, threads},
        },
    },
    error::Result,
    layout::{Layout, Strides},
};
use call::Call;
use chain::{BLOCK, Chain};
use ports::{Hints, Port, Route};
use registers::Registers;
use smallvec::SmallVec;
use sums::Sum;

/// The longest strip whose registers stay in the first-level cache while the arrays pass through it.
const LONGEST_STRIP: usize = 2048;
/// The longest strip of a prefetching kernel of several steps. Short ones keep every array moving at once.
const PREFETCHED_STRIP: usize = 256;
/// With fewer elements, finding the chains takes longer than they save.
const MIN_CHAINED: usize = 1 << 14;

type PerValue<T> = SmallVec<[T; 12]>;
type PerArray<T> = SmallVec<[T; 6]>;

struct Interpreter<'a> {
    kernel: &'a FusedKernel<'a>,
    /// Its operands are the order, the ports, and the sums.
    tiles: &'a Tiles,
    ports: &'a [Port],
    calls: &'a [Call],
    /// The same work, for runs of whole [`BLOCK`]s.
    chained: &'a [Call],
    sums: &'a [Sum],
    registers: &'a Registers,
    /// How a strip of each value is laid out.
    values: &'a [Tile],
    /// The rows and columns of a whole strip.
    strip: [usize; 2],
}

/// See [`Backend::fuse`](crate::device::Backend::fuse).
pub(crate) unsafe fn run(kernel: &FusedKernel<'_>) -> Result<Vec<Array>> {
    let FusedKernel { order, steps, stores, sums } = *kernel;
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

    let chains = if order.numel() < MIN_CHAINED { Vec::new() } else { Chain::find(kernel) };
    let loops = steps.iter().filter(|step| !step.operands().is_empty()).count();
    if loops == 1 && sums.is_empty() {
        tiles.join();
    }
    let has_whole_blocks = matches!(tiles.plane(), [rows, columns] if rows == 1 || columns.is_multiple_of(BLOCK));
    let sole_chain = chains.first().filter(|chain| chain.formulas == loops && has_whole_blocks && !tiles.is_transposed);

    let ports = ports::open(kernel, &tiles, &arrays, reads, sole_chain);
    let mut registers = Registers::assign(kernel, &tiles, &ports);
    let strip = tiles.strip(strip_capacity(kernel, &tiles, &ports, &registers, loops == 1 || sole_chain.is_some()));
    let values = registers.lay_out(kernel, &ports, strip);
    let list = |chains| Call::list(kernel, chains, &values, &registers, Hints::new(&ports, &tiles));
    let (calls, chained) = (list(Vec::new()), (!chains.is_empty()).then(|| list(chains)));
    let sum = |(&(value, sizes), operand)| Sum::new(value, steps[value].dtype, sizes, &tiles, operand);
    let sums = sums.iter().zip(summed).map(sum).collect::<Result<Vec<Sum>>>()?;

    let (tiles, ports, calls, registers) = (&tiles, &ports[..], &calls[..], &registers);
    let chained = chained.as_deref().unwrap_or(calls);
    let interpreter =
        Interpreter { kernel, tiles, ports, calls, chained, sums: &sums, registers, values: &values, strip };
    let (count, elements) = tiles.workload();
    // SAFETY: the caller's promise, and each tile has its own part of every store and sum.
    threads::split(count, elements * calls.len().div_ceil(2).max(1), &|range| unsafe {
        worker::run_tiles(&interpreter, range)
    });
    sums.into_iter().map(Sum::finish).collect()
}

/// The most elements of a strip.
fn strip_capacity(
    kernel: &FusedKernel<'_>,
    tiles: &Tiles,
    ports: &[Port],
    registers: &Registers,
    is_one_loop: bool,
) -> usize {
    let mut capacity = registers.capacity();
    if ports.iter().any(|port| port.tile.dtype != kernel.steps[port.value].dtype) {
        capacity = capacity.min(MAX_CONVERTED);
    }
    let is_one_loop = is_one_loop && !ports.iter().any(|port| port.streams && port.route == Route::Store);
    let prefetches = ports.iter().any(|port| port.is_distant && port.route == Route::Direct);
    match tiles.is_transposed {
        true => capacity,
        false if prefetches && !is_one_loop => capacity.min(PREFETCHED_STRIP),
        false if registers.is_empty() => capacity,
        // Such a register takes a burst for each row, however long that is.
        false if registers.are_all_repeated() => {
            capacity.min(LONGEST_STRIP) * (tiles.extent[1] * registers.itemsize() / BURST).max(1)
        }
        false => capacity.min(LONGEST_STRIP),
    }
}
