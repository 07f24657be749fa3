//! Sizes as types, and the shape rules of the ops. Nothing here touches data.
//!
//! Each module uses only those listed before it, except that [`Dim`], [`Shape`] and [`EndsWith`] have some rules as
//! supertraits, and some rules use [`WithLast`]. The first three rows need one another, since a size has a number
//! and a number spells a size.
//!
//! | Module | Holds |
//! |---|---|
//! | `number`, `names` | arithmetic on typenum's numbers, and on lists of names |
//! | `fixed`, `size`, `tuple` | the types of sizes and of shapes |
//! | `spelling`, `arithmetic`, `message` | the size for a number, `+ - * /` on sizes, and errors at build time |
//! | `rule`, `missing_axis` | how a rule fails with one readable error |
//! | `count`, `size_expr`, `symbolic` | element counts, and the sizes that macros compute, in concrete and generic code |
//! | `pair`, `broadcast`, `matmul` | rules on two sizes or two shapes |
//! | `axis`, `axes`, `named_axis`, `form`, `index`, `last_axis`, `subscript` | ops on the axes of one shape |
//! | `products`, `vectors` | the other products, and ops that treat a vector apart |
//! | `linalg` | factors and solutions |
//! | `window`, `transposed_window`, `generic_window` | sliding windows |
//! | `nn`, `spatial`, `fold`, `ctc`, `vision` | the ops of neural networks |
//! | `fft`, `stft` | Fourier transforms |
//! | `for_macros` | rules that only the macros use |

mod arithmetic;
mod axes;
mod axis;
mod broadcast;
mod count;
mod ctc;
#[cfg(feature = "fft")]
mod fft;
mod fixed;
mod fold;
mod for_macros;
mod form;
mod generic_window;
mod index;
mod last_axis;
#[cfg(feature = "linalg")]
mod linalg;
mod matmul;
mod message;
mod missing_axis;
mod named_axis;
mod names;
mod nn;
mod number;
mod pair;
mod products;
mod rule;
mod size;
mod size_expr;
mod spatial;
mod spelling;
#[cfg(feature = "fft")]
mod stft;
mod subscript;
mod symbolic;
mod transposed_window;
mod tuple;
mod vectors;
mod vision;
mod window;

pub use self::{arithmetic::*, message::Message, named_axis::*, symbolic::*, window::Window};
pub use self::{axes::*, axis::*, broadcast::*, count::*, fixed::*, form::*, index::*, size_expr::*};
pub use self::{fold::*, generic_window::Generic, spatial::*, transposed_window::TransposedWindow};
pub use self::{for_macros::*, matmul::*, nn::*, number::Undefined, rule::*, size::*, tuple::*};
pub use self::{products::*, vectors::*};
#[cfg(feature = "linalg")]
pub use linalg::{LeastSquares, MatrixShape, Solve, SolveLeft, SolveRight, SquareMatrices};
pub use names::{Names, Unknown};
pub(crate) use tuple::list;
pub use vision::{AffineGrid, Instances, Resize, SampleAt, ScaleFactor, ShufflePixels, UnshufflePixels};
pub use {ctc::Transcribe, last_axis::*, missing_axis::*, subscript::*};
#[cfg(feature = "fft")]
pub use {fft::*, stft::*};
