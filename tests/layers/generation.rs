//! The key-value cache, and the sampling of tokens.

use crate::assert_refused;
use approx::assert_abs_diff_eq;
use tenshape::nn::{KvCache, Sampling};
use tenshape::{Result, prelude::*, profiler::profile};

type Cache = KvCache<usize, dim![2], dim![32]>;
type Tokens = Tensor<shape![usize, 2, usize, 32]>;

const TOKEN_BYTES: usize = 2 * 2 * 32 * size_of::<f32>();

fn tokens(batch: usize, length: usize) -> Tokens {
    randn![batch, 2, length, 32]
}

#[test]
fn a_cache_holds_what_was_appended_through_growth_and_truncation() {
    let (keys, values, mut cache) = (tokens(2, 400), tokens(2, 400), Cache::new());
    for (kept, added) in [(0, 3), (3, 0), (3, 61), (64, 1), (99, 300), (200, 7), (10, 100), (0, 2)] {
        cache.truncate(kept);
        let (start, end) = (cache.len(), cache.len() + added);
        assert!(start <= kept);
        let held = cache.append(&slice!(keys[.., .., start..end]), &slice!(values[.., .., start..end]));
        assert_eq!(held, (slice!(keys[.., .., ..end]), slice!(values[.., .., ..end])));
    }
}

#[test]
fn a_cache_takes_memory_in_proportion_to_its_tokens_and_seldom_copies() {
    const LENGTH: usize = 1000;
    let (token, mut cache) = (tokens(1, 1), Cache::new());
    let ((), ops) = profile(|| {
        for length in 1..=LENGTH {
            drop(cache.append(&token, &token));
            assert!((length..=length + length / 8 + 64).contains(&(cache.bytes() / TOKEN_BYTES)));
        }
    });
    let allocated: usize = ops.rows().iter().map(|row| row.allocated).sum();
    assert!((LENGTH..=10 * LENGTH).contains(&(allocated / TOKEN_BYTES)), "{allocated}");

    cache.truncate(100);
    assert_eq!(cache.bytes(), 128 * TOKEN_BYTES);
    cache.reserve(412);
    assert_eq!((cache.len(), cache.bytes()), (100, 512 * TOKEN_BYTES));
    cache.truncate(0);
    assert_eq!((cache.is_empty(), cache.bytes()), (true, 0));
}

#[test]
fn views_and_clones_of_a_cache_keep_their_values() {
    let (first, second, mut cache) = (tokens(1, 2), tokens(1, 1), Cache::new());
    let ((view, _), mut clone) = (cache.append(&first, &first), cache.clone());
    cache.truncate(1);
    drop(cache.append(&second, &second));
    assert_eq!(view, first);
    assert_eq!(clone.append(&second, &second).1, cat!([first, second], dim = 2));
}

#[test]
fn gradients_reach_tokens_that_were_cached_before_it_grew() {
    let [early, late] = [60, 10].map(|length| tokens(1, length).with_requires_grad(true));
    let mut cache = Cache::new();
    drop(cache.append(&early, &(&early * 2.0)));
    let (keys, values) = cache.append(&late, &(&late * 3.0));
    (keys.sum() + values.sum()).backward();
    assert_eq!(early.grad().unwrap(), ones_like!(early) * 3.0);
    assert_eq!(late.grad().unwrap(), ones_like!(late) * 4.0);
}

#[test]
fn a_cache_refuses_other_sizes_and_loses_nothing() {
    let (held, mut cache) = (tokens(2, 3), Cache::new());
    drop(cache.append(&held, &held));
    assert_refused("the cache holds [2, 2, 3, 32]", || cache.append(&tokens(1, 1), &tokens(1, 1)));
    assert_refused("differ in shape", || cache.append(&tokens(2, 2), &tokens(2, 1)));
    assert_refused("cannot make room", || cache.reserve(usize::MAX));
    assert_refused("KvCache::reserve", || cache.reserve(1 << 50));
    assert_eq!(cache.append(&tokens(2, 0), &tokens(2, 0)).0, held);
}

