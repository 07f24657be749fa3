//! Runs a [`Kernel`] in one pass over memory.
//!
//! Each formula was compiled to a loop with the library, so nothing is generated here. The shape is cut into tiles,
//! which threads share out, and each tile into strips. Every step runs over one strip before the next strip starts,
//! so values between steps stay in registers: short buffers in the first-level cache. An array is read or written
//! where it lies if a strip of it is a contiguous run, and otherwise passes through a register too.

mod registers;
mod sums;
mod worker;

use super::{
    threads,
    tiles::{SHORT_ROW, Tiles},
    transfer::{MOST_CONVERTED, Tile},
};
use crate::{
    backend::{Action, Input, Kernel},
    dtype::DType,
    error::Result,
    layout::{Layout, Strides},
    storage::Array,
};
use registers::Registers;
use smallvec::SmallVec;
use sums::Sum;
use worker::Worker;

type PerValue<T> = SmallVec<[T; 12]>;
type PerArray<T> = SmallVec<[T; 6]>;

/// An array that a value is read from or written to.
struct Port {
    value: usize,
    /// The array's first tile.
    tile: Tile,
    /// Whether the loops use the array itself, and not a register.
    is_direct: bool,
}

struct Machine<'a> {
    kernel: &'a Kernel<'a>,
    /// Its operands are the order, the ports, and the sums.
    tiles: &'a Tiles,
    /// Those that are read come first.
    ports: &'a [Port],
    reads: usize,
    sums: &'a [Sum],
    registers: &'a Registers,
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
    let summed = 1 + arrays.len()..strides.len();
    if summed.clone().any(|operand| matches!(tiles.strides(operand), [0, across] if across != 0)) {
        tiles.deepen();
    }

    let ports = open_ports(kernel, &tiles, &arrays, reads);
    let mut registers = Registers::assign(kernel, &ports);
    let converts = ports.iter().any(|port| port.tile.dtype != steps[port.value].dtype);
    let strip = tiles.strip(registers.capacity().min(if converts { MOST_CONVERTED } else { usize::MAX }));
    registers.resize(strip[0] * strip[1]);
    let sum = |(&(value, sizes), operand)| Sum::new(value, steps[value].dtype, sizes, &tiles, operand);
    let sums = sums.iter().zip(summed).map(sum).collect::<Result<Vec<Sum>>>()?;

    let machine = Machine { kernel, tiles: &tiles, ports: &ports, reads, sums: &sums, registers: &registers, strip };
    let (count, elements) = tiles.workload();
    let formulas = steps.iter().filter(|step| matches!(step.action, Action::Apply(..))).count();
    // SAFETY: the caller's promise, and each tile has its own part of every store and sum.
    threads::split(count, elements * formulas.div_ceil(2).max(1), &|range| unsafe { Worker::run(&machine, range) });
    sums.into_iter().map(Sum::finish).collect()
}

/// Decides how each of `arrays` is reached, of which the first `reads` are read and the rest written.
fn open_ports(kernel: &Kernel<'_>, tiles: &Tiles, arrays: &[(usize, &Array)], reads: usize) -> PerArray<Port> {
    /// A repeated row that is shorter than this is better laid out in a register once.
    const SHORT_REPEATED_ROW: usize = 256;
    let [rows, columns] = tiles.plane();
    // With a gap between rows, every step is called once for each row.
    let short_row = SHORT_ROW * (kernel.steps.len() - reads).clamp(1, 4);
    let mut ports = PerArray::<Port>::new();
    for (position, &(value, array)) in arrays.iter().enumerate() {
        let (step, is_read) = (&kernel.steps[value], position < reads);
        let dtype = if is_read && array.dtype() == DType::Bool { DType::U8 } else { array.dtype() };
        let strides @ [down, across] = tiles.strides(1 + position);
        let is_long = columns >= if down == 0 { SHORT_REPEATED_ROW } else { short_row };
        let is_run = across == 1 && (is_long || rows == 1 || down == columns as isize);
        let is_free = if is_read {
            // The compiler vectorises a loop only if its output overlaps no input.
            kernel.stores.iter().all(|(_, out)| out.start() != array.start())
        } else {
            matches!(step.action, Action::Apply(..)) && ports.iter().all(|port| port.value != value)
        };
        let tile = Tile { start: array.start(), dtype, strides };
        ports.push(Port { value, tile, is_direct: is_run && is_free && dtype == step.dtype });
    }
    ports
}
