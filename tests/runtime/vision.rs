//! What resizing and warping promise beyond PyTorch's numbers.

use crate::support::*;
use tenshape::{
    DType, DynTensor, Result,
    nn::{GridPadding, GridSampleMode, GridSampleOptions, InterpolateMode},
};

#[test]
fn a_channels_last_batch_stays_channels_last() -> Result<()> {
    let x = eighths(&[2, 6, 4, 12], DType::F32, CPU).permute(&[0, 3, 1, 2])?;
    let calls: [fn(&DynTensor) -> Result<DynTensor>; 5] = [
        |x| x.interpolate(&[9, 3], InterpolateMode::Bilinear),
        |x| x.grid_sample(&eighths(&[2, 3, 5, 2], DType::F32, CPU), GridSampleMode::Nearest),
        |x| x.pixel_shuffle(2),
        |x| x.pixel_unshuffle(2),
        |x| x.instance_norm(None, None, None, true, 0.1, 1e-5),
    ];
    for (number, call) in calls.into_iter().enumerate() {
        let result = call(&x)?;
        assert!(result.permute(&[0, 2, 3, 1])?.is_contiguous(), "call {number}");
        assert!(result.allclose(&call(&x.contiguous()?)?, 1e-5, 1e-6)?, "call {number}");
    }
    Ok(())
}

#[test]
fn a_point_with_a_nan_reads_nan_and_an_infinite_one_reads_the_padding() -> Result<()> {
    let x = shaped(&[1.0, 3.0], &[1, 1, 1, 2], DType::F32, CPU);
    let grid = shaped(&[f64::NAN, 0.0, f64::INFINITY, 0.0, -1e30, 0.0], &[1, 1, 3, 2], DType::F32, CPU);
    for mode in [GridSampleMode::Nearest, GridSampleMode::Bilinear, GridSampleMode::Bicubic] {
        for (padding, expected) in [(GridPadding::Zeros, [0.0, 0.0]), (GridPadding::Border, [3.0, 1.0])] {
            let found = values(&x.grid_sample(&grid, GridSampleOptions::new().mode(mode).padding_mode(padding))?);
            assert!(found[0].is_nan() && found[1..] == expected, "{mode:?}, {padding:?}: {found:?}");
        }
    }
    Ok(())
}

/// Growing the first axis before shrinking the second would take a terabyte.
#[test]
fn trading_one_axis_for_another_needs_no_large_temporary() -> Result<()> {
    const LENGTH: usize = 500_000;
    let column = ones(&[1, 1, 1, LENGTH]).interpolate(&[LENGTH, 1], InterpolateMode::Nearest)?;
    assert_eq!(column, ones(&[1, 1, LENGTH, 1]));
    Ok(())
}

#[test]
fn a_wide_area_does_not_drift() -> tenshape::Result<()> {
    for (dtype, outputs) in [(DType::F32, 1), (DType::F32, 3), (DType::U8, 2)] {
        let resized =
            DynTensor::full(&[1, 1, 48_000], 3, dtype, CPU)?.interpolate(&[outputs], InterpolateMode::Area)?;
        assert_eq!(resized, DynTensor::full(&[1, 1, outputs], 3, dtype, CPU)?);
    }
    Ok(())
}
