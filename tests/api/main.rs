//! The library as its users see it, through the facade alone.

mod autograd;
mod creation;
mod fusion;
mod indexing;
mod named_sizes;
mod nn;
mod operations;
mod shape_algebra;
mod training;
