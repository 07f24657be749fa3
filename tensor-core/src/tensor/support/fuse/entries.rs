//! Each op of the table under its method's name, both as a type for the shape rules and as a constant for the runtime.

#![allow(non_camel_case_types, non_upper_case_globals)]

use super::{Fusable, NamedOp, classes, results};
use crate::{ops::elementwise::table, scalar::table::op_table};
use std::marker::PhantomData;

macro_rules! entries {
    ($($(#[$doc:meta])* $Op:ident: $class:ident -> $output:ident, [$name:ident $(, $other_names:ident)*]
       ($($operand:ident),*) $definition:tt)*) => {$(
        pub struct $name {}

        pub const $name: NamedOp<$name> = NamedOp(Some(&table::$Op), PhantomData);

        #[diagnostic::do_not_recommend]
        impl Fusable<{ [$(stringify!($operand)),*].len() }> for $name {
            type Signature = (classes::$class, results::$output);
        }
    )*};
}

op_table!(entries);
entries!(Where: Element -> Same, [where_cond] (condition, x, other) {});
