//! [`Vector`]s for NEON.
//!
//! NEON has no masked loads or stores, so a mask is a count of lanes to branch on. It needs no non-temporal stores
//! either: ARM cores detect writes to whole cache lines, and do not read those lines first.

use super::{InstructionSet, Vector, vector};
use std::arch::aarch64::*;

vector! {
    [] Neon float32x4_t: 4 x f32, usize;
    fn mask(lanes: usize) -> usize = lanes;
    fn splat(value: f32) -> Self = vdupq_n_f32(value);
    fn load(from: *const f32) -> Self = vld1q_f32(from);
    fn load_masked(from: *const f32, mask: usize) -> Self = match mask {
        1 => vsetq_lane_f32::<0>(*from, vdupq_n_f32(0.0)),
        2 => vcombine_f32(vld1_f32(from), vdup_n_f32(0.0)),
        3 => vsetq_lane_f32::<2>(*from.add(2), vcombine_f32(vld1_f32(from), vdup_n_f32(0.0))),
        _ => vld1q_f32(from),
    };
    fn store(self, to: *mut f32) = vst1q_f32(to, self);
    fn stream(self, to: *mut f32) = vst1q_f32(to, self);
    fn store_masked(self, to: *mut f32, mask: usize) = match mask {
        1 => vst1q_lane_f32::<0>(to, self),
        2 => vst1_f32(to, vget_low_f32(self)),
        3 => {
            vst1_f32(to, vget_low_f32(self));
            vst1q_lane_f32::<2>(to.add(2), self)
        }
        _ => vst1q_f32(to, self),
    };
    fn add(self, other: Self) -> Self = vaddq_f32(self, other);
    fn sub(self, other: Self) -> Self = vsubq_f32(self, other);
    fn mul(self, other: Self) -> Self = vmulq_f32(self, other);
    fn sum(self) -> f32 = vaddvq_f32(self);
    fn mul_add(self, factor: Self, term: Self) -> Self = vfmaq_f32(term, self, factor);
}

vector! {
    [] Neon float64x2_t: 2 x f64, usize;
    fn mask(lanes: usize) -> usize = lanes;
    fn splat(value: f64) -> Self = vdupq_n_f64(value);
    fn load(from: *const f64) -> Self = vld1q_f64(from);
    fn load_masked(from: *const f64, mask: usize) -> Self =
        if mask == 1 { vsetq_lane_f64::<0>(*from, vdupq_n_f64(0.0)) } else { vld1q_f64(from) };
    fn store(self, to: *mut f64) = vst1q_f64(to, self);
    fn stream(self, to: *mut f64) = vst1q_f64(to, self);
    fn store_masked(self, to: *mut f64, mask: usize) =
        if mask == 1 { vst1q_lane_f64::<0>(to, self) } else { vst1q_f64(to, self) };
    fn add(self, other: Self) -> Self = vaddq_f64(self, other);
    fn sub(self, other: Self) -> Self = vsubq_f64(self, other);
    fn mul(self, other: Self) -> Self = vmulq_f64(self, other);
    fn sum(self) -> f64 = vaddvq_f64(self);
    fn mul_add(self, factor: Self, term: Self) -> Self = vfmaq_f64(term, self, factor);
}
