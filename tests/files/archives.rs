use super::{DTYPES, Scratch, assert_refused, caps::capped, counting, fixture, layouts, limits::survives_damage};
use std::{collections::BTreeMap, fs, path::Path};
use tenshape::{
    Result,
    io::{self, Archive},
    prelude::*,
};

type Entry = (String, DynTensor);
type Tensors = BTreeMap<String, DynTensor>;

struct Format {
    save: fn(&Path, &[Entry]) -> Result<()>,
    open: fn(&Path) -> Result<Archive>,
    has_bf16: bool,
}

const NPZ: Format = Format {
    save: |path, all| io::save_npz(path, all.to_vec()),
    open: |path| Archive::open_npz(path),
    has_bf16: false,
};
const COMPRESSED: Format = Format { save: |path, all| io::save_npz_compressed(path, all.to_vec()), ..NPZ };
const SAFETENSORS: Format = Format {
    save: |path, all| io::save_safetensors(path, all.to_vec()),
    open: |path| Archive::open_safetensors(path),
    has_bf16: true,
};
const FORMATS: [Format; 3] = [NPZ, COMPRESSED, SAFETENSORS];

impl Format {
    fn load_all(&self, path: &Path) -> Result<Tensors> {
        (self.open)(path)?.load_all()
    }

    /// A file that holds `tensor` as `x`.
    fn bytes_of(&self, tensor: impl Into<DynTensor>) -> Vec<u8> {
        let scratch = Scratch::new("x");
        (self.save)(&scratch.path, &[("x".into(), tensor.into())]).unwrap();
        fs::read(&scratch.path).unwrap()
    }
}

