//! Builds and launches a fused kernel, which reads arrays, computes values elementwise, and stores or reduces them.

use super::{
    VECTOR_BYTES,
    codegen::{Access, ArrayArgument, KernelBody, Value},
    launch::{Launch, source},
    offset_calculator::OffsetCalculator,
    output,
    thread_group::ThreadGroup,
    tiling::Tiling,
};
use crate::{
    device::{Array, Input, Reduction, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
    layout::{AxisSet, Layout, Sizes, Strides},
    scalar::Primitive,
};
use smallvec::SmallVec;

/// Below this many elements, launch overhead dominates, so it is better to reuse the generic kernel than to compile a
/// specialised one.
const MIN_TO_SPECIALIZE: usize = 4096;

pub(super) struct KernelBuilder<'a> {
    gpu: &'a Gpu,
    /// The shape to iterate over. Its strides set the order of iteration.
    order: &'a Layout,
    body: KernelBody,
    /// The address and strides of each of `body.arrays`.
    arrays: SmallVec<[(u64, Strides); 4]>,
    scalars: SmallVec<[u64; 4]>,
}

/// The values that a kernel reduces, and where their totals go.
pub(super) struct ReduceSpec<'a> {
    pub(super) reduction: Reduction,
    pub(super) axes: AxisSet,
    /// The values to reduce, which all have one dtype.
    pub(super) terms: &'a [usize],
    /// For each term, a contiguous array over the axes that are kept. They all have one dtype.
    pub(super) results: &'a [Array],
    pub(super) divisor: usize,
}

impl<'a> KernelBuilder<'a> {
    pub(super) fn over(gpu: &'a Gpu, order: &'a Layout) -> Self {
        Self { gpu, order, body: KernelBody::default(), arrays: SmallVec::new(), scalars: SmallVec::new() }
    }

    pub(super) fn push(&mut self, value: Value, dtype: DType) -> usize {
        self.body.values.push((value, dtype));
        self.body.values.len() - 1
    }

    /// Reads `input`, broadcast to the shape and converted to `dtype`. Returns the index of the value.
    pub(super) fn read(&mut self, input: Input<'_>, dtype: DType) -> usize {
        let number = match input {
            Input::Array(array) => return self.read_stored_as(array, array.dtype(), dtype),
            Input::Scalar(number) => number.cast(dtype),
        };
        let word = if dtype.is_floating_point() { number.to::<f64>().to_bits() } else { number.to::<i64>() as u64 };
        self.scalars.push(word);
        self.push(Value::Scalar, dtype)
    }

    /// Like [`read`](Self::read), but reinterprets the elements of `array` as `stored` before converting them.
    pub(super) fn read_stored_as(&mut self, array: &Array, stored: DType, dtype: DType) -> usize {
        self.add_array(
            array.start().addr() as u64,
            array.layout(),
            ArrayArgument { dtype: stored, stored: None, access: Access::Contiguous },
        );
        self.push(Value::Array(self.arrays.len() - 1), dtype)
    }

    pub(super) fn apply(&mut self, primitive: Primitive, values: &[usize]) -> usize {
        self.push(Value::Primitive(primitive, values.iter().copied().collect()), self.body.values[values[0]].1)
    }

    pub(super) fn store(&mut self, value: usize, out: &Array) {
        self.store_in(value, out, out.layout(), out.dtype());
    }

    /// Writes `value` as `dtype` to the view `window` of `out`.
    pub(super) fn store_in(&mut self, value: usize, out: &Array, window: &Layout, dtype: DType) {
        self.add_array(
            out.address_to_write(window),
            window,
            ArrayArgument { dtype, stored: Some(value), access: Access::Contiguous },
        );
    }

    fn add_array(&mut self, address: u64, layout: &Layout, array: ArrayArgument) {
        self.arrays.push((address, layout.strides_for(self.order.sizes())));
        self.body.arrays.push(array);
    }

    /// # Safety
    /// No element may be stored to twice. Nothing else may use a stored element, except a read with the same layout.
    pub(super) unsafe fn run(mut self) -> Result<()> {
        let count = self.order.numel();
        if count == 0 {
            return Ok(());
        }
        let mut offsets = self.offset_calculator(self.order.sizes(), None);
        if count >= MIN_TO_SPECIALIZE
            && let Some(tiling) = Tiling::choose(&offsets, &mut self.body.arrays)
        {
            let mut launch = Launch::new(self.gpu, source!("offset_calculator.cuh", "tile.cuh" => "map_tiles.cu"));
            let tiles = tiling.declare(&offsets, launch.constant("VEC_SIZE", self.vectorize(&offsets, None, false)));
            // SAFETY: the caller's promise.
            return unsafe { self.finish(&mut launch).run_grid([tiles, 1, 1]) };
        }
        let is_flat = offsets.rank() == 1 && (0..offsets.arrays()).all(|array| offsets.strides(array).eq([1]));
        let vec_size = if is_flat || count >= MIN_TO_SPECIALIZE { self.vectorize(&offsets, None, true) } else { 1 };
        if vec_size > 1 {
            offsets.specialize();
        }
        let mut launch = Launch::new(self.gpu, source!("offset_calculator.cuh" => "map.cu"));
        launch.constant("VEC_SIZE", vec_size).constant("HAS_TAIL", vec_size > 1 && offsets.rank() == 1);
        launch.count("count", count).offset_calculators(&[("offsets", &offsets)]);
        // SAFETY: the caller's promise.
        unsafe { self.finish(&mut launch).run_threads(count.div_ceil(vec_size)) }
    }

