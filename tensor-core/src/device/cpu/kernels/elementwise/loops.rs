//! The loops that an elementwise formula is compiled to: one for each type and instruction set.

use super::access::{AccessPattern, Cursor, NONE, Starts};
use crate::{
    device::cpu::runtime::{
        cache::BURST,
        simd::{InstructionSet, for_each_set},
    },
    dtype::DType,
    scalar::{FloatLane, Lane, NumberFormula, RealFormula},
};
use std::{marker::PhantomData, mem::MaybeUninit, num::Wrapping};

/// Fills `out` with rows of `columns` elements, which is not 0. It reads contiguous rows from as many of the operands
/// as it has, as the pattern says.
///
/// A fused formula calls several for every few vectors, so each is entered directly and takes only registers.
pub(crate) type Loop =
    unsafe fn(out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern);

/// In the order of [`InstructionSet`].
type PerSet = [Loop; 3];

/// A formula's loops, for each type that it can be computed in.
pub(crate) struct Loops {
    f32: PerSet,
    f64: PerSet,
    /// For `i64`, `i32` and `u8`.
    integers: Option<[PerSet; 3]>,
    /// For `f32` and `f64`, and then for each of two operands.
    holding: Option<[[PerSet; 2]; 2]>,
    /// For `f16` and `bf16`, with AVX-512.
    halves: Option<[Loop; 2]>,
}

impl Loops {
    pub(crate) const fn of_reals<F: RealFormula<N>, const N: usize>() -> Self {
        Self {
            f32: compile::<OfReals<f32, F, N>>(),
            f64: compile::<OfReals<f64, F, N>>(),
            integers: None,
            holding: None,
            halves: None,
        }
    }

    pub(crate) const fn of_numbers<F: NumberFormula<N>, const N: usize>() -> Self {
        let integers = [
            compile::<OfNumbers<Wrapping<i64>, F, N>>(),
            compile::<OfNumbers<Wrapping<i32>, F, N>>(),
            compile::<OfNumbers<Wrapping<u8>, F, N>>(),
        ];
        Self { integers: Some(integers), ..Self::of_reals::<F, N>() }
    }

    /// Adds the loops for [`holding`](Self::holding) if the formula has two operands, and for halves if it has no more.
    pub(crate) const fn with_extra_loops<F: RealFormula<N>, const N: usize>(self) -> Self {
        if N > 2 || cfg!(unoptimized) {
            return self;
        }
        let halves = compile_for_halves::<F, N>();
        if N != 2 {
            return Self { halves, ..self };
        }
        let holding = [
            [compile::<OfReals<f32, F, N, 0>>(), compile::<OfReals<f32, F, N, 1>>()],
            [compile::<OfReals<f64, F, N, 0>>(), compile::<OfReals<f64, F, N, 1>>()],
        ];
        Self { holding: Some(holding), halves, ..self }
    }

    /// Has floats computed by `Quick`, and by `Exact` only where that gives NaN.
    pub(crate) const fn with_shortcut<Quick: RealFormula<N>, Exact: RealFormula<N>, const N: usize>(self) -> Self {
        Self {
            f32: compile::<Shortcut<f32, Quick, Exact, N>>(),
            f64: compile::<Shortcut<f64, Quick, Exact, N>>(),
            ..self
        }
    }

    #[inline]
    pub(crate) fn computing_in(&self, dtype: DType) -> Loop {
        self.no_wider_than(InstructionSet::Avx512, dtype)
    }

    #[inline]
    pub(crate) fn no_wider_than(&self, widest: InstructionSet, dtype: DType) -> Loop {
        let loops = match (dtype, &self.integers, &self.halves) {
            (DType::F32, ..) => &self.f32,
            (DType::F64, ..) => &self.f64,
            (DType::I64, Some(loops), _) => &loops[0],
            (DType::I32, Some(loops), _) => &loops[1],
            (DType::U8, Some(loops), _) => &loops[2],
            (DType::F16, _, Some(loops)) => return loops[0],
            (DType::BF16, _, Some(loops)) => return loops[1],
            _ => unreachable!("this formula does not compute in {dtype}"),
        };
        for_set(loops, InstructionSet::current().min(widest))
    }

    /// Whether [`computing_in`](Self::computing_in) may be asked for a half type.
    #[inline]
    pub(crate) fn takes_halves(&self) -> bool {
        self.halves.is_some() && InstructionSet::current() == InstructionSet::Avx512
    }

    /// A loop that reads only the first element of each row of an `operand`, and holds that in a vector.
    #[inline]
    pub(crate) fn holding(&self, dtype: DType, operand: usize) -> Option<Loop> {
        let position = [DType::F32, DType::F64].iter().position(|&float| float == dtype)?;
        Some(for_set(&self.holding.as_ref()?[position][operand], InstructionSet::current()))
    }
}

#[inline]
fn for_set(loops: &PerSet, set: InstructionSet) -> Loop {
    loops[set.index()]
}

/// A [`Loop`] that is always inlined, and so takes the instruction set of its caller.
trait Body {
    unsafe fn run(out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern);
}

const fn compile<B: Body>() -> PerSet {
    for_each_set!(<B: Body> |out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern| B::run)
}

const fn compile_for_halves<F: RealFormula<N>, const N: usize>() -> Option<[Loop; 2]> {
    cfg_select! {
        target_arch = "x86_64" => {
            use super::half_loops::fill_rows;
            Some([fill_rows::<half::f16, F, N>, fill_rows::<half::bf16, F, N>])
        }
        _ => { None }
    }
}

