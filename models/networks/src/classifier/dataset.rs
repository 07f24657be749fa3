//! Labelled images, and the batches that they are cut into.

use super::{CLASSES, Images, Labels};
use crate::{Batch, invalid};
use tenshape::data::{Collate, DataLoader, TensorDataset};
use tenshape::{Result, prelude::*};

dims!(
    /// The size of a whole data set.
    Examples
);

type Pixels = Tensor<shape![Examples, 28, 28], u8>;

/// At least one image, each with a label that is in range. Pixels stay bytes until a batch needs them.
pub struct Dataset {
    pairs: TensorDataset<(Pixels, Tensor<shape![Examples], i64>)>,
    examples: Examples,
    device: Device,
}

impl Dataset {
    /// Checks the data. Its batches will be on `device`.
    pub fn new(pixels: Pixels, labels: Tensor<shape![Examples], u8>, device: Device) -> Result<Self> {
        let (Examples(images), Examples(count)) = (pixels.shape().0, labels.shape().0);
        if images != count || count == 0 {
            return invalid(format!(
                "there are {images} images and {count} labels: supply some images, each with one label"
            ));
        }
        let mut numbered = labels.to_vec().into_iter().enumerate();
        if let Some((index, label)) = numbered.find(|&(_, label)| usize::from(label) >= CLASSES) {
            let last = CLASSES - 1;
            return invalid(format!("example {index} has the label {label}: number the classes from 0 to {last}"));
        }
        Ok(Self { pairs: TensorDataset::new((pixels, labels.to_dtype()))?, examples: Examples(count), device })
    }

    /// How many examples there are.
    pub fn examples(&self) -> Examples {
        self.examples
    }

    /// Loads every example, in order unless it is told to shuffle. The last batch may be smaller.
    pub fn loader(&self, batch_size: usize) -> DataLoader<(Images, Labels)> {
        let loader = DataLoader::with_collate(self.pairs.clone(), Batch(batch_size), |pairs, batch| {
            let (pixels, labels) = Collate::collate(pairs, batch)?;
            Ok(((pixels.to_dtype::<f32>() / 255.0).unsqueeze::<1>(), labels))
        });
        loader.device(self.device)
    }
}