    /// Like [`run`](Self::run), but also reduces `terms` over `axes`. The shape must not be empty.
    pub(super) unsafe fn reduce(
        mut self,
        ReduceSpec { reduction, axes, terms, results, divisor }: ReduceSpec<'_>,
    ) -> Result<()> {
        let (sizes, total) = (self.order.sizes(), self.body.values[terms[0]].1);
        let kept_sizes = axes.reduce(sizes, true);
        let reduced_sizes: Sizes = sizes.iter().zip(kept_sizes).map(|(size, kept)| size / kept).collect();
        let result_strides = *Layout::contiguous(kept_sizes).strides();
        let mut kept = self.offset_calculator(&kept_sizes, Some(result_strides));
        let mut reduced = self.offset_calculator(&reduced_sizes, Some(result_strides.iter().map(|_| 0).collect()));
        let (rows, length) = (kept.count(), reduced.count());

        let innermost = self.order.memory_order().into_iter().rfind(|&axis| sizes[axis] > 1);
        let is_column_reduction = innermost.is_some_and(|axis| !axes.contains(axis));
        let vec_size = match is_column_reduction {
            _ if self.order.numel() < MIN_TO_SPECIALIZE => 1,
            true => self.vectorize(&kept, Some(&reduced), false),
            false => self.vectorize(&reduced, Some(&kept), true),
        };
        if self.order.numel() >= MIN_TO_SPECIALIZE {
            kept.specialize();
            reduced.specialize();
        }
        let rows_per_group = if is_column_reduction { vec_size } else { 1 };
        let (groups, loads) = (rows / rows_per_group, length.div_ceil(vec_size / rows_per_group));
        let threads =
            if is_column_reduction { ThreadGroup::interleaved(groups, loads) } else { ThreadGroup::contiguous(loads) };
        let (tiles, chunks) = (threads.blocks(groups), threads.chunks(groups, loads));
        let partials = (chunks > 1).then(|| output(self.gpu, &[chunks, terms.len(), rows], total)).transpose()?;

        let mut launch = Launch::new(self.gpu, source!("offset_calculator.cuh", "thread_group.cuh" => "reduce.cu"));
        launch.alias("ReduceOp", combiner(reduction)).element("Total", total).element("Result", results[0].dtype());
        launch.constant("TOTALS", terms.len()).constant("ARRAYS", self.arrays.len());
        launch.constant("VEC_SIZE", vec_size).constant("ROWS", rows_per_group);
        launch.constant("HAS_TAIL", vec_size > rows_per_group && reduced.rank() == 1);
        launch.count("rows", rows).count("length", length);
        launch.offset_calculators(&[("kept", &kept), ("reduced", &reduced)]);
        launch.thread_group(threads).count("tiles", tiles).count("chunks", chunks).float("divisor", divisor as f64);
        launch.output_as("partials", partials.as_ref(), total).field("semaphores", "u32*", &[self.gpu.semaphores()]);
        launch.outputs("results", results);
        self.body.terms.extend_from_slice(terms);
        // SAFETY: the caller's promise, and each row's total has its own element in the results and the partials.
        unsafe { self.finish(&mut launch).run(tiles * chunks) }
    }

    fn offset_calculator(&self, sizes: &[usize], last: Option<Strides>) -> OffsetCalculator {
        OffsetCalculator::new(sizes, self.order.strides(), self.arrays.iter().map(|&(_, strides)| strides).chain(last))
    }

    /// Chooses how many elements to load at once along the innermost axis of `inner`, and marks the arrays that are
    /// broadcast along that axis.
    fn vectorize(&mut self, inner: &OffsetCalculator, outer: Option<&OffsetCalculator>, may_have_tail: bool) -> usize {
        /// Longer vectors would use too many registers.
        const MAX_VEC_SIZE: usize = 8;
        let inner_stride = |array: usize| inner.strides(array).next().expect("there is at least one axis");
        let is_staged = |array: usize| self.body.arrays[array].access == Access::Staged;
        let in_vectors = || (0..self.arrays.len()).filter(|&array| inner_stride(array) != 0 && !is_staged(array));
        let itemsize = |array: usize| self.body.arrays[array].dtype.itemsize();
        let vec_size = in_vectors().map(|array| VECTOR_BYTES / itemsize(array)).fold(MAX_VEC_SIZE, usize::min);
        let is_aligned = |array: usize| {
            let mut others =
                inner.strides(array).skip(1).chain(outer.into_iter().flat_map(|offsets| offsets.strides(array)));
            let start_is_aligned = (self.arrays[array].0 as usize).is_multiple_of(vec_size * itemsize(array));
            inner_stride(array) == 1 && start_is_aligned && others.all(|stride| stride % vec_size as isize == 0)
        };
        let divides = inner.sizes().next().is_some_and(|size| size.is_multiple_of(vec_size));
        if !(divides || (may_have_tail && inner.rank() == 1)) || !in_vectors().all(is_aligned) {
            return 1;
        }
        for (number, array) in self.body.arrays.iter_mut().enumerate() {
            if inner_stride(number) == 0 {
                array.access = Access::Broadcast;
            }
        }
        vec_size
    }

    fn finish<'l, 'g>(self, launch: &'l mut Launch<'g>) -> &'l mut Launch<'g> {
        launch.body(self.body, self.arrays.iter().map(|&(address, _)| address).chain(self.scalars))
    }
}

/// The struct of `cu/thread_group.cuh` that combines two values.
pub(super) fn combiner(reduction: Reduction) -> &'static str {
    match reduction {
        Reduction::Sum => "Sum",
        Reduction::Product => "Product",
        Reduction::Max => "Max",
        Reduction::Min => "Min",
    }
}