struct OfReals<T, F, const N: usize, const HELD: usize = NONE>(PhantomData<(T, F)>);
struct OfNumbers<T, F, const N: usize>(PhantomData<(T, F)>);
struct Shortcut<T, Quick, Exact, const N: usize>(PhantomData<(T, Quick, Exact)>);

/// A formula at one type.
trait Typed<T, const N: usize> {
    const HELD: usize = NONE;

    fn apply(values: [T; N]) -> T;
}

impl<T: FloatLane, F: RealFormula<N>, const N: usize, const HELD: usize> Typed<T, N> for OfReals<T, F, N, HELD> {
    const HELD: usize = HELD;

    #[inline(always)]
    fn apply(values: [T; N]) -> T {
        F::apply(values)
    }
}

impl<T: Lane, F: NumberFormula<N>, const N: usize> Typed<T, N> for OfNumbers<T, F, N> {
    #[inline(always)]
    fn apply(values: [T; N]) -> T {
        <F as NumberFormula<N>>::apply(values)
    }
}

impl<T: FloatLane, F: RealFormula<N>, const N: usize, const HELD: usize> Body for OfReals<T, F, N, HELD> {
    #[inline(always)]
    unsafe fn run(out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern) {
        // SAFETY: the contract of `Loop`.
        unsafe { fill_rows::<T, Self, N, false>(out, operands, columns, pattern) };
    }
}

impl<T: Lane, F: NumberFormula<N>, const N: usize> Body for OfNumbers<T, F, N> {
    #[inline(always)]
    unsafe fn run(out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern) {
        // SAFETY: the contract of `Loop`.
        unsafe { fill_rows::<T, Self, N, false>(out, operands, columns, pattern) };
    }
}

impl<T: FloatLane, Quick: RealFormula<N>, Exact: RealFormula<N>, const N: usize> Body for Shortcut<T, Quick, Exact, N> {
    #[inline(always)]
    unsafe fn run(out: &mut [MaybeUninit<u8>], operands: &Starts, columns: usize, pattern: &AccessPattern) {
        // SAFETY: the contract of `Loop`, and `fill_rows` initialises the results.
        unsafe {
            if !fill_rows::<T, OfReals<T, Quick, N>, N, true>(out, operands, columns, pattern) {
                return;
            }
            let results = std::slice::from_raw_parts_mut(out.as_mut_ptr().cast::<T>(), out.len() / size_of::<T>());
            for (row, results) in results.chunks_exact_mut(columns).enumerate() {
                let mut cursor = Cursor::<T, N>::at_row(operands, row, results.as_mut_ptr(), pattern);
                for results in results.chunks_mut(BURST / size_of::<T>()) {
                    for (position, result) in results.iter_mut().enumerate() {
                        let values = cursor.values(position, NONE);
                        *result = if result.is_nan() { Exact::apply(values) } else { *result };
                    }
                    cursor.advance(results.len(), pattern, NONE);
                }
            }
        }
    }
}

/// A [`Loop`]. If it `WATCHES`, it says whether any result is NaN.
#[inline(always)]
unsafe fn fill_rows<T: Lane, F: Typed<T, N>, const N: usize, const WATCHES: bool>(
    out: &mut [MaybeUninit<u8>],
    operands: &Starts,
    columns: usize,
    pattern: &AccessPattern,
) -> bool {
    /// Unoptimised, a call for each element costs little, and all formulas can share the rest.
    unsafe fn shared<T: Lane, const N: usize, const WATCHES: bool>(
        out: &mut [MaybeUninit<u8>],
        operands: &Starts,
        columns: usize,
        pattern: &AccessPattern,
        formula: fn([T; N]) -> T,
    ) -> bool {
        // SAFETY: the contract of `Loop`.
        unsafe { walk_rows::<T, N, WATCHES>(out, operands, columns, pattern, NONE, formula) }
    }
    // SAFETY: the contract of `Loop`.
    unsafe {
        if cfg!(unoptimized) {
            return shared::<T, N, WATCHES>(out, operands, columns, pattern, F::apply);
        }
        walk_rows::<T, N, WATCHES>(
            out,
            operands,
            columns,
            pattern,
            F::HELD,
            #[inline(always)]
            |values| F::apply(values),
        )
    }
}

#[inline(always)]
unsafe fn walk_rows<T: Lane, const N: usize, const WATCHES: bool>(
    out: &mut [MaybeUninit<u8>],
    operands: &Starts,
    columns: usize,
    pattern: &AccessPattern,
    held: usize,
    formula: impl Fn([T; N]) -> T,
) -> bool {
    let (mut has_nan, mut row, mut first) = (false, 0, 0);
    while first < out.len() / size_of::<T>() {
        pattern.walk::<T, _>(
            columns,
            Cursor::<T, N>::at_row(operands, row, out.as_mut_ptr().cast::<T>().wrapping_add(first), pattern),
            #[inline(always)]
            |cursor| cursor.prefetch(pattern),
            // SAFETY: the contract of `Loop`.
            #[inline(always)]
            |cursor, position| unsafe {
                let result = formula(cursor.values(position, held));
                *cursor.out.add(position) = result;
                has_nan |= WATCHES && result.is_nan();
            },
            #[inline(always)]
            |cursor, taken| cursor.advance(taken, pattern, held),
        );
        (row, first) = (row + 1, first + columns);
    }
    has_nan
}
