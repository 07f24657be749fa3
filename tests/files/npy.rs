use super::{DTYPES, Scratch, assert_refused, caps::capped, counting, fixture, layouts, limits::survives_damage};
use tenshape::{ErrorKind, prelude::*};

fn load(name: &str) -> DynTensor {
    DynTensor::load_npy(fixture(name)).unwrap()
}

/// A version 1.0 file.
fn with_header(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

pub fn with_shape(shape: &str, data: &[u8]) -> Vec<u8> {
    with_header(&format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}, }}\n"), data)
}

#[test]
fn reads_what_numpy_saves() {
    for major in 1..=3 {
        assert_eq!(load(&format!("version{major}.npy")), counting(DType::F32));
    }
    assert_eq!(load("fortran_big_endian.npy"), counting(DType::F64));
    assert_eq!(load("rank0.npy"), DynTensor::scalar(2.5));
    assert_eq!(load("empty.npy").size(), [0, 3]);
    assert_eq!(load("bool_bytes.npy").to_dtype(DType::U8).unwrap().to_vec::<u8>().unwrap(), [0, 1, 1, 1]);
}

#[test]
fn reads_what_other_writers_save() {
    let scratch = Scratch::new("x.npy");
    let reordered = with_header(r#"{"shape":(2,1),"fortran_order":False,"descr":"|u1"}"#, &[7, 8]);
    let more_keys =
        with_shape(r"(9,), 'note': 'it\'s {a, (b)}\\', 'x': -1.5e3, 'y': None, 'shape' : ( 2 , 1 , )", &[7, 8]);
    for bytes in [with_shape("(2L, 1L)", &[7, 8]), with_shape("(2, 1)", &[7, 8, 9]), reordered, more_keys] {
        assert_eq!(Tensor::<shape![2, 1], u8>::load_npy(scratch.holding(&bytes)).unwrap().to_vec(), [7, 8]);
    }
}

#[test]
fn writes_version_1_with_aligned_elements() {
    let scratch = Scratch::new("x.npy");
    for (sizes, shape) in [(&[][..], "()"), (&[1], "(1, )"), (&[1, 1, 1], "(1, 1, 1, )")] {
        DynTensor::from_vec(vec![7_u8], sizes).unwrap().save_npy(&scratch.path).unwrap();
        let dict = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}, }}");
        assert_eq!(std::fs::read(&scratch.path).unwrap(), with_header(&format!("{dict:117}\n"), &[7]), "{shape}");
    }
}

#[test]
fn reads_every_spelling_of_a_dtype() {
    let scratch = Scratch::new("x.npy");
    let load = |descr: &str, element: &[u8]| {
        let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': (), }}\n");
        DynTensor::load_npy(scratch.holding(&with_header(&header, element)))
    };
    let spellings: [(&str, &[u8], DynTensor); _] = [
        ("=f4 |f4 f4 f =f float32 single", &2.5_f32.to_ne_bytes(), DynTensor::scalar(2.5_f32)),
        ("<f <f4", &2.5_f32.to_le_bytes(), DynTensor::scalar(2.5_f32)),
        (">d >f8", &2.5_f64.to_be_bytes(), DynTensor::scalar(2.5_f64)),
        ("d float double float64", &2.5_f64.to_ne_bytes(), DynTensor::scalar(2.5_f64)),
        ("e f2 half float16", &f16::ONE.to_ne_bytes(), DynTensor::scalar(f16::ONE)),
        ("? |? <? b1 >b1 bool bool_", &[1], DynTensor::scalar(true)),
        ("B u1 <u1 >u1 uint8 ubyte", &[200], DynTensor::scalar(200_u8)),
        ("b i1 int8 byte", &[255], DynTensor::scalar(-1_i32)),
        ("i i4 =i4 int32 intc", &(-7_i32).to_ne_bytes(), DynTensor::scalar(-7_i32)),
        (
            "D c16 complex128",
            &[2.5_f64, -1.0].map(f64::to_ne_bytes).concat(),
            DynTensor::scalar(Complex::new(2.5_f64, -1.0)),
        ),
        ("q i8 |i8 int64 longlong", &(-7_i64).to_ne_bytes(), DynTensor::scalar(-7_i64)),
    ];
    for (descrs, element, expected) in spellings {
        for descr in descrs.split(' ') {
            assert_eq!(load(descr, element).unwrap(), expected, "{descr}");
        }
    }
    for descr in ["", "<", "f3", "b2", "f16", "f4,f4", "é4", "G", "U1"] {
        assert_refused(load(descr, &[0; 16]), &scratch.path, "cannot hold");
    }
}

