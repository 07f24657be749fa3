//! The norm that clipping returns.

use std::{cmp::Ordering, fmt, ops};

use crate::Tensor;
use tenshape_macros::on_demand;

/// The norm that [`clip_grad_norm_`](super::clip_grad_norm_) measured.
///
/// It stays on the gradients' device, so a step that does not read it does not wait for a GPU. It compares, prints and
/// does arithmetic as an `f64`, and each of those reads it.
///
/// ```
/// use tenshape::{optim::clip_grad_norm_, prelude::*};
///
/// let w = zeros![2, requires_grad = true];
/// w.backward_with(&tensor![3.0, 4.0]);
/// let norm = clip_grad_norm_(&w, 1.0);
/// assert!(norm.is_finite() && norm > 1.0);
/// assert_eq!((norm.item(), format!("{norm:.1}")), (5.0, "5.0".into()));
/// ```
#[derive(Clone)]
pub struct GradNorm(pub(super) Tensor<(), f64>);

#[on_demand(unoptimized)]
impl GradNorm {
    /// Reads the norm.
    #[track_caller]
    pub fn item(&self) -> f64 {
        self.0.item()
    }

    /// The norm where it lies, for a running average that does not wait for the device.
    pub fn as_tensor(&self) -> &Tensor<(), f64> {
        &self.0
    }

    /// Whether every gradient was finite.
    #[track_caller]
    pub fn is_finite(&self) -> bool {
        self.item().is_finite()
    }

    /// Whether some gradient was NaN.
    #[track_caller]
    pub fn is_nan(&self) -> bool {
        self.item().is_nan()
    }
}

#[on_demand(unoptimized)]
impl From<GradNorm> for f64 {
    #[track_caller]
    fn from(norm: GradNorm) -> Self {
        norm.item()
    }
}

#[on_demand(unoptimized)]
impl PartialEq<f64> for GradNorm {
    fn eq(&self, other: &f64) -> bool {
        self.item() == *other
    }
}

#[on_demand(unoptimized)]
impl PartialOrd<f64> for GradNorm {
    fn partial_cmp(&self, other: &f64) -> Option<Ordering> {
        self.item().partial_cmp(other)
    }
}

macro_rules! as_f64 {
    ($(fmt::$Format:ident),*; $(ops::$Operator:ident $method:ident),*) => {
        $(impl fmt::$Format for GradNorm {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::$Format::fmt(&self.item(), f)
            }
        })*
        $(impl ops::$Operator<f64> for GradNorm {
            type Output = f64;

            fn $method(self, other: f64) -> f64 {
                self.item().$method(other)
            }
        })*
    };
}
as_f64!(fmt::Debug, fmt::Display, fmt::LowerExp; ops::Add add, ops::Sub sub, ops::Mul mul, ops::Div div);
