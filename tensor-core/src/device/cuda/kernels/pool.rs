//! Pooling.

use super::{
    launch::{Launch, source},
    offset_calculator::OffsetCalculator,
    output,
};
use crate::{
    device::{Array, PoolOp, Sliding, Windows, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
    layout::Strides,
};

/// Runs `op` on each plane of `[planes, height, width]`, which is contiguous and not empty.
pub(crate) fn pool(gpu: &Gpu, op: PoolOp, x: &Array, windows: [Windows; 2]) -> Result<Array> {
    let [planes, height, width] = x.sizes()[..].try_into().expect("three axes");
    let (inputs, [rows, columns]) = match op {
        PoolOp::SumBackward(plane) => (plane, plane),
        PoolOp::ArgMax | PoolOp::Max | PoolOp::Sum => ([height, width], windows.map(|axis| axis.outputs())),
    };
    let (locates, spreads) = (matches!(op, PoolOp::ArgMax), matches!(op, PoolOp::SumBackward(_)));
    assert!(!spreads || windows.iter().all(|axis| axis.step() == 1), "averages take no dilation");
    let out = output(gpu, &[planes, rows, columns], if locates { DType::I64 } else { x.dtype() })?;
    let offsets = OffsetCalculator::row_major(
        *out.sizes(),
        [[(height * width) as isize, 0, 0], [0, 1, 0], [0, 0, 1]].map(Strides::from_iter),
    );

    let mut launch = Launch::new(gpu, source!("offset_calculator.cuh", "windows.cuh" => "pool.cu"));
    launch.element("T", x.dtype()).constant("LOCATES", locates).constant("SPREADS", spreads);
    launch.constant("SUMS", !matches!(op, PoolOp::ArgMax | PoolOp::Max));
    launch.input("x", x).output("out", &out).count("count", out.numel()).offset_calculators(&[("offsets", &offsets)]);
    for (name, (windows, size)) in ["down", "across"].into_iter().zip(windows.into_iter().zip(inputs)) {
        launch.field(name, "Windows", &window_words(windows, size));
    }
    // SAFETY: windows cover only positions inside a plane, and `out` is new.
    unsafe { launch.run_threads(out.numel()) }.map(|()| out)
}

/// The fields of `Windows` in `cu/windows.cuh`, for an axis of `size`.
pub(crate) fn window_words(windows: Windows, size: usize) -> [u64; 6] {
    let words = match windows {
        Windows::Sliding(Sliding { outputs, taps, start, stride, dilation }) => {
            [size, outputs, taps, start.cast_unsigned(), stride, dilation]
        }
        Windows::Adaptive(outputs) => [size, outputs, 0, 0, 1, 1],
    };
    words.map(|word| word as u64)
}
