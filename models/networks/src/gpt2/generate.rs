//! Continues a prompt, one token at a time.

use super::{Context, Gpt2, Seq, Tokens, Vocab};
use crate::{Batch, invalid};
use tenshape::{Result, nn::Sampling, prelude::*};

impl<T: Float> Gpt2<T> {
    /// The next `count` tokens of each sequence, computed as they are asked for.
    pub fn generate(
        &self,
        prompt: &Tokens,
        count: usize,
        sampling: Sampling,
    ) -> Result<impl Iterator<Item = Result<Tensor<shape![Batch], i64>>>> {
        sampling.check()?;
        self.check_prompt(prompt, count)?;
        let (batch, _) = prompt.shape();
        let (mut unseen, mut caches) = (prompt.clone(), self.caches());
        Ok((0..count).map(move |_| {
            let next = sampling.sample(&no_grad(|| self.next_logits(&unseen, &mut caches)))?;
            unseen = expand!(next.unsqueeze::<1>(), batch, Seq(1));
            Ok(next)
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
