//! Labelled images, and the batches that they are cut into.

use super::{CLASSES, Images, Labels};
use crate::{Batch, invalid};
use tenshape::{Result, prelude::*};

dims!(
    /// The size of a whole data set.
    Examples
);

/// At least one image, each with a label that is in range. Pixels stay bytes until a batch needs them.
pub struct Dataset {
    pixels: Tensor<shape![Examples, 28, 28], u8>,
    labels: Tensor<shape![Examples], i64>,
}

impl Dataset {
    /// Checks the data, and moves it to `device`.
    pub fn new(
        pixels: Tensor<shape![Examples, 28, 28], u8>,
        labels: Tensor<shape![Examples], u8>,
        device: Device,
    ) -> Result<Self> {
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
        Ok(Self { pixels: pixels.to(device), labels: labels.to(device).to_dtype() })
    }

    /// How many examples there are.
    pub fn examples(&self) -> Examples {
        self.labels.shape().0
    }

    /// Every example in order. The last batch may be smaller.
    pub fn batches(&self, size: usize) -> impl Iterator<Item = (Images, Labels)> {
        self.in_order(arange!(self.examples(), device = self.labels.device()), size)
    }

    /// Every example in a new random order. The last batch may be smaller.
    pub fn shuffled_batches(&self, size: usize) -> impl Iterator<Item = (Images, Labels)> {
        self.in_order(randperm!(self.examples(), device = self.labels.device()), size)
    }

    fn in_order(&self, order: Tensor<shape![Examples], i64>, size: usize) -> impl Iterator<Item = (Images, Labels)> {
        let Examples(count) = self.examples();
        (0..count).step_by(size).map(move |start| {
            let chosen = narrow!(order, 0, start, Batch(size.min(count - start)));
            let images = self.pixels.index_select::<0>(&chosen).to_dtype::<f32>() / 255.0;
            (images.unsqueeze::<1>(), self.labels.index_select::<0>(&chosen))
        })
    }
}
