use tenshape::prelude::*;

/// Through a text format, and through a binary one that does not describe itself.
fn round_trips(x: &DynTensor) -> [DynTensor; 2] {
    let (text, bytes) = (serde_json::to_string(x).unwrap(), postcard::to_allocvec(x).unwrap());
    [serde_json::from_str(&text).unwrap(), postcard::from_bytes(&bytes).unwrap()]
}

#[test]
fn every_dtype_comes_back() -> tenshape::Result<()> {
    for dtype in [DType::F32, DType::F64, DType::F16, DType::BF16, DType::I64, DType::I32, DType::U8, DType::Bool] {
        let x = (view!(arange!(0.0, 6.0), 2, 3) / 0.7).as_dyn().to_dtype(dtype)?;
        for x in [x.t()?, x.narrow(0, 0, 0)?, x.select(0, 1)?.select(0, 1)?] {
            assert_eq!(round_trips(&x), [x.clone(), x]);
        }
    }
    let extremes = DynTensor::from_vec(vec![i64::MIN, i64::MAX], &[2])?;
    assert_eq!(round_trips(&extremes), [extremes.clone(), extremes]);
    Ok(())
}

#[test]
fn binary_formats_keep_the_number_of_each_dtype() -> tenshape::Result<()> {
    let dtypes = [DType::F32, DType::F64, DType::F16, DType::BF16, DType::I64, DType::I32, DType::U8, DType::Bool];
    for (number, dtype) in (0..).zip(dtypes.into_iter().chain([DType::ComplexF32, DType::ComplexF64])) {
        // One size, which is 0; the dtype; and no values.
        assert_eq!(postcard::from_bytes(&[1, 0, number, 0]), Ok(DynTensor::zeros(&[0], dtype, Device::Cpu)?));
    }
    Ok(())
}

#[test]
fn floats_that_json_lacks_come_back() {
    let values = [f32::INFINITY, f32::NEG_INFINITY, -0.0, f32::MAX, 1e-45, f32::NAN];
    for back in round_trips(&DynTensor::from_slice(&values, &[6]).unwrap()) {
        assert_eq!(format!("{:?}", back.to_vec::<f32>().unwrap()), format!("{values:?}"));
    }
}

#[test]
fn a_complex_number_is_a_pair() {
    let z = tensor![Complex::new(1.5, f32::INFINITY)].into_dyn();
    assert_eq!(serde_json::to_string(&z).unwrap(), r#"{"shape":[1],"data":{"Complex<f32>":[[1.5,"inf"]]}}"#);
    assert_eq!(round_trips(&z), [z.clone(), z]);
}

#[test]
fn a_tensor_is_a_field_like_any_other() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Layer {
        bias: Tensor<shape![2]>,
    }
    let layer: Layer = serde_json::from_str(r#"{"bias": {"data": {"f32": [1, -2.5]}, "shape": [2]}}"#).unwrap();
    assert_eq!(layer, Layer { bias: tensor![1.0, -2.5] });
    assert_eq!(serde_json::to_string(&layer).unwrap(), r#"{"bias":{"shape":[2],"data":{"f32":[1.0,-2.5]}}}"#);
}

#[test]
fn input_is_checked() {
    for (shape, data, cause) in [
        ("[3]", r#"{"f32": [1, 2, 3]}"#, "expected shape [2], found [3]"),
        ("[2]", r#"{"f64": [1, 2]}"#, "expected dtype f32, found f64"),
        ("[2]", r#"{"f32": [1]}"#, "holds 2 elements, but there are 1 values"),
        ("[4294967296, 4294967296]", r#"{"f32": []}"#, "overflows"),
        ("[2]", r#"{"f32": [1, null]}"#, "expected a number"),
        ("[2]", r#"{"f32": [1, "2"]}"#, "expected a number"),
        ("[2]", r#"{"c64": []}"#, "unknown variant"),
    ] {
        let text = format!(r#"{{"shape": {shape}, "data": {data}}}"#);
        let message = serde_json::from_str::<Tensor<shape![2]>>(&text).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn devices_and_dtypes_travel_as_their_names() {
    let settings = (Device::Cuda(1), DType::BF16);
    assert_eq!(serde_json::to_string(&settings).unwrap(), r#"["cuda:1","bf16"]"#);
    assert_eq!(serde_json::from_str::<(Device, DType)>(r#"["cuda:1","bf16"]"#).unwrap(), settings);
    let refusal = serde_json::from_str::<DType>(r#""float32""#).unwrap_err().to_string();
    assert!(refusal.starts_with(r#""float32" is not a dtype: write one of f32, f64, f16"#), "{refusal}");
}
