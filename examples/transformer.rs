//! Trains a small decoder-only transformer from scratch to read some digits and write them backwards.

use tenshape::{
    Result,
    nn::{Embedding, LayerNorm, Linear, Module, MultiheadAttention},
    optim::{AdamW, Optimizer, Schedule, clip_grad_norm_},
    prelude::*,
};

const DIGITS: usize = 4;
const STEPS: usize = 80;

dims!(Batch);

type Tokens<L> = Tensor<shape![Batch, L], i64>;

#[tenshape::shaped]
#[derive(Clone, Debug, Module)]
struct Block<W: Dim> {
    attention_norm: LayerNorm<W>,
    attention: MultiheadAttention<W>,
    mlp_norm: LayerNorm<W>,
    widen: Linear<W, dim![2 * W]>,
    narrow: Linear<dim![2 * W], W>,
}

impl<W: Dim> Block<W> {
    fn new(width: W) -> Self {
        Self {
            attention_norm: LayerNorm::new(width),
            attention: MultiheadAttention::new(width, dim![4]),
            mlp_norm: LayerNorm::new(width),
            widen: Linear::new(width, dim![2 * width]),
            narrow: Linear::new(dim![2 * width], width),
        }
    }

    fn forward<L: Dim>(&self, x: Tensor<shape![Batch, L, W]>) -> Tensor<shape![Batch, L, W]> {
        let normed = self.attention_norm.forward(&x);
        let is_causal = true;
        let x = x + self.attention.forward_using(&normed, &normed, &normed, None, None, is_causal);
        self.narrow.forward(&self.widen.forward(&self.mlp_norm.forward(&x)).gelu()) + x
    }
}

#[derive(Module)]
struct Transformer<W: Dim> {
    tokens: Embedding<dim![10], W>,
    positions: Embedding<dim![2 * { DIGITS }], W>,
    blocks: [Block<W>; 2],
    norm: LayerNorm<W>,
    head: Linear<W, dim![10]>,
}

impl<W: Dim> Transformer<W> {
    fn new(width: W) -> Self {
        Self {
            tokens: Embedding::new(dim![10], width),
            positions: Embedding::new(dim![2 * { DIGITS }], width),
            blocks: [Block::new(width), Block::new(width)],
            norm: LayerNorm::new(width),
            head: Linear::new(width, dim![10]),
        }
    }

    /// The scores of the digit that follows each token.
    fn forward<L: Dim>(&self, tokens: &Tokens<L>) -> Tensor<shape![Batch, L, 10]> {
        let (_, length) = tokens.shape();
        let x = self.tokens.forward(tokens) + slice!(self.positions.weight[..length]);
        let x = self.blocks.iter().fold(x, |x, block| block.forward(x));
        self.head.forward(&self.norm.forward(&x))
    }

    /// Writes an answer, one digit at a time. The text grows, so its length is a `usize`.
    fn answer(&self, question: &Tokens<dim![{ DIGITS }]>) -> Tokens<dim![{ DIGITS }]> {
        let mut text: Tokens<usize> = question.expect_shape();
        for _ in 0..DIGITS {
            let scores = no_grad(|| self.forward(&text));
            text = cat!([text, slice!(scores[.., -1]).argmax_keepdim::<-1>()], dim = 1);
        }
        narrow!(text, 1, { DIGITS }, { DIGITS })
    }
}

fn main() -> Result<()> {
    manual_seed(0);
    let device = if cuda::is_available() { Device::Cuda(0) } else { Device::Cpu };
    let questions = |count| randint!(10, [Batch(count), { DIGITS }], device = device);
    let mut model = Transformer::new(dim![32]);
    model.to(device)?;
    println!("{} parameters on {device}", model.num_parameters());
    let (mut optimizer, schedule) = (AdamW::new(0.0), Schedule::cosine(0.01, STEPS).warmup(10));

    for step in 0..STEPS {
        let question = questions(32);
        let answer = question.flip(axes![1]);
        let scores = model.forward(&cat!([question, slice!(answer[.., ..-1])], dim = 1));
        // Only the answer can be predicted. As in PyTorch, the classes go on axis 1.
        let loss = slice!(scores[.., { DIGITS - 1 }..]).transpose::<1, 2>().cross_entropy(&answer);

        model.zero_grad();
        loss.backward();
        clip_grad_norm_(&model, 1.0);
        optimizer.set_learning_rate(schedule.at(step));
        optimizer.step(&mut model);
        if step % 10 == 0 {
            println!("step {step:3}  loss {:.4}", loss.item());
        }
    }

    model.eval();
    let question = questions(200);
    let answer = model.answer(&question);
    let accuracy = answer.eq(question.flip(axes![1])).all_dim::<1>().to_dtype::<f32>().mean().item();
    println!("{:?} -> {:?}", slice!(question[0]).to_vec(), slice!(answer[0]).to_vec());
    println!("{:.1}% of 200 answers are right", 100.0 * accuracy);
    assert!(accuracy > 0.95, "the model has not learnt the task");
    Ok(())
}

#[test]
fn learns_to_reverse() -> Result<()> {
    main()
}
