//! Continues a prompt, one token at a time.

use super::{Context, Gpt2, Seq, Tokens, Vocab};
use crate::{Batch, invalid};
use tenshape::{Result, prelude::*};

/// How to choose each token.
#[derive(Clone, Copy, Debug)]
pub enum Sampling {
    /// The likeliest one.
    Greedy,
    /// A random one of the likeliest few, in proportion to their probabilities.
    TopK {
        /// How many tokens have a chance.
        k: usize,
        /// What the logits are divided by. Below 1 it favours the likelier tokens.
        temperature: f64,
    },
}

impl Sampling {
    /// One token for each row of logits.
    pub fn choose(self, logits: &Tensor<shape![Batch, Vocab]>) -> Tensor<shape![Batch], i64> {
        let Self::TopK { k, temperature } = self else { return logits.argmax_dims(axes![Vocab]) };
        let (_, Vocab(vocab)) = logits.shape();
        let (best, tokens) = topk!(logits, k.min(vocab), dim = Vocab);
        // With Gumbel noise added, each logit is the largest as often as softmax says.
        let noise = -(-rand_like!(best).log()).log();
        tokens.gather::<1>(&(best + temperature * noise).argmax_keepdim::<1>()).squeeze::<1>()
    }

    fn check(self) -> Result<()> {
        match self {
            Self::TopK { k: 0, .. } => invalid("top-k sampling needs a k of at least 1"),
            Self::TopK { temperature, .. } if !(0.0..f64::INFINITY).contains(&temperature) => {
                invalid(format!("the temperature is {temperature}: choose a finite one that is not negative"))
            }
            _ => Ok(()),
        }
    }
}

impl<T: Float> Gpt2<T> {
    /// The next `count` tokens of each sequence, computed as they are asked for.
    pub fn generate(
        &self,
        prompt: &Tokens,
        count: usize,
        sampling: Sampling,
    ) -> Result<impl Iterator<Item = Tensor<shape![Batch], i64>>> {
        sampling.check()?;
        self.check_prompt(prompt, count)?;
        let (batch, Seq(length)) = prompt.shape();
        let (mut unseen, mut cache) = (prompt.clone(), self.cache(batch, length + count));
        Ok((0..count).map(move |_| {
            let next = no_grad(|| sampling.choose(&self.next_logits(&unseen, &mut cache).to_dtype()));
            unseen = expand!(next.unsqueeze::<1>(), batch, Seq(1));
            next
        }))
    }

    fn check_prompt(&self, prompt: &Tokens, count: usize) -> Result<()> {
        let (_, Seq(length)) = prompt.shape();
        let (Vocab(vocab), _) = self.wte.weight.shape();
        let (Context(context), _) = self.wpe.weight.shape();
        if length == 0 {
            return invalid("the prompt is empty: start it with the token that separates texts");
        }
        if length >= context {
            let cause = format!("the prompt has {length} tokens, and the model's context holds {context}");
            return invalid(format!("{cause}, new ones included: shorten the prompt"));
        }
        if count > context - length {
            let cause = format!("{count} new tokens after a prompt of {length} overflow the context of {context}");
            return invalid(format!("{cause}: shorten the prompt, or ask for at most {}", context - length));
        }
        match prompt.to_vec().into_iter().find(|token| !(0..vocab as i64).contains(token)) {
            Some(token) => invalid(format!(
                "the token {token} is outside the model's vocabulary of {vocab}: use the model's own tokenizer"
            )),
            None => Ok(()),
        }
    }
}
