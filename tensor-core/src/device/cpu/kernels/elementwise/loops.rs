//! The loops that an elementwise formula is compiled to: one for each dtype and instruction set.
//!
//! There are hundreds, so their size decides how long an optimised build takes. They come in four kinds, which give
//! the same bits.
//!
//! | Kind | Code | Used for |
//! |---|---|---|
//! | Tuned | Vectorised, with its own prefetching and a separate remainder loop | Floats, in `#[hot]` formulas |
//! | Compact | One vectorised loop, which compiles in a third of the time. Its caller prefetches | The rest of those, and `#[compiled]` formulas |
//! | Composed | None: it calls the loops of its primitives. See [`composition`] | Formulas with no mark |
//! | Scalar | One call for each element, from a loop that all formulas share | See below |
//!
//! An unoptimised build has only scalar loops. On x86-64, a processor without AVX2 is too rare to repay much compile
//! time, so it gets compact loops for hot formulas and scalar ones for the rest.

use super::{
    access::{AccessPattern, Cursor, NONE, Starts},
    composition::{self, Composed},
};
use crate::{
    device::cpu::runtime::{
        cache::BURST,
        simd::{InstructionSet, for_each_set},
    },
    dtype::DType,
    scalar::{BitsFormula, Lane, NumberFormula, RealFormula},
};
use std::{marker::PhantomData, mem::MaybeUninit, num::Wrapping};

/// Fills `out` with rows of `columns` elements. `columns` must not be 0. Each operand's rows are contiguous, and
/// `pattern` says how to step through them.
///
/// A fused formula makes such a call for every few vectors, so all the arguments fit in registers.
pub(crate) type Loop =
    unsafe fn(out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern);

/// Indexed by [`InstructionSet::index`].
type PerSet = [Loop; 3];

/// A formula's loops, for each dtype that it can be computed in.
pub(crate) struct Loops {
    is_hot: bool,
    is_composed: bool,
    /// For `f32` and `f64`.
    floats: Option<[PerSet; 2]>,
    /// For `i64`, `i32` and `u8`.
    integers: Option<[PerSet; 3]>,
    /// For `f32` and `f64`, and then for each of two operands. See [`Loops::broadcasting`].
    broadcasting: Option<[[PerSet; 2]; 2]>,
    /// For `f16` and `bf16`, with AVX-512.
    halves: Option<[Loop; 2]>,
}

impl Loops {
    const NONE: Self =
        Self { is_hot: false, is_composed: false, floats: None, integers: None, broadcasting: None, halves: None };

    pub(crate) const fn of_reals<F: RealFormula<N>, const N: usize>(is_hot: bool) -> Self {
        let floats = [compile_floats::<Plain<f32, F, N>>(is_hot), compile_floats::<Plain<f64, F, N>>(is_hot)];
        Self { is_hot, floats: Some(floats), ..Self::NONE }
    }

    pub(crate) const fn of_bits<F: BitsFormula<N>, const N: usize>(is_hot: bool) -> Self {
        let integers = [
            compile::<Plain<Wrapping<i64>, F, N>>(is_hot),
            compile::<Plain<Wrapping<i32>, F, N>>(is_hot),
            compile::<Plain<Wrapping<u8>, F, N>>(is_hot),
        ];
        Self { is_hot, integers: Some(integers), ..Self::NONE }
    }

    pub(crate) const fn of_numbers<F: NumberFormula<N>, const N: usize>(is_hot: bool) -> Self {
        Self { integers: Self::of_bits::<F, N>(is_hot).integers, ..Self::of_reals::<F, N>(is_hot) }
    }

    pub(crate) const fn composed<F: Composed>(takes_integers: bool) -> Self {
        let [f32, f64, i64, i32, u8] = composition::loops::<F>();
        let integers = if takes_integers { Some([[i64; _], [i32; _], [u8; _]]) } else { None };
        Self { is_composed: true, floats: Some([[f32; _], [f64; _]]), integers, ..Self::NONE }
    }

    /// Adds the loops for halves, if the formula has at most two operands and gives numbers. Adds the
    /// [`broadcasting`](Self::broadcasting) loops if it is hot and has exactly two.
    pub(crate) const fn with_extra_loops<F: RealFormula<N>, const N: usize>(mut self, yields_bool: bool) -> Self {
        if N > 2 || cfg!(unoptimized) {
            return self;
        }
        if !yields_bool {
            self.halves = if self.is_hot { compile_halves::<F, N, true>() } else { compile_halves::<F, N, false>() };
        }
        if N == 2 && self.is_hot {
            self.broadcasting = Some([
                [compile_floats::<Plain<f32, F, N, 0>>(true), compile_floats::<Plain<f32, F, N, 1>>(true)],
                [compile_floats::<Plain<f64, F, N, 0>>(true), compile_floats::<Plain<f64, F, N, 1>>(true)],
            ]);
        }
        self
    }

