//! Each entry of the op table under the name of its method: a type for the rules, and a constant for the runtime.

#![allow(non_camel_case_types, non_upper_case_globals)]

use super::{Entry, Fusable, classes, results};
use crate::{ops::elementwise::table, scalar::table::op_table};
use std::marker::PhantomData;

macro_rules! entries {
    ($($(#[$doc:meta])* $Op:ident: $class:ident -> $output:ident, [$name:ident $(, $other_names:ident)*]
       ($($operand:ident),*) $definition:tt)*) => {$(
        pub struct $name {}

        pub const $name: Entry<$name> = Entry(Some(&table::$Op), PhantomData);

        #[diagnostic::do_not_recommend]
        impl Fusable<{ [$(stringify!($operand)),*].len() }> for $name {
            type Signature = (classes::$class, results::$output);
        }
    )*};
}

op_table!(entries);
entries!(Where: Element -> Same, [where_cond] (condition, x, other) {});
