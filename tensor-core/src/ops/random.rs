//! Random tensors.

use super::{
    Arg, DynOperand,
    elementwise::table,
    generator::{Generator, with_default},
    operand::{broadcast_sizes, name_op, profile_op, sealed::Sealed},
};
use crate::{
    autograd::{active_levels, no_grad},
    device::{Array, Device, Distribution, Level, Randomness, Sequence, fast_path},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::checked_sizes,
};
use tenshape_macros::on_demand;

impl DynTensor {
    /// Uniform draws from `0..1`. Each part of a complex number is one.
    pub fn rand(sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        let bits = dtype.mantissa_digits();
        in_op("rand", &[], || draw_floats(Distribution::Uniform { bits }, sizes, dtype, device))
    }

    /// Draws from the standard normal distribution. Each part of a complex number has half the variance.
    pub fn randn(sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        in_op("randn", &[], || {
            let draws = draw_floats(Distribution::Normal, sizes, dtype, device)?;
            if dtype.is_complex() { draws * std::f64::consts::FRAC_1_SQRT_2 } else { Ok(draws) }
        })
    }

    /// Uniform draws from the integers in `low..high`.
    pub fn randint(low: i64, high: i64, sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        in_op("randint", &[], || {
            ensure!(low < high, Value, "the range {low}..{high} is empty");
            check_exact(low, high - 1, dtype)?;
            draw(Distribution::Integers { low, span: high.abs_diff(low) }, sizes, DType::I64, dtype, device)
        })
    }

    /// The integers in `0..count`, in random order.
    #[on_demand]
    pub fn randperm(count: usize, dtype: DType, device: Device) -> Result<Self> {
        in_op("randperm", &[], || {
            check_exact(0, count.saturating_sub(1).try_into().unwrap_or(i64::MAX), dtype)?;
            device.check_available()?;
            let is_batched = !levels_to_draw_along()?.is_empty();
            let shuffled = with_default(|Generator { seed, counter }| -> Result<_> {
                let shuffled = if is_batched { None } else { fast_path!(device, randperm(count, *seed, *counter))? };
                *counter = counter.wrapping_add(shuffled.as_ref().map_or(0, Array::numel) as u64);
                Ok(shuffled.map(Self::untracked))
            })?;
            let by_default = || Self::randint(i64::MIN, i64::MAX, &[count], DType::I64, device)?.argsort(0, false);
            shuffled.map_or_else(by_default, Ok)?.into_dtype(dtype)
        })
    }

    /// 1 with each of these probabilities, and otherwise 0, in the same dtype. The result tracks no gradient.
    #[on_demand]
    pub fn bernoulli(&self) -> Result<Self> {
        in_op("bernoulli", &[self], || {
            Class::Float.check(self.dtype())?;
            self.check_probabilities_in_range()?;
            self.widened()?.flip_coins(self.size())?.into_dtype(self.dtype())
        })
    }

    /// A mask of `sizes` that is true with these probabilities, which broadcast to it.
    #[on_demand]
    pub(crate) fn flip_coins(&self, sizes: &[usize]) -> Result<Self> {
        Self::rand(sizes, self.dtype(), self.device())?.lt(self)
    }

    #[on_demand]
    pub(crate) fn check_probabilities_in_range(&self) -> Result<()> {
        self.check_all(&self.ge(0)?.logical_and(self.le(1)?)?, "a probability must be from 0 to 1")
    }

    /// Refuses the first element at which `holds`, a mask of the same shape, is false.
    #[on_demand]
    pub(crate) fn check_all(&self, holds: &Self, requirement: &str) -> Result<()> {
        if holds.all_examples()?.all()?.item()? {
            return Ok(());
        }
        let [x, holds] = [self, holds].map(|x| x.array.reveal(holds.array.levels()).map(Self::untracked));
        let first = x?.masked_select(&holds?.logical_not()?)?.select(0, 0)?.to_dtype(DType::F64)?.item::<f64>()?;
        match self.dtype() {
            DType::F32 => bail!(Value, "{requirement}, not {}", first as f32),
            _ => bail!(Value, "{requirement}, not {first}"),
        }
    }

    /// Normal draws, where at least one of `mean` and `std` is a tensor. The result tracks no gradient.
    pub fn normal(mut mean: impl DynOperand, mut std: impl DynOperand) -> Result<Self> {
        let args = &mut [mean.arg(), std.arg()];
        let _profiled = profile_op("normal", args);
        let run = |args: &mut [Arg<'_>; 2]| {
            let Some(like) = args.iter().find_map(Arg::tensor) else {
                bail!(Value, "two numbers give no shape; use `normal_sized`")
            };
            let (sizes, dtype, device) = (broadcast_sizes(args)?, like.dtype(), like.device());
            scaled_normal(args, &sizes, dtype, device)
        };
        run(args).map_err(|error| name_op(error, "normal", args))
    }

