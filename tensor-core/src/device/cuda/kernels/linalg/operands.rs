//! Batches of matrices in the forms that cuSOLVER and cuBLAS take.

use crate::{
    device::{
        Array, Sequence,
        cuda::{
            kernels::{
                generate::generate,
                launch::{Launch, source},
                output,
            },
            runtime::{Gpu, Items},
        },
    },
    dtype::DType,
    error::{Result, ensure},
    layout::Sizes,
};

/// What a copy keeps of each matrix. The order is that of `cu/linalg/copy.cu`.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Whole,
    Lower,
    Upper,
    MirroredLower,
}

/// The batch, the rows and the columns.
pub(super) fn sizes_of(a: &Array) -> [usize; 3] {
    a.sizes().as_slice().try_into().expect("a batch of matrices")
}

pub(super) fn transposed(a: &Array) -> Array {
    a.view(|layout| layout.permute(&[0, 2, 1]))
}

/// The libraries index a matrix with an `int`.
pub(super) fn check_size(rows: usize, columns: usize) -> Result<()> {
    ensure!(
        rows.saturating_mul(columns) <= i32::MAX as usize,
        Shape,
        "it needs a matrix of [{rows}, {columns}], and on a GPU one must have fewer than 2^31 elements"
    );
    Ok(())
}

/// Allocates uninitialised, column-major matrices.
pub(super) fn matrices(gpu: &Gpu, [batch, rows, columns]: [usize; 3], dtype: DType) -> Result<Array> {
    check_size(rows, columns)?;
    Ok(transposed(&output(gpu, &[batch, columns, rows], dtype)?))
}

/// A column-major copy of `part` of each matrix, with zeros elsewhere.
pub(super) fn copy(gpu: &Gpu, a: &Array, part: Part) -> Result<Array> {
    copy_leading(gpu, a, part, sizes_of(a))
}

/// As [`copy`], for the first rows and columns. There may be more columns than `a` has.
pub(super) fn copy_leading(gpu: &Gpu, a: &Array, part: Part, sizes: [usize; 3]) -> Result<Array> {
    let (out, strides) = (matrices(gpu, sizes, a.dtype())?, a.layout().strides());
    let mut launch = Launch::new(gpu, source!(=> "linalg/copy.cu"));
    launch.element("T", a.dtype()).input("x", a).output("out", &out).count("part", part as usize);
    launch.count("count", out.numel()).count("rows", sizes[1]).count("columns", sizes[2]);
    launch.count("source_columns", a.sizes()[2]).integer("matrix_stride", strides[0] as i64);
    launch.integer("row_stride", strides[1] as i64).integer("column_stride", strides[2] as i64);
    // SAFETY: the copy is new, and has no more rows than `a`.
    unsafe { launch.run_threads(out.numel()) }.map(|()| out)
}

/// An `info` that reports success for each matrix of `a`.
pub(super) fn zero_info(a: &Array) -> Result<Array> {
    Array::full(0, Sizes::from_iter([a.sizes()[0]]), DType::I32, a.device())
}

/// The slices along the first axis of a dense array, for a routine to write.
pub(super) fn items(array: &Array) -> Items {
    let step = array.numel() / array.sizes()[0] * array.dtype().itemsize();
    Items { address: array.address_to_write(array.layout()), step: step as u64 }
}

/// The address of each of `count` items, on the GPU, which is how a batched routine takes its matrices.
pub(super) fn pointers(gpu: &Gpu, Items { address, step }: Items, count: usize) -> Result<Array> {
    let addresses = Sequence::Integers { start: address.cast_signed(), step: step.cast_signed() };
    generate(gpu, addresses, Sizes::from_iter([count]), DType::I64)
}