#[test]
fn only_the_integers_that_tensors_lack_are_widened() {
    type Counting<T> = Tensor<shape![2, 3, 4], T>;
    let path = fixture("int16.npy");
    assert_eq!(load("int16.npy"), counting(DType::I32));
    assert_eq!(Counting::<i64>::load_npy(&path).unwrap().into_dyn(), counting(DType::I64));
    assert_refused(Counting::<f32>::load_npy(&path), &path, "expected dtype f32, found i32");
    let path = fixture("version1.npy");
    assert_refused(Counting::<f64>::load_npy(&path), &path, "expected dtype f64, found f32");
}

#[test]
fn every_dtype_and_layout_comes_back() {
    let scratch = Scratch::new("naïve café 数.npy");
    for x in DTYPES.into_iter().filter(|&dtype| dtype != DType::BF16).flat_map(layouts) {
        x.save_npy(&scratch.path).unwrap();
        assert_eq!(DynTensor::load_npy(&scratch.path).unwrap(), x);
    }
}

#[test]
fn tensors_larger_than_the_buffers_come_back() {
    let scratch = Scratch::new("x.npy");
    let x = view!(arange!(0, 2_200_002), 1_100_001, 1, 2).transpose::<0, 2>().into_dyn();
    x.save_npy(&scratch.path).unwrap();
    assert!(DynTensor::load_npy(&scratch.path).unwrap() == x);

    let values = (0..100_001).map(|index| index as i16);
    let data = Vec::from_iter(values.clone().flat_map(i16::to_be_bytes));
    let bytes = with_header("{'descr': '>i2', 'fortran_order': False, 'shape': (100001,)}", &data);
    let loaded = Tensor::<shape![usize], i32>::load_npy(scratch.holding(&bytes)).unwrap();
    assert!(loaded.to_vec().into_iter().eq(values.map(i32::from)));
}

#[test]
fn arrays_that_no_tensor_can_hold_are_refused() {
    for (name, cause) in [
        ("object.npy", "object array"),
        ("structured.npy", "structured array"),
        ("strings.npy", "strings"),
        ("dates.npy", "dates or durations"),
        ("rank9.npy", "rank 9"),
        ("uint64_too_large.npy", "9223372036854775808 does not fit"),
        ("", "folder"),
    ] {
        assert_refused(DynTensor::load_npy(fixture(name)), &fixture(name), cause);
    }
    assert_eq!(DynTensor::load_npy(fixture("missing.npy")).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn a_header_is_not_trusted() {
    let scratch = Scratch::new("x.npy");
    for (bytes, cause) in [
        (Vec::new(), "empty"),
        (b"\x93NUMPY\x04\x00".to_vec(), "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "above the limit of 10000"),
        (with_shape("(4000000000,)", &[1]), "needs 4000000000 bytes of data, but there are 1"),
        (with_shape("(4294967296, 4294967296)", &[]), "overflows"),
        (with_shape("(0, 4294967296, 4294967296)", &[]), "overflows"),
        (with_shape("(0xffffffffff, 0xffffffffff)", &[]), "damaged"),
        (with_shape("(99999999999999999999999,)", &[]), "damaged"),
        (with_shape("(-1,)", &[]), "damaged"),
        (with_shape("(1)", &[1]), "no valid shape"),
        (with_shape("(1,,)", &[1]), "no valid shape"),
        (with_shape("1", &[1]), "does not describe an array"),
        (with_shape("(1,), 'fortran_order': 0", &[1]), "does not describe an array"),
        (with_shape("(1,) 'x': 1", &[1]), "not a Python dict"),
        (with_shape("(1,), 'x': 'é", &[1]), "not a Python dict"),
        (with_shape("(1,), 'x': é", &[1]), "not a Python dict"),
        (with_shape(&"(".repeat(9000), &[]), "damaged"),
        (with_shape(&format!("(1,), 'x': {}{}", "[".repeat(60), "]".repeat(60)), &[1]), "damaged"),
        (with_header("{'descr': '|u1', 'shape': (1,)}", &[1]), "fortran_order"),
        (with_header("{'descr': '<U4611686018427387904', 'fortran_order': False, 'shape': ()}", &[]), ""),
    ] {
        assert_refused(capped(|| DynTensor::load_npy(scratch.holding(&bytes))), &scratch.path, cause);
    }
}

#[test]
fn a_wrong_type_is_found_before_the_elements_are_read() {
    dims!(N);
    let Scratch { path, folder: _folder } = Scratch::new("x.npy");
    zeros![1000, 600].save_npy(&path).unwrap();
    assert_refused(capped(|| Tensor::<shape![N, 3]>::load_npy(&path)), &path, "[N, 3], found [1000, 600]");
    assert_refused(capped(|| Tensor::<shape![N, N]>::load_npy(&path)), &path, "both 1000 and 600");
    assert_refused(capped(|| Tensor::<shape![N, 600], i64>::load_npy(&path)), &path, "i64, found f32");
}

#[test]
fn damage_never_panics() {
    survives_damage(&std::fs::read(fixture("version2.npy")).unwrap(), |path| DynTensor::load_npy(path));
}
