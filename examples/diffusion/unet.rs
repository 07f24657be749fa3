//! A U-Net that is told how noisy its image is, and which kind of shape it should find there.

use tenshape::{
    nn::{
        Conv2d, ConvTranspose2d, Embedding, GroupNorm, InterpolateMode, Linear, Module, MultiheadAttention, ScaleFactor,
    },
    prelude::*,
};

pub const SIDE: usize = 16;
pub const KINDS: usize = 4;
const FREQUENCIES: usize = 8;

dims!(pub Batch);

pub type Images = Tensor<shape![Batch, 3, { SIDE }, { SIDE }]>;
type Conv3x3<In, Out> = Conv2d<In, Out, 3, 1, 1>;

/// It has `W` channels at the full size, and twice as many each time that the side is halved.
#[tenshape::shaped]
#[derive(Module)]
pub struct UNet<W: Dim> {
    times: Linear<dim![{ 2 * FREQUENCIES }], dim![4 * W]>,
    kinds: Embedding<dim![{ KINDS }], dim![4 * W]>,
    context: Linear<dim![4 * W], dim![4 * W]>,
    stem: Conv3x3<dim![3], W>,
    encode_full: Block<W, W, dim![4 * W]>,
    down_to_half: Conv2d<W, dim![2 * W], 3, 2, 1>,
    encode_half: Block<dim![2 * W], dim![2 * W], dim![4 * W]>,
    down_to_quarter: Conv2d<dim![2 * W], dim![4 * W], 3, 2, 1>,
    middle: Block<dim![4 * W], dim![4 * W], dim![4 * W]>,
    attention: Attention<dim![4 * W]>,
    up_to_half: ConvTranspose2d<dim![4 * W], dim![2 * W], 4, 2, 1>,
    decode_half: Block<dim![4 * W], dim![2 * W], dim![4 * W]>,
    up_to_full: Conv2d<dim![2 * W], W, 1>,
    decode_full: Block<dim![2 * W], W, dim![4 * W]>,
    norm: GroupNorm<W>,
    head: Conv3x3<W, dim![3]>,
}

impl<W: Dim> UNet<W> {
    pub fn new(width: W) -> Self {
        let (double, quadruple) = (dim![2 * width], dim![4 * width]);
        Self {
            times: Linear::new(dim![{ 2 * FREQUENCIES }], quadruple),
            kinds: Embedding::new(dim![{ KINDS }], quadruple),
            context: Linear::new(quadruple, quadruple),
            stem: Conv2d::new(dim![3], width),
            encode_full: Block::new(width, width, quadruple),
            down_to_half: Conv2d::new(width, double),
            encode_half: Block::new(double, double, quadruple),
            down_to_quarter: Conv2d::new(double, quadruple),
            middle: Block::new(quadruple, quadruple, quadruple),
            attention: Attention { norm: group_norm(quadruple), heads: MultiheadAttention::new(quadruple, dim![2]) },
            up_to_half: ConvTranspose2d::new(quadruple, double),
            decode_half: Block::new(quadruple, double, quadruple),
            up_to_full: Conv2d::new(double, width),
            decode_full: Block::new(double, width, quadruple),
            norm: group_norm(width),
            head: Conv2d::new(width, dim![3]),
        }
    }

    /// Each of `times` runs from 0 for a clean image to 1 for pure noise.
    pub fn forward(&self, x: &Images, times: &Tensor<shape![Batch]>, kinds: &Tensor<shape![Batch], i64>) -> Images {
        let phases = times.outer(&linspace!(0, 4, { FREQUENCIES }, device = x.device()).exp());
        let context = self.times.forward(&cat!([phases.sin(), phases.cos()], dim = 1)) + self.kinds.forward(kinds);
        let context = self.context.forward(&context.silu()).silu();

        let full = self.encode_full.forward(&self.stem.forward(x), &context);
        let half = self.encode_half.forward(&self.down_to_half.forward(&full), &context);
        let quarter = self.attention.forward(&self.middle.forward(&self.down_to_quarter.forward(&half), &context));

        let x = self.up_to_half.forward(&quarter);
        let x = self.decode_half.forward(&cat!([x, half], dim = 1), &context);
        // Unlike a transposed convolution, interpolation leaves no checkerboard in the finest detail.
        let x = self.up_to_full.forward(&x).interpolate(ScaleFactor(dim![2]), InterpolateMode::Bilinear);
        let x = self.decode_full.forward(&cat!([x, full], dim = 1), &context);
        self.head.forward(&self.norm.forward(&x).silu())
    }
}

fn group_norm<C: Dim>(channels: C) -> GroupNorm<C> {
    GroupNorm::new((channels.size() / 2).min(8), channels)
}

/// A residual block, to whose channels the context adds a bias.
#[derive(Module)]
struct Block<In: Dim, Out: Dim, Context: Dim> {
    norm1: GroupNorm<In>,
    conv1: Conv3x3<In, Out>,
    context: Linear<Context, Out>,
    norm2: GroupNorm<Out>,
    conv2: Conv3x3<Out, Out>,
    shortcut: Conv2d<In, Out, 1>,
}

impl<In: Dim, Out: Dim, Context: Dim> Block<In, Out, Context> {
    fn new(inputs: In, outputs: Out, context: Context) -> Self {
        Self {
            norm1: group_norm(inputs),
            conv1: Conv2d::new(inputs, outputs),
            context: Linear::new(context, outputs),
            norm2: group_norm(outputs),
            conv2: Conv2d::new(outputs, outputs),
            shortcut: Conv2d::new(inputs, outputs),
        }
    }

    fn forward<Side: Dim>(
        &self,
        x: &Tensor<shape![Batch, In, Side, Side]>,
        context: &Tensor<shape![Batch, Context]>,
    ) -> Tensor<shape![Batch, Out, Side, Side]> {
        let bias = self.context.forward(context).unsqueeze::<2>().unsqueeze::<3>();
        let hidden = self.conv1.forward(&self.norm1.forward(x).silu()) + bias;
        self.conv2.forward(&self.norm2.forward(&hidden).silu()) + self.shortcut.forward(x)
    }
}

/// Lets each pixel of the smallest maps see all the others.
#[derive(Module)]
struct Attention<C: Dim> {
    norm: GroupNorm<C>,
    heads: MultiheadAttention<C>,
}

impl<C: Dim> Attention<C> {
    fn forward(&self, x: &Tensor<shape![Batch, C, 4, 4]>) -> Tensor<shape![Batch, C, 4, 4]> {
        let pixels = self.norm.forward(x).flatten::<2, 3>().transpose::<1, 2>();
        let mixed = self.heads.forward(&pixels, &pixels, &pixels);
        x + rearrange!(mixed, "b (h w) c -> b c h w", h = 4)
    }
}
