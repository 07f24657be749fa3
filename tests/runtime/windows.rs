//! The edges of transposed convolution, pooling, padding and folding.

use crate::support::*;
use tenshape::{
    DType, Device, ErrorKind, Result,
    nn::{ConvOptions, ConvTransposeOptions, PadMode, PoolOptions},
};

device_tests! {
    an_infinite_weight_reaches_only_its_own_outputs_and_spares_the_bias,
    a_tie_in_a_volume_goes_to_the_first_position,
    a_crop_of_more_than_the_tensor_takes_from_the_padding,
}

fn an_infinite_weight_reaches_only_its_own_outputs_and_spares_the_bias(device: Device) -> Result<()> {
    let floats = |values: &[f64], sizes: &[usize]| shaped(values, sizes, DType::F32, device);
    let (x, weight) = (floats(&[1.0, 2.0], &[1, 2, 1, 1]), floats(&[3.0, f64::INFINITY], &[1, 1, 2, 1, 1]));
    let y = x.conv_transpose3d(&weight, Some(&floats(&[10.0], &[1])), ConvTransposeOptions::new().stride([3, 1, 1]))?;
    assert_eq!(values(&y), [13.0, f64::INFINITY, 10.0, 16.0, f64::INFINITY]);
    Ok(())
}

fn a_tie_in_a_volume_goes_to_the_first_position(device: Device) -> Result<()> {
    let x = tracked(shaped(&[0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0], &[1, 2, 2, 2], DType::F32, device));
    (x.max_pool3d(PoolOptions::new([2; 3]))? + x.adaptive_max_pool3d([1; 3])?)?.sum()?.backward()?;
    assert_eq!(grad(&x), [0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 0.0]);
    Ok(())
}

fn a_crop_of_more_than_the_tensor_takes_from_the_padding(device: Device) -> Result<()> {
    let x = shaped(&[1.0, 2.0, 3.0, 4.0], &[1, 4], DType::F32, device);
    assert_eq!(values(&x.pad(&[-5, 3], PadMode::Reflect)?), [2.0, 1.0]);
    assert_eq!(values(&x.pad(&[3, -5], PadMode::Reflect)?), [4.0, 3.0]);
    assert_eq!(values(&x.pad(&[-6, 4], PadMode::Replicate)?), [4.0, 4.0]);
    assert!(message(x.pad(&[-3, 2], PadMode::Circular)).contains("by at most 1, not 2"));
    Ok(())
}

#[test]
fn huge_sizes_are_errors() {
    let (x, weight, most) = (ones(&[1, 1, 2, 2, 2]), ones(&[1, 1, 1, 1, 1]), i32::MAX as usize);
    let image = x.select(2, 0).unwrap();
    let calls = [
        x.conv_transpose3d(&weight, None, ConvTransposeOptions::new().stride([most; 3])),
        x.conv_transpose3d(&weight, None, ConvTransposeOptions::new().stride([most, 100_000, 1])),
        x.conv_transpose3d(&weight, None, ConvTransposeOptions::new().output_padding([usize::MAX; 3])),
        x.conv3d(&weight, None, ConvOptions::new().padding([most; 3]).padding_mode(PadMode::Replicate)),
        x.pad(&[isize::MAX, isize::MAX], PadMode::Replicate),
        x.pad(&[isize::MIN, isize::MIN], PadMode::Reflect),
        x.pad(&[isize::MIN, isize::MAX], PadMode::Circular),
        x.adaptive_max_pool3d([1 << 40, 1 << 10, 1]),
        x.adaptive_avg_pool3d([usize::MAX, 1, 1]),
        image.unfold2d([most; 2], ConvOptions::new().padding([most; 2])),
        image.unfold2d([1, 1], ConvOptions::new().padding([most, 100_000])),
        ones(&[1, 1]).fold2d([usize::MAX, 0], [1, 1], ConvOptions::new()),
        ones(&[1, 1]).fold2d([most, most], [1, 1], ConvOptions::new().stride([most; 2])),
    ];
    for (number, result) in calls.into_iter().enumerate() {
        let kind = result.map(|out| out.size().to_vec()).expect_err(&format!("call {number}")).kind();
        assert!([ErrorKind::Shape, ErrorKind::Value, ErrorKind::OutOfMemory].contains(&kind), "call {number}");
    }
}
