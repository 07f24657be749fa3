//! Transposed convolution, windows over one and three dims, folding, and the modes of padding.

use super::*;
use tenshape::nn::{ConvOptions, ConvTransposeOptions, PadMode, PoolOptions};

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    vec![
        op!(NUMBERS, |x, y| {
            let options = ConvOptions::new().stride([2, 1, 2]).padding([1, 0, 1]).padding_mode(PadMode::Replicate);
            x.unsqueeze(0)?.conv3d(&corner(y)?.view(&[1, 1, 2, 2, 2])?, None, options)
        }),
        op!(NUMBERS, |x, y, z| {
            let options = ConvTransposeOptions::new().stride([2, 1]).padding([1, 0]).output_padding([1, 0]);
            let bias = z.select(0, 0)?.select(0, 0)?.narrow(0, 0, 2)?;
            x.unsqueeze(1)?.conv_transpose2d(&corner(y)?.unsqueeze(0)?, Some(&bias), options)
        }),
        op!(NUMBERS, |x| x.max_pool1d(PoolOptions::new([2]).stride([1]).padding([1]))),
        op!(NUMBERS, |x| x.unsqueeze(0)?.max_pool3d(PoolOptions::new([2, 2, 2]).stride([1, 2, 1]).padding([1, 0, 1]))),
        op!(NUMBERS, |x| x.unsqueeze(0)?.avg_pool3d(PoolOptions::new([2, 1, 2]).stride([1, 1, 2]).ceil_mode(true))),
        op!(FLOATS, |x| x.unsqueeze(0)?.adaptive_max_pool3d([3, 1, 2])),
        op!(ALL, |x| x.unfold2d([2, 2], ConvOptions::new().padding([1, 0]).stride([2, 1]))),
        op!(ALL, |x| x.narrow(1, 0, 2)?.fold2d([1, x.size()[2] - 1], [1, 2], ConvOptions::new().padding([0, 1]))),
        op!(ALL, |x| x.pad(&[1, -1, 1, 1], PadMode::Reflect)),
        op!(ALL, |x| x.pad(&[2, 0, 0, 0, 1, 2], PadMode::Circular)),
    ]
}

fn corner(x: &DynTensor) -> Result<DynTensor> {
    x.narrow(0, 0, 2)?.narrow(1, 0, 2)?.narrow(2, 0, 2)?.contiguous()
}
