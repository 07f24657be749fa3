//! ndarray and serde. The tests that need Python are in `python-example`.

#[cfg(feature = "ndarray")]
mod arrays;
#[cfg(all(feature = "ndarray", feature = "npy"))]
mod foreign;
mod numpy;
#[cfg(feature = "serde")]
mod serialization;
