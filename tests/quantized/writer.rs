//! Writes small GGUF files for tests. It needs only `std`, so that other packages' tests can include it.

#![allow(dead_code, reason = "each test that includes this uses a part of it")]

const ALIGNMENT: usize = 32;

/// A value of the metadata.
pub trait Value {
    /// GGUF's number for the type.
    const TYPE: u32;
    fn write(&self, out: &mut Vec<u8>);
}

macro_rules! numbers {
    ($($Number:ty = $id:literal),*) => {$(
        impl Value for $Number {
            const TYPE: u32 = $id;
            fn write(&self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }
        }
    )*};
}
numbers!(u8 = 0, i8 = 1, u16 = 2, i16 = 3, u32 = 4, i32 = 5, f32 = 6, u64 = 10, i64 = 11, f64 = 12);

impl Value for bool {
    const TYPE: u32 = 7;
    fn write(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }
}

impl Value for &str {
    const TYPE: u32 = 8;
    fn write(&self, out: &mut Vec<u8>) {
        (self.len() as u64).write(out);
        out.extend(self.as_bytes());
    }
}

impl<V: Value> Value for &[V] {
    const TYPE: u32 = 9;
    fn write(&self, out: &mut Vec<u8>) {
        V::TYPE.write(out);
        (self.len() as u64).write(out);
        self.iter().for_each(|item| item.write(out));
    }
}

#[derive(Clone, Default)]
pub struct GgufWriter {
    values: Vec<Vec<u8>>,
    descriptions: Vec<Vec<u8>>,
    data: Vec<u8>,
}

impl GgufWriter {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn value<V: Value>(mut self, key: &str, value: V) -> Self {
        let mut bytes = Vec::new();
        key.write(&mut bytes);
        V::TYPE.write(&mut bytes);
        value.write(&mut bytes);
        self.values.push(bytes);
        self
    }

    /// `shape` is in PyTorch's order, and `format` is ggml's number for it, such as 0 for F32 or 8 for Q8_0.
    pub fn tensor(mut self, name: &str, shape: &[usize], format: u32, data: &[u8]) -> Self {
        let mut bytes = Vec::new();
        name.write(&mut bytes);
        (shape.len() as u32).write(&mut bytes);
        shape.iter().rev().for_each(|&size| (size as u64).write(&mut bytes));
        format.write(&mut bytes);
        (self.data.len() as u64).write(&mut bytes);
        self.descriptions.push(bytes);
        self.data.extend(data);
        self.data.resize(self.data.len().next_multiple_of(ALIGNMENT), 0);
        self
    }

    pub fn floats(self, name: &str, shape: &[usize], values: &[f32]) -> Self {
        self.tensor(name, shape, 0, &Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = b"GGUF".to_vec();
        3_u32.write(&mut bytes);
        (self.descriptions.len() as u64).write(&mut bytes);
        (self.values.len() as u64).write(&mut bytes);
        bytes.extend(self.values.iter().chain(&self.descriptions).flatten());
        bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
        bytes.extend(&self.data);
        bytes
    }
}
