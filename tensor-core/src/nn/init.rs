//! Initialisers for parameters: PyTorch's `nn.init`.
//!
//! Each function sets every parameter of a [`Part`]: one tensor, an optional bias, a layer, a whole model, or an item
//! of [`named_parameters_mut`](super::Module::named_parameters_mut). Autograd does not record the write. If the
//! initialiser does not apply to some parameter, the function panics and changes nothing.
//!
//! Under [`skip_init`](super::skip_init), it skips the tensors that require a gradient or are frozen.
//!
//! ```
//! use tenshape::{nn::{Lstm, Module, init}, prelude::*};
//!
//! let mut model: Lstm<_, _> = Lstm::new(dim![3], dim![8]);
//! for (name, mut parameter) in model.named_parameters_mut() {
//!     match &name[..] {
//!         "weight_ih_l0" => init::xavier_uniform_(&mut parameter, 1.0),
//!         "weight_hh_l0" => init::orthogonal_(&mut parameter, 1.0),
//!         _ => init::zeros_(&mut parameter),
//!     }
//! }
//! assert_eq!(model.state_dict()["bias_hh_l0"], zeros![32].into_dyn());
//! ```

use super::{
    Part,
    default_init::{is_skipping, uniform},
    load::Replacement,
};
use crate::{DType, DynTensor, Index, Result, error::ensure, tensor::OrPanic};
use tenshape_macros::on_demand;

/// PyTorch's `fan_in` or `fan_out` mode, for a weight of shape `[outputs, inputs, kernel..]`.
///
/// ```
/// use tenshape::{nn::{Conv2d, init::{self, Fan}}, prelude::*};
///
/// let mut conv = Conv2d::<_, _, 2>::new(dim![64], dim![50]);
/// init::kaiming_normal_(&mut conv.weight, Fan::Out, 2_f64.sqrt());
/// assert!((conv.weight.std().item() - 0.1).abs() < 0.01);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fan {
    /// The number of inputs that each output reads. This preserves the variance in the forward pass.
    #[default]
    In,
    /// The number of outputs that read each input. This preserves the variance in the backward pass.
    Out,
}

#[on_demand]
impl Fan {
    fn of(self, weight: &DynTensor) -> Result<f64> {
        check_is_weight(weight)?;
        let sizes = weight.size();
        let size = if self == Self::In { sizes[1] } else { sizes[0] };
        // Avoid a fan of 0. The scale does not matter for an empty weight.
        Ok((size * sizes[2..].iter().product::<usize>()).max(1) as f64)
    }
}

/// Sets every element to `value`.
///
/// ```
/// # use tenshape::{nn::{Linear, init}, prelude::*};
/// let mut layer = Linear::new(dim![3], dim![2]);
/// init::constant_(&mut layer.bias, 0.5);
/// assert_eq!(layer.bias, Some(tensor![0.5, 0.5]));
/// ```
#[track_caller]
#[on_demand]
pub fn constant_(part: &mut dyn Part, value: f64) {
    set("constant_", part, &|like| like.new_full(like.size(), value));
}

/// Sets every element to 0.
///
/// ```
/// # use tenshape::{nn::{Linear, init}, prelude::*};
/// let mut layer = Linear::new(dim![3], dim![2]);
/// init::zeros_(&mut layer);
/// assert_eq!(layer.forward(&ones![3]), zeros![2]);
/// ```
#[track_caller]
#[on_demand]
pub fn zeros_(part: &mut dyn Part) {
    set("zeros_", part, &|like| like.new_full(like.size(), 0));
}

/// Sets every element to 1.
///
/// ```
/// # use tenshape::{nn::init, prelude::*};
/// let mut gate = zeros![2, requires_grad = true];
/// init::ones_(&mut gate);
/// assert!(gate == ones![2] && gate.requires_grad() && gate.is_leaf());
/// ```
#[track_caller]
#[on_demand]
pub fn ones_(part: &mut dyn Part) {
    set("ones_", part, &|like| like.new_full(like.size(), 1));
}

/// Draws each element uniformly between `low` and `high`.
///
/// ```
/// # use tenshape::{nn::init, prelude::*};
/// let mut weight = zeros![8, 8];
/// init::uniform_(&mut weight, 2.0, 3.0);
/// assert_eq!(weight.clamp(2, 3), weight);
/// ```
#[track_caller]
#[on_demand]
pub fn uniform_(part: &mut dyn Part, low: f64, high: f64) {
    set("uniform_", part, &|like| between(like, low, high));
}

/// Draws each element from a normal distribution.
///
/// ```
/// # use tenshape::{nn::{Embedding, init}, prelude::*};
/// let mut tokens = Embedding::<_, _>::new(dim![100], dim![64]);
/// init::normal_(&mut tokens, 0.0, 0.02);
/// assert!((tokens.weight.std().item() - 0.02).abs() < 0.002);
/// ```
#[track_caller]
#[on_demand]
pub fn normal_(part: &mut dyn Part, mean: f64, std: f64) {
    set("normal_", part, &|like| DynTensor::normal_sized(mean, std, like.size(), like.dtype(), like.device()));
}

/// Xavier (Glorot) initialisation: uniform, with a standard deviation of `gain * sqrt(2 / (fan_in + fan_out))`.
///
/// ```
/// # use tenshape::{nn::init, prelude::*};
/// let mut weight = zeros![4, 20];
/// init::xavier_uniform_(&mut weight, 1.0);
/// assert!(weight.abs().max().item() <= 0.5);
/// ```
#[track_caller]
#[on_demand]
pub fn xavier_uniform_(part: &mut dyn Part, gain: f64) {
    set("xavier_uniform_", part, &|like| centred_uniform(like, gain / mean_fan(like)?.sqrt()));
}

