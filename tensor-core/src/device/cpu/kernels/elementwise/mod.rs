//! Elementwise formulas, alone and fused.

pub(crate) mod access;
pub(crate) mod composition;
#[cfg(target_arch = "x86_64")]
mod half_loops;
pub(crate) mod interpreter;
pub(crate) mod loops;
pub(crate) mod map;