    /// Computes floats with `Quick`, and with `Exact` only where that gives NaN.
    pub(crate) const fn with_shortcut<Quick: RealFormula<N>, Exact: RealFormula<N>, const N: usize>(self) -> Self {
        let floats = [
            compile_floats::<Shortcut<f32, Quick, Exact, N>>(self.is_hot),
            compile_floats::<Shortcut<f64, Quick, Exact, N>>(self.is_hot),
        ];
        Self { floats: Some(floats), ..self }
    }

    /// The loop for `dtype` and the current instruction set.
    #[inline]
    pub(crate) fn computing_in(&self, dtype: DType) -> Loop {
        self.no_wider_than(InstructionSet::Avx512, dtype)
    }

    #[inline]
    pub(crate) fn no_wider_than(&self, widest: InstructionSet, dtype: DType) -> Loop {
        let loops = match (dtype, self) {
            (DType::F32, Self { floats: Some(loops), .. }) => &loops[0],
            (DType::F64, Self { floats: Some(loops), .. }) => &loops[1],
            (DType::I64, Self { integers: Some(loops), .. }) => &loops[0],
            (DType::I32, Self { integers: Some(loops), .. }) => &loops[1],
            (DType::U8, Self { integers: Some(loops), .. }) => &loops[2],
            (DType::F16, Self { halves: Some(loops), .. }) => return loops[0],
            (DType::BF16, Self { halves: Some(loops), .. }) => return loops[1],
            _ => unreachable!("this formula does not compute in {dtype}"),
        };
        loops[InstructionSet::current().min(widest).index()]
    }

    /// Whether prefetching is left to the loops for `dtype`.
    pub(crate) fn can_prefetch(&self, dtype: DType) -> bool {
        self.is_composed || (self.is_hot && dtype.is_floating_point())
    }

    /// Whether [`computing_in`](Self::computing_in) may be asked for a half type.
    #[inline]
    pub(crate) fn takes_halves(&self) -> bool {
        self.halves.is_some() && InstructionSet::current() == InstructionSet::Avx512
    }

    /// A loop that reads only the first element of each row of `operand`, and broadcasts it across a vector register.
    #[inline]
    pub(crate) fn broadcasting(&self, dtype: DType, operand: usize) -> Option<Loop> {
        let position = [DType::F32, DType::F64].iter().position(|&float| float == dtype)?;
        Some(self.broadcasting.as_ref()?[position][operand][InstructionSet::current().index()])
    }
}

/// The code of a [`Loop`].
trait Body {
    /// The tuned or the compact loop. It is always inlined, and so takes the instruction set of its caller.
    unsafe fn vector<const TUNED: bool>(
        out: &mut [MaybeUninit<u8>],
        operands: &Starts,
        columns: usize,
        pattern: &AccessPattern,
    );

    unsafe fn scalar(out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern);
}

const fn compact<B: Body>() -> PerSet {
    for_each_set!(<B: Body> |out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern| B::vector::<false>)
}

const fn tuned<B: Body>() -> PerSet {
    for_each_set!(<B: Body> |out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern| B::vector::<true>)
}

/// Chooses among loops that are not tuned. This runs at compile time, and a loop that is not chosen is never compiled.
const fn compile<B: Body>(is_hot: bool) -> PerSet {
    match compact::<B>() {
        _ if cfg!(unoptimized) => [B::scalar; _],
        [_, avx2, avx512] if cfg!(target_arch = "x86_64") && !is_hot => [B::scalar, avx2, avx512],
        loops => loops,
    }
}

const fn compile_floats<B: Body>(is_hot: bool) -> PerSet {
    match tuned::<B>() {
        _ if cfg!(unoptimized) || !is_hot => compile::<B>(is_hot),
        [_, avx2, avx512] if cfg!(target_arch = "x86_64") => [compact::<B>()[0], avx2, avx512],
        loops => loops,
    }
}

const fn compile_halves<F: RealFormula<N>, const N: usize, const TUNED: bool>() -> Option<[Loop; 2]> {
    cfg_select! {
        target_arch = "x86_64" => {
            use super::half_loops::fill_rows;
            Some([fill_rows::<half::f16, F, N, TUNED>, fill_rows::<half::bf16, F, N, TUNED>])
        }
        _ => { None }
    }
}

/// A formula at the type `T`.
trait Typed<T, const N: usize> {
    fn at(values: [T; N]) -> T;
}

macro_rules! typed {
    ($Formula:ident: $($T:ty),*) => {$(
        impl<F: $Formula<N>, const N: usize> Typed<$T, N> for F {
            #[inline(always)]
            fn at(values: [$T; N]) -> $T {
                <F as $Formula<N>>::apply(values)
            }
        }
    )*};
}
typed!(RealFormula: f32, f64);
typed!(BitsFormula: Wrapping<i64>, Wrapping<i32>, Wrapping<u8>);

/// `$function` as a closure that is always inlined. A call would stop the loop around it from being vectorised.
macro_rules! inlined {
    ($function:path) => {
        std::convert::identity(
            #[inline(always)]
            |values| $function(values),
        )
    };
}

/// Applies `F` to each element. The operand numbered `BROADCAST`, if any, has one element for each row.
struct Plain<T, F, const N: usize, const BROADCAST: usize = NONE>(PhantomData<(T, F)>);

