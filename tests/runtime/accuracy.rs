//! The error of the vectorised `f32` functions, in units in the last place, against `f64`.
//!
//! It samples one `f32` in 1021. `ULP_STRIDE=1 cargo test --release --test runtime accuracy -- --nocapture` tries all.

use crate::support::*;
use tenshape::{DynTensor, Result};

/// The gap between neighbouring `f32`s at this size.
fn ulp(exact: f64) -> f64 {
    let exponent = ((exact.abs().to_bits() >> 52) as i64 - 1023).clamp(-126, 127);
    f64::from_bits(((exponent - 23 + 1023) as u64) << 52)
}

fn worst_error(function: fn(&DynTensor) -> Result<DynTensor>, exact: fn(f64) -> f64) -> (f64, f32) {
    let stride = std::env::var("ULP_STRIDE").map_or(1021, |stride| stride.parse().expect("a number"));
    let edges = [0.0, f32::INFINITY, f32::MAX, f32::MIN_POSITIVE, f32::from_bits(1), 1.0, 88.722_83, 88.722_84, 103.97];
    let mut inputs =
        edges.into_iter().flat_map(|x| [x, -x]).chain((0..=u32::MAX).step_by(stride).map(f32::from_bits)).peekable();
    let mut worst = (0.0, 0.0);
    while inputs.peek().is_some() {
        let batch: Vec<f32> = inputs.by_ref().take(1 << 14).collect();
        for (&x, found) in batch.iter().zip(function(&vector(&batch)).unwrap().to_vec::<f32>().unwrap()) {
            let exact = exact(x.into());
            if exact.is_nan() || (exact as f32).is_infinite() || exact == 0.0 {
                assert!(
                    found.to_bits() == (exact as f32).to_bits() || (found.is_nan() && exact.is_nan()),
                    "{found} at {x:e}, not {exact}"
                );
                continue;
            }
            let error = (f64::from(found) - exact).abs() / ulp(exact);
            assert!(error.is_finite(), "{found} at {x:e}, not {exact}");
            worst = if error > worst.0 { (error, x) } else { worst };
        }
    }
    worst
}

macro_rules! within_the_documented_bound {
    ($($name:ident: $exact:expr, $bound:expr;)*) => {$(
        #[test]
        fn $name() {
            let (error, at) = worst_error(DynTensor::$name, $exact);
            println!("{}: {error:.2} ULPs at {at:e}", stringify!($name));
            assert!(error <= $bound);
        }
    )*};
}
within_the_documented_bound! {
    exp: f64::exp, 2.0;
    log: f64::ln, 2.0;
    tanh: f64::tanh, 2.0;
    sigmoid: |x| 1.0 / (1.0 + (-x).exp()), 3.0;
    erf: libm::erf, 2.0;
}
