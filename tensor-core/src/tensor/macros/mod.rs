//! The public macros. Each passes `$crate` to the one procedural macro, so that users can rename the dependency.

mod create;
mod fuse;
mod shaping;
mod sizes;
