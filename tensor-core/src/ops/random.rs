//! Random tensors, and the generators that they draw from.

use super::{
    Arg, DynOperand,
    elementwise::table,
    operand::{blame, broadcast_sizes, sealed::Sealed},
};
use crate::{
    autograd::no_grad,
    backend::{Distribution, Sequence},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, attempt},
    error::{Result, bail, ensure},
    storage::Device,
};
use std::{
    cell::RefCell,
    hash::{BuildHasher, RandomState},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

/// A stream of random numbers. One seed gives the same draws on every machine and any number of threads, though
/// not PyTorch's draws.
///
/// Each thread has a default one, which starts from a random seed or from [`manual_seed`]. A clone repeats the draws that are still to come.
///
/// ```
/// use tenshape::{Generator, prelude::*};
///
/// let mut generator = Generator::new(7);
/// let first = generator.scope(|| rand![3]);
/// manual_seed(7);
/// assert_eq!(rand![3], first);
/// assert_ne!(generator.scope(|| rand![3]), first);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generator {
    seed: u64,
    /// The first Philox block not yet used.
    counter: u64,
}

/// A thread's default generator.
#[derive(Clone)]
struct ThreadStream {
    generator: Generator,
    /// For a thread that has not been given a generator: the number of the process's seed that this one came from.
    follows: Option<u64>,
}

thread_local! {
    /// Its first use replaces it, since no seed has the number 0.
    static DEFAULT: RefCell<ThreadStream> =
        const { RefCell::new(ThreadStream { generator: Generator { seed: 0, counter: 0 }, follows: Some(0) }) };
}

/// The last [`manual_seed`] of any thread, and how many threads have taken a stream from it.
static PROCESS_SEED: Mutex<Option<(u64, u64)>> = Mutex::new(None);
/// Counts the values of [`PROCESS_SEED`], so that a draw can see a new one without taking the lock.
static SEED_NUMBER: AtomicU64 = AtomicU64::new(1);

impl ThreadStream {
    /// The generator, after catching up with the process's seed.
    fn generator(&mut self) -> &mut Generator {
        if self.follows.is_some_and(|number| number != SEED_NUMBER.load(Ordering::Relaxed)) {
            let mut process_seed = PROCESS_SEED.lock().unwrap_or_else(PoisonError::into_inner);
            let seed = match &mut *process_seed {
                Some((seed, threads)) => {
                    *threads += 1;
                    thread_seed(*seed, *threads)
                }
                None => RandomState::new().hash_one(0),
            };
            *self = Self { generator: Generator::new(seed), follows: Some(SEED_NUMBER.load(Ordering::Relaxed)) };
        }
        &mut self.generator
    }
}

/// The seed of the `place`th thread to draw after `manual_seed(seed)`: that output of SplitMix64. It must never change.
fn thread_seed(seed: u64, place: u64) -> u64 {
    let mixed = seed.wrapping_add(place.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ (mixed >> 31)
}

impl Generator {
    /// The stream of this seed, from its start.
    pub fn new(seed: u64) -> Self {
        Self { seed, counter: 0 }
    }

    /// A copy of this thread's default generator, as it stands. From here on, no other thread's seed restarts it.
    ///
    /// ```
    /// use tenshape::{Generator, prelude::*};
    ///
    /// let saved: [u64; 2] = Generator::current().state();
    /// let next = rand![3];
    /// Generator::from_state(saved).make_current();
    /// assert_eq!(rand![3], next);
    /// ```
    pub fn current() -> Self {
        DEFAULT.with_borrow_mut(|stream| {
            let generator = stream.generator().clone();
            stream.follows = None;
            generator
        })
    }

    /// Makes this the default generator of this thread.
    pub fn make_current(self) {
        DEFAULT.set(ThreadStream { generator: self, follows: None });
    }

    /// The seed and the place in its stream, to save.
    pub fn state(&self) -> [u64; 2] {
        [self.seed, self.counter]
    }

    /// The generator that had this [`state`](Self::state).
    pub fn from_state([seed, counter]: [u64; 2]) -> Self {
        Self { seed, counter }
    }

    /// Has every draw that `body` makes on this thread come from this generator.
    ///
    /// On a rayon worker, keep parallel calls out of `body`, as for [`no_grad`].
    pub fn scope<R>(&mut self, body: impl FnOnce() -> R) -> R {
        /// Swaps back after a panic too.
        struct Lent<'a>(&'a mut Generator, ThreadStream);
        impl Drop for Lent<'_> {
            fn drop(&mut self) {
                *self.0 = DEFAULT.replace(self.1.clone()).generator;
            }
        }
        let outer = DEFAULT.replace(ThreadStream { generator: self.clone(), follows: None });
        let _lent = Lent(self, outer);
        body()
    }
}

