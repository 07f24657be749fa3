//! A small convolutional classifier of 28×28 grey images. Every size but the batch is checked at compile time.

mod dataset;
mod trainer;

pub use dataset::{Dataset, Examples};
pub use trainer::{Recipe, Trainer};

use crate::Batch;
use tenshape::nn::{BatchNorm2d, Conv2d, Linear, Module, Window};
use tenshape::{Result, prelude::*};

/// How many classes there are.
pub const CLASSES: usize = 10;

/// Images whose pixels run from 0 to 1.
pub type Images = Tensor<shape![Batch, 1, 28, 28]>;
/// The class of each image.
pub type Labels = Tensor<shape![Batch], i64>;

/// Three batch-normalised convolutions and a linear layer.
#[derive(Module)]
pub struct Classifier {
    conv1: Conv2d<dim![1], dim![16], 3, 1, 1>,
    bn1: BatchNorm2d<dim![16]>,
    conv2: Conv2d<dim![16], dim![32], 3, 1, 1>,
    bn2: BatchNorm2d<dim![32]>,
    conv3: Conv2d<dim![32], dim![64], 3, 1, 1>,
    bn3: BatchNorm2d<dim![64]>,
    fc: Linear<dim![64 * 7 * 7], dim![{ CLASSES }]>,
}

impl Default for Classifier {
    /// A classifier with random weights.
    fn default() -> Self {
        Self {
            conv1: Conv2d::new(dim![1], dim![16]).without_bias(),
            bn1: BatchNorm2d::new(dim![16]),
            conv2: Conv2d::new(dim![16], dim![32]).without_bias(),
            bn2: BatchNorm2d::new(dim![32]),
            conv3: Conv2d::new(dim![32], dim![64]).without_bias(),
            bn3: BatchNorm2d::new(dim![64]),
            fc: Linear::new(dim![64 * 7 * 7], dim![{ CLASSES }]),
        }
    }
}

impl Classifier {
    /// The logits of each image.
    pub fn forward(&self, images: &Images) -> Tensor<shape![Batch, { CLASSES }]> {
        // Pooling commutes with relu, and leaves it a quarter of the work.
        let x = self.bn1.forward(&self.conv1.forward(images)).max_pool2d(Window::<2, 2>).relu();
        let x = self.bn2.forward(&self.conv2.forward(&x)).max_pool2d(Window::<2, 2>).relu();
        let x = self.bn3.forward(&self.conv3.forward(&x)).relu();
        self.fc.forward(&x.flatten::<1, -1>())
    }

    /// The likeliest class of each image. It leaves the model in evaluation mode.
    pub fn predict(&mut self, images: &Images) -> Labels {
        self.eval();
        no_grad(|| self.forward(images).argmax_dim::<1>())
    }

    /// The share of the examples that it labels rightly. It leaves the model in evaluation mode.
    pub fn accuracy(&mut self, data: &Dataset) -> Result<f64> {
        let mut right = 0;
        for batch in &data.loader(100) {
            let (images, labels) = batch?;
            right += self.predict(&images).eq(&labels).sum().item();
        }
        Ok(right as f64 / data.examples().0 as f64)
    }
}
