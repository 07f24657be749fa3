//! The table entries that compute the primitives, which all other formulas are made of.

use super::{TableEntry, table};
use crate::{
    device::Composition,
    scalar::{Primitive, Program},
};

/// The entry that computes `primitive`. It also puts the primitive's `arguments` in that entry's order.
pub(super) fn entry_of(primitive: Primitive, arguments: &mut [usize]) -> &'static TableEntry {
    macro_rules! lookup {
        ($($same:ident)*; $($primitive:ident => $op:ident),*) => {
            match primitive {
                $(Primitive::$same => &table::$same,)*
                $(Primitive::$primitive => &table::$op,)*
            }
        };
    }
    if primitive == Primitive::MulAdd {
        arguments.rotate_right(1);
    }
    lookup! {
        Add Sub Mul Div Neg Abs Floor Ceil Round Trunc DivFloor DivTrunc Remainder Pow Maximum Minimum
        Sqrt Exp Exp2 Expm1 Log Log1p Log2 Sin Cos Tan Tanh Erf Erfc Lgamma Atan2 Hypot Copysign
        BitwiseAnd BitwiseOr BitwiseXor;
        Select => Where, MulAdd => AddScaled, Equals => Eq, Less => Lt, AtMost => Le, IsInfinite => IsInf,
        And => LogicalAnd, Or => LogicalOr, Xor => LogicalXor, Not => LogicalNot,
        ShiftLeft => BitwiseLeftShift, ShiftRight => BitwiseRightShift
    }
}

/// Turns a formula into calls of the loops of its primitives.
pub(super) fn compose(record: fn() -> Program) -> Composition {
    Composition::new(record(), |primitive, arguments| &entry_of(primitive, arguments).formula)
}
