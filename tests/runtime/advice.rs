//! The advice in an error leads to the program that was meant.

use crate::support::*;
use tenshape::{DType, DynTensor, Result, nn::AttentionOptions};

#[test]
fn a_mask_in_the_place_of_indices_is_sent_to_nonzero() -> Result<()> {
    let (x, mask) = (vector(&[10.0_f32, 20.0, 30.0]), vector(&[false, false, true]));
    for refusal in [
        x.index_select(0, &mask),
        x.gather(0, &mask),
        x.scatter(0, &mask, 0),
        x.scatter_add(0, &mask, &x),
        x.index_add(0, &mask, &x),
        mask.embedding(&x.unsqueeze(1)?, None),
    ] {
        let message = message(refusal);
        assert!(message.contains("`mask.nonzero()?.squeeze(1)?`"), "{message}");
    }
    assert_eq!(values(&x.index_select(0, &mask.nonzero()?.squeeze(1)?)?), [30.0]);
    Ok(())
}

#[test]
fn indices_in_the_place_of_a_mask_are_sent_to_index_select() {
    assert!(message(ones(&[2]).masked_select(&vector(&[1_i64, 0]))).contains("`index_select`"));
}

#[test]
fn an_attention_mask_of_integers_is_sent_to_bools() -> Result<()> {
    let (keys, mask) = (DynTensor::eye(2, 2, DType::F32, CPU)?, vector(&[1_i64, 0]).unsqueeze(0)?);
    let attend =
        |mask: &DynTensor| keys.scaled_dot_product_attention(&keys, &keys, Some(mask), AttentionOptions::new());
    assert!(message(attend(&mask)).contains("`ne(0)`"));
    assert_eq!(values(&attend(&mask.ne(0)?)?), [1.0, 0.0, 1.0, 0.0]);
    Ok(())
}
