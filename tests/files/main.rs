//! npy, npz and safetensors. Real NumPy wrote the fixtures, through `scripts/make_file_fixtures.py`.
#![cfg(feature = "npy")]

#[cfg(all(feature = "npz", feature = "safetensors"))]
mod archives;
#[cfg(all(feature = "npz", feature = "safetensors"))]
mod caps;
#[cfg(all(feature = "npz", feature = "safetensors"))]
mod complex;
#[cfg(all(feature = "npz", feature = "safetensors"))]
mod kinds;
mod limits;
mod npy;
#[cfg(all(feature = "npz", feature = "safetensors"))]
mod npz;
#[cfg(all(feature = "npz", feature = "pytorch"))]
mod pytorch;
mod saving;
#[cfg(feature = "safetensors")]
mod shards;

use std::path::{Path, PathBuf};
use tenshape::prelude::*;

const DTYPES: [DType; 8] =
    [DType::F32, DType::F64, DType::F16, DType::I64, DType::I32, DType::U8, DType::Bool, DType::BF16];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/fixtures").join(name)
}

/// What most fixtures hold.
fn counting(dtype: DType) -> DynTensor {
    view!(arange!(0, 24), 2, 3, 4).as_dyn().to_dtype(dtype).unwrap()
}

/// Tensors of every kind of layout.
fn layouts(dtype: DType) -> Vec<DynTensor> {
    let x = counting(dtype);
    let views = [
        x.permute(&[2, 0, 1]),
        x.flip(&[0, 2]),
        x.narrow(2, 1, 2),
        x.narrow(1, 0, 0),
        x.select(0, 1),
        x.narrow(1, 2, 1).and_then(|x| x.expand(&[2, 2, 5, 4])),
        x.flatten(0, -1).and_then(|x| x.select(0, 7)),
    ];
    views.into_iter().map(Result::unwrap).chain([x]).collect()
}

/// A file in a folder of its own, which goes when this does.
struct Scratch {
    path: PathBuf,
    folder: tempfile::TempDir,
}

impl Scratch {
    fn new(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join(name), folder }
    }

    fn holding(&self, bytes: &[u8]) -> &Path {
        std::fs::write(&self.path, bytes).unwrap();
        &self.path
    }

    fn file_count(&self) -> usize {
        self.folder.path().read_dir().unwrap().count()
    }
}

/// Checks that `outcome` is an error of one line, which names the file and has `cause` in it.
#[track_caller]
fn assert_refused<T>(outcome: tenshape::Result<T>, path: &Path, cause: &str) {
    let Err(error) = outcome else { panic!("expected an error with {cause:?}") };
    let message = error.to_string();
    let named = message.split_once(path.to_str().unwrap());
    assert!(named.is_some_and(|(_, rest)| rest.contains(cause)) && !message.contains('\n'), "{message}");
}
