//! What the macros expand to. None of it is public API.

#![allow(missing_docs)]

mod create;
mod join;
mod rules;
mod shaping;
mod sizes;
mod slice;

pub use std::marker::{PhantomData, Sized};

pub use tenshape_macros::expand as expand_macro;
pub use typenum::{B0, B1, UInt, UTerm};

pub use self::{create::*, join::*, rules::*, shaping::*, sizes::*, slice::*};
pub use crate::{
    Index,
    shape::{
        Ask, Axis, Billions, Both, Concat, Constant, Decide, Difference, Digits, Divides, Equality, Expands, Fixed,
        Holds, Inferred, Keepdim, Least, Matches, Millions, Name, ProductOf, RankIs, RankReaches, Ratio, Reducing,
        Retained, Same, Steps, Sum, Surplus, Thousands, Together, Trillions, Undefined, group, groups,
    },
};
