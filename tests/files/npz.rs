//! Which members of a zip archive are arrays, and what they are called.

use super::{Scratch, assert_refused, npy::with_shape};
use tenshape::{
    Result,
    io::{self, Archive},
    prelude::*,
};

/// A zip archive with no compression.
pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, contents) in members {
        archive.start_file(name, options).unwrap();
        std::io::Write::write_all(&mut archive, contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_member_is_an_array_whatever_its_suffix() -> Result<()> {
    let scratch = Scratch::new("x.npz");
    let members = [("a.npy", "a"), ("b", "b"), ("c.NPY", "c.NPY"), ("d/e.bin", "d/e.bin"), ("b.npy", "b.npy")];
    let arrays = [0, 1, 2, 3, 4].map(|value| with_shape("()", &[value]));
    let bytes = zip(&Vec::from_iter(members.iter().zip(&arrays).map(|((member, _), array)| (*member, &array[..]))));
    let tensors = Archive::open_npz(scratch.holding(&bytes))?.load_all()?;
    assert_eq!(tensors.len(), members.len());
    for ((_, name), value) in members.into_iter().zip(0_u8..) {
        assert_eq!(tensors[name], DynTensor::scalar(value));
    }
    assert!(Archive::open_npz(scratch.holding(&zip(&[("b", &arrays[0])])))?.names().eq(["b"]));
    Ok(())
}

#[test]
fn a_member_that_is_no_array_is_named_when_it_is_asked_for() -> Result<()> {
    let scratch = Scratch::new("x.npz");
    let bytes = zip(&[("notes/", b""), ("notes/run.json", br#"{"seed": 1}"#), ("a.npy", &with_shape("()", &[7]))]);
    let archive = Archive::open_npz(scratch.holding(&bytes))?;
    assert!(archive.load_all()?.keys().eq(["a"]));
    assert_refused(archive.load_dyn("notes/run.json"), &scratch.path, "it is a JSON file, not an array");

    let archive = Archive::open_npz(scratch.holding(&zip(&[("a.npy", b"<html>")])))?;
    assert_refused(archive.load_all(), &scratch.path, r#""a": it is not an npy file"#);
    Ok(())
}

#[test]
fn names_that_end_in_the_suffix_come_back() -> Result<()> {
    let scratch = Scratch::new("x.npz");
    let (x, names) = (ones![1].into_dyn(), ["a", "a.npy"]);
    io::save_npz(&scratch.path, names.map(|name| (name, &x)))?;
    assert!(Archive::open_npz(&scratch.path)?.names().eq(names));
    Ok(())
}
