//! The public macros. Each hands `$crate` to the one procedural macro, so users may rename their dependency.

mod create;
mod fuse;
mod shaping;
mod sizes;
