//! ResNet-18, with the parameter names of timm and torchvision.

use crate::Batch;
use tenshape::nn::{BatchNorm2d, Conv2d, Linear, Module, Window};
use tenshape::prelude::*;

dims!(
    /// What the network tells apart. ImageNet has 1,000.
    Classes
);

/// Images or feature maps of any height and width.
pub type Maps<Channels, T = f32> = Tensor<shape![Batch, Channels, usize, usize], T>;

/// The network at its published widths.
pub type ResNet18<T = f32> = ResNet<dim![64], T>;

/// Four stages of two blocks each. The first has the width `W`, and each of the others doubles it.
#[derive(Module)]
pub struct ResNet<W: Dim, T: Float = f32> {
    conv1: Conv2d<dim![3], W, 7, 2, 3, 1, T>,
    bn1: BatchNorm2d<W, T>,
    layer1: (Block<W, T>, Block<W, T>),
    layer2: Stage<W, dim![2 * W], T>,
    layer3: Stage<dim![2 * W], dim![4 * W], T>,
    layer4: Stage<dim![4 * W], dim![8 * W], T>,
    fc: Linear<dim![8 * W], Classes, T>,
}

type Stage<In, Out, T> = (HalvingBlock<In, Out, T>, Block<Out, T>);

impl<W: Dim, T: Float> ResNet<W, T> {
    /// A network with random weights.
    pub fn new(width: W, classes: Classes) -> Self {
        let (twice, fourfold, eightfold) = size![2 * width, 4 * width, 8 * width];
        Self {
            conv1: Conv2d::new(dim![3], width).without_bias(),
            bn1: BatchNorm2d::new(width),
            layer1: (Block::new(width), Block::new(width)),
            layer2: (HalvingBlock::new(width, twice), Block::new(twice)),
            layer3: (HalvingBlock::new(twice, fourfold), Block::new(fourfold)),
            layer4: (HalvingBlock::new(fourfold, eightfold), Block::new(eightfold)),
            fc: Linear::new(eightfold, classes),
        }
    }

    /// The logits of each image.
    pub fn forward(&self, images: &Maps<dim![3], T>) -> Tensor<shape![Batch, Classes], T> {
        // Each block takes its input by value, so that its memory is free for the next one.
        let x = relu(self.bn1.forward(&self.conv1.forward(images))).max_pool2d(Window::<3, 2, 1>);
        let x = self.layer1.1.forward(self.layer1.0.forward(x));
        let x = self.layer2.1.forward(self.layer2.0.forward(x));
        let x = self.layer3.1.forward(self.layer3.0.forward(x));
        let x = self.layer4.1.forward(self.layer4.0.forward(x));
        self.fc.forward(&x.mean_dims(axes![2, 3]))
    }
}

/// In place, as timm does it.
fn relu<C: Dim, T: Float>(mut x: Maps<C, T>) -> Maps<C, T> {
    x.relu_();
    x
}

/// A block that keeps its input's shape, so the shortcut is the input itself.
#[derive(Module)]
struct Block<C: Dim, T: Float> {
    #[module(flatten)]
    residual: Residual<C, C, 1, T>,
}

impl<C: Dim, T: Float> Block<C, T> {
    fn new(channels: C) -> Self {
        Self { residual: Residual::new(channels, channels) }
    }

    fn forward(&self, x: Maps<C, T>) -> Maps<C, T> {
        relu(self.residual.forward(&x) + x)
    }
}

/// A block that halves the height and width. Leaving out its projection would be a compile error.
#[derive(Module)]
struct HalvingBlock<In: Dim, Out: Dim, T: Float> {
    #[module(flatten)]
    residual: Residual<In, Out, 2, T>,
    downsample: (Conv2d<In, Out, 1, 2, 0, 1, T>, BatchNorm2d<Out, T>),
}

impl<In: Dim, Out: Dim, T: Float> HalvingBlock<In, Out, T> {
    fn new(input: In, output: Out) -> Self {
        let downsample = (Conv2d::new(input, output).without_bias(), BatchNorm2d::new(output));
        Self { residual: Residual::new(input, output), downsample }
    }

    fn forward(&self, x: Maps<In, T>) -> Maps<Out, T> {
        let (conv, norm) = &self.downsample;
        relu(self.residual.forward(&x) + norm.forward(&conv.forward(&x)))
    }
}

/// What a block adds to its shortcut.
#[derive(Module)]
struct Residual<In: Dim, Out: Dim, const STRIDE: usize, T: Float> {
    conv1: Conv2d<In, Out, 3, STRIDE, 1, 1, T>,
    bn1: BatchNorm2d<Out, T>,
    conv2: Conv2d<Out, Out, 3, 1, 1, 1, T>,
    bn2: BatchNorm2d<Out, T>,
}

impl<In: Dim, Out: Dim, const STRIDE: usize, T: Float> Residual<In, Out, STRIDE, T> {
    fn new(input: In, output: Out) -> Self {
        Self {
            conv1: Conv2d::new(input, output).without_bias(),
            bn1: BatchNorm2d::new(output),
            conv2: Conv2d::new(output, output).without_bias(),
            bn2: BatchNorm2d::new(output),
        }
    }

    fn forward(&self, x: &Maps<In, T>) -> Maps<Out, T> {
        let mut x = relu(self.bn1.forward(&self.conv1.forward(x)));
        x = self.conv2.forward(&x);
        self.bn2.forward(&x)
    }
}
