//! The matrices of a GGUF file.

use super::QuantizedMatrix;
use crate::{Dim, Result, io::Gguf};

impl Gguf {
    /// Maps a matrix as it is stored, without reading or copying it. Another shape is an error.
    ///
    /// ```
    /// # use tenshape::{io::Gguf, prelude::*, quantized::WeightFormat};
    /// # let file = Gguf::open("../tests/quantized/fixtures/blocks.gguf")?;
    /// let matrix = file.load_matrix("Q6_K", size![12, 256])?;
    /// assert_eq!(matrix.format(), WeightFormat::Q6_K);
    /// assert!(file.load_matrix("Q6_K", size![256, 12]).is_err());
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn load_matrix<Out: Dim, In: Dim>(&self, name: &str, shape: (Out, In)) -> Result<QuantizedMatrix<Out, In>> {
        QuantizedMatrix::from_dyn(self.map_matrix(name, [shape.0.size(), shape.1.size()])?, shape)
    }
}
