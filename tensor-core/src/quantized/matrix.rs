//! The typed quantised matrix.

use super::{WeightFormat, encode::encode};
use crate::{
    DType, Device, Dim, DynTensor, Element, Float, Result, Shape, Tensor,
    device::Array,
    dyn_tensor::in_op,
    error::{ensure, error},
    layout::{Layout, checked_sizes},
    nn::{
        BufferState,
        part::{Found, FoundMut, Item, ItemMut, Part, Walker},
    },
    ops::nn::WeightLayout,
    shape::{Embed, Project},
    tensor::{IndexElement, shape_check::check_operands},
};
use std::fmt;
use tenshape_macros::brief_bounds;

/// A frozen weight of `[Out, In]`, in any [`WeightFormat`]. Its ops read it as it is stored, so it is never widened in
/// memory. That goes for the float formats too, which let one model serve both quantised and plain files.
///
/// As a field of a [`Module`](trait@crate::nn::Module) it is a buffer: it moves with the model, and is saved as
/// [`to_dyn`](Self::to_dyn) gives it. A clone shares its memory.
///
/// ```
/// use tenshape::{prelude::*, quantized::{QuantizedMatrix, WeightFormat}};
///
/// let table = QuantizedMatrix::quantize(&randn![1000, 64], WeightFormat::Q4_0)?;
/// let x: Tensor<shape![3, 64]> = table.embedding(&tensor![7, 0, 999]);
/// let _: Tensor<shape![3, 1000]> = table.linear(&x, None);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone)]
pub struct QuantizedMatrix<Out, In> {
    stored: BufferState,
    format: WeightFormat,
    shape: (Out, In),
}

#[brief_bounds]
impl<Out: Dim, In: Dim> QuantizedMatrix<Out, In> {
    /// Rounds `weight` to Q8_0, Q4_0 or a float format. A row that is not a whole number of blocks is padded.
    ///
    /// It is an error if a weight is NaN, infinite or too large for the format. The limit is about 8.3 million for
    /// Q8_0 and 524,000 for Q4_0, whose scales are `f16`.
    ///
    /// ```
    /// # use tenshape::{prelude::*, quantized::{QuantizedMatrix, WeightFormat}};
    /// let matrix = QuantizedMatrix::quantize(&tensor![[-8.0, 1.2, 2.9]], WeightFormat::Q4_0)?;
    /// assert_eq!(matrix.dequantize(), tensor![[-8.0, 1.0, 3.0]]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn quantize<T: Float>(weight: &Tensor<(Out, In), T>, format: WeightFormat) -> Result<Self> {
        let stored = in_op("quantize", &[weight.as_dyn()], || encode(weight.as_dyn(), format))?;
        Self::from_dyn(stored, weight.shape())
    }

    /// Copies a matrix from `bytes`, which hold its rows as a GGUF file does.
    ///
    /// ```
    /// # use tenshape::{prelude::*, quantized::{QuantizedMatrix, WeightFormat}};
    /// let block = [&f16::from_f32(0.5).to_le_bytes()[..], &[3; 32]].concat();
    /// let matrix = QuantizedMatrix::from_bytes(WeightFormat::Q8_0, &block, size![1, 32])?;
    /// assert_eq!(matrix.dequantize(), full!([1, 32], 1.5));
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn from_bytes(format: WeightFormat, bytes: &[u8], shape: (Out, In)) -> Result<Self> {
        let stored = in_op("from_bytes", &[], || copy_bytes(format, bytes, [shape.0.size(), shape.1.size()]))?;
        Self::from_dyn(stored, shape)
    }

    /// Takes a tensor as [`to_dyn`](Self::to_dyn) describes it. If that is contiguous, nothing is copied.
    ///
    /// ```
    /// # use tenshape::{prelude::*, quantized::{QuantizedMatrix, WeightFormat}};
    /// let matrix = QuantizedMatrix::from_dyn(ones![2, 3, dtype = bf16].into_dyn(), size![2, 3])?;
    /// assert_eq!((matrix.format(), matrix.nbytes()), (WeightFormat::BF16, 12));
    /// assert_eq!(matrix.linear(&tensor![0.25, 0.5, 1.0], None), tensor![1.75, 1.75]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn from_dyn(stored: DynTensor, shape: (Out, In)) -> Result<Self> {
        let (stored, format) = checked(&stored, [shape.0.size(), shape.1.size()])?;
        Ok(Self { stored: BufferState::new(stored), format, shape })
    }

    /// The tensor that stores the matrix, without a copy. For a float format that is `[Out, In]` of its dtype. For the
    /// others it is `u8` of `[Out, blocks, block_bytes]`, whose last size tells the format.
    ///
    /// ```
    /// # use tenshape::{prelude::*, quantized::{QuantizedMatrix, WeightFormat}};
    /// assert_eq!(QuantizedMatrix::quantize(&ones![5, 40], WeightFormat::Q8_0)?.to_dyn().size(), [5, 2, 34]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn to_dyn(&self) -> DynTensor {
        self.stored.lock().alias()
    }

    /// How the weights are stored.
    pub fn format(&self) -> WeightFormat {
        self.format
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (Out, In) {
        self.shape
    }

    /// The bytes that the weights take.
    pub fn nbytes(&self) -> usize {
        self.to_dyn().numel() * self.format.dtype().itemsize()
    }

    /// Where the weights are kept.
    pub fn device(&self) -> Device {
        self.stored.lock().device()
    }

    /// `x` times the matrix's transpose, plus a bias. It is computed in `f32`, whatever the dtype of `x`.
    ///
    /// For a block format, `x` may first be rounded to 8 bits in groups of up to 32, as in llama.cpp. Each element is
    /// then off by at most 1/254 of its group's largest. A NaN or an infinity leaves no result of its row finite.
    /// Gradients flow to `x` and the bias, as they would without that rounding.
    ///
    /// ```
    /// # use tenshape::{prelude::*, quantized::{QuantizedMatrix, WeightFormat}};
    /// let matrix = QuantizedMatrix::quantize(&ones![2, 32], WeightFormat::Q4_0)?;
    /// let y = matrix.linear(&ones![32], Some(&tensor![0.0, 1.0]));
    /// approx::assert_abs_diff_eq!(y, tensor![32.0, 33.0], epsilon = 1e-4);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    #[track_caller]
    pub fn linear<S: Shape + Project<In, Out, Out = R>, R: Shape, T: Float>(
        &self,
        x: &Tensor<S, T>,
        bias: Option<&Tensor<(Out,), T>>,
    ) -> Tensor<R, T> {
        let sizes = [self.shape.0.size(), self.shape.1.size()];
        check_operands!(check_names("quantized_linear", S: x.size(), (Out, In): &sizes));
        Tensor::from_op(self.layout().linear(&self.to_dyn(), x.as_dyn(), bias.map(Tensor::as_dyn)))
    }

    /// Maps indices `[..]` to their rows `[.., In]`. Only those rows are dequantised.
    ///
    /// ```
    /// # use tenshape::{prelude::*, quantized::{QuantizedMatrix, WeightFormat}};
    /// let table = QuantizedMatrix::quantize(&tensor![[8.0, 1.0], [2.0, 4.0]], WeightFormat::Q4_0)?;
    /// assert_eq!(table.embedding(&tensor![1, 1]), tensor![[2.0, 4.0], [2.0, 4.0]]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    #[track_caller]
    pub fn embedding<S, U: Element + IndexElement, R: Shape>(&self, indices: &Tensor<S, U>) -> Tensor<R>
    where
        S: Shape + Embed<In, Out = R>,
    {
        Tensor::verified("embedding", self.layout().embedding(&self.to_dyn(), indices.as_dyn()))
    }

    /// The weights as `f32`. They equal those of llama.cpp's `gguf` package, bit for bit.
    ///
    /// ```
    /// # use tenshape::{prelude::*, quantized::{QuantizedMatrix, WeightFormat}};
    /// assert_eq!(QuantizedMatrix::quantize(&eye![3], WeightFormat::Q4_0)?.dequantize(), eye![3]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    #[track_caller]
    pub fn dequantize(&self) -> Tensor<(Out, In)> {
        Tensor::from_op(self.layout().dequantize(&self.to_dyn()))
    }

    fn layout(&self) -> WeightLayout {
        WeightLayout { format: self.format, width: self.shape.1.size() }
    }
}