/// Like [`xavier_uniform_`], but draws from a normal distribution.
///
/// ```
/// # use tenshape::{nn::init, prelude::*};
/// let mut weight = zeros![50, 150];
/// init::xavier_normal_(&mut weight, 1.0);
/// assert!((weight.std().item() - 0.1).abs() < 0.01);
/// ```
#[track_caller]
#[on_demand]
pub fn xavier_normal_(part: &mut dyn Part, gain: f64) {
    set("xavier_normal_", part, &|like| centred_normal(like, gain / mean_fan(like)?.sqrt()));
}

/// Kaiming (He) initialisation: uniform, with a standard deviation of `gain / sqrt(fan)`.
///
/// PyTorch derives the gain from the name of an activation: √2 for `relu` and by default, 5/3 for `tanh`, and 1 for
/// `sigmoid` or none.
///
/// ```
/// # use tenshape::{nn::init::{self, Fan}, prelude::*};
/// let mut weight = zeros![4, 24];
/// init::kaiming_uniform_(&mut weight, Fan::In, 2_f64.sqrt());
/// assert!(weight.abs().max().item() <= 0.5);
/// ```
#[track_caller]
#[on_demand]
pub fn kaiming_uniform_(part: &mut dyn Part, fan: Fan, gain: f64) {
    set("kaiming_uniform_", part, &|like| centred_uniform(like, gain / fan.of(like)?.sqrt()));
}

/// Like [`kaiming_uniform_`], but draws from a normal distribution.
///
/// ```
/// # use tenshape::{nn::init::{self, Fan}, prelude::*};
/// let mut weight = zeros![50, 200];
/// init::kaiming_normal_(&mut weight, Fan::In, 2_f64.sqrt());
/// assert!((weight.std().item() - 0.1).abs() < 0.01);
/// ```
#[track_caller]
#[on_demand]
pub fn kaiming_normal_(part: &mut dyn Part, fan: Fan, gain: f64) {
    set("kaiming_normal_", part, &|like| centred_normal(like, gain / fan.of(like)?.sqrt()));
}

/// Draws a matrix with orthogonal rows of norm `gain`, or such columns if it has more rows than columns. The axes after
/// the first are flattened into one.
///
/// ```
/// # use tenshape::{nn::init, prelude::*};
/// let mut weight = zeros![3, 5];
/// init::orthogonal_(&mut weight, 1.0);
/// assert!(weight.matmul(&weight.t()).allclose(&eye!(3), 0.0, 1e-6));
/// ```
#[track_caller]
#[on_demand]
pub fn orthogonal_(part: &mut dyn Part, gain: f64) {
    set("orthogonal_", part, &|like| {
        check_is_weight(like)?;
        let (rows, columns) = (like.size()[0], like.size()[1..].iter().product::<usize>());
        let basis = orthonormal(DynTensor::randn(&[rows.min(columns), rows.max(columns)], DType::F64, like.device())?)?;
        let matrix = if rows > columns { basis.t()? } else { basis };
        (matrix * gain)?.to_dtype(like.dtype())?.contiguous()?.reshape_to(like.sizes())
    });
}

#[track_caller]
#[on_demand]
fn set(op: &'static str, part: &mut dyn Part, values_for: &dyn Fn(&DynTensor) -> Result<DynTensor>) {
    // A tensor that has never required a gradient may be a constant that no checkpoint will fill in, so set it.
    let selects = |parameter: &DynTensor| !is_skipping() || !parameter.has_been_tracked();
    Replacement::computed(op, part, selects, values_for).or_panic().apply();
}

#[on_demand]
fn check_is_weight(parameter: &DynTensor) -> Result<()> {
    ensure!(parameter.ndim() >= 2, Shape, "needs a weight of at least 2 dims; pass `layer.weight`, without its bias");
    Ok(())
}

#[on_demand]
fn mean_fan(weight: &DynTensor) -> Result<f64> {
    Ok(Fan::In.of(weight)?.midpoint(Fan::Out.of(weight)?))
}

#[on_demand]
fn between(like: &DynTensor, low: f64, high: f64) -> Result<DynTensor> {
    ensure!(low <= high && (high - low).is_finite(), Value, "cannot draw from between {low} and {high}");
    uniform(low, high, like.size(), like.dtype(), like.device())
}

#[on_demand]
fn centred_uniform(like: &DynTensor, std: f64) -> Result<DynTensor> {
    let bound = 3_f64.sqrt() * std;
    between(like, -bound, bound)
}

#[on_demand]
fn centred_normal(like: &DynTensor, std: f64) -> Result<DynTensor> {
    DynTensor::normal_sized(0.0, std, like.size(), like.dtype(), like.device())
}

/// Orthonormalises the rows with Gram–Schmidt. Projecting twice removes the rounding error of the first projection.
#[on_demand]
fn orthonormal(mut rows: DynTensor) -> Result<DynTensor> {
    for done in 0..rows.size()[0] {
        let mut row = rows.select(0, done.cast_signed())?;
        for _ in 0..2 {
            let earlier = rows.narrow(0, 0, done)?;
            row = row.sub(earlier.mv(&row)?.matmul(&earlier)?)?;
        }
        rows.slice_assign(&[Index::At(done.cast_signed())], row.div(row.norm()?)?)?;
    }
    Ok(rows)
}
