//! Every reader names a file of another kind for what it is.

use super::{Scratch, assert_refused, caps::capped, fixture, npz::zip};
use std::{fs, path::Path};
use tenshape::{
    ErrorKind, Result,
    io::Archive,
    nn::{Linear, Module},
    prelude::*,
};

type Reader = fn(&Path) -> Result<()>;

const READERS: [(&str, Reader); 4] = [
    ("an npy file", |path| DynTensor::load_npy(path).map(drop)),
    ("an npz file", |path| Archive::open_npz(path).map(drop)),
    ("a safetensors file", |path| Archive::open_safetensors(path).map(drop)),
    ("a safetensors file", |path| Linear::<dim![1], dim![1]>::default().load_safetensors(path).map(drop)),
];

#[test]
fn every_reader_names_every_other_kind() {
    let read = |name| fs::read(fixture(name)).unwrap();
    let torch = zip(&[("model/data.pkl", b"\x80\x02}q\x00."), ("model/version", b"3\n")]);
    let scripted = zip(&[("model/data/0", &[7; 10_000]), ("model/data.pkl", b"\x80\x02}q\x00.")]);
    let tar = [&[b'a'; 5][..], &[0; 252], b"ustar\0", &[0; 249]].concat();
    let files: [(&[u8], &str); _] = [
        (&read("version1.npy"), "an npy file"),
        (&read("limits.npz"), "an npz file"),
        (&read("every_form.npz"), "an npz file"),
        (&read("every_dtype.safetensors"), "a safetensors file"),
        (&torch, "a PyTorch file"),
        (&torch[..50], "a PyTorch file"),
        (&scripted, "a PyTorch file"),
        (&zip(&[("notes.txt", b"notes")]), "a zip archive"),
        (b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.\x80\x02M\xe9\x03.", "a legacy PyTorch pickle"),
        (b"\x80\x04\x95\x0a\0\0\0\0\0\0\0}\x94\x8c\x01a\x94K\x01s.", "a Python pickle"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:c7c7\nsize 548105171\n", "a Git LFS pointer"),
        (b"{\n  \"metadata\": {},\n  \"weight_map\": {\"w\": \"model-1.safetensors\"}\n}\n", "an index of shards"),
        (br#"{"metadata":{"total_size":4},"weight_map":{"w":"model-1.safetensors"}}"#, "an index of shards"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html>\n<html><body>502 Bad Gateway</body></html>", "an HTML page"),
        (b"<?xml version=\"1.0\"?><Error><Code>AccessDenied</Code></Error>", "an XML page"),
        (br#"{"error": "Repository not found"}"#, "a server's error message"),
        (br#"{"n_layer": 12}"#, "a JSON file"),
        (b"Entry not found", "plain text"),
        (b"GGUF\x03\0\0\0{\0\0\0\0\0\0\0", "a GGUF file"),
        (b"\x89HDF\r\n\x1a\n\0\0\0\0", "an HDF5 file"),
        (b"\x08\x08\x12\x07pytorch\x1a\x052.1.0", "an ONNX model"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03", "a gzip file"),
        (&tar, "a tar archive"),
        (b"\0\0\x08\x01\0\0\0\x02\x01\x02", "an IDX file"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "a PNG image"),
        (b"", "empty"),
    ];
    let scratch = Scratch::new("model.bin");
    for (bytes, kind) in files {
        for (expected, reader) in READERS {
            let outcome = capped(|| reader(scratch.holding(bytes)));
            if kind != expected {
                assert_eq!(outcome.as_ref().unwrap_err().kind(), ErrorKind::Format);
                assert_refused(outcome, &scratch.path, &format!("it is {kind}"));
            }
        }
    }
}

#[test]
fn a_header_length_that_spells_a_signature_is_no_other_kind() {
    let scratch = Scratch::new("x.safetensors");
    // As a pickle and as gzip start.
    for length in [0x0280, 0x08_8b1f] {
        let mut bytes = [&(length as u64).to_le_bytes()[..], b"{}", &vec![b' '; length - 2]].concat();
        assert_eq!(Archive::open_safetensors(scratch.holding(&bytes)).unwrap().names().len(), 0);
        bytes.pop();
        assert_refused(Archive::open_safetensors(scratch.holding(&bytes)), &scratch.path, "truncated");
    }
}
