//! The formats of quantised weights, and how an array holds each.
//!
//! A weight of `[rows, width]` is a contiguous array. For a float format it is just that. For a block format it is `u8`
//! of `[rows, blocks, block_bytes]` in GGUF's layout, where the last block of a row may reach past the width. No two
//! formats have blocks of the same length, so an array's dtype and shape tell its format.

use crate::dtype::DType;
use std::fmt;

/// How a [`QuantizedMatrix`](crate::quantized::QuantizedMatrix) stores its weights. The names and layouts are GGUF's.
///
/// ```
/// use tenshape::quantized::WeightFormat;
///
/// let format = WeightFormat::Q4_K;
/// assert_eq!((format.block_size(), format.block_bytes()), (256, 144));
/// assert_eq!(format.to_string(), "Q4_K");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(non_camel_case_types, reason = "these are the names that the formats are known by")]
#[non_exhaustive]
pub enum WeightFormat {
    /// Plain `f32`.
    F32,
    /// Plain `f16`.
    F16,
    /// Plain `bf16`.
    BF16,
    /// 8.5 bits a weight: blocks of 32, with a scale.
    Q8_0,
    /// 4.5 bits a weight: blocks of 32, with a scale.
    Q4_0,
    /// 5 bits a weight: blocks of 32, with a scale and a minimum.
    Q4_1,
    /// 5.5 bits a weight: blocks of 32, with a scale.
    Q5_0,
    /// 6 bits a weight: blocks of 32, with a scale and a minimum.
    Q5_1,
    /// 4.5 bits a weight: blocks of 256, with a scale and a minimum for each 32.
    Q4_K,
    /// 5.5 bits a weight: blocks of 256, with a scale and a minimum for each 32.
    Q5_K,
    /// 6.6 bits a weight: blocks of 256, with a scale for each 16.
    Q6_K,
}

impl WeightFormat {
    const BLOCK_FORMATS: [Self; 8] =
        [Self::Q8_0, Self::Q4_0, Self::Q4_1, Self::Q5_0, Self::Q5_1, Self::Q4_K, Self::Q5_K, Self::Q6_K];

    /// The number of weights in a block, which is 1 for a float format.
    pub const fn block_size(self) -> usize {
        match self {
            Self::F32 | Self::F16 | Self::BF16 => 1,
            Self::Q8_0 | Self::Q4_0 | Self::Q4_1 | Self::Q5_0 | Self::Q5_1 => 32,
            Self::Q4_K | Self::Q5_K | Self::Q6_K => 256,
        }
    }

    /// The number of bytes in a block.
    pub const fn block_bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::BF16 => 2,
            Self::Q8_0 => 34,
            Self::Q4_0 => 18,
            Self::Q4_1 => 20,
            Self::Q5_0 => 22,
            Self::Q5_1 => 24,
            Self::Q4_K => 144,
            Self::Q5_K => 176,
            Self::Q6_K => 210,
        }
    }

    pub(crate) fn has_blocks(self) -> bool {
        self.block_size() > 1
    }

    /// The dtype of the array that holds a weight.
    pub(crate) fn dtype(self) -> DType {
        match self {
            Self::F32 => DType::F32,
            Self::F16 => DType::F16,
            Self::BF16 => DType::BF16,
            _ => DType::U8,
        }
    }

    /// The sizes of the array that holds a weight.
    pub(crate) fn stored_sizes(self, rows: usize, width: usize) -> Vec<usize> {
        if self.has_blocks() {
            vec![rows, width.div_ceil(self.block_size()), self.block_bytes()]
        } else {
            vec![rows, width]
        }
    }

    /// The format that an array of this dtype and these sizes holds, if any.
    pub(crate) fn of_stored(dtype: DType, sizes: &[usize]) -> Option<Self> {
        match *sizes {
            [_, _] => [Self::F32, Self::F16, Self::BF16].into_iter().find(|format| format.dtype() == dtype),
            [_, _, bytes] if dtype == DType::U8 => {
                Self::BLOCK_FORMATS.into_iter().find(|format| format.block_bytes() == bytes)
            }
            _ => None,
        }
    }
}

impl fmt::Display for WeightFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}
