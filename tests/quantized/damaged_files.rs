//! A cut or lying GGUF file is a quick, clear error, within a cap on memory.

use crate::{assert_fails, caps::capped, files::open, writer::GgufWriter};
use tenshape::{ErrorKind, Generator, Result, io::Gguf, prelude::*};

/// Its last tensor needs no padding, so every byte that is cut off is missed.
fn valid() -> Vec<u8> {
    let writer = GgufWriter::new().value("name", "tiny").value("general.alignment", 32_u32).value("flag", true);
    let writer = writer.value("tokens", &["a", "bc"][..]).value("scores", &[0.5_f32, 1.0][..]);
    writer
        .tensor("q4", &[2, 32], 2, &[1; 36])
        .tensor("q6", &[1, 256], 14, &[2; 210])
        .floats("norm", &[8], &[1.0; 8])
        .to_bytes()
}

/// `valid`, with `new` written at so many bytes after the end of `marker`.
fn patched(marker: &str, offset: usize, new: &[u8]) -> Vec<u8> {
    let mut bytes = valid();
    let start = bytes.windows(marker.len()).position(|window| window == marker.as_bytes()).unwrap();
    bytes[start + marker.len() + offset..][..new.len()].copy_from_slice(new);
    bytes
}

/// Reads all that the file has. Values may be of any type, but every tensor must load.
fn read_all(file: &Gguf) -> Result<()> {
    for key in file.keys() {
        _ = (file.get::<f64>(key), file.get::<bool>(key), file.get::<&str>(key));
        _ = (file.get::<Vec<f32>>(key), file.get::<Vec<&str>>(key));
    }
    file.names().try_for_each(|name| file.load_dyn(name).map(drop))
}

#[test]
fn every_cut_is_noticed() {
    let bytes = valid();
    read_all(&open(&bytes).unwrap()).unwrap();
    for length in 4..bytes.len() {
        assert_fails(capped(|| open(&bytes[..length])), "it is truncated");
    }
}

#[test]
fn each_lie_is_named() {
    let (huge, small) = ((1_u64 << 60).to_le_bytes(), |number: u32| number.to_le_bytes());
    for (bytes, cause) in [
        (patched("GGUF", 0, &small(1)), "GGUF version 1 is not supported"),
        (patched("GGUF", 0, &small(4)), "GGUF version 4 is not supported"),
        (patched("GGUF", 0, &3_u32.to_be_bytes()), "it is big-endian"),
        (patched("GGUF", 4, &huge), "tensors, above the limit"),
        (patched("GGUF", 12, &huge), "keys, above the limit"),
        (patched("GGUF", 20, &huge), "a name of 1152921504606846976 bytes"),
        (patched("name", 0, &small(13)), "key \"name\": it is damaged: no value has the type 13"),
        (patched("name", 4, &huge), "key \"name\": it is truncated or damaged"),
        (patched("tokens", 4, &small(9)), "arrays of arrays"),
        (patched("tokens", 8, &huge), "key \"tokens\": it is truncated or damaged"),
        (patched("alignment", 4, &small(0)), "the alignment 0 is no power of 2"),
        (patched("q4", 0, &small(5)), "tensor \"q4\": it is damaged: it claims 5 dims"),
        (patched("q4", 4, &small(33)), "a row of 33 is not a whole number of Q4_0 blocks"),
        (patched("q4", 12, &huge), "overflows"),
        (patched("q4", 12, &small(1)), "tensor \"q6\" is at offset 64, not 32"),
        (patched("q4", 12, &small(1 << 30)), "it is truncated: tensor \"q4\" ends at byte"),
        (patched("q4", 20, &small(20)), "tensor \"q4\": the format IQ4_NL is not supported, only F32, "),
        (patched("q4", 20, &small(99)), "the format number 99 is not supported"),
        (patched("q6", 24, &small(0)), "tensor \"q6\" is at offset 0, not 64"),
        ([valid(), vec![0; 5]].concat(), "it has 5 more bytes than its header describes"),
        (GgufWriter::new().value("a", 1_u8).value("a", 2_u8).to_bytes(), "it has the key \"a\" twice"),
        (GgufWriter::new().floats("a", &[], &[1.0]).floats("a", &[], &[2.0]).to_bytes(), "two tensors are named \"a\""),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "it is a Git LFS pointer, not a GGUF file"),
        (Vec::new(), "it is empty"),
    ] {
        assert_fails(capped(|| open(&bytes)), cause);
    }
}

#[test]
fn a_large_file_cannot_claim_a_larger_header_than_the_limit() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, patched("name", 4, &(100_u64 << 20).to_le_bytes())).unwrap();
    file.as_file().set_len(200 << 20).unwrap();
    assert_fails(capped(|| Gguf::open(&file)), "the header is above the limit");
}

#[test]
fn mutations_give_an_error_or_a_file_that_can_be_read() {
    const TRIALS: usize = 3000;
    const EDGES: [u64; 8] = [0, 1, 255, 1 << 16, 1 << 31, u32::MAX as u64, 1 << 63, u64::MAX];
    let trials = TRIALS;
    let draws: Tensor<(usize, dim![8]), i64> = Generator::new(0).scope(|| randint!(0, 1 << 30, [trials, 8]));
    let (mut refused, valid) = (0, valid());
    for draws in draws.to_vec().chunks(8) {
        let mut bytes = valid.clone();
        for draws in draws.chunks(4).take(1 + draws[7] as usize % 2) {
            let [place, kind, value] =
                [draws[0] as usize % (bytes.len() - 8), draws[1] as usize % 5, draws[2] as usize];
            match kind {
                0 => bytes[place] ^= 1 << (value % 8),
                1 => bytes[place] = value as u8,
                2 => bytes[place..][..8].copy_from_slice(&EDGES[value % 8].to_le_bytes()),
                3 => bytes.insert(place, value as u8),
                _ => _ = bytes.remove(place),
            }
        }
        capped(|| match open(&bytes) {
            Ok(file) => read_all(&file).unwrap(),
            Err(error) => {
                let is_unsupported = error.to_string().contains("not supported");
                assert_eq!(error.kind(), if is_unsupported { ErrorKind::Unsupported } else { ErrorKind::Format });
                assert!(error.to_string().lines().count() == 1, "{error}");
                refused += 1;
            }
        });
    }
    assert!((TRIALS / 2..TRIALS * 9 / 10).contains(&refused), "{refused} were refused");
}
