//! One line of a case file, and its arguments as Rust values. A malformed one panics, which fails the case.

use serde::Deserialize;
use serde_json::Value;
use std::{collections::BTreeMap, env};
use tenshape::{Complex, DType, Device, DynTensor, Scalar};

#[derive(Deserialize)]
pub struct Case {
    pub id: String,
    pub op: String,
    pub dtype: String,
    args: BTreeMap<String, Value>,
    #[serde(default)]
    pub error: bool,
    /// PyTorch's message, if it refuses the call and the file says why.
    pub reason: Option<String>,
    #[serde(default)]
    pub outputs: Vec<Value>,
    #[serde(default)]
    pub values_only: bool,
    #[serde(default)]
    pub grad_outputs: Vec<Value>,
    #[serde(default)]
    pub grads: BTreeMap<String, Value>,
    #[serde(default)]
    pub rtol: f64,
    #[serde(default)]
    pub atol: f64,
}

/// Where the ops run.
pub fn device() -> Device {
    env::var("TEST_DEVICE").map_or(Device::Cpu, |name| name.parse().expect("TEST_DEVICE names a device"))
}

fn to_dtype(name: &str) -> DType {
    match name {
        "float32" => DType::F32,
        "float64" => DType::F64,
        "float16" => DType::F16,
        "bfloat16" => DType::BF16,
        "int64" => DType::I64,
        "int32" => DType::I32,
        "uint8" => DType::U8,
        "bool" => DType::Bool,
        "complex64" => DType::ComplexF32,
        "complex128" => DType::ComplexF64,
        other => panic!("unknown dtype {other}"),
    }
}

fn to_float(value: &Value) -> f64 {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).expect("a float")
}

fn to_complex(pair: &Value) -> Complex<f64> {
    Complex::new(to_float(&pair[0]), to_float(&pair[1]))
}

pub fn to_tensor(value: &Value, device: Device) -> DynTensor {
    let dtype = to_dtype(value["dtype"].as_str().expect("a dtype"));
    let sizes = Vec::<usize>::deserialize(&value["shape"]).expect("a shape");
    let data = value["data"].as_array().expect("data").iter();
    let wide = match dtype.is_floating_point() {
        _ if dtype.is_complex() => DynTensor::from_vec(data.map(to_complex).collect(), &sizes),
        true => DynTensor::from_vec(data.map(to_float).collect(), &sizes),
        false => DynTensor::from_vec(
            data.map(|x| x.as_i64().or(x.as_bool().map(i64::from)).expect("an integer")).collect(),
            &sizes,
        ),
    };
    let tensor = wide.unwrap().to_dtype(dtype).unwrap().to(device).unwrap();
    if value["noncontiguous"] == true && tensor.ndim() > 0 { strided(&tensor).unwrap() } else { tensor }
}

/// The same values with the dims reversed in memory, at an offset, and with other values in between.
fn strided(tensor: &DynTensor) -> tenshape::Result<DynTensor> {
    let reversed: Vec<isize> = (0..tensor.ndim() as isize).rev().collect();
    let stored = tensor.permute(&reversed)?.flatten(0, -1)?;
    let interleaved = DynTensor::stack(&[DynTensor::ones(stored.size(), stored.dtype(), stored.device())?, stored], 1)?;
    let sizes: Vec<isize> = tensor.size().iter().rev().map(|&size| size as isize).collect();
    interleaved.select(1, 1)?.view(&sizes)?.permute(&reversed)
}

/// A tensor or a number, where an op takes either.
pub enum Operand<'a> {
    Tensor(&'a DynTensor),
    Number(Scalar),
}

pub struct Args<'a> {
    case: &'a Case,
    /// Made once, so that gradients can be read from them afterwards.
    pub tensors: BTreeMap<&'a str, Vec<DynTensor>>,
}

impl<'a> Args<'a> {
    pub fn new(case: &'a Case) -> Self {
        let mut tensors = BTreeMap::new();
        for (name, value) in &case.args {
            let values = if let Value::Array(list) = value { &list[..] } else { std::slice::from_ref(value) };
            // A subscript holds its tensor as its `value`.
            let values = values.iter().map(|value| value.get("value").unwrap_or(value));
            let mut made: Vec<DynTensor> =
                values.filter(|value| value.get("data").is_some()).map(|value| to_tensor(value, device())).collect();
            made.iter_mut().for_each(|tensor| _ = tensor.requires_grad_(case.grads.contains_key(name)).unwrap());
            tensors.insert(name.as_str(), made);
        }
        Self { case, tensors }
    }

    pub fn get<T: Deserialize<'a>>(&self, name: &str) -> T {
        T::deserialize(&self.case.args[name]).unwrap_or_else(|error| panic!("argument {name}: {error}"))
    }

    pub fn tensors(&self, name: &str) -> &[DynTensor] {
        &self.tensors[name]
    }

    pub fn tensor(&self, name: &str) -> &DynTensor {
        &self.tensors(name)[0]
    }

    pub fn optional(&self, name: &str) -> Option<&DynTensor> {
        self.tensors(name).first()
    }

    pub fn dtype(&self) -> DType {
        to_dtype(self.case.args.get("dtype").and_then(Value::as_str).unwrap_or(&self.case.dtype))
    }

    pub fn float(&self, name: &str) -> f64 {
        to_float(&self.case.args[name])
    }

    /// An option that only some files give.
    pub fn extra(&self, name: &str) -> Option<f64> {
        self.case.args.get(name)?.as_f64()
    }

    pub fn scalar(&self, name: &str) -> Scalar {
        let value = &self.case.args[name];
        if value.is_array() {
            return to_complex(value).into();
        }
        value.as_bool().map(Scalar::from).or(value.as_i64().map(Scalar::from)).unwrap_or_else(|| to_float(value).into())
    }

    pub fn operand(&self, name: &str) -> Operand<'_> {
        self.tensors(name).first().map_or_else(|| Operand::Number(self.scalar(name)), Operand::Tensor)
    }

    /// A count, which the API takes as a `usize`. A negative one is passed on as a careless cast would pass it.
    pub fn count(&self, name: &str) -> usize {
        self.get::<isize>(name) as usize
    }

    pub fn counts(&self, name: &str) -> Vec<usize> {
        self.get::<Vec<isize>>(name).into_iter().map(|count| count as usize).collect()
    }
}