fn safetensors_file(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn reads_every_dtype_order_and_byte_order() -> Result<()> {
    let safetensors = Archive::open_safetensors(fixture("every_dtype.safetensors"))?;
    assert_eq!(safetensors.metadata()["format"], "np");
    let (npz, safetensors) = (NPZ.load_all(&fixture("every_form.npz"))?, safetensors.load_all()?);
    assert_eq!((npz.len(), safetensors.len()), (48, 12));
    for (name, tensor) in npz.into_iter().chain(safetensors) {
        let dtype = match &name[..2] {
            "f2" => DType::F16,
            "f4" => DType::F32,
            "f8" => DType::F64,
            "i1" | "i2" | "u2" | "i4" => DType::I32,
            "u4" | "u8" | "i8" => DType::I64,
            "u1" => DType::U8,
            _ => DType::Bool,
        };
        assert_eq!(tensor, counting(dtype), "{name}");
    }
    Ok(())
}

#[test]
fn widening_keeps_the_extreme_values() -> Result<()> {
    let archive = Archive::open_npz(fixture("limits.npz"))?;
    for (name, limits) in [("i1", [-128, 127]), ("i2", [-32768, 32767]), ("u2", [0, 65535]), ("u4", [0, 4294967295])] {
        assert_eq!(archive.load::<shape![2], i64>(name)?.to_vec(), limits);
        assert_eq!(archive.load_dyn(name)?.to_dtype(DType::I64)?.to_vec::<i64>()?, limits);
    }
    Ok(())
}

#[test]
fn every_dtype_and_layout_comes_back() -> Result<()> {
    let scratch = Scratch::new("naïve café");
    for format in FORMATS {
        let tensors = DTYPES.into_iter().filter(|&dtype| format.has_bf16 || dtype != DType::BF16).flat_map(layouts);
        let named = Vec::from_iter(tensors.zip(0..).map(|(x, index)| (format!("é/\"{index}\".npy"), x)));
        for named in [&named[..], &[]] {
            (format.save)(&scratch.path, named)?;
            assert_eq!(format.load_all(&scratch.path)?, Tensors::from_iter(named.to_vec()));
        }
    }
    Ok(())
}

#[test]
fn a_load_is_checked_against_the_name_and_the_type() -> Result<()> {
    let scratch = Scratch::new("model");
    for format in FORMATS {
        let path = scratch.holding(&format.bytes_of(ones![2, 3]));
        let archive = (format.open)(path)?;
        assert_refused(archive.load_dyn("y\n"), path, r#"no tensor named "y\n", only ["x"]"#);
        assert_refused(archive.load::<shape![3, 2], f32>("x"), path, r#""x": expected shape [3, 2], found [2, 3]"#);
        assert_refused(archive.load::<shape![2, 3], f64>("x"), path, r#""x": expected dtype f64, found f32"#);
        assert_eq!(archive.load::<shape![2, 3], f32>("x")?, ones![2, 3]);
    }
    Ok(())
}

#[test]
fn a_failed_save_leaves_the_old_file() {
    let scratch = Scratch::new("model");
    let (path, entry) = (scratch.holding(b"old"), |name: &str, dtype| (name.to_owned(), counting(dtype)));
    for format in FORMATS {
        let twice = [entry("a", DType::F32), entry("a", DType::U8)];
        assert_refused((format.save)(path, &twice), path, r#"two tensors are named "a""#);
    }
    assert_refused((NPZ.save)(path, &[entry("a", DType::F32), entry("b", DType::BF16)]), path, r#""b": NumPy has no"#);
    assert_refused((SAFETENSORS.save)(path, &[entry("__metadata__", DType::F32)]), path, "__metadata__");
    assert_eq!((fs::read(path).unwrap(), scratch.file_count()), (b"old".to_vec(), 1));
}

/// A copy of this test runs where files may hold only a few KiB, as on a full disk.
#[cfg(unix)]
#[test]
fn a_full_disk_prints_nothing_and_changes_nothing() {
    if std::env::var_os("SMALL_FILES").is_none() {
        let script = r#"trap '' XFSZ; ulimit -f 8; SMALL_FILES=1 exec ${TEST_EMULATOR:+"$TEST_EMULATOR"} "$0" a_full_disk --nocapture"#;
        let mut shell = std::process::Command::new("sh");
        let output = shell.args(["-c", script]).arg(std::env::current_exe().unwrap()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        return assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"));
    }
    let scratch = Scratch::new("model");
    let path = scratch.holding(b"old");
    let entries = |count: usize, size: usize| (0..count).map(move |index| (index.to_string(), randn![size].into_dyn()));
    // The disk fills in a tensor, at the last flush, and in the index.
    for (count, size) in [(1, 100_000), (1, 2500), (70, 0), (200, 1)] {
        for format in FORMATS {
            let mut tensors = Vec::from_iter(entries(count, size));
            tensors.iter_mut().for_each(|(name, _)| name.push_str(&"x".repeat(80)));
            assert_refused((format.save)(path, &tensors), path, "File too large");
        }
    }
    // Another error comes first, and the archive that it abandons cannot be finished.
    let tensors = Vec::from_iter(entries(1, 1500).chain([("half".into(), counting(DType::BF16))]));
    assert_refused((COMPRESSED.save)(path, &tensors), path, "");
    assert_refused(ones![100_000].save_npy(path), path, "File too large");
    assert_eq!((fs::read(path).unwrap(), scratch.file_count()), (b"old".to_vec(), 1));
}

#[test]
fn the_same_tensors_and_metadata_give_the_same_bytes() -> Result<()> {
    let scratch = Scratch::new("x.safetensors");
    let mut metadata = ["a", "b", "c", "d", "e", "f", "g", "\"é\n"].map(|key| (key, key));
    for mut tensors in [Vec::from_iter(DTYPES.map(|dtype| (dtype.to_string(), counting(dtype)))), Vec::new()] {
        let mut save = || {
            tensors.reverse();
            metadata.reverse();
            io::save_safetensors_with(&scratch.path, tensors.clone(), metadata)
                .map(|()| fs::read(&scratch.path).unwrap())
        };
        assert_eq!(save()?, save()?);
        let archive = Archive::open_safetensors(&scratch.path)?;
        assert_eq!(archive.load_all()?, Tensors::from_iter(tensors));
        assert_eq!(*archive.metadata(), BTreeMap::from(metadata.map(|(key, value)| (key.into(), value.into()))));
    }
    Ok(())
}

#[test]
fn an_open_archive_notices_that_its_file_was_overwritten_in_place() -> Result<()> {
    let scratch = Scratch::new("model");
    for format in FORMATS {
        for size in [4, 5000] {
            let old = format.bytes_of(randn![size]);
            // Written at once after the old file, so that the two may share a modification time.
            for new in [size, size / 2, size * 10].map(|size| format.bytes_of(randn![size])) {
                let archive = (format.open)(scratch.holding(&old))?;
                let path = scratch.holding(&new);
                assert_refused(archive.load_dyn("x"), path, "overwritten");
                assert_refused(archive.load_all(), path, "overwritten");
            }
        }
    }
    Ok(())
}

#[test]
fn an_open_archive_outlives_its_name() -> Result<()> {
    for format in FORMATS {
        let changes: [&dyn Fn(&Path); _] = [
            &|path| (format.save)(path, &[("y".into(), counting(DType::U8))]).unwrap(),
            &|path| fs::remove_file(path).unwrap(),
            &|path| fs::rename(path, path.with_extension("old")).unwrap(),
            &|path| fs::hard_link(path, path.with_extension("link")).unwrap(),
            &|path| fs::set_permissions(path, path.metadata().unwrap().permissions()).unwrap(),
        ];
        for change in changes {
            for x in [randn![4].into_dyn(), randn![5000].into_dyn()] {
                let scratch = Scratch::new("model");
                let archive = (format.open)(scratch.holding(&format.bytes_of(x.clone())))?;
                change(&scratch.path);
                assert_eq!(archive.load_dyn("x")?, x);
            }
        }
    }
    Ok(())
}

#[test]
fn one_tensor_loads_without_the_rest() -> Result<()> {
    let scratch = Scratch::new("large.safetensors");
    let header = r#"{"a": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]},
        "b": {"dtype": "U8", "shape": [100000000], "data_offsets": [2, 100000002]}}"#;
    let bytes = safetensors_file(header, &[7, 8]);
    let file = fs::File::options().write(true).open(scratch.holding(&bytes)).unwrap();
    file.set_len(bytes.len() as u64 + 100_000_000).unwrap();
    let archive = capped(|| Archive::open_safetensors(&scratch.path))?;

    // With the rest cut off, any attempt to read it would fail.
    file.set_len(bytes.len() as u64).unwrap();
    assert_eq!(capped(|| archive.load::<shape![2], u8>("a"))?.to_vec(), [7, 8]);
    assert_refused(archive.load_dyn("b"), &scratch.path, "truncated");
    Ok(())
}

#[test]
fn a_safetensors_header_is_not_trusted() {
    let scratch = Scratch::new("x.safetensors");
    let one = |dtype: &str, shape: &str, end: u64, data: &[u8]| {
        let header = format!(r#"{{"x": {{"dtype": "{dtype}", "shape": {shape}, "data_offsets": [0, {end}]}}}}"#);
        safetensors_file(&header, data)
    };
    for (bytes, cause) in [
        (vec![0xfe; 20], "not a safetensors file"),
        ([&u64::MAX.to_le_bytes()[..], b"{}"].concat(), "above the limit"),
        ([&10_000_000_u64.to_le_bytes()[..], b"{}"].concat(), "truncated inside the header"),
        (safetensors_file(&format!(r#"{{"x": {}"#, "[".repeat(100_000)), &[]), "header is damaged"),
        (one("U8", "[4000000000]", 4_000_000_000, &[1]), "claims 4000000000 bytes of data, but there are 1"),
        (one("U8", "[4000000000]", 1, &[1]), "header is damaged"),
        (one("U8", "[4294967296, 4294967296]", 0, &[]), "overflow"),
        (one("U8", "[0, 4294967296, 4294967296]", 0, &[]), "overflow"),
        (one("U8", "[1]", 1, &[1, 2]), "damaged"),
        (one("F8_E4M3", "[1]", 1, &[1]), "cannot hold the dtype F8_E4M3"),
    ] {
        assert_refused(capped(|| SAFETENSORS.load_all(scratch.holding(&bytes))), &scratch.path, cause);
    }
}

#[test]
fn npz_expansion_is_limited() -> Result<()> {
    let scratch = Scratch::new("x.npz");
    let x = zeros![1_500_000, dtype = u8];
    io::save_npz_compressed(&scratch.path, [("a", x.as_dyn()), ("b", x.as_dyn())])?;
    let archive = Archive::open_npz_with_limit(&scratch.path, 2_000_000)?;
    assert_refused(capped(|| archive.load_all()), &scratch.path, "above the limit of 2000000");
    assert_eq!(archive.load_dyn("a")?.numel(), 1_500_000);
    let archive = Archive::open_npz_with_limit(&scratch.path, 1_000_000)?;
    assert_refused(capped(|| archive.load_dyn("a")), &scratch.path, "open_npz_with_limit");
    Ok(())
}

#[test]
fn a_changed_npz_element_fails_the_checksum() {
    let scratch = Scratch::new("x.npz");
    let mut bytes = NPZ.bytes_of(full![[64], 7, dtype = u8]);
    let position = bytes.windows(64).position(|run| run == [7; 64]).unwrap();
    bytes[position] = 8;
    assert_refused(NPZ.load_all(scratch.holding(&bytes)), &scratch.path, "checksum");
    assert_refused(NPZ.load_all(&fixture("version1.npy")), &fixture("version1.npy"), "not an npz file");
}

#[test]
fn damage_never_panics() {
    for format in FORMATS {
        survives_damage(&format.bytes_of(tensor![[1, 2], [3, 4]]), |path| format.load_all(path));
    }
}

#[test]
fn a_safetensors_file_has_the_bytes_that_the_formats_own_crate_writes() -> tenshape::Result<()> {
    let names = ["a", "b\"\\\n", "é", "d", "", "f", "g.0", "h"];
    let mut tensors = Vec::from_iter(names.into_iter().zip(DTYPES.map(counting)));
    tensors.extend([("scalar", DynTensor::scalar(1_i32)), ("empty", zeros![0, 3].into_dyn())]);
    let scratch = Scratch::new("x.safetensors");
    io::save_safetensors_with(&scratch.path, tensors.clone(), [("key\t", "\"value\"")])?;
    let bytes = std::fs::read(&scratch.path).unwrap();
    let (length, header) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
    assert_eq!(serde_json::to_vec(&header).unwrap(), bytes[8..8 + length].trim_ascii_end());

    let theirs = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let archive = Archive::open_safetensors(scratch.holding(&safetensors::serialize(theirs.tensors(), None).unwrap()))?;
    for (name, tensor) in tensors {
        assert_eq!(archive.load_dyn(name)?, tensor);
    }
    Ok(())
}
