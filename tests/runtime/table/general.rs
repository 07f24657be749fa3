//! The rarer functions, statistics, products, distances and losses.

use super::*;
use std::f64::consts::{FRAC_2_SQRT_PI, PI};
use tenshape::{
    QuantileMethod,
    nn::{Reduction, TripletOptions},
};

const INTEGERS: &[DType] = &[DType::I64, DType::I32, DType::U8];
const BITS: &[DType] = &[DType::I64, DType::I32, DType::U8, DType::Bool];

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    vec![
        elementwise!(FLOATS, frac / frac_, |x| x - x.trunc()),
        elementwise!(NUMBERS, fmod / fmod_, |x, y| x % y).positive().ulps(0.0, 0.0),
        elementwise!(FLOATS, copysign / copysign_, |x, y| x.copysign(y)),
        elementwise!(ALL, signbit, |x| x.is_sign_negative()),
        elementwise!(FLOATS, exp2 / exp2_, |x| x.exp2()).ulps(2.0, 2.0),
        elementwise!(FLOATS, hypot / hypot_, |x, y| x.hypot(y)).ulps(2.0, 2.0),
        elementwise!(FLOATS, logaddexp / logaddexp_, |x, y| (x.exp() + y.exp()).ln()),
        elementwise!(FLOATS, xlogy / xlogy_, |x, y| x * y.ln()).positive(),
        elementwise!(FLOATS, acosh / acosh_, |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }).between(1.2, 3.0).ulps(3.0, 4.0),
        elementwise!(FLOATS, atanh / atanh_, |x| libm::atanh(x)).fractions().ulps(3.0, 3.0),
        elementwise!(FLOATS, erfc / erfc_, |x| libm::erfc(x)),
        elementwise!(FLOATS, erfinv / erfinv_, |x| erfinv(x)).fractions().ulps(4.0, 4.0),
        elementwise!(FLOATS, lgamma / lgamma_, |x| libm::lgamma(x)).positive(),
        op!(FLOATS, |x| x.digamma()).positive(),
        op!(FLOATS, |x| x.digamma()).between(-3.8, -3.2),
        elementwise!(FLOATS, sinc / sinc_, |x| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) }),
        elementwise!(FLOATS, logit / logit_, |x| {
            if x < 0.25 { x.ln() - (-x).ln_1p() } else { 2.0 * libm::atanh(2.0 * x - 1.0) }
        }).between(0.1, 0.9).ulps(4.0, 4.0),
        op!(FLOATS, |x, eps| x.logit_clamped(eps.mul(0.125)?.add(0.25)?)).fractions(),
        elementwise!(FLOATS, selu / selu_, |x| 1.0507009873554805 * if x > 0.0 { x } else { 1.6732632423543772 * x.exp_m1() }),
        elementwise!(FLOATS, mish / mish_, |x| x * x.exp().ln_1p().tanh()),
        elementwise!(FLOATS, logsigmoid / logsigmoid_, |x| -(-x).exp().ln_1p()),
        elementwise!(NUMBERS, hardtanh / hardtanh_, |x, min, max| x.max(min).min(max)),
        elementwise!(FLOATS, hardsigmoid / hardsigmoid_, |x| (x + 3.0).clamp(0.0, 6.0) / 6.0),
        elementwise!(FLOATS, hardswish / hardswish_, |x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0),
        op!(FLOATS, |x| x.hardswish()).between(-6.0, 6.0),
        op!(FLOATS, |x| x.hardsigmoid()).between(-6.0, 6.0),
        elementwise!(BITS, bitwise_and / bitwise_and_, |x, y| x as i32 & y as i32),
        elementwise!(BITS, bitwise_or / bitwise_or_, |x, y| x as i32 | y as i32),
        elementwise!(BITS, bitwise_xor / bitwise_xor_, |x, y| x as i32 ^ y as i32),
        elementwise!(INTEGERS, bitwise_not / bitwise_not_, |x| !(x as i32)),
        elementwise!(INTEGERS, bitwise_left_shift / bitwise_left_shift_, |x, y| if y < 0.0 { 0.0 } else { x * y.exp2() }),
        elementwise!(INTEGERS, bitwise_right_shift / bitwise_right_shift_, |x, y| x as i32 >> if y < 0.0 { 31 } else { y as i32 }),
        op!(ALL, |x| x.nan_to_num(0.0, None, None)).in_place(|x, _| x.nan_to_num_(0.0, None, None).map(drop)),
        op!(ALL, |x, y| x.isclose(y, 0.5, 0.25, true)),

        op!(ALL, |x| Ok(x.cummax(1)?.0)),
        op!(ALL, |x| Ok(x.cummin(-1)?.1)),
        op!(FLOATS, |x| x.logcumsumexp(1)),
        op!(NUMBERS, |x| x.median()),
        op!(NUMBERS, |x| Ok(x.median_dim(1)?.0)),
        op!(NUMBERS, |x| Ok(x.kthvalue_keepdim(2, 2)?.0)),
        op!(FLOATS, |x| x.quantiles(&[0.3, 1.0], Some(1), false, QuantileMethod::Linear)),
        op!(ALL, |x| x.nansum_dim(1)).sums(),
        op!(FLOATS, |x| x.nanmean_dims(&[0, 2], true)).sums(),
        op!(ALL, |x| x.count_nonzero_dim(1)),
        op!(ALL, |x| x.unique()),
        op!(ALL, |x| Ok(x.gt(1)?.unique_with_counts_dim(2)?.1)),
        op!(ALL, |x| x.unique_consecutive_dim(1)),
        op!(NUMBERS, |x, y| x.sort(2, false)?.0.searchsorted(y, true)),
        op!(FLOATS, |x| x.histc(5, -1.0, 1.0)?.to_dtype(DType::I64)),
        op!(NUMBERS, |x| index(x, &[x.numel()])?.bincount_weighted(&x.flatten(0, -1)?, 0)).sums(),
        op!(FLOATS, |x, y| x.select(0, 0)?.cov_using(1.0, None, Some(&y.select(0, 0)?.select(0, 0)?))).positive().sums(),

        op!(ALL, |x| x.repeat_interleave(2, 1)),
        op!(ALL, |x| x.repeat_interleave(index(x, &x.size()[2..])?, 2)),
        op!(ALL, |x| x.tile(&[2, 1])),
        op!(ALL, |x| x.diag_embed(-1, 2, 0)),
        op!(NUMBERS, |x| x.select(0, 1)?.trace()).sums(),
        op!(ALL, |x| x.unfold(1, 2, 1)),
        op!(NUMBERS, |x, y| x.unfold(2, 2, 1)?.matmul(&y.unfold(2, 2, 1)?.transpose(2, 3)?)).sums(),
        op!(ALL, |x, y| x.diff_using(2, 1, Some(y), None)),
        op!(ALL, |x| joined(DynTensor::meshgrid_xy(&x.select(0, 0)?.narrow(0, 0, 2)?.unbind(0)?))),
        op!(NUMBERS, |x, y| x.tile(&[2])?.narrow(2, 0, 3)?.cross(&y.tile(&[2])?.narrow(2, 1, 3)?, 2)),
        op!(ALL, |x, y| x.kron(&y.narrow(1, 0, 2)?.narrow(2, 0, 2)?.select(0, 0)?)),
        op!(NUMBERS, |x, y| x.tensordot(y, &[2, 0], &[2, 0])).sums(),
        op!(NUMBERS, |x, y, z| x.narrow(2, 0, 1)?.baddbmm_scaled(y, &z.transpose(1, 2)?, 2, 3)).sums(),
        op!(FLOATS, |x, y| x.cdist_using(&y.select(0, 0)?, 3.0)).sums(),
        op!(FLOATS, |x, y| x.cdist_using(y, 1.0)).sums(),

        op!(FLOATS, |x| x.narrow(1, 0, 2)?.glu(1)),
        op!(FLOATS, |x, y| x.prelu(&y.select(0, 0)?.select(1, 0)?)),
        op!(FLOATS, |x| x.normalize(1)).sums(),
        op!(FLOATS, |x, y| x.cosine_similarity(&y.select(0, 0)?, 2)).sums(),
        op!(FLOATS, |x, y| x.pairwise_distance(y)).sums(),
        op!(FLOATS, |x, y| x.kl_div_using(y, Reduction::None, false)).positive(),
        op!(FLOATS, |x, y| x.kl_div_batchmean(y, true)).sums(),
        op!(FLOATS, |x, y| x.binary_cross_entropy_using(y, None, Reduction::None)).between(0.1, 0.9),
        op!(FLOATS, |x, y, z| x.triplet_margin_loss_using(y, z, TripletOptions::new().swap(true))).sums(),
        op!(FLOATS, |x, y| {
            let target = mask(x)?.select(0, 0)?.select(1, 0)?.where_cond(1, -1)?;
            x.select(0, 0)?.cosine_embedding_loss_using(&y.select(0, 1)?, &target, -0.5, Reduction::None)
        }).sums(),
    ]
}

/// By Newton's method, which in the tails works on the logarithm of `erfc`.
fn erfinv(x: f64) -> f64 {
    let size = x.abs();
    if size >= 1.0 {
        return if size == 1.0 { x * f64::INFINITY } else { f64::NAN };
    }
    let mut root = if size < 0.5 { size / FRAC_2_SQRT_PI } else { (-(1.0 - size).ln()).sqrt() };
    for _ in 0..if size < 1e-9 { 0 } else { 7 } {
        let (slope, tail) = (FRAC_2_SQRT_PI * (-root * root).exp(), libm::erfc(root));
        root += if size < 0.5 { size - libm::erf(root) } else { (tail / (1.0 - size)).ln() * tail } / slope;
    }
    root.copysign(x)
}
