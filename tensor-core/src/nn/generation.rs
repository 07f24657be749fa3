//! What a language model needs to generate: a cache of keys and values, and the choice of each token.

use crate::{
    Dim, Float, Result, Tensor,
    catch::OrPanic,
    ops::nn::{KvBuffers, Sampling},
    shape::CutAxis,
};
use std::{fmt, marker::PhantomData};

/// The keys and values of one attention layer's earlier tokens, so that a new token costs one position's work.
///
/// It writes new tokens in place, and grows by an eighth when it is full. So its memory follows the tokens that it
/// holds, and the time to add one does not grow with them. It takes its sizes and its device from the first keys.
///
/// ```
/// use tenshape::{nn::{AttentionOptions, KvCache}, prelude::*};
///
/// dims!(Seq);
///
/// let mut cache = KvCache::new();
/// // A prompt of five tokens, and then two tokens one at a time.
/// for length in [5, 1, 1] {
///     let [query, key, value] = [(); 3].map(|()| randn![1, 4, Seq(length), 16]);
///     let (keys, values) = cache.append(&key, &value);
///     let options = AttentionOptions::new().is_causal_from_end(true);
///     let _: Tensor<shape![1, 4, Seq, 16]> = query.scaled_dot_product_attention(&keys, &values, None, options);
/// }
/// assert_eq!(cache.len(), 7);
///
/// // Another answer to the same prompt.
/// cache.truncate(5);
/// assert_eq!(cache.len(), 5);
/// ```
#[derive(Clone)]
#[doc(alias = "DynamicCache", alias = "past_key_values")]
pub struct KvCache<Batch: Dim, Heads: Dim, Width: Dim, T: Float = f32> {
    buffers: KvBuffers,
    types: PhantomData<(Batch, Heads, Width, T)>,
}

/// The keys or the values of `Length` tokens.
type PerHead<Batch, Heads, Length, Width, T> = Tensor<(Batch, Heads, Length, Width), T>;

impl<Batch: Dim, Heads: Dim, Width: Dim, T: Float> KvCache<Batch, Heads, Width, T> {
    /// An empty cache, which holds no memory.
    pub fn new() -> Self {
        Self { buffers: KvBuffers::default(), types: PhantomData }
    }

    /// Adds the keys and values of new tokens, and returns views of all so far. Gradients flow through it.
    ///
    /// Drop the views before the next call, which otherwise has to copy the cache so as not to change them. It panics
    /// if the device, or any size but the length, is not that of the tokens held.
    #[track_caller]
    #[allow(clippy::type_complexity, reason = "the shapes are the point")]
    pub fn append<Length: Dim>(
        &mut self,
        key: &PerHead<Batch, Heads, Length, Width, T>,
        value: &PerHead<Batch, Heads, Length, Width, T>,
    ) -> (PerHead<Batch, Heads, usize, Width, T>, PerHead<Batch, Heads, usize, Width, T>) {
        let [keys, values] = self.buffers.append(key.as_dyn(), value.as_dyn()).or_panic();
        (Tensor::trusted(keys), Tensor::trusted(values))
    }

    /// How many tokens of each sequence it holds, which is the position of the next.
    pub fn len(&self) -> usize {
        self.buffers.held_tokens()
    }

    /// Whether it holds no tokens.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that it takes, with its room for more tokens.
    pub fn bytes(&self) -> usize {
        self.buffers.bytes()
    }

    /// Makes room for `additional` tokens, so that appending them moves nothing. Call it before
    /// [`Graph::run`](crate::cuda::Graph::run), whose kernels then stay the same from token to token.
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        self.buffers.reserve(additional).or_panic();
    }

    /// Forgets all but the first `length` tokens, and gives memory back if most of it would be unused. With a `length`
    /// of 0 the cache is as new.
    #[track_caller]
    pub fn truncate(&mut self, length: usize) {
        self.buffers.truncate(length).or_panic();
    }
}

impl<Batch: Dim, Heads: Dim, Width: Dim, T: Float> Default for KvCache<Batch, Heads, Width, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Batch: Dim, Heads: Dim, Width: Dim, T: Float> fmt::Debug for KvCache<Batch, Heads, Width, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KvCache").field("len", &self.len()).field("bytes", &self.bytes()).finish()
    }
}

impl Sampling {
    /// Chooses a token for each row of `logits`, whose last axis is the vocabulary. A logit of -∞ is never chosen.
    ///
    /// It is an error if an option is out of range, or if a row has a NaN or +∞, or is all -∞. To tell that it reads
    /// from the device, so call it after [`Graph::run`](crate::cuda::Graph::run) and not inside.
    ///
    /// ```
    /// # use tenshape::{nn::Sampling, prelude::*};
    /// assert_eq!(Sampling::new().sample(&tensor![f32::NEG_INFINITY, 0.0])?.item(), 1);
    /// assert!(Sampling::greedy().sample(&tensor![f32::NAN, 0.0]).is_err());
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn sample<S: CutAxis<-1>, T: Float>(&self, logits: &Tensor<S, T>) -> Result<Tensor<S::Slice, i64>> {
        self.choose(logits.as_dyn(), None).map(Tensor::trusted)
    }

    /// As [`sample`](Self::sample), given each row's `earlier` tokens, which the repetition penalty applies to.
    ///
    /// ```
    /// # use tenshape::{nn::Sampling, prelude::*};
    /// let sampling = Sampling::greedy().repetition_penalty(1.3);
    /// assert_eq!(sampling.sample_after(&tensor![[1.0, 4.0, 5.0]], &tensor![[2, 0, 2]])?, tensor![1]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn sample_after<S: CutAxis<-1>, E: CutAxis<-1, Slice = S::Slice>, T: Float>(
        &self,
        logits: &Tensor<S, T>,
        earlier: &Tensor<E, i64>,
    ) -> Result<Tensor<S::Slice, i64>> {
        self.choose(logits.as_dyn(), Some(earlier.as_dyn())).map(Tensor::trusted)
    }
}
