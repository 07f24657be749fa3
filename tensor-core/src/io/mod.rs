//! Files of tensors.
//!
//! | Format | Feature | Read | Write |
//! |---|---|---|---|
//! | npy | `npy`, a default one | `Tensor::load_npy` | `Tensor::save_npy` |
//! | npz | `npz` | `Archive::open_npz` | `save_npz`, `save_npz_compressed` |
//! | safetensors | `safetensors`, a default one | `Archive::open_safetensors` | `save_safetensors`, `save_safetensors_with` |
//! | PyTorch's `.pt` and `.bin` | `pytorch` | `Archive::open_pytorch`, `Archive::open_pytorch_entry` | |
//! | GGUF | `gguf` | `Gguf::open` | |
//!
//! No header is trusted: a damaged file gives an error that names the file and the cause, before anything large is
//! allocated. A file of another kind, such as an HDF5 file or a Git LFS pointer, is named for what it is.
//! A save writes a temporary file and renames it, so a failure or a kill leaves the old file whole.

#[cfg(any(feature = "npz", feature = "safetensors"))]
mod archive;
#[cfg(any(feature = "npy", feature = "safetensors"))]
mod elements;
#[cfg_attr(not(any(feature = "npy", feature = "safetensors")), allow(dead_code, reason = "GGUF is only mapped"))]
mod file;
#[cfg(feature = "gguf")]
mod gguf;
mod kind;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "npz")]
mod npz;
#[cfg(feature = "pytorch")]
mod pytorch;
#[cfg(feature = "safetensors")]
mod safetensors;
#[cfg(feature = "safetensors")]
mod shards;
#[cfg(any(feature = "gguf", feature = "npz", feature = "safetensors"))]
mod watch;

#[cfg(feature = "safetensors")]
pub use self::safetensors::{save_safetensors, save_safetensors_with};
#[cfg(any(feature = "npz", feature = "safetensors"))]
pub use archive::Archive;
#[cfg(feature = "gguf")]
pub use gguf::{Gguf, GgufValue};
#[doc(hidden)]
pub use kind::FileKind;
#[cfg(feature = "npz")]
pub use npz::{save_npz, save_npz_compressed};
