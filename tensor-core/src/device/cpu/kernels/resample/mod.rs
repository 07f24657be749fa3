//! Resizing, an axis at a time. All the axes of a slab are done before the next slab, so it stays in the cache.

mod pass;

use super::{transfer::run_copy, workspace};
use crate::{
    device::{Array, Band, Device, cpu::runtime::threads},
    dtype::DType,
    error::Result,
    layout::{MemoryFormat, Sizes},
};
use pass::{MIN_VECTORIZED, Pass};
use std::{ops::Range, sync::OnceLock};
use tenshape_macros::on_demand;

/// See [`FastPaths::resample`](crate::device::FastPaths::resample).
#[on_demand]
pub(crate) fn resample(x: &Array, bands: &[Band]) -> Result<Array> {
    let (format, mut sizes) = (MemoryFormat::of(x.layout()), *x.sizes());
    let mut weights = Vec::new();
    for band in bands {
        sizes[band.axis] = band.outputs();
        weights.push(band.weights_as(x.dtype().compute(), Device::Cpu)?);
    }
    // SAFETY: the slabs cover it.
    let out = unsafe { Array::uninit(format.layout(sizes), x.dtype(), Device::Cpu)? };
    let (slabs, failure) = (Slabs::new(x.to_format(format)?, &out, format, bands, weights), OnceLock::new());
    let count = slabs.planes.div_ceil(slabs.planes_per_slab) * slabs.slabs_per_plane();
    threads::split(count, x.numel().max(out.numel()) / count, &|range| {
        _ = slabs.run(range).map_err(|error| failure.set(error));
    });
    failure.into_inner().map_or(Ok(out), Err)
}

/// The memory of the input and of the result is a list of planes. A plane is a list of rows, along the axis of the
/// first band. A slab is a few whole planes, or some rows of one.
struct Slabs<'a> {
    x: Array,
    out: &'a Array,
    bands: &'a [Band],
    weights: Vec<Array>,
    order: Sizes,
    /// The size of each axis of the input, with 1 for the batch and the channels, and last what lies inside them all.
    sizes: Sizes,
    planes: usize,
    planes_per_slab: usize,
    rows_per_slab: usize,
}

#[on_demand]
impl<'a> Slabs<'a> {
    fn new(x: Array, out: &'a Array, format: MemoryFormat, bands: &'a [Band], weights: Vec<Array>) -> Self {
        /// The elements of a slab, whose steps then fit in the first-level cache.
        const SLAB: usize = 8 << 10;
        /// The rows that a slab needs to fill vectors across them. Also, if the rows are mixed after the other axes,
        /// two slabs both compute the rows between them, which with this many costs little.
        const MIN_ROWS: usize = 32;
        let (first, mut sizes) = (&bands[0], *x.sizes());
        sizes.push(if format == MemoryFormat::ChannelsLast { sizes[1] } else { 1 });
        sizes[..first.axis].fill(1);
        let planes = x.numel() / sizes.iter().product::<usize>();
        // A pass with little inside its axis has to transpose, so it goes where the array is the smallest.
        let is_narrow = sizes[sizes.len() - 1] < MIN_VECTORIZED;
        let (order, plane) = (Band::order(bands, is_narrow), x.numel().max(out.numel()) / planes);
        let row = plane.div_ceil(first.outputs());
        // If only a narrow last axis changes, it is the planes that fill the vectors.
        let is_across_planes =
            sizes[first.axis + 1..].iter().product::<usize>() < MIN_VECTORIZED && planes >= MIN_VECTORIZED;
        let min_rows = if is_narrow || order[0] > 0 { MIN_ROWS } else { 1 };
        let rows_per_slab = if is_across_planes { usize::MAX } else { (SLAB / row).max(min_rows) }.min(first.outputs());
        let min_planes = if is_across_planes { (planes / 4).next_multiple_of(MIN_VECTORIZED).min(MIN_ROWS) } else { 1 };
        let planes_per_slab = if rows_per_slab == first.outputs() { (SLAB / plane).max(min_planes) } else { 1 };
        Self { x, out, bands, weights, order, sizes, planes, planes_per_slab, rows_per_slab }
    }

    fn slabs_per_plane(&self) -> usize {
        self.bands[0].outputs().div_ceil(self.rows_per_slab)
    }

    fn run(&self, slabs: Range<usize>) -> Result<()> {
        let (first, dtype, compute) = (&self.bands[0], self.x.dtype(), self.x.dtype().compute());
        let [read_row, written_row] = [(&self.x, first.inputs), (self.out, first.outputs())]
            .map(|(array, rows)| array.numel() / self.planes / rows * dtype.itemsize());
        let (mut buffers, mut scratch) = (Buffers::new(compute)?, Buffers::new(compute)?);
        for slab in slabs {
            let plane = slab / self.slabs_per_plane() * self.planes_per_slab;
            let top = slab % self.slabs_per_plane() * self.rows_per_slab;
            let outputs = top..first.outputs().min(top + self.rows_per_slab);
            let inputs = first.reach(&outputs);
            let mut sizes = self.sizes;
            (sizes[0], sizes[first.axis]) = (self.planes_per_slab.min(self.planes - plane), inputs.len());
            // SAFETY: a slab is contiguous in the input and in the result, where no other slab overlaps it. Each buffer
            // has room for the `sizes` of the step that writes it.
            unsafe {
                let mut from = self.x.start().add((plane * first.inputs + inputs.start) * read_row);
                let end = self.out.start().add((plane * first.outputs() + top) * written_row);
                if dtype != compute {
                    let widened = buffers.next(sizes.iter().product())?;
                    run_copy(dtype, compute, false)(from, widened, sizes.iter().product());
                    from = widened;
                }
                for (step, &position) in self.order.iter().enumerate() {
                    let band = &self.bands[position];
                    let (inputs, outputs) = if position == 0 {
                        (inputs.clone(), outputs.clone())
                    } else {
                        (0..band.inputs, 0..band.outputs())
                    };
                    sizes[band.axis] = outputs.len();
                    let is_last = step + 1 == self.order.len() && dtype == compute;
                    let to = if is_last { end } else { buffers.next(sizes.iter().product())? };
                    let (outer, inner) = (sizes[..band.axis].iter().product(), sizes[band.axis + 1..].iter().product());
                    Pass { band, weights: &self.weights[position], inputs, outputs, outer, inner, from, to }
                        .run(&mut scratch)?;
                    from = to;
                }
                if dtype != compute {
                    run_copy(compute, dtype, false)(from, end, sizes.iter().product());
                }
            }
        }
        Ok(())
    }
}

/// Two buffers that take turns, so that each step reads what the step before wrote.
struct Buffers([Array; 2]);

#[on_demand]
impl Buffers {
    fn new(dtype: DType) -> Result<Self> {
        Ok(Self([workspace(&[0], dtype)?, workspace(&[0], dtype)?]))
    }

    /// Room for so many elements, apart from those of the call before.
    fn next(&mut self, length: usize) -> Result<*mut u8> {
        self.0.swap(0, 1);
        if self.0[0].numel() < length {
            self.0[0] = workspace(&[length], self.0[0].dtype())?;
        }
        Ok(self.0[0].start())
    }
}
