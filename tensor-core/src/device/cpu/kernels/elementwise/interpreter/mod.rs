//! Runs a [`FusedKernel`] in one pass over memory.
//!
//! Each formula is already compiled to a loop, so no code is generated here. The shape is cut into tiles, which threads
//! share, and each tile into strips of at most a few thousand elements. Every step runs over one strip before the next
//! strip starts, so intermediate values stay in small scratch [`Buffers`] in the L1 cache. Where a strip of an array is
//! contiguous, the loops use it in place. Otherwise it is copied through a buffer too.
//! Consecutive steps that only add, subtract and multiply run as one [`Chain`].

mod bindings;
mod buffers;
mod call;
mod chain;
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
use bindings::{Access, Binding, CacheHints};
use buffers::Buffers;
use call::Call;
use chain::{BLOCK, Chain};
use smallvec::SmallVec;
use sums::Sum;

/// The longest strip whose buffers stay in the L1 cache while the arrays stream through it.
const MAX_STRIP: usize = 2048;
/// The longest strip of a kernel that has several steps and prefetches. Short strips keep all arrays loading at once.
const MAX_PREFETCHED_STRIP: usize = 256;
/// With fewer elements, finding the chains takes longer than they save.
const MIN_CHAINED: usize = 1 << 14;

type PerValue<T> = SmallVec<[T; 12]>;
type PerArray<T> = SmallVec<[T; 6]>;

struct Interpreter<'a> {
    kernel: &'a FusedKernel<'a>,
    /// The tiles' operands are the kernel's `order`, then the bindings, then the sums.
    tiles: &'a Tiles,
    bindings: &'a [Binding],
    calls: &'a [Call],
    /// The same work with chains in place of their steps. It needs runs of whole [`BLOCK`]s.
    chained: &'a [Call],
    sums: &'a [Sum],
    buffers: &'a Buffers,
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

    let bindings = bindings::bind(kernel, &tiles, &arrays, reads, sole_chain);
    let mut buffers = Buffers::assign(kernel, &tiles, &bindings);
    let strip = tiles.strip(strip_capacity(kernel, &tiles, &bindings, &buffers, loops == 1 || sole_chain.is_some()));
    let values = buffers.lay_out(kernel, &bindings, strip);
    let list = |chains| Call::list(kernel, chains, &values, &buffers, CacheHints::new(&bindings, &tiles));
    let (calls, chained) = (list(Vec::new()), (!chains.is_empty()).then(|| list(chains)));
    let sum = |(&(value, sizes), operand)| Sum::new(value, steps[value].dtype, sizes, &tiles, operand);
    let sums = sums.iter().zip(summed).map(sum).collect::<Result<Vec<Sum>>>()?;

    let (tiles, bindings, calls, buffers) = (&tiles, &bindings[..], &calls[..], &buffers);
    let chained = chained.as_deref().unwrap_or(calls);
    let interpreter =
        Interpreter { kernel, tiles, bindings, calls, chained, sums: &sums, buffers, values: &values, strip };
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
    bindings: &[Binding],
    buffers: &Buffers,
    is_one_loop: bool,
) -> usize {
    let mut capacity = buffers.capacity();
    if bindings.iter().any(|binding| binding.tile.dtype != kernel.steps[binding.value].dtype) {
        capacity = capacity.min(MAX_CONVERTED);
    }
    let is_one_loop = is_one_loop && !bindings.iter().any(|binding| binding.streams && binding.access == Access::Store);
    let prefetches = bindings.iter().any(|binding| binding.needs_prefetch && binding.access == Access::Direct);
    match tiles.is_transposed {
        true => capacity,
        false if prefetches && !is_one_loop => capacity.min(MAX_PREFETCHED_STRIP),
        false if buffers.is_empty() => capacity,
        // A repeated value takes only one burst for each row, so long rows need no more space.
        false if buffers.are_all_repeated() => {
            capacity.min(MAX_STRIP) * (tiles.extent[1] * buffers.itemsize() / BURST).max(1)
        }
        false => capacity.min(MAX_STRIP),
    }
}
