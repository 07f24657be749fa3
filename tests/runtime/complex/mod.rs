//! Complex tensors. Their values and gradients are compared with PyTorch's in `conformance`.

mod edges;
mod every_op;
mod typed;
