//! ResNet-18, with the parameter names of timm and torchvision.

use crate::Batch;
use tenshape::nn::{BatchNorm2d, Conv2d, Linear, Module, Window};
use tenshape::prelude::*;

dims!(
    /// What the network tells apart. ImageNet has 1,000.
    Classes
);

/// Images or feature maps of any height and width.
pub type Maps<Channels> = Tensor<shape![Batch, Channels, usize, usize]>;

/// The network at its published widths.
pub type ResNet18 = ResNet<dim![64], dim![128], dim![256], dim![512]>;

/// Four stages of two blocks each. The type parameters are the stages' widths.
#[derive(Module)]
pub struct ResNet<A: Dim, B: Dim, C: Dim, D: Dim> {
    conv1: Conv2d<dim![3], A, 7, 2, 3>,
    bn1: BatchNorm2d<A>,
    layer1: (Block<A>, Block<A>),
    layer2: (HalvingBlock<A, B>, Block<B>),
    layer3: (HalvingBlock<B, C>, Block<C>),
    layer4: (HalvingBlock<C, D>, Block<D>),
    fc: Linear<D, Classes>,
}

impl<A: Dim, B: Dim, C: Dim, D: Dim> ResNet<A, B, C, D> {
    /// A network with random weights.
    pub fn new((a, b, c, d): shape![A, B, C, D], classes: Classes) -> Self {
        Self {
            conv1: Conv2d::new(dim![3], a).without_bias(),
            bn1: BatchNorm2d::new(a),
            layer1: (Block::new(a), Block::new(a)),
            layer2: (HalvingBlock::new(a, b), Block::new(b)),
            layer3: (HalvingBlock::new(b, c), Block::new(c)),
            layer4: (HalvingBlock::new(c, d), Block::new(d)),
            fc: Linear::new(d, classes),
        }
    }

    /// The logits of each image.
    pub fn forward(&self, images: &Maps<dim![3]>) -> Tensor<shape![Batch, Classes]> {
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
fn relu<C: Dim>(mut x: Maps<C>) -> Maps<C> {
    x.relu_();
    x
}

/// A block that keeps its input's shape, so the shortcut is the input itself.
#[derive(Module)]
struct Block<C: Dim> {
    #[module(flatten)]
    residual: Residual<C, C, 1>,
}

impl<C: Dim> Block<C> {
    fn new(channels: C) -> Self {
        Self { residual: Residual::new(channels, channels) }
    }

    fn forward(&self, x: Maps<C>) -> Maps<C> {
        relu(self.residual.forward(&x) + x)
    }
}

/// A block that halves the height and width. Leaving out its projection would be a compile error.
#[derive(Module)]
struct HalvingBlock<In: Dim, Out: Dim> {
    #[module(flatten)]
    residual: Residual<In, Out, 2>,
    downsample: (Conv2d<In, Out, 1, 2>, BatchNorm2d<Out>),
}

impl<In: Dim, Out: Dim> HalvingBlock<In, Out> {
    fn new(input: In, output: Out) -> Self {
        let downsample = (Conv2d::new(input, output).without_bias(), BatchNorm2d::new(output));
        Self { residual: Residual::new(input, output), downsample }
    }

    fn forward(&self, x: Maps<In>) -> Maps<Out> {
        let (conv, norm) = &self.downsample;
        relu(self.residual.forward(&x) + norm.forward(&conv.forward(&x)))
    }
}

/// What a block adds to its shortcut.
#[derive(Module)]
struct Residual<In: Dim, Out: Dim, const STRIDE: usize> {
    conv1: Conv2d<In, Out, 3, STRIDE, 1>,
    bn1: BatchNorm2d<Out>,
    conv2: Conv2d<Out, Out, 3, 1, 1>,
    bn2: BatchNorm2d<Out>,
}

impl<In: Dim, Out: Dim, const STRIDE: usize> Residual<In, Out, STRIDE> {
    fn new(input: In, output: Out) -> Self {
        Self {
            conv1: Conv2d::new(input, output).without_bias(),
            bn1: BatchNorm2d::new(output),
            conv2: Conv2d::new(output, output).without_bias(),
            bn2: BatchNorm2d::new(output),
        }
    }

    fn forward(&self, x: &Maps<In>) -> Maps<Out> {
        let mut x = relu(self.bn1.forward(&self.conv1.forward(x)));
        x = self.conv2.forward(&x);
        self.bn2.forward(&x)
    }
}
