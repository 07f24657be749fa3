//! Collections and pointers as parts of a model.

use std::{collections::BTreeMap, fmt::Display, marker::PhantomData};

use super::{
    Module,
    part::{Item, ItemMut, Part, Walker},
};

/// Implements `Part` for a type whose `$parts` and `$parts_mut` iterate over names and parts.
macro_rules! collections {
    ($([$($parameters:tt)*] $collection:ty, |$it:ident| $parts:expr, $parts_mut:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($parameters)*> Part for $collection {
            fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
                let $it = self;
                for (name, part) in $parts {
                    walker.within(name, |walker| P::walk(part, walker));
                }
            }

            fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
                let $it = self;
                for (name, part) in $parts_mut {
                    walker.within(name, |walker| P::walk_mut(part, walker));
                }
            }
        }
    )*};
}

collections! {
    [P: Part] [P], |parts| parts.iter().enumerate(), parts.iter_mut().enumerate();
    [P: Part] Vec<P>, |parts| parts.iter().enumerate(), parts.iter_mut().enumerate();
    [P: Part, const N: usize] [P; N], |parts| parts.iter().enumerate(), parts.iter_mut().enumerate();
    [K: Display, P: Part] BTreeMap<K, P>, |parts| parts, parts;
    [P: Part] Option<P>, |part| part.iter().map(unnamed), part.iter_mut().map(unnamed);
    [P: Part + ?Sized] Box<P>, |part| [unnamed(&**part)], [unnamed(&mut **part)];
    [P: Part + ?Sized] &mut P, |part| [unnamed(&**part)], [unnamed(&mut **part)];
}

#[diagnostic::do_not_recommend]
impl<P: Part + ?Sized> Part for &P {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        P::walk(self, walker);
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        walker.found_shared();
    }
}

fn unnamed<P>(part: P) -> (&'static str, P) {
    ("", part)
}

impl<P: Part> Module for [P] {}
impl<P: Part> Module for Vec<P> {}
impl<P: Part, const N: usize> Module for [P; N] {}
impl<K: Display, P: Part> Module for BTreeMap<K, P> {}
impl<P: Part> Module for Option<P> {}
impl<M: Module + ?Sized> Module for Box<M> {}
impl Module for dyn Part + '_ {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized> Part for PhantomData<T> {
    fn walk<'a>(&'a self, _: &mut Walker<'_, Item<'a>>) {}

    fn walk_mut<'a>(&'a mut self, _: &mut Walker<'_, ItemMut<'a>>) {}
}

/// Implements both traits for tuples of each length, adding one element at a time to those in brackets.
macro_rules! tuples {
    ([$($part:ident $position:tt)*]) => {};
    ([$($part:ident $position:tt)*] $next:ident $at:tt $($rest:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($part: Part,)* $next: Part> Part for ($($part,)* $next,) {
            fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
                $(walker.within($position, |walker| self.$position.walk(walker));)*
                walker.within($at, |walker| self.$at.walk(walker));
            }

            fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
                $(walker.within($position, |walker| self.$position.walk_mut(walker));)*
                walker.within($at, |walker| self.$at.walk_mut(walker));
            }
        }

        impl<$($part: Part,)* $next: Part> Module for ($($part,)* $next,) {}

        tuples!([$($part $position)* $next $at] $($rest)*);
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
