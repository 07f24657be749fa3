//! Continues a text one token at a time, and reads no token twice.

use super::{Cache, Llama, Seq, Tokens, Vocab};
use crate::{Batch, invalid};
use std::iter;
use tenshape::{Result, catch, nn::Sampling, prelude::*};

/// A prompt goes through the model in pieces of this many tokens, so that its activations take little memory.
const CHUNK_TOKENS: usize = 128;

type Logits = Tensor<shape![Vocab]>;

/// A model, and the keys and values of the tokens that it has read.
pub struct Session<'a> {
    model: &'a Llama,
    /// The tokens that every cache holds. After an error some hold more, which the next prompt cuts off.
    tokens: Vec<i64>,
    caches: Vec<Cache>,
    /// On a GPU, it makes the kernels of a token one launch.
    graph: cuda::Graph,
}

impl<'a> Session<'a> {
    /// A session that has read nothing.
    pub fn new(model: &'a Llama) -> Self {
        let graph = cuda::Graph::new(model.embed_tokens.device());
        Self { model, tokens: Vec::new(), caches: model.caches(), graph }
    }

    /// Reads `prompt`, and gives the tokens that follow, each computed when it is asked for. They end only when the
    /// context is full, or after an error, so it is for the caller to stop at the end of the answer.
    ///
    /// In a conversation, the prompt is all of it so far.
    pub fn generate(
        &mut self,
        prompt: &[i64],
        sampling: Sampling,
    ) -> Result<impl Iterator<Item = Result<i64>> + use<'_, 'a>> {
        sampling.check()?;
        let context = self.model.config.max_position_embeddings;
        if prompt.len() >= context {
            let length = prompt.len();
            return invalid(format!(
                "the prompt has {length} tokens, and the model's context holds {context}, new ones included"
            ));
        }
        let (mut logits, mut unread) = (Some(self.read(prompt)?), None);
        let tokens = iter::from_fn(move || {
            let logits = logits.take().map(Ok).or_else(|| Some(self.step(unread.take()?)))?;
            let token = logits.and_then(|logits| self.choose(&logits, sampling));
            unread = token.as_ref().ok().copied();
            Some(token)
        });
        Ok(tokens.take(context - prompt.len()))
    }

    /// Reads what is new in `prompt`, and gives the logits of the token that comes next, on the CPU.
    pub fn read(&mut self, prompt: &[i64]) -> Result<Logits> {
        self.check(prompt)?;
        let shared = self.shared_prefix(prompt);
        self.tokens.truncate(shared);
        catch(|| {
            for cache in &mut self.caches {
                cache.truncate(shared);
                cache.reserve(prompt.len() - shared);
            }
        })?;
        let mut chunks = prompt[shared..].chunks(CHUNK_TOKENS);
        let last = chunks.next_back().expect("the last token is never shared");
        for chunk in chunks {
            let tokens = self.upload(chunk)?;
            drop(catch(|| no_grad(|| self.model.forward(&tokens, &mut self.caches)))?);
            self.tokens.extend(chunk);
        }
        let tokens = self.upload(last)?;
        let logits = catch(|| next_logits(self.model, &tokens, &mut self.caches).to(Device::Cpu))?;
        self.tokens.extend(last);
        // Freed buffers are kept for reuse, but each length of prompt has sizes of its own.
        if self.model.embed_tokens.device() == Device::Cpu {
            tenshape::empty_cache();
        }
        Ok(logits)
    }

    /// How many of the first tokens of `prompt` need not be read again. The last always is, for its logits.
    pub fn shared_prefix(&self, prompt: &[i64]) -> usize {
        let candidates = &prompt[..prompt.len().saturating_sub(1)];
        iter::zip(candidates, &self.tokens).take_while(|(new, old)| new == old).count()
    }

    /// The memory that the keys and values take.
    pub fn cache_bytes(&self) -> usize {
        self.caches.iter().map(Cache::bytes).sum()
    }

    /// The graph that each generated token runs in.
    pub fn graph(&self) -> &cuda::Graph {
        &self.graph
    }

    fn step(&mut self, token: i64) -> Result<Logits> {
        // Growing a cache inside the graph would change its kernels, and have it built again.
        catch(|| self.caches.iter_mut().for_each(|cache| cache.reserve(1)))?;
        let tokens = self.upload(&[token])?;
        let logits = self.graph.run(|| next_logits(self.model, &tokens, &mut self.caches))?;
        self.tokens.push(token);
        catch(|| logits.to(Device::Cpu))
    }

    fn choose(&self, logits: &Logits, sampling: Sampling) -> Result<i64> {
        let earlier = Tensor::from_slice(&self.tokens, size![self.tokens.len()])?;
        Ok(sampling.sample_after(logits, &earlier)?.item())
    }

    fn upload(&self, tokens: &[i64]) -> Result<Tokens> {
        let tokens = Tensor::from_slice(tokens, size![Batch(1), Seq(tokens.len())])?;
        catch(|| tokens.to(self.model.embed_tokens.device()))
    }

    fn check(&self, prompt: &[i64]) -> Result<()> {
        let (length, config) = (prompt.len(), &self.model.config);
        let (context, vocab) = (config.max_position_embeddings, config.vocab_size);
        if !(1..=context).contains(&length) {
            return invalid(format!("the prompt has {length} tokens, and the model takes from 1 to {context}"));
        }
        match prompt.iter().find(|token| !(0..vocab as i64).contains(token)) {
            Some(token) => invalid(format!("the token {token} is outside the model's vocabulary of {vocab}")),
            None => Ok(()),
        }
    }
}

/// Only the last position needs logits, which can cost as much as a third of the layers.
fn next_logits(model: &Llama, tokens: &Tokens, caches: &mut [Cache]) -> Logits {
    no_grad(|| slice!(model.logits(&narrow!(model.forward(tokens, caches), 1, -1, Seq(1)))[0, 0]))
}
