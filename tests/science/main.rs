//! Complex numbers, linear algebra, Fourier transforms and function transforms.

mod func;
mod linalg;
