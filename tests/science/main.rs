//! Complex numbers, linear algebra, Fourier transforms and function transforms.

#[expect(clippy::type_complexity, reason = "it spells out the shapes of factors")]
mod api;
mod fft;
mod func;
mod linalg;
