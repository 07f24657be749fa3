//! Expands the op table into a [`TableEntry`] and `DynTensor` methods for each entry.

use crate::{
    dyn_tensor::DynTensor,
    error::Result,
    ops::{Arg, DynOperand},
    scalar::table::op_table,
};

/// Makes a `Formula` of `$body`, over the named operands, for the dtypes of `$class`. The first brackets hold its mark, if
/// it has one. The call in the second adds extra loops to a marked formula, unless that has a quick form.
macro_rules! formula {
    (Float, $($rest:tt)*) => { formula!(@ RealFormula, Real, of_reals, false, $($rest)*) };
    (FloatOrComplex, $($rest:tt)*) => { formula!(Float, $($rest)*) };
    (Integer, $($rest:tt)*) => { formula!(Bitwise, $($rest)*) };
    (Bitwise, [compiled] $extra:tt $($rest:tt)*) => { formula!(@ BitsFormula, Bits, of_bits, true, [compiled] [] $($rest)*) };
    ($class:ident, $($rest:tt)*) => { formula!(@ NumberFormula, Number, of_numbers, true, $($rest)*) };
    (@ $Formula:ident, $Maths:ident, $compile:ident, $takes_integers:literal, [] $extra:tt $operands:tt $body:expr) => {{
        formula!(struct Body: $Formula, $Maths, $operands $body);
        impl Composed for Body {
            fn composition() -> &'static Composition {
                static COMPOSITION: PerProcess<Composition> = PerProcess::new();
                COMPOSITION.get(|_| compose(Program::record::<Self, _>))
            }
        }
        Formula::composed::<Body, _>($takes_integers)
    }};
    (@ $Formula:ident, $Maths:ident, $compile:ident, $_:literal, [$mark:ident] [$($extra:ident $arguments:tt)?] $operands:tt $body:expr) => {{
        formula!(struct Body: $Formula, $Maths, $operands $body);
        Formula::$compile::<Body, _>(is_hot!($mark))$(.$extra::<Body, _> $arguments)?
    }};
    (@ $Formula:ident, $Maths:ident, $compile:ident, $_:literal, [$mark:ident] $extra:tt $operands:tt $quick:expr => $body:expr) => {{
        formula!(struct Quick: $Formula, $Maths, $operands $quick);
        formula!(struct Body: $Formula, $Maths, $operands $body);
        Formula::$compile::<Body, _>(is_hot!($mark)).with_shortcut::<Quick, Body, _>()
    }};
    (struct $Name:ident: $Formula:ident, $Maths:ident, ($($operand:ident),*) $body:expr) => {
        struct $Name;
        impl $Formula<{ [$(stringify!($operand)),*].len() }> for $Name {
            #[inline(always)]
            fn apply<V: $Maths>([$($operand),*]: [V; [$(stringify!($operand)),*].len()]) -> V {
                $body
            }
        }
    };
}