/// Restarts this thread's default [`Generator`] from `seed`, and those of the threads that have none of their own.
///
/// Each such thread gets another stream, chosen by the order in which they next draw. Where that order is left to
/// chance, as in a parallel loop, give each task a generator and use [`Generator::scope`].
///
/// ```
/// use tenshape::prelude::*;
///
/// manual_seed(1);
/// let first = randn![3];
/// manual_seed(1);
/// assert_eq!(randn![3], first);
/// ```
pub fn manual_seed(seed: u64) {
    Generator::new(seed).make_current();
    let mut process_seed = PROCESS_SEED.lock().unwrap_or_else(PoisonError::into_inner);
    *process_seed = Some((seed, 0));
    SEED_NUMBER.fetch_add(1, Ordering::Relaxed);
}

impl DynTensor {
    /// Uniform draws from `0..1`.
    pub fn rand(sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        let bits = dtype.mantissa_digits();
        attempt("rand", &[], || draw_floats(Distribution::Uniform { bits }, sizes, dtype, device))
    }

    /// Draws from the standard normal distribution.
    pub fn randn(sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        attempt("randn", &[], || draw_floats(Distribution::Normal, sizes, dtype, device))
    }

    /// Uniform draws from the integers in `low..high`.
    pub fn randint(low: i64, high: i64, sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        attempt("randint", &[], || {
            ensure!(low < high, Value, "the range {low}..{high} is empty");
            check_exact(low, high - 1, dtype)?;
            draw(Distribution::Integers { low, span: high.abs_diff(low) }, sizes, DType::I64, dtype, device)
        })
    }

    /// The integers in `0..count`, in random order.
    pub fn randperm(count: usize, dtype: DType, device: Device) -> Result<Self> {
        attempt("randperm", &[], || {
            check_exact(0, count.saturating_sub(1).try_into().unwrap_or(i64::MAX), dtype)?;
            Self::randint(i64::MIN, i64::MAX, &[count], DType::I64, device)?.argsort(0, false)?.to_dtype(dtype)
        })
    }

    /// Normal draws, where at least one of `mean` and `std` is a tensor. The result tracks no gradient.
    pub fn normal(mut mean: impl DynOperand, mut std: impl DynOperand) -> Result<Self> {
        let args = &mut [mean.arg(), std.arg()];
        let run = |args: &mut [Arg<'_>; 2]| {
            let Some(like) = args.iter().find_map(Arg::tensor) else {
                bail!(Value, "two numbers give no shape; use `normal_sized`")
            };
            let (sizes, dtype, device) = (broadcast_sizes(args)?, like.dtype(), like.device());
            scaled_normal(args, &sizes, dtype, device)
        };
        run(args).map_err(|error| blame(error, "normal", args))
    }

    /// Normal draws with one mean and one standard deviation.
    pub fn normal_sized(mean: f64, std: f64, sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        attempt("normal", &[], || {
            scaled_normal(&mut [Arg::Number(mean.into()), Arg::Number(std.into())], sizes, dtype, device)
        })
    }
}

fn scaled_normal([mean, std]: &mut [Arg<'_>; 2], sizes: &[usize], dtype: DType, device: Device) -> Result<DynTensor> {
    Class::Float.check(dtype)?;
    let is_valid = match std.tensor() {
        Some(std) => std.ge(0)?.all()?.to_dtype(DType::Bool)?.item()?,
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
    DEFAULT.with_borrow_mut(|stream| {
        let Generator { seed, counter } = stream.generator();
        let sequence = Sequence::Random { distribution, seed: *seed, counter: *counter };
        let draws = DynTensor::generate(sequence, sizes, compute, dtype, device)?;
        *counter = counter.wrapping_add(draws.numel().div_ceil(Distribution::draws_per_block(compute)) as u64);
        Ok(draws)
    })
}
