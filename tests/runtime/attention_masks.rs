//! What the first dim of a mask of rank 3 means to `MultiheadAttention`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use tenshape::{nn::MultiheadAttention, prelude::*};

#[test]
fn a_mask_of_rank_three_is_pytorch_s_or_is_unambiguous() {
    // The batch, the heads, the masks, and the first two sizes of the same masks at rank 4.
    for (batch, heads, masks, split) in [
        (2, 2, 4, [2, 2]),
        (3, 2, 6, [3, 2]),
        (3, 1, 3, [3, 1]),
        (1, 2, 2, [1, 2]),
        (3, 2, 2, [1, 2]),
        (2, 2, 1, [1, 1]),
    ] {
        let [batch, heads, masks, samples, per_sample]: [usize; 5] = [batch, heads, masks, split[0], split[1]];
        let (layer, x, mask) = (MultiheadAttention::new(dim![4], heads), randn![batch, 3, 4], randn![masks, 3, 3]);
        let explicit = view!(mask, samples, per_sample, 3, 3);
        assert_eq!(
            layer.forward_using(&x, &x, &x, None, Some(&mask), false),
            layer.forward_using(&x, &x, &x, None, Some(&explicit), false)
        );
    }
}

#[test]
fn a_mask_for_each_sample_is_not_applied_to_each_head() {
    let layer = MultiheadAttention::new(dim![4], dim![2]);
    for batch in [2_usize, 3] {
        let (x, mask) = (randn![batch, 3, 4], zeros![batch, 3, 3, dtype = bool]);
        let outcome = catch_unwind(AssertUnwindSafe(|| layer.forward_using(&x, &x, &x, None, Some(&mask), false)));
        let message = *outcome.unwrap_err().downcast::<String>().unwrap();
        assert!(message.contains("`mask.unsqueeze::<1>()`"), "{message}");
    }
}
