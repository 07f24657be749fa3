//! Arithmetic on the values of sizes: in a macro's list of sizes, and with the operators `*` and `/`.

use std::{
    marker::PhantomData,
    ops::{Div, Mul},
};

use crate::{
    Result,
    error::{ensure, error},
    shape::{
        AsComputed, Billions, Claim, Dim, FLOOR, Fixed, Kind, Millions, Never, Operation, Thousands, Times, Trillions,
    },
    tensor::{
        assertions::assert_claim,
        shape_check::{OrPanic, TypedSizes, check_names},
    },
};

/// Gives `D` back. If it is not a size, the second impl makes that one error, as it does for `Decide`.
#[diagnostic::on_unimplemented(
    message = "cannot do arithmetic on `{D}`, which is not a size",
    label = "a type parameter needs the bound `{D}: Dim`, and a constant needs braces"
)]
pub trait SizeOperand<D> {
    type Size: Dim;
}

#[diagnostic::do_not_recommend]
impl<D: Dim> SizeOperand<D> for () {
    type Size = D;
}

#[diagnostic::do_not_recommend]
impl<D, N: Never> SizeOperand<D> for N {
    type Size = usize;
}

type Operand<D> = <() as SizeOperand<D>>::Size;

// What `dim!` expands to. They keep the types short in the user's docs, and under clippy's limit on complexity.
pub type Plus<L, R> = <Operand<L> as Dim>::Plus<Operand<R>>;
pub type Minus<L, R> = <Operand<L> as Dim>::Minus<Operand<R>>;
pub type MultipliedBy<L, R> = <Operand<L> as Dim>::Times<Operand<R>>;
pub type DividedBy<L, R> = <Operand<L> as Dim>::DividedBy<Operand<R>>;
pub type FloorDividedBy<L, R> = <Operand<L> as Dim>::FloorDividedBy<Operand<R>>;

/// The value of `left OP right`, whose type is `D`.
#[track_caller]
pub fn operate<L: Dim, const OP: char, R: Dim, D: Dim, C: Claim>(
    Operation(left, right): Operation<L, OP, R>,
    _: PhantomData<D>,
    _: PhantomData<C>,
) -> D {
    const { assert_claim::<C>(&[D::KIND]) };
    // Plain `usize`s divide as they do in Rust.
    let rounds_down = OP == '/' && !C::IS_GENERIC && !L::KIND.is_named() && !R::KIND.is_named();
    let operator = if rounds_down { FLOOR } else { OP };
    D::from_usize(compute(left.size(), operator, right.size(), &[L::KIND, R::KIND, D::KIND]).or_panic())
}

/// `kinds` are those of the operands and the result.
fn compute(left: usize, operator: char, right: usize, kinds: &[Kind; 3]) -> Result<usize> {
    let sign = if operator == FLOOR { '/' } else { operator };
    let refuse = |cause| error!(Shape, "cannot compute the size {left} {sign} {right}: {cause}");
    let size = match operator {
        '+' => left.checked_add(right).ok_or_else(|| refuse("it overflows")),
        '-' => left.checked_sub(right).ok_or_else(|| refuse("it is negative")),
        '*' => left.checked_mul(right).ok_or_else(|| refuse("it overflows")),
        _ if right == 0 => Err(refuse("the divisor is zero")),
        '/' if !left.is_multiple_of(right) => Err(refuse("the division leaves a remainder")),
        _ => Ok(left / right),
    }?;
    if let Some(fixed) = kinds[2].fixed() {
        ensure!(size == fixed, Shape, "the size {left} {sign} {right} is {size}, not {fixed}");
    }
    check_names("size", &[TypedSizes::new(kinds, &[left, right, size])])?;
    Ok(size)
}

macro_rules! operators {
    ($([$($parameters:tt)*] $size:ty;)*) => {$(
        operators!(@one [$($parameters)*] $size, Mul mul multiply Times);
        operators!(@one [$($parameters)*] $size, Div div divide DividedBy);
    )*};
    (@one [$($parameters:tt)*] $size:ty, $operator:ident $method:ident $function:ident $result:ident) => {
        #[diagnostic::do_not_recommend]
        impl<$($parameters)*, R: Dim> $operator<R> for $size where Self: Dim {
            type Output = <Self as Dim>::$result<R>;

            #[track_caller]
            fn $method(self, right: R) -> Self::Output {
                $function(self, right)
            }
        }
    };
}

// `dims!` does the same for each name. `Dim` cannot promise the operators, since a `usize` has Rust's own.
operators! {
    [const N: usize] Fixed<N>;
    [const K: usize, const U: usize] Thousands<K, U>;
    [const M: usize, const K: usize, const U: usize] Millions<M, K, U>;
    [const B: usize, const M: usize, const K: usize, const U: usize] Billions<B, M, K, U>;
    [const T: usize, const B: usize, const M: usize, const K: usize, const U: usize] Trillions<T, B, M, K, U>;
    [A, B] Times<A, B>;
}

#[track_caller]
pub fn multiply<L: Dim, R: Dim>(left: L, right: R) -> L::Times<R> {
    operate(Operation::<_, '*', _>(left, right), PhantomData, PhantomData::<AsComputed>)
}

#[track_caller]
pub fn divide<L: Dim, R: Dim>(left: L, right: R) -> L::DividedBy<R> {
    operate(Operation::<_, '/', _>(left, right), PhantomData, PhantomData::<AsComputed>)
}
