//! Fourier transforms. A complex result is given as its parts.

use super::*;
use tenshape::fft::{Norm, StftOptions};

const PARTS: &[DType] = &[DType::F32, DType::F64];

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    vec![
        op!(PARTS, |x| x.rfft(None, 1, Norm::Ortho)?.view_as_real()).sums(),
        op!(PARTS, |x, y| DynTensor::complex(x, y)?.irfft2(Some([3, 4]), [0, 2], Norm::Backward)).sums(),
        op!(PARTS, |x, y| {
            let (window, options) = (y.select(0, 0)?.select(0, 0)?.narrow(0, 0, 2)?.exp()?, StftOptions::new());
            let spectra = x.narrow(2, 0, x.size()[2].min(9))?.stft(3, Some(1), None, Some(&window), options)?;
            spectra.conj()?.istft(3, Some(1), None, Some(&window), options, None)
        }).sums(),
    ]
}
