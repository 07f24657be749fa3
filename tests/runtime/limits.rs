//! Absurd arguments give a quick error or a right answer, and never an abort, a panic or a hang.

use crate::support::*;
use tenshape::{DType, DynTensor, ErrorKind, Index, Result};

const HUGE: usize = 1 << 40;

#[test]
fn sizes_past_the_limits_are_errors() {
    let zeros = |sizes: &[usize]| DynTensor::zeros(sizes, DType::F32, CPU);
    assert_eq!(
        message(zeros(&[1 << 32, 1 << 32])),
        "zeros: the element count of shape [4294967296, 4294967296] overflows"
    );
    assert_eq!(message(zeros(&[1; 9])), "zeros: rank 9 is above the limit of 8");
    assert_eq!(message(zeros(&[HUGE])), "zeros: cannot allocate 4398046511104 bytes for f32 [1099511627776]");
    assert!(message(zeros(&[1 << 62])).contains("cannot allocate"));
    assert!(message(DynTensor::from_vec(vec![1_u8, 2], &[5])).contains("holds 5 elements, but there are 2 values"));
    assert!(message(DynTensor::from_vec(Vec::<u8>::new(), &[1 << 32, 1 << 32])).contains("overflows"));

    let deepest = ones(&[1; 8]);
    for result in
        [deepest.unsqueeze(0), deepest.slice(&[Index::NewAxis]), deepest.unflatten(0, &[1, 1]), deepest.repeat(&[1; 9])]
    {
        assert!(message(result).contains("rank 9 is above the limit of 8"));
    }
}

#[test]
fn a_result_too_large_for_memory_is_an_error() -> Result<()> {
    let one = ones(&[1]);
    let (long, side) = (one.expand(&[HUGE as isize])?, one.expand(&[1 << 20])?);
    let results = [
        long.contiguous(),
        long.exp(),
        long.to_dtype(DType::F64),
        long.cumsum(0),
        long.argsort(0, false),
        long.nonzero(),
        long.clone().fill_(2).cloned(),
        side.outer(&side),
        side.unsqueeze(1)?.matmul(&side.unsqueeze(0)?),
        one.repeat(&[1 << 20, 1 << 20]),
        one.constant_pad_nd(&[HUGE as isize, 0], 0),
        DynTensor::cat(&[&long, &one], 0),
        DynTensor::arange(0, HUGE, 1, DType::I64, CPU),
        DynTensor::linspace(0, 1, HUGE, DType::F32, CPU),
        DynTensor::eye(1 << 20, 1 << 20, DType::F32, CPU),
        DynTensor::randn(&[HUGE], DType::F32, CPU),
        DynTensor::randperm(HUGE, DType::I64, CPU),
        ones(&[HUGE, 0]).sum_dim(1),
    ];
    for (position, result) in results.into_iter().enumerate() {
        assert_eq!(result.err().map(|error| error.kind()), Some(ErrorKind::OutOfMemory), "case {position}");
    }
    assert!(
        long.to_vec::<f32>().is_err()
            && long.unbind(0).is_err()
            && long.split(1, 0).is_err()
            && ones(&[0]).chunk(HUGE, 0).is_err()
    );
    assert_eq!(long.to_string(), "tensor([1., 1., 1.,  ..., 1., 1., 1.])");
    Ok(())
}

/// Each call may succeed or fail. Overflow checks are on in tests, so a wrapped calculation would panic.
#[test]
fn extreme_arguments_never_panic_or_hang() -> Result<()> {
    let signed = [isize::MIN, isize::MIN + 1, -(1 << 62), -1, 0, 1, 1 << 62, isize::MAX];
    let (mut accepted, mut refused) = (0, 0);
    for x in [ones(&[2, 3]), ones(&[]), ones(&[0, 3]), ones(&[1 << 62, 0]), ones(&[0, 1 << 31, 1 << 31])].map(tracked) {
        for (a, b) in signed.into_iter().flat_map(|a| signed.map(|b| (a, b))) {
            let (n, m) = (a as usize, b as usize);
            let first = |parts: Result<Vec<DynTensor>>| {
                parts.map(|parts| parts.into_iter().next().unwrap_or_else(|| x.clone()))
            };
            let results = [
                x.view(&[a, b]),
                x.view(&[a, b, 0]),
                x.expand(&[a, b]),
                x.expand(&[a, b, -1, -1]),
                x.unflatten(-1, &[a, b]),
                x.repeat(&[n, m]),
                x.repeat(&[n, m, 1]),
                x.narrow(0, a, m),
                x.slice(&[Index::Range { start: Some(a), end: None, step: m }]),
                x.slice(&[Index::Ellipsis, Index::Range { start: Some(a), end: Some(b), step: 1 }]),
                x.diagonal(a, 0, 1),
                x.tril(a),
                x.triu(a),
                x.roll(&[a, b], &[0, 1]),
                x.constant_pad_nd(&[a, b], 0),
                x.constant_pad_nd(&[0, 0, a, b], 0),
                x.topk(n, -1, true).map(|(values, _)| values),
                x.index_select(-1, &vector(&[a as i64, b as i64])),
                x.rearrange("(a b c) ... -> ... c b a", &[("a", n), ("b", m)]),
                first(x.split_with_sizes(&[n, m], 0)),
                first(x.split(n, 0)),
                first(x.chunk(n, -1)),
                DynTensor::cat(&[&x, &x], b.signum()),
                DynTensor::einsum("...a,...b->...ab", &[&x, &x]),
                x.matmul(&x.transpose(0, -1)?),
                x.softmax(b.signum()),
                x.prod_dim(b.signum()),
                x.logsumexp(),
                x.std(),
                x.nonzero(),
                DynTensor::arange(a, b, 1_i64 << 62, DType::I64, CPU),
                DynTensor::arange(a, b, b, DType::I64, CPU).and_then(|range| range.narrow(0, 0, 0)),
                DynTensor::eye(n, m, DType::U8, CPU),
                DynTensor::randint(a as i64, b as i64, &[2], DType::I64, CPU),
            ];
            for result in results {
                let Ok(result) = result else {
                    refused += 1;
                    continue;
                };
                accepted += 1;
                assert!(result.to_string().starts_with("tensor("));
                if result.requires_grad() && result.numel() < 100 {
                    // The gradient of an empty tensor's huge neighbour may not fit.
                    assert!(result.sum()?.backward().err().is_none_or(|error| error.kind() == ErrorKind::OutOfMemory));
                }
            }
        }
    }
    assert!(accepted > 1000 && refused > 1000);
    Ok(())
}
