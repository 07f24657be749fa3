//! `%` and the operators on bits: on tensors, on numbers, in place and fused.

use tenshape::prelude::*;

use crate::assert_panics;

#[test]
fn the_remainder_has_the_sign_of_the_divisor() {
    let mut x = tensor![7, -7];
    assert_eq!((&x % 3, &x % tensor![-3, -3], 10 % &x), (tensor![1, 2], tensor![-2, -1], tensor![3, -4]));
    assert_eq!(fuse!((x + 1) % 3), tensor![2, 0]);
    assert_eq!(tensor![-0.5] % 2, tensor![1.5]);
    assert_panics(|| &x % 0, &["division by zero"]);
    x %= 4;
    assert_eq!(x, tensor![3, 1]);
}

#[test]
fn integers_and_masks_have_the_operators_on_bits() {
    let (mut x, mut mask) = (tensor![12, -3], tensor![true, false]);
    assert_eq!((&x & 6, &x | 1, &x ^ &x, !&x), (tensor![4, 4], tensor![13, -3], tensor![0, 0], tensor![-13, 2]));
    assert_eq!((&x << 1, &x >> 1, 1 << x.abs()), (tensor![24, -6], tensor![6, -2], tensor![4096, 8]));
    assert_eq!(fuse!(!(x >> 1) & 7 | 8), !(&x >> 1) & 7 | 8);
    assert!(
        (ones![2].as_dyn() & ones![2].as_dyn()).is_err_and(|error| error.to_string().contains("integers or bools"))
    );
    x <<= 2;
    x ^= 1;
    mask |= tensor![false, true];
    mask &= !tensor![true, false];
    assert_eq!((x, mask), (tensor![49, -11], tensor![false, true]));
}

#[test]
fn a_shift_by_the_width_or_more_leaves_only_the_sign() {
    let bytes = tensor![255, 1, dtype = u8];
    assert_eq!((&bytes << 257, &bytes >> 8), (zeros![2, dtype = u8], zeros![2, dtype = u8]));
    assert_eq!(tensor![-5, 5] >> tensor![64, -1], tensor![-1, 0]);
}
