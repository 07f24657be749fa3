//! Equality of whole tensors, and the traits of `approx`.

use crate::support::*;
use approx::{abs_diff_eq, relative_eq, ulps_eq};
use tenshape::f16;

#[test]
fn tensors_of_other_shapes_or_dtypes_are_never_equal_or_close() {
    let x = ones(&[2]);
    for other in [ones(&[1]), ones(&[1, 2]), vector(&[1.0_f64, 1.0])] {
        assert!(x != other && !abs_diff_eq!(x, other, epsilon = 9.0) && !relative_eq!(x, other) && !ulps_eq!(x, other));
    }
}

#[test]
fn each_tolerance_has_an_inside_and_an_outside() {
    let (x, y) = (vector(&[1.0_f32, 1000.0]), vector(&[1.0_f32, 1000.5]));
    assert!(abs_diff_eq!(x, y, epsilon = 0.5) && !abs_diff_eq!(x, y, epsilon = 0.4));
    assert!(relative_eq!(x, y, max_relative = 1e-3) && !relative_eq!(x, y, max_relative = 1e-4));
    assert!(ulps_eq!(x, y, max_ulps = 8192) && !ulps_eq!(x, y, max_ulps = 8191));
    assert!(x.allclose(&y, 1e-3, 0.0).unwrap() && !x.allclose(&y, 1e-4, 0.1).unwrap());

    let [low, high] = [0x4000, 0x4002].map(|bits| vector(&[f16::from_bits(bits)]));
    assert!(ulps_eq!(low, high, max_ulps = 2) && !ulps_eq!(low, high, max_ulps = 1));
    assert!(!abs_diff_eq!(vector(&[i64::MAX]), vector(&[i64::MAX - 1])));
}

#[test]
fn nan_is_close_to_nothing_and_infinity_only_to_itself() {
    let [nan, infinity, large] = [f32::NAN, f32::INFINITY, f32::MAX].map(|value| vector(&[value]));
    assert!(nan != nan.clone() && !abs_diff_eq!(nan, nan) && !relative_eq!(nan, nan) && !ulps_eq!(nan, nan));
    assert!(abs_diff_eq!(infinity, infinity) && !relative_eq!(infinity, large, max_relative = 1.0));
    assert!(infinity.allclose(&infinity, 0.0, 0.0).unwrap() && !large.allclose(&infinity, 1.0, 1.0).unwrap());
}
