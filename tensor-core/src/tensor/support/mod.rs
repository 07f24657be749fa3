//! What the macros expand to. None of it is public API.

#![allow(missing_docs)]

mod arithmetic;
mod create;
pub mod fuse;
mod join;
mod literal;
mod named_axis;
mod probe;
mod range;
mod requirements;
mod rules;
mod shaping;
mod sizes;
mod slice;
mod subscript;

pub use std::marker::PhantomData;

pub use tenshape_macros::expand as expand_macro;
pub use typenum::{B0, B1, UInt, UTerm};

pub use self::named_axis::*;
pub use self::{
    arithmetic::*, create::*, join::*, literal::*, probe::*, range::*, requirements::*, rules::*, shaping::*, sizes::*,
    slice::*, subscript::*,
};
pub use crate::{
    Index, Subscript,
    shape::{Arranging, Covering, IsArrayLength, Picked},
    shape::{
        Axis, Billions, Both, Broadcastable, BroadcastsTo, CeilRatio, Concat, Constant, Difference, Digits, Dim,
        Divides, EqualShapes, Equality, Fixed, Inferred, IsDefined, KeepSourceSizes, Keepdim, Matches, Merged,
        Millions, Minimum, Name, Operation, Parts, RankAtLeast, RankIs, Ratio, Reducing, SaturatingDifference, Sum,
        Thousands, Trillions, Undefined, Whole, group, groups,
    },
};
