//! The untyped runtime: properties of every op, gradients, accuracy, limits, and faults that other libraries shipped.

mod accuracy;
mod advice;
mod autograd;
mod comparing;
mod copies;
mod faults;
mod fusion;
mod gradients;
mod layers;
mod limits;
mod paths;
mod printing;
mod properties;
mod random;
mod sampling;
mod spoiled_cases;
mod support;
mod table;
