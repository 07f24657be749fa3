//! The shape language: sizes as types, and the rules that ops put on them. Nothing here touches data.
//!
//! Each module uses only those before it, except that [`Dim`] and [`Shape`] name the rules that they promise.
//!
//! | Module | Holds |
//! |---|---|
//! | `number`, `names` | arithmetic on typenum's numbers, and on lists of names |
//! | `fixed`, `size`, `tuple` | the types of sizes and of shapes |
//! | `rule` | how a rule fails with one readable error |
//! | `count`, `formula` | element counts, and computed sizes |
//! | `pair`, `broadcast`, `matmul` | sizes and shapes that meet |
//! | `axis`, `axes`, `form`, `index` | ops on the axes of one shape |
//! | `window`, `nn` | sliding windows, and the ops of neural networks |
//! | `question` | what macros ask |

mod axes;
mod axis;
mod broadcast;
mod count;
mod fixed;
mod form;
mod formula;
mod index;
mod matmul;
mod names;
mod nn;
mod number;
mod pair;
mod question;
mod rule;
mod size;
mod tuple;
mod window;

pub use self::{axes::*, axis::*, broadcast::*, count::*, fixed::*, form::*, formula::*, index::*};
pub use self::{matmul::*, names::Unknown, nn::*, number::Undefined, question::*, rule::*, size::*, tuple::*};
pub use window::Window;