    /// Normal draws with one mean and one standard deviation.
    #[on_demand]
    pub fn normal_sized(mean: f64, std: f64, sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        in_op("normal", &[], || {
            scaled_normal(&mut [Arg::Number(mean.into()), Arg::Number(std.into())], sizes, dtype, device)
        })
    }
}

#[on_demand]
fn scaled_normal([mean, std]: &mut [Arg<'_>; 2], sizes: &[usize], dtype: DType, device: Device) -> Result<DynTensor> {
    Class::Float.check(dtype)?;
    let is_valid = match std.tensor() {
        Some(std) => std.all_examples()?.ge(0)?.all()?.to_dtype(DType::Bool)?.item()?,
        None => std.number().is_some_and(|std| std.to::<f64>() >= 0.0),
    };
    ensure!(is_valid, Value, "a standard deviation cannot be negative or NaN");
    let mut noise = DynTensor::randn(sizes, dtype, device)?;
    no_grad(|| table::AddScaled.apply(&mut [mean.arg(), noise.arg(), std.arg()]))
}

/// Checks that `dtype` holds every integer in `low..=high`.
fn check_exact(low: i64, high: i64, dtype: DType) -> Result<()> {
    let range = dtype.integer_range().unwrap_or_else(|| -(1 << dtype.mantissa_digits())..=1 << dtype.mantissa_digits());
    ensure!(
        range.contains(&low) && range.contains(&high),
        Value,
        "{dtype} does not hold every integer from {low} to {high}"
    );
    Ok(())
}

fn draw_floats(distribution: Distribution, sizes: &[usize], dtype: DType, device: Device) -> Result<DynTensor> {
    if dtype.is_complex() {
        let sizes = checked_sizes(sizes)?;
        let pairs = draw_floats(distribution, &[sizes.iter().product(), 2], dtype.to_real(), device)?;
        return pairs.view_as_complex()?.reshape_to(sizes);
    }
    Class::Float.check(dtype)?;
    draw(distribution, sizes, dtype.compute(), dtype, device)
}

fn draw(
    distribution: Distribution,
    sizes: &[usize],
    compute: DType,
    dtype: DType,
    device: Device,
) -> Result<DynTensor> {
    let generate = |sizes: &[usize]| {
        with_default(|Generator { seed, counter }| {
            let sequence = Sequence::Random { distribution, seed: *seed, counter: *counter };
            let draws = DynTensor::generate(sequence, sizes, compute, dtype, device)?;
            *counter = counter.wrapping_add(draws.numel().div_ceil(Distribution::draws_per_block(compute)) as u64);
            Ok(draws)
        })
    };
    let levels = levels_to_draw_along()?;
    if levels.is_empty() {
        return generate(sizes);
    }
    let sizes = checked_sizes(sizes)?;
    let mut all = Vec::from_iter(levels.iter().map(|level| level.size));
    all.push(sizes.iter().product());
    Ok(DynTensor::untracked(generate(&all)?.array.hide(&levels).reshape(sizes)?))
}

/// The levels of `vmap` whose examples each get their own draws.
fn levels_to_draw_along() -> Result<Vec<Level>> {
    let mut levels = active_levels();
    ensure!(
        levels.iter().all(|level| level.randomness != Randomness::Error),
        Vmap,
        "vmap cannot tell whether the examples are to share random draws; call `vmap_using` with \
         `Randomness::Different` or `Randomness::Same`, or for dropout, put the model in `eval` mode"
    );
    levels.retain(|level| level.randomness == Randomness::Different);
    Ok(levels)
}

/// Takes the draws that `rand` would make for `count` elements of `f32`, for a kernel that generates them itself.
/// Returns the seed and the first counter, or `None` if `vmap` wants other draws for each example.
pub(super) fn reserve_uniform(count: usize) -> Result<Option<[u64; 2]>> {
    if !levels_to_draw_along()?.is_empty() {
        return Ok(None);
    }
    with_default(|Generator { seed, counter }| {
        let first = [*seed, *counter];
        *counter = counter.wrapping_add(count.div_ceil(Distribution::draws_per_block(DType::F32)) as u64);
        Ok(Some(first))
    })
}
