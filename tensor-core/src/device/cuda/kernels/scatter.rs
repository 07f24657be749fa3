//! Scatter, without atomic additions of floats: one thread writes each element, in an order that the indices fix.

use super::{
    index::{Vectors, split_strides},
    launch::{Launch, Source, source},
    offset_calculator::OffsetCalculator,
    opaque_dtype, output,
    sort::argsort,
};
use crate::{
    device::{Array, ScatterMode, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
    layout::{Sizes, Strides},
};

/// The arguments of [`Backend::scatter`](crate::device::Backend::scatter), and the type to add in.
pub(crate) struct Scatter<'a> {
    pub(crate) gpu: &'a Gpu,
    pub(crate) write: ScatterMode,
    pub(crate) out: &'a Array,
    pub(crate) axis: usize,
    pub(crate) index: &'a Array,
    pub(crate) source: &'a Array,
    pub(crate) total: DType,
}

impl Scatter<'_> {
    /// # Safety
    /// As for [`Backend::scatter`](crate::device::Backend::scatter).
    pub(crate) unsafe fn run(&self) -> Result<()> {
        /// A thread writes this many elements in less time than a sort takes.
        const SHORT_ROW: usize = 16;
        /// With a thread for each, this many rows fill a GPU.
        const MANY_ROWS: usize = 1 << 16;
        let (sizes, length) = (self.index.sizes(), self.index.sizes()[self.axis]);
        let is_atomic = self.write == ScatterMode::Add && matches!(self.out.dtype(), DType::I64 | DType::I32);
        // Neighbouring threads read neighbouring elements only if the rows do not run along the last axis.
        let has_many_rows = self.index.numel() / length >= MANY_ROWS && self.axis + 1 < sizes.len();
        // A thread that goes through a row rounds to the result's dtype at every step.
        let may_round = length == 1 || self.total == self.out.dtype();
        let is_direct = may_round && self.source.dtype() == self.out.dtype() && (length <= SHORT_ROW || has_many_rows);
        // SAFETY: the contracts are the same.
        unsafe { if is_atomic || is_direct { self.run_direct(is_atomic) } else { self.run_sorted() } }
    }

    unsafe fn run_direct(&self, is_atomic: bool) -> Result<()> {
        let mut sizes = *self.index.sizes();
        let length = if is_atomic { 1 } else { std::mem::replace(&mut sizes[self.axis], 1) };
        let strides =
            [split_strides(self.out, self.axis).0, *self.index.layout().strides(), *self.source.layout().strides()];
        let offsets = OffsetCalculator::row_major(sizes, strides);
        let mut launch = self.launch(source!("offset_calculator.cuh", "thread_group.cuh" => "scatter.cu"), &offsets);
        launch.constant("ATOMIC", is_atomic).count("length", length);
        // SAFETY: the caller's promise, and the writes to an element are atomic or come from one thread.
        unsafe { launch.run_threads(offsets.count()) }
    }

    unsafe fn run_sorted(&self) -> Result<()> {
        /// Shorter chunks would cost more in partial sums than they save.
        const MIN_CHUNK: usize = 32;
        let Self { gpu, out, axis, index, source, total, .. } = *self;
        let (order, length) = (self.order()?, index.sizes()[axis]);
        // A thread adds at most a chunk of terms, and a partial sum from each chunk. The latter are cheaper to read.
        let chunk = (length.isqrt() / 4).max(MIN_CHUNK).next_power_of_two();
        let mut later_chunks = *index.sizes();
        later_chunks[axis] = if self.reduces() { (length - 1) / chunk } else { 0 };
        let partials = output(gpu, &later_chunks, if self.reduces() { total } else { self.stored(out) })?;

        let vectors = Vectors::of(index, axis, &[out, source]);
        let position: Strides = (0..index.sizes().len()).map(|other| isize::from(other == axis)).collect();
        let rows = [out, index, source, &order, &partials].map(|array| split_strides(array, axis).0);
        for (only_partials, sizes) in [(true, later_chunks), (false, *index.sizes())] {
            if sizes[axis] == 0 {
                continue;
            }
            let offsets = vectors.offset_calculator(sizes, rows.into_iter().chain([position]));
            let mut launch =
                self.launch(source!("offset_calculator.cuh", "thread_group.cuh" => "scatter_sorted.cu"), &offsets);
            launch.element("Total", partials.dtype()).constant("VEC_SIZE", vectors.size);
            launch.constant("ONLY_PARTIALS", only_partials).input("order", &order).count("length", length);
            launch.output("partials", &partials).integer("partials_stride", split_strides(&partials, axis).1);
            // SAFETY: the caller's promise. Each run, and each chunk's partial sum, is written by one thread.
            unsafe { launch.count("chunk_bits", chunk.ilog2() as usize).run_threads(offsets.count())? };
        }
        Ok(())
    }

    /// The stable argsort of the index along the axis, contiguous along it. Rows that a broadcast repeats are sorted once.
    fn order(&self) -> Result<Array> {
        let Self { gpu, axis, index, .. } = *self;
        let distinct = index.layout().unexpanded();
        let mut sizes = *distinct.sizes();
        sizes[axis] = index.sizes()[axis];
        let axis_last: Sizes = (0..sizes.len()).filter(|&other| other != axis).chain([axis]).collect();
        // Narrow keys sort twice as fast.
        let keys = if i32::try_from(self.out.sizes()[axis]).is_ok() { DType::I32 } else { DType::I64 };
        let rows = index.view(|_| distinct.expand(sizes).permute(&axis_last)).contiguous_as(keys)?;
        let order = argsort(gpu, &rows, sizes[axis], false)?;
        Ok(order.view(|layout| layout.unpermute(&axis_last).expand(*index.sizes())))
    }

    fn reduces(&self) -> bool {
        self.write != ScatterMode::Replace
    }

    fn stored(&self, array: &Array) -> DType {
        if self.reduces() { array.dtype() } else { opaque_dtype(array.dtype()) }
    }

    /// A launch with the parameters that both kernels take.
    fn launch(&self, kernel: &'static Source, offsets: &OffsetCalculator) -> Launch<'_> {
        let Self { gpu, write, out, axis, index, source, .. } = *self;
        let stride = |array: &Array| split_strides(array, axis).1;
        let mut launch = Launch::new(gpu, kernel);
        let op = match write {
            ScatterMode::Replace | ScatterMode::Add => "Sum",
            ScatterMode::Multiply => "Product",
            ScatterMode::Max => "Max",
            ScatterMode::Min => "Min",
        };
        launch.element("T", self.stored(out)).constant("REDUCES", self.reduces()).alias("ReduceOp", op);
        launch.output_as("out", Some(out), self.stored(out)).integer("out_stride", stride(out));
        launch.input("index", index).integer("index_stride", stride(index));
        launch.input_as("source", Some(source), self.stored(source)).integer("source_stride", stride(source));
        launch.count("count", offsets.count()).offset_calculators(&[("offsets", offsets)]);
        launch
    }
}
