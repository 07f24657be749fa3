//! Keeps the methods of public traits private.

/// An argument that users can neither name nor make. Without it, a bound on a sealed trait would let them call
/// its hidden methods.
pub struct Seal;