#[test]
fn tokens_are_drawn_by_their_probabilities_after_temperature_then_top_k_then_top_p() -> Result<()> {
    manual_seed(0);
    let logits = expand!(tensor![2.0, 0.5, 0.0, 3.0, 1.0].log(), 5000, -1);
    let all = Sampling::new();
    for (sampling, weights) in [
        (all, [2.0, 0.5, 0.0, 3.0, 1.0]),
        (all.top_k(99), [2.0, 0.5, 0.0, 3.0, 1.0]),
        (all.top_k(3).temperature(0.5), [4.0, 0.0, 0.0, 9.0, 1.0]),
        (all.temperature(1e300), [1.0, 1.0, 0.0, 1.0, 1.0]),
        (all.temperature(1e-300).top_p(0.9), [0.0, 0.0, 0.0, 1.0, 0.0]),
        (Sampling::greedy().top_p(0.9), [0.0, 0.0, 0.0, 1.0, 0.0]),
        (all.top_p(0.0), [0.0, 0.0, 0.0, 1.0, 0.0]),
        // The two likeliest have 0.77 of all, 0.83 of the top three, and 0.91 at half the temperature.
        (all.top_p(0.8), [2.0, 0.0, 0.0, 3.0, 1.0]),
        (all.top_p(0.8).top_k(3), [2.0, 0.0, 0.0, 3.0, 0.0]),
        (all.top_p(0.8).temperature(0.5), [4.0, 0.0, 0.0, 9.0, 0.0]),
    ] {
        let counts = sampling.sample(&logits)?.bincount(5).to_vec();
        for (count, weight) in counts.into_iter().zip(weights) {
            assert_eq!(count == 0, weight == 0.0, "{sampling:?}");
            assert_abs_diff_eq!(count as f64 / 5000.0, weight / weights.iter().sum::<f64>(), epsilon = 0.03);
        }
    }
    Ok(())
}

#[test]
fn a_repetition_penalty_lowers_each_earlier_token_once() -> Result<()> {
    let logits = tensor![[5.0, 3.0, 0.0], [5.0, 2.0, 0.0], [-1.0, -1.5, -9.0], [5.0, 3.0, 0.0]];
    let (sampling, earlier) = (Sampling::greedy().repetition_penalty(2.0), tensor![[0, 2], [0, 0], [0, 2], [0, 1]]);
    assert_eq!(sampling.sample_after(&logits, &earlier)?, tensor![1, 0, 1, 0]);
    assert_eq!(sampling.sample_after(&logits, &zeros![4, 0, dtype = i64])?, tensor![0, 0, 0, 0]);
    assert!(sampling.sample_after(&logits, &(earlier + 1)).is_err());
    Ok(())
}

#[test]
fn a_seed_repeats_the_draws_in_any_dtype() -> Result<()> {
    let logits = randn![3, 20, 100, dtype = bf16];
    let sampling = Sampling::new().top_p(0.9);
    manual_seed(1);
    let first = sampling.sample(&logits)?;
    assert_ne!(sampling.sample(&logits)?, first);
    manual_seed(1);
    assert_eq!(sampling.sample(&logits.to_dtype::<f32>())?, first);
    assert_eq!(sampling.sample(&zeros![0, 5])?.size(), [0]);
    Ok(())
}

#[test]
fn bad_options_and_logits_are_errors() {
    let (all, inf) = (Sampling::new(), f32::INFINITY);
    for (sampling, last_row, expected) in [
        (all.temperature(-1.0), [0.0, 0.0], "the temperature is -1"),
        (all.temperature(f64::INFINITY), [0.0, 0.0], "the temperature is inf"),
        (all.repetition_penalty(0.0), [0.0, 0.0], "the repetition penalty is 0"),
        (all.repetition_penalty(1.1), [0.0, 0.0], "call `sample_after`"),
        (all.top_k(0), [0.0, 0.0], "a k of at least 1"),
        (all.top_p(f64::NAN), [0.0, 0.0], "top-p is NaN"),
        (all.top_p(-0.1), [0.0, 0.0], "top-p is -0.1"),
        (Sampling::greedy(), [0.0, f32::NAN], "has a NaN"),
        (all.top_k(1), [f32::NAN, 0.0], "has a NaN"),
        (all, [inf, 0.0], "+∞"),
        (all.top_p(0.5), [-inf, -inf], "all -∞"),
    ] {
        let logits = Tensor::from_slice(&[[0.0, 1.0], last_row].concat(), size![2, 2]).unwrap();
        let message = sampling.sample(&logits).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(all.sample(&zeros![2, 0]).unwrap_err().to_string().contains("no tokens"));
}