/// Checks that `stored` holds a matrix of this shape. Returns it contiguous and untracked, with its format.
fn checked(stored: &DynTensor, shape @ [rows, width]: [usize; 2]) -> Result<(DynTensor, WeightFormat)> {
    in_op("from_dyn", &[stored], || {
        let format = WeightFormat::of_stored(stored.dtype(), stored.size()).ok_or_else(|| {
            let cause = "a weight is a matrix of f32, f16 or bf16, or u8 of [rows, blocks, bytes of a known block]";
            if stored.dtype() == DType::U8 || stored.ndim() != 2 {
                error!(Shape, "{cause}")
            } else {
                error!(DType, "{cause}")
            }
        })?;
        let sizes = format.stored_sizes(rows, width);
        ensure!(stored.size() == sizes, Shape, "a matrix of {shape:?} in {format} is stored as {sizes:?}");
        checked_sizes(&shape)?;
        Ok((DynTensor::untracked(stored.array.snapshot()?.contiguous()?), format))
    })
}

fn copy_bytes(format: WeightFormat, bytes: &[u8], shape @ [rows, width]: [usize; 2]) -> Result<DynTensor> {
    let (layout, dtype) = (Layout::contiguous(checked_sizes(&format.stored_sizes(rows, width))?), format.dtype());
    let (needed, given) = (layout.numel() as u128 * dtype.itemsize() as u128, bytes.len());
    ensure!(needed == given as u128, Shape, "a matrix of {shape:?} in {format} takes {needed} bytes, not {given}");
    // SAFETY: the copy fills the new array, and any bits are a valid element of these dtypes.
    unsafe {
        let array = Array::uninit(layout, dtype, Device::Cpu)?;
        array.start().copy_from_nonoverlapping(bytes.as_ptr(), given);
        if cfg!(target_endian = "big") {
            std::slice::from_raw_parts_mut(array.start(), given).chunks_mut(dtype.itemsize()).for_each(<[u8]>::reverse);
        }
        Ok(DynTensor::untracked(array))
    }
}

impl<Out: Dim, In: Dim> fmt::Debug for QuantizedMatrix<Out, In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "QuantizedMatrix({} [{}, {}])", self.format, self.shape.0.size(), self.shape.1.size())
    }
}

#[diagnostic::do_not_recommend]
impl<Out, In> Part for QuantizedMatrix<Out, In> {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        walker.found(Found::Setting(&self.format));
        walker.found(Found::Buffer(&self.stored));
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        walker.found(FoundMut::Buffer(&mut self.stored));
    }
}