/// Collects the gradients of an entry, and then its rule.
macro_rules! gradients {
    ([$($done:expr,)*] $operand:ident: pass; $($rest:tt)*) => { gradients!([$($done,)* Gradient::Pass,] $($rest)*) };
    ([$($done:expr,)*] $operand:ident: $(#[$mark:ident])? |$($read:ident),*| $body:expr; $($rest:tt)*) => {
        gradients!(
            [$($done,)* Gradient::Formula { reads: &[$(Value::$read as usize),*], formula: &formula!(Float, [$($mark)?] [] ($($read),*) $body) },]
            $($rest)*
        )
    };
    ([$($done:expr,)*] #[refine($rule:ident)]) => { (&[$($done),*], Some(rules::$rule)) };
    ([$($done:expr,)*]) => { (&[$($done),*], None) };
}

macro_rules! is_hot {
    (hot) => {
        true
    };
    (compiled) => {
        false
    };
}

macro_rules! yields_bool {
    (Bool) => {
        true
    };
    ($output:ident) => {
        false
    };
}

macro_rules! yields_real {
    (Real) => {
        true
    };
    ($output:ident) => {
        false
    };
}

macro_rules! define_ops {
    ($($(#[$doc:meta])* $Op:ident: $class:ident -> $output:ident, [$name:ident $(, $other_names:ident)*]
       $operands:tt $definition:tt)*) => {
        $(define_op!($Op: $class -> $output, $name $operands $definition);)*
    };
}

macro_rules! define_op {
    ($Op:ident: $class:ident -> $output:ident, $name:ident $operands:tt { #[$mark:ident] $($definition:tt)* }) => {
        define_op!($Op: $class -> $output, $name $operands $mark { $($definition)* });
    };
    ($Op:ident: $class:ident -> $output:ident, $name:ident ($($operand:ident),*) $($mark:ident)?
     { $body:expr $(=> $exact:expr)?; $($gradients:tt)* }) => {
        pub(crate) static $Op: TableEntry = {
            /// What a gradient can read, numbered as `Gradient::Formula` expects.
            #[allow(non_camel_case_types, dead_code)]
            enum Value { g, out, $($operand),* }
            const REST: (&[Gradient], Option<rules::Refinement>) = gradients!([] $($gradients)*);
            TableEntry {
                name: stringify!($name),
                grad_fn: concat!(stringify!($Op), "Backward0"),
                class: Class::$class,
                yields_bool: yields_bool!($output),
                yields_real: yields_real!($output),
                arity: [$(stringify!($operand)),*].len(),
                formula: formula!($class, [$($mark)?] [with_extra_loops(yields_bool!($output))] ($($operand),*) $body $(=> $exact)?),
                gradients: REST.0,
                refine: REST.1,
            }
        };
    };
}

/// A [`TableEntry`](super::TableEntry) for each entry, under the entry's name.
#[allow(non_upper_case_globals)]
pub(crate) mod table {
    use super::super::{Gradient, TableEntry, primitives::compose, rules};
    use crate::{
        device::{Composed, Composition, Formula},
        dtype::Class,
        per_process::PerProcess,
        scalar::{Bits, BitsFormula, Number, NumberFormula, Program, Real, RealFormula, table},
    };

    table::op_table!(define_ops);
    table::variants::entries!(define_ops);
}

macro_rules! define_methods {
    ($($(#[$doc:meta])* $Op:ident: $class:ident -> $output:ident, [$($names:ident),*] ($x:ident $(, $operand:ident)*) $definition:tt)*) => {
        impl DynTensor {
            $(define_methods!($Op, [$($names),*], ($($operand),*));)*
        }
    };
    ($Op:ident, [$name:ident], ($($operand:ident),*)) => {
        #[doc = concat!("As [`Tensor::", stringify!($name), "`](crate::Tensor::", stringify!($name), ").")]
        #[inline]
        pub fn $name(&self $(, mut $operand: impl DynOperand)*) -> Result<Self> {
            table::$Op.apply(&mut [Arg::Borrowed(self) $(, $operand.arg())*])
        }
    };
    ($Op:ident, [$name:ident, $in_place:ident], ($($operand:ident),*)) => {
        define_methods!($Op, [$name], ($($operand),*));

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") in place. After an error, the tensor is unchanged.")]
        #[inline]
        #[track_caller]
        pub fn $in_place(&mut self $(, mut $operand: impl DynOperand)*) -> Result<&mut Self> {
            self.in_place(|x| table::$Op.apply_in_place(stringify!($in_place), &mut [Arg::Donated(x) $(, $operand.arg())*]))
        }
    };
    ($Op:ident, [$name:ident, $in_place:ident, $into:ident], ($($operand:ident),*)) => {
        define_methods!($Op, [$name, $in_place], ($($operand),*));

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") into `out`, which has the result's shape and dtype.")]
        #[inline]
        #[track_caller]
        pub fn $into(&self $(, mut $operand: impl DynOperand)*, out: &mut Self) -> Result<()> {
            let args = &mut [Arg::Borrowed(self) $(, $operand.arg())*];
            out.in_place(|out| table::$Op.apply_into(stringify!($into), args, out)).map(drop)
        }
    };
}
op_table!(define_methods);
