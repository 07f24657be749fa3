//! How the classifier learns: AdamW, with a warm-up and a cosine schedule.

use super::{Classifier, Examples, Images, Labels};
use tenshape::nn::Module;
use tenshape::optim::{AdamW, Optimizer, Schedule};

/// The settings of a training run.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// Passes through the data.
    pub epochs: usize,
    /// Examples in each step.
    pub batch_size: usize,
    /// The rate at the end of the warm-up.
    pub learning_rate: f64,
}

impl Recipe {
    /// The settings that suit Fashion-MNIST.
    pub const FASHION_MNIST: Self = Self { epochs: 3, batch_size: 64, learning_rate: 3e-3 };

    /// The steps in a whole run.
    pub fn steps(&self, Examples(count): Examples) -> usize {
        self.epochs.saturating_mul(count.div_ceil(self.batch_size))
    }
}

/// The optimiser and its place in the schedule.
pub struct Trainer {
    optimizer: AdamW,
    schedule: Schedule,
}

impl Trainer {
    /// The start of a run on so many examples.
    pub fn new(recipe: Recipe, examples: Examples) -> Self {
        let steps = recipe.steps(examples);
        let schedule = Schedule::cosine(recipe.learning_rate, steps).warmup(steps / 10);
        Self { optimizer: AdamW::new(recipe.learning_rate), schedule }
    }

    /// Learns from one batch, and returns its loss. It leaves the model in training mode.
    pub fn step(&mut self, model: &mut Classifier, images: &Images, labels: &Labels) -> f32 {
        model.train();
        model.zero_grad();
        let loss = model.forward(images).cross_entropy(labels);
        loss.backward();
        self.optimizer.set_learning_rate(self.schedule.at(self.optimizer.steps()));
        self.optimizer.step(model);
        loss.item()
    }
}
