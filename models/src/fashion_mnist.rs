//! Reads Fashion-MNIST, or other data in its layout: four IDX files, which may be gzipped.

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use networks::classifier::{CLASSES, Dataset};
use std::{fs::File, io::Read, path::Path};
use tenshape::{io::FileKind, prelude::*};

/// Where Debian's `dataset-fashion-mnist` puts the files.
pub const DEBIAN_FOLDER: &str = "/usr/share/datasets/fashion-mnist";

/// What each label stands for.
pub const CLASS_NAMES: [&str; CLASSES] =
    ["T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"];

const HOW_TO_GET_IT: &str = "Install it with `apt install dataset-fashion-mnist`, or give --data a folder with the four \
                             IDX files of https://github.com/zalandoresearch/fashion-mnist";

/// One half of the data.
#[derive(Clone, Copy)]
pub enum Split {
    Train,
    Test,
}

/// Reads and checks the images and labels of one split.
pub fn load(folder: &Path, split: Split, device: Device) -> Result<Dataset> {
    ensure!(folder.is_dir(), "there is no data folder at {}\n{HOW_TO_GET_IT}", folder.display());
    let prefix = match split {
        Split::Train => "train",
        Split::Test => "t10k",
    };
    let pixels = read(folder, &format!("{prefix}-images-idx3-ubyte"))?;
    let labels = read(folder, &format!("{prefix}-labels-idx1-ubyte"))?;
    Dataset::new(pixels, labels, device).with_context(|| format!("cannot use {}/{prefix}-*", folder.display()))
}

fn read<S: Shape>(folder: &Path, name: &str) -> Result<Tensor<S, u8>> {
    let (plain, gzipped) = (folder.join(name), folder.join(format!("{name}.gz")));
    let Some(path) = [&plain, &gzipped].into_iter().find(|path| path.is_file()) else {
        bail!("{} has neither {name} nor {name}.gz\n{HOW_TO_GET_IT}", folder.display());
    };
    let parse = || {
        let file = File::open(path)?;
        // Not by its name, since a browser may unpack a download and keep the suffix.
        let is_gzipped = FileKind::of_file(path) == Some(FileKind::GZIP);
        let tensor = if is_gzipped { parse_idx(MultiGzDecoder::new(file)) } else { parse_idx(file) }?;
        anyhow::Ok(tensor.typed()?)
    };
    parse().map_err(|error| anyhow::anyhow!("cannot read {}: {error:#}\n{HOW_TO_GET_IT}", path.display()))
}

/// An IDX file has two zero bytes, a code for its dtype, its rank, each size as a big-endian `u32`, and the elements.
fn parse_idx(mut file: impl Read) -> Result<DynTensor> {
    let mut head = Vec::new();
    file.by_ref().take(4096).read_to_end(&mut head)?;
    match FileKind::of_bytes(&head) {
        None | Some(FileKind::IDX) => {}
        Some(FileKind::EMPTY) => bail!("it is empty, so it has no whole header"),
        Some(other) => bail!(other.instead_of("an IDX file")),
    }
    let mut file = head.as_slice().chain(file);
    let mut word = || {
        let mut bytes = [0; 4];
        file.read_exact(&mut bytes).map(|()| bytes).context("it has no whole header")
    };
    let [0, 0, 8, rank] = word()? else { bail!("it is not an IDX file of bytes") };
    let sizes: Vec<usize> = (0..rank).map(|_| Ok(u32::from_be_bytes(word()?) as usize)).collect::<Result<_>>()?;

    // The buffer grows with what the file holds, so a false header cannot exhaust memory.
    let claimed = sizes.iter().fold(1, |count: u64, &size| count.saturating_mul(size as u64));
    let mut elements = Vec::new();
    file.take(claimed.saturating_add(1)).read_to_end(&mut elements)?;
    ensure!(elements.len() as u64 == claimed, "its length does not match the shape {sizes:?} in its header");
    Ok(DynTensor::from_vec(elements, &sizes)?)
}