impl<T: Lane, F: Typed<T, N>, const N: usize, const BROADCAST: usize> Body for Plain<T, F, N, BROADCAST> {
    #[inline(always)]
    unsafe fn vector<const TUNED: bool>(
        out: &mut [MaybeUninit<u8>],
        operands: &Starts,
        columns: usize,
        pattern: &AccessPattern,
    ) {
        // SAFETY: the contract of `Loop`.
        unsafe { fill_rows::<T, N, TUNED, false>(out, operands, columns, pattern, BROADCAST, inlined!(F::at)) };
    }

    unsafe fn scalar(out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern) {
        // SAFETY: the contract of `Loop`.
        unsafe { fill_by_calls::<T, N, false>(out, operands, columns, pattern, BROADCAST, F::at) };
    }
}

/// Applies `Quick` to each element, and then `Exact` where the result is NaN.
struct Shortcut<T, Quick, Exact, const N: usize>(PhantomData<(T, Quick, Exact)>);

impl<T: Lane, Quick: Typed<T, N>, Exact: Typed<T, N>, const N: usize> Body for Shortcut<T, Quick, Exact, N> {
    #[inline(always)]
    unsafe fn vector<const TUNED: bool>(
        out: &mut [MaybeUninit<u8>],
        operands: &Starts,
        columns: usize,
        pattern: &AccessPattern,
    ) {
        // SAFETY: the contract of `Loop`, and `fill_rows` initialises the results.
        unsafe {
            if fill_rows::<T, N, TUNED, true>(out, operands, columns, pattern, NONE, inlined!(Quick::at)) {
                replace_nans(out, operands, columns, pattern, inlined!(Exact::at));
            }
        }
    }

    unsafe fn scalar(out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern) {
        // SAFETY: as for `vector`.
        unsafe {
            if fill_by_calls::<T, N, true>(out, operands, columns, pattern, NONE, Quick::at) {
                replace_nans(out, operands, columns, pattern, Exact::at as fn(_) -> _);
            }
        }
    }
}

/// [`fill_rows`] with a function pointer, so that all formulas of one type and arity share this code.
#[inline(never)]
unsafe fn fill_by_calls<T: Lane, const N: usize, const FINDS_NAN: bool>(
    out: &mut [MaybeUninit<u8>],
    operands: &Starts,
    columns: usize,
    pattern: &AccessPattern,
    broadcast: usize,
    formula: fn([T; N]) -> T,
) -> bool {
    // SAFETY: the contract of `Loop`.
    unsafe { fill_rows::<T, N, false, FINDS_NAN>(out, operands, columns, pattern, broadcast, formula) }
}

/// A [`Loop`] of `formula`. If it `FINDS_NAN`, it returns whether any result is NaN.
#[inline(always)]
unsafe fn fill_rows<T: Lane, const N: usize, const TUNED: bool, const FINDS_NAN: bool>(
    out: &mut [MaybeUninit<u8>],
    operands: &Starts,
    columns: usize,
    pattern: &AccessPattern,
    broadcast: usize,
    formula: impl Fn([T; N]) -> T,
) -> bool {
    let (mut has_nan, mut row, mut first) = (false, 0, 0);
    while first < out.len() / size_of::<T>() {
        pattern.walk::<T, _, TUNED>(
            columns,
            Cursor::<T, N>::at_row(operands, row, out.as_mut_ptr().cast::<T>().wrapping_add(first), pattern),
            #[inline(always)]
            |cursor| cursor.prefetch(pattern),
            // SAFETY: the contract of `Loop`.
            #[inline(always)]
            |cursor, position| unsafe {
                let result = formula(cursor.values(position, broadcast));
                *cursor.out.add(position) = result;
                has_nan |= FINDS_NAN && result.is_nan();
            },
            #[inline(always)]
            |cursor, taken| cursor.advance(taken, pattern, broadcast),
        );
        (row, first) = (row + 1, first + columns);
    }
    has_nan
}

/// Computes each NaN in `out` again with `formula`.
///
/// # Safety
/// As for [`Loop`], and `out` is initialised.
#[cfg_attr(not(unoptimized), inline(always))]
unsafe fn replace_nans<T: Lane, const N: usize>(
    out: &mut [MaybeUninit<u8>],
    operands: &Starts,
    columns: usize,
    pattern: &AccessPattern,
    formula: impl Fn([T; N]) -> T,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let results = std::slice::from_raw_parts_mut(out.as_mut_ptr().cast::<T>(), out.len() / size_of::<T>());
        for (row, results) in results.chunks_exact_mut(columns).enumerate() {
            let mut cursor = Cursor::<T, N>::at_row(operands, row, results.as_mut_ptr(), pattern);
            for results in results.chunks_mut(BURST / size_of::<T>()) {
                for (position, result) in results.iter_mut().enumerate() {
                    let values = cursor.values(position, NONE);
                    *result = if result.is_nan() { formula(values) } else { *result };
                }
                cursor.advance(results.len(), pattern, NONE);
            }
        }
    }
}
