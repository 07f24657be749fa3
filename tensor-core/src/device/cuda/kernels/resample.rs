//! Resizing, with one launch for each axis. The result keeps the input's memory format.

use super::{
    launch::{Launch, source},
    offset_calculator::OffsetCalculator,
    output_in, vector_size,
};
use crate::{
    device::{Array, Band, cuda::runtime::Gpu},
    error::{Result, try_with_capacity},
    layout::{MemoryFormat, Sizes, Strides},
};

/// See [`FastPaths::resample`](crate::device::FastPaths::resample).
pub(crate) fn resample(gpu: &Gpu, x: &Array, bands: &[Band]) -> Result<Array> {
    let (format, compute) = (MemoryFormat::of(x.layout()), x.dtype().compute());
    let mut source = x.to_format(format)?;
    for (step, position) in Band::order(bands, true).into_iter().enumerate() {
        let (band, mut sizes) = (&bands[position], *source.sizes());
        sizes[band.axis] = band.outputs();
        let out = output_in(gpu, format.layout(sizes), if step + 1 == bands.len() { x.dtype() } else { compute })?;
        let channels = if format == MemoryFormat::ChannelsLast { sizes[1] } else { 1 };
        let inner = sizes[band.axis + 1..].iter().product::<usize>() * channels;
        let vec_size = vector_size(x.dtype(), inner, &[&source, &out]);
        let offsets = OffsetCalculator::row_major(
            Sizes::from_iter([out.numel() / band.outputs() / inner, band.outputs(), inner / vec_size]),
            [[(band.inputs * inner) as isize, 0, vec_size as isize], [0, 1, 0]].map(Strides::from_iter),
        );
        let mut table = try_with_capacity(2 * band.outputs() + 1)?;
        for output in 0..band.outputs() {
            table.extend_from_slice(&[band.offsets[output] as i64, band.firsts[output] as i64]);
        }
        table.push(band.weights.len() as i64);
        let table = Array::from_vec(table, Sizes::from_iter([2 * band.outputs() + 1])).to(x.device())?;
        let weights = band.weights_as(compute, x.device())?;

        let mut launch = Launch::new(gpu, source!("offset_calculator.cuh" => "resample.cu"));
        launch.element("Total", compute).element("Result", out.dtype()).constant("VEC_SIZE", vec_size);
        launch.input("source", &source).input("table", &table).input("weights", &weights).output("out", &out);
        launch.count("inner", inner).count("count", offsets.count()).offset_calculators(&[("offsets", &offsets)]);
        // SAFETY: both arrays are dense in one format, `out` is new, and every span lies in the source's axis.
        unsafe { launch.run_threads(offsets.count())? };
        source = out;
    }
    Ok(source)
}
