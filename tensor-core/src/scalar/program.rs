//! A formula as data: the list of primitive steps that it takes.
//!
//! The CUDA back end prints it as C++, the CPU runs it where a formula has no loop of its own, and autograd replays it
//! with tensor ops when a gradient must itself be differentiable.

use super::{Bits, BitsFormula, Number, Real, RealFormula};
use std::{
    cell::RefCell,
    mem::{self, ManuallyDrop},
    ops,
};

/// The steps of a formula, each of which may use the values of earlier ones.
pub(crate) struct Program {
    pub(crate) instructions: Vec<Instruction>,
    /// The instruction whose value is the formula's.
    pub(crate) result: usize,
}

#[derive(PartialEq)]
pub(crate) enum Instruction {
    Operand(usize),
    /// Never -0, which `==` would take for 0.
    Constant(f64),
    /// With the positions of the instructions that are its arguments.
    Apply(Primitive, Vec<usize>),
}

thread_local! {
    /// The steps recorded so far. A symbol cannot hold them: it is `Copy`, and `Number::of` makes one from nothing.
    ///
    /// It has no destructor, so that ops can run while a thread drops its other thread-locals. Nothing leaks, since
    /// each recording takes the list away.
    static RECORDED: RefCell<ManuallyDrop<Vec<Instruction>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

impl Program {
    pub(crate) fn record<F: RealFormula<N>, const N: usize>() -> Self {
        Self::finish(F::apply(Symbol::operands()))
    }

    pub(crate) fn record_bits<F: BitsFormula<N>, const N: usize>() -> Self {
        Self::finish(F::apply(Symbol::operands()))
    }

    /// Records a formula that has two results. Returns it with the position of the second.
    pub(crate) fn record_pair<const N: usize>(formula: impl FnOnce([Symbol; N]) -> [Symbol; 2]) -> (Self, usize) {
        let [first, second] = formula(Symbol::operands());
        (Self::finish(first), second.0)
    }

    /// The same formula with no step repeated, for a machine that holds masks as 1 and 0. Its result is an `Apply`, and
    /// it may have steps that nothing reads.
    pub(crate) fn simplified(self) -> Self {
        use {Instruction::*, Primitive::*};
        let (mut kept, mut renamed) = (Vec::new(), Vec::<usize>::new());
        for mut instruction in self.instructions {
            if let Apply(_, arguments) = &mut instruction {
                arguments.iter_mut().for_each(|argument| *argument = renamed[*argument]);
            }
            let mut same = None;
            if let Apply(Select, arguments) = &mut instruction {
                let (mask, yes, no) = (arguments[0], arguments[1], arguments[2]);
                if kept[yes] == Constant(1.0) && kept[no] == Constant(0.0) {
                    same = Some(mask);
                } else if let Apply(Not, negated) = &kept[mask] {
                    *arguments = vec![negated[0], no, yes];
                }
            }
            let same = same.or_else(|| kept.iter().position(|other| *other == instruction));
            renamed.push(same.unwrap_or(kept.len()));
            kept.extend(same.is_none().then_some(instruction));
        }
        let mut result = renamed[self.result];
        if !matches!(kept[result], Apply(..)) {
            kept.push(Apply(Select, vec![result; 3]));
            result = kept.len() - 1;
        }
        Self { instructions: kept, result }
    }

    /// Takes the recorded steps. It is not generic, so it is compiled once and not for every formula.
    #[inline(never)]
    fn finish(Symbol(result): Symbol) -> Self {
        Self { instructions: RECORDED.with_borrow_mut(|recorded| mem::take(&mut **recorded)), result }
    }
}

/// The value of one instruction: a number or a mask.
#[derive(Clone, Copy)]
pub(crate) struct Symbol(usize);

impl Symbol {
    /// Apart from `record`, so that it is not compiled again for every formula.
    #[inline(never)]
    fn operands<const N: usize>() -> [Self; N] {
        std::array::from_fn(|position| Self::push(Instruction::Operand(position)))
    }

    #[inline(never)]
    fn push(instruction: Instruction) -> Self {
        RECORDED.with_borrow_mut(|recorded| {
            recorded.push(instruction);
            Self(recorded.len() - 1)
        })
    }

    #[inline(never)]
    fn apply(primitive: Primitive, arguments: &[Self]) -> Self {
        Self::push(Instruction::Apply(primitive, arguments.iter().map(|symbol| symbol.0).collect()))
    }
}

macro_rules! primitives {
    ($(impl $trait:path { $([$($extra:item)*])? $($Variant:ident $method:ident($($argument:ident),*))* })*) => {
        /// A method of [`Number`], [`Bits`] or [`Real`] that every device computes directly.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Primitive {
            Select,
            $($($Variant,)*)*
        }

        #[cfg(feature = "cuda")]
        impl Primitive {
            /// The name of its method.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    Self::Select => "select",
                    $($(Self::$Variant => stringify!($method),)*)*
                }
            }
        }

        $(impl $trait for Symbol {
            $($($extra)*)?
            $(fn $method(self $(, $argument: Self)*) -> Self {
                Self::apply(Primitive::$Variant, &[self $(, $argument)*])
            })*
        })*
    };
}

primitives! {
    impl ops::Add { [type Output = Self;] Add add(other) }
    impl ops::Sub { [type Output = Self;] Sub sub(other) }
    impl ops::Mul { [type Output = Self;] Mul mul(other) }
    impl ops::Div { [type Output = Self;] Div div(other) }
    impl ops::Neg { [type Output = Self;] Neg neg() }
    impl ops::BitAnd { [type Output = Self;] And bitand(other) }
    impl ops::BitOr { [type Output = Self;] Or bitor(other) }
    impl ops::BitXor { [type Output = Self;] Xor bitxor(other) }
    impl ops::Not { [type Output = Self;] Not not() }
    impl Number {
        [
            type Mask = Self;
            fn of(constant: f64) -> Self { Self::push(Instruction::Constant(constant)) }
            fn select(mask: Self, yes: Self, no: Self) -> Self { Self::apply(Primitive::Select, &[mask, yes, no]) }
        ]
        Equals equals(other) Less less(other) AtMost at_most(other) IsInfinite is_infinite()
        MulAdd mul_add(factor, term) Abs abs() Floor floor() Ceil ceil() Round round() Trunc trunc()
        DivFloor div_floor(divisor) DivTrunc div_trunc(divisor) Remainder remainder(divisor) Pow pow(exponent)
        Maximum maximum(other) Minimum minimum(other)
    }
    impl Bits {
        BitwiseAnd bitwise_and(other) BitwiseOr bitwise_or(other) BitwiseXor bitwise_xor(other)
        ShiftLeft shift_left(count) ShiftRight shift_right(count)
    }
    impl Real {
        Sqrt sqrt() Exp exp() Exp2 exp2() Expm1 expm1() Log log() Log1p log1p() Log2 log2()
        Sin sin() Cos cos() Tan tan() Tanh tanh() Erf erf() Erfc erfc() Lgamma lgamma()
        Atan2 atan2(other) Hypot hypot(other) Copysign copysign(sign)
    }
}
