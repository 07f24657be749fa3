//! The rotary embedding, and the ways in which models slow it down to reach a longer context.

use super::{HeadWidth, Seq};
use crate::Batch;
use std::f64::consts::TAU;
use tenshape::nn::{Buffer, Module};
use tenshape::{Result, prelude::*};

/// Which frequencies are divided by a `factor`.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scaling {
    None,
    /// All of them.
    Linear {
        factor: f64,
    },
    /// Those that turn fewer than `low` times in the `original` context, and in part those up to `high` times.
    Llama3 {
        factor: f64,
        original: f64,
        low: f64,
        high: f64,
    },
    /// Likewise, but the part falls evenly with the pair's number, and queries and keys grow by `attention_factor`.
    Yarn {
        factor: f64,
        original: f64,
        low: f64,
        high: f64,
        truncate: bool,
        attention_factor: f64,
    },
    /// Each by its own factor, which is how a GGUF file stores Llama 3's scaling.
    PerPair {
        factors: Vec<f32>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct RotaryConfig {
    pub(super) theta: f64,
    pub(super) scaling: Scaling,
    /// Whether a pair is two neighbours, and not one element from each half of the head.
    pub(super) is_interleaved: bool,
}

impl RotaryConfig {
    /// The angle by which a pair turns from one position to the next.
    ///
    /// It is rounded where transformers rounds it, since a late position multiplies any difference.
    fn frequency(&self, pair: usize, width: usize) -> f32 {
        let unscaled = (self.theta.powf(f64::from((2 * pair) as f32 / width as f32)) as f32).recip();
        let ramp = |x: f64, from: f64, to: f64| ((x - from) / (to - from)).clamp(0.0, 1.0) as f32;
        let (factor, scaled_part) = match self.scaling {
            Scaling::None => return unscaled,
            Scaling::PerPair { ref factors } => return unscaled / factors[pair],
            Scaling::Linear { factor } => (factor, 1.0),
            Scaling::Llama3 { factor, original, low, high } => {
                (factor, ramp(original * f64::from(unscaled) / TAU, high, low))
            }
            Scaling::Yarn { factor, original, low, high, truncate, .. } => {
                let pair_turning = |times: f64| width as f64 * (original / (times * TAU)).log(self.theta) / 2.0;
                let (first, last) = (pair_turning(high), pair_turning(low));
                let (first, last) = if truncate { (first.floor(), last.ceil()) } else { (first, last) };
                let (first, last) = (first.max(0.0), last.min(width as f64 - 1.0));
                (factor, ramp(pair as f64, first, if first == last { last + 0.001 } else { last }))
            }
        };
        unscaled * (1.0 - scaled_part) + unscaled / factor as f32 * scaled_part
    }
}

/// It computes angles as they are needed. A table for a context of 131,072 would be as large as a small model.
#[derive(Module)]
pub(super) struct Rotary {
    frequencies: Buffer<shape![usize]>,
    attention_factor: f64,
    is_interleaved: bool,
}

impl Rotary {
    pub(super) fn new(config: &RotaryConfig, HeadWidth(width): HeadWidth) -> Result<Self> {
        let frequencies = Vec::from_iter((0..width / 2).map(|pair| config.frequency(pair, width)));
        Ok(Self {
            frequencies: Buffer::non_persistent(Tensor::from_vec(frequencies, size![width / 2])?),
            attention_factor: match config.scaling {
                Scaling::Yarn { attention_factor, .. } => attention_factor,
                _ => 1.0,
            },
            is_interleaved: config.is_interleaved,
        })
    }

    /// The angles of `seq` positions, from `first` on.
    pub(super) fn angles(&self, first: usize, seq: Seq) -> Angles {
        let frequencies = self.frequencies.get();
        let positions = arange!(seq, dtype = f32, device = frequencies.device()) + first as f64;
        let angles = positions.outer(&frequencies);
        let [cos, sin] = [angles.cos(), angles.sin()].map(|table| table * self.attention_factor);
        Angles { cos, sin, is_interleaved: self.is_interleaved }
    }
}

pub(super) struct Angles {
    cos: Tensor<shape![Seq, usize]>,
    sin: Tensor<shape![Seq, usize]>,
    is_interleaved: bool,
}

type PerHead<Heads> = Tensor<shape![Batch, Heads, Seq, HeadWidth]>;

impl Angles {
    pub(super) fn turn<Heads: Dim>(&self, x: &PerHead<Heads>) -> PerHead<Heads> {
        x.rotary_embedding(&self.cos, &self.sin, self.is_interleaved)
    }
}
