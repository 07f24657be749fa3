//! Caches compiled kernels on disk, between runs of a program.
//!
//! Each file holds a checksum of the key and the image, followed by the image. A file that is damaged, half written or
//! meant for another key is therefore a cache miss. So is any I/O error.

use etcetera::BaseStrategy;
use std::{
    env, fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    path::PathBuf,
};

pub(super) struct CacheFile<K> {
    key: K,
    path: Option<PathBuf>,
}

impl<K: Hash> CacheFile<K> {
    pub(super) fn of(key: K) -> Self {
        Self { path: folder().map(|folder| folder.join(format!("{:016x}", digest(&key)))), key }
    }

    pub(super) fn read(&self) -> Option<Vec<u8>> {
        let contents = fs::read(self.path.as_ref()?).ok()?;
        let (checksum, image) = contents.split_first_chunk()?;
        (*checksum == self.checksum(image)).then(|| image.to_vec())
    }

    pub(super) fn write(&self, image: &[u8]) {
        let Some(path) = &self.path else { return };
        let folder = path.parent().expect("a file is in a folder");
        _ = fs::create_dir_all(folder).and_then(|()| fs::write(path, [&self.checksum(image), image].concat()));
    }

    fn checksum(&self, image: &[u8]) -> [u8; 8] {
        digest((&self.key, image)).to_le_bytes()
    }
}

fn folder() -> Option<PathBuf> {
    let chosen = env::var_os("TENSHAPE_KERNEL_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("tenshape/kernels")))
}

/// The hash may change between Rust versions, which only causes a recompile.
fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
