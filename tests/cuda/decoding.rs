//! Attention for one query, as in generating text.

use crate::{harness::*, support::*};
use tenshape::{
    DType::{self, F16, F32, F64},
    DynTensor, Result,
    cuda::Graph,
    nn::AttentionOptions,
};

/// A query for each of `heads`, and a cache of keys and of values.
fn operands(dtype: DType, [batch, heads, key_heads]: [usize; 3], keys: usize, sizes: [usize; 2]) -> [DynTensor; 3] {
    let [depth, width] = sizes;
    [[heads, 1, depth], [key_heads, keys, depth], [key_heads, keys, width]]
        .map(|[heads, rows, columns]| (drawn(&[batch, heads, rows, columns], dtype) * 2.0).unwrap())
}

/// Attends to the first `keys` of the cache.
fn attend(x: &[DynTensor], keys: usize) -> Result<DynTensor> {
    x[0].grouped_query_attention(&x[1].narrow(2, 0, keys)?, &x[2].narrow(2, 0, keys)?, None, AttentionOptions::new())
}

#[test]
#[ignore = "needs a GPU"]
fn any_length_of_the_cache_agrees_with_the_cpu() {
    for (dtype, heads, sizes) in [(F32, [1, 4, 2], [16, 40]), (F32, [3, 7, 7], [5, 40]), (F64, [1, 1, 1], [16, 40])] {
        let cache = operands(dtype, heads, 300, sizes);
        for keys in [1, 32, 33, 300] {
            assert_same_result(&format!("{keys} keys"), &cache, |x| attend(x, keys));
        }
    }
    assert_same_gradients("one query", &operands(F32, [1, 4, 2], 9, [16, 40]), |x| attend(x, 7));
}

#[test]
#[ignore = "needs a GPU"]
fn scores_that_are_not_finite_give_what_they_give_on_the_cpu() -> Result<()> {
    let [_, key, value] = operands(F32, [1, 1, 1], 70, [16, 40]);
    let query = DynTensor::ones(&[1, 1, 1, 16], F32, CPU)?;
    let position = DynTensor::from_vec(Vec::from_iter(0..70_i64), &[70, 1])?;
    for (filler, from) in [(f64::NEG_INFINITY, 0), (f64::NEG_INFINITY, 20), (f64::INFINITY, 69), (f64::NAN, 69)] {
        let cache = [query.clone(), key.masked_fill(&position.ge(from)?, filler)?, value.clone()];
        assert_same_result(&format!("{filler} from key {from} on"), &cache, |x| attend(x, 70));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn one_graph_serves_every_length() {
    // A GPU before Ampere has no other kernel for halves.
    alone(&[("STANDIN_CAPABILITY", "75")], || {
        for dtype in [F32, F16] {
            let cache = operands(dtype, [1, 4, 2], 64, [16, 40]);
            let (there, mut graph) = (cache.each_ref().map(on_gpu), Graph::new(GPU));
            for keys in [1, 2, 31, 32, 33, 64] {
                let mut out = None;
                assert_eq!(cost_of(|| out = Some(graph.run(|| attend(&there, keys)))).launches, 1);
                assert_agrees(&out.expect("it ran")??, &attend(&cache, keys)?, keys, "in a graph");
            }
            assert_eq!(graph.captures(), 1);
        }
        Ok(())
    });
}
