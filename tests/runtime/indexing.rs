//! Tensors as indices, at sizes and in layouts that the recorded cases do not reach, and what a bad one leaves behind.

use crate::support::*;
use tenshape::{
    DType::{self, F32, F64, I64},
    Device, DynTensor, Generator, Index, Result,
    ScatterReduction::{Amax, Amin, Mean, Prod, Sum},
    Subscript::{Advanced, Basic},
    nn::{BagMode, EmbeddingBagOptions},
};

device_tests!(
    a_bad_index_is_named_and_nothing_is_written,
    a_few_elements_are_written_where_they_lie,
    many_rows_are_reduced_as_their_columns_are,
    bad_bags_are_refused,
    long_bags_do_not_stall,
    a_permutation_is_the_order_of_its_keys,
);

const ALL_OF_IT: Index = Index::Range { start: None, end: None, step: 1 };

fn list_on(device: Device, positions: &[i64]) -> Result<DynTensor> {
    vector(positions).to(device)
}

fn a_bad_index_is_named_and_nothing_is_written(device: Device) -> Result<()> {
    let mut x = eighths(&[3, 4], F32, device);
    let (before, good, rows) = (values(&x), list_on(device, &[0, 1])?, x.new_ones(&[2, 4])?);
    for bad in [3, -4, i64::MAX, i64::MIN] {
        let index = list_on(device, &[1, bad])?;
        let column = index.unsqueeze(1)?;
        let messages = [
            message(x.getitem(&[Advanced(&index)])),
            message(x.take_along_dim(&column, Some(0))),
            message(x.setitem(&[Advanced(&index), Advanced(&good)], 9)),
            message(x.index_put_(&[&index], 9, true)),
            message(x.index_copy_(0, &index, &rows)),
            message(x.index_fill_(0, &index, 9)),
            message(x.scatter_reduce_(0, &column, &rows, Amax, false)),
        ];
        for message in messages {
            assert!(message.contains(&format!("index {bad} is out of range for dim 0, of size 3")), "{message}");
        }
    }
    let mask = x.new_ones(&[4])?.gt(0)?;
    for (message, words) in [
        (message(x.setitem(&[Advanced(&mask)], 9)), "the mask has shape [4], but from dim 0 on it covers [3]"),
        (message(x.setitem(&[Advanced(&good), Advanced(&mask)], 9)), "shapes [2] and [4] do not broadcast"),
        (message(x.setitem(&[Advanced(&good)], &rows.t()?)), "[4, 2] does not broadcast to the target's [2, 4]"),
        (message(x.setitem(&[Advanced(&good.to_dtype(DType::U8)?)], 9)), "must be i64 or i32, not u8"),
        (message(x.index_put_(&[], 9, false)), "index_put_: needs at least one tensor"),
        (message(x.masked_scatter_(&mask, &rows)), "12 true elements, but the source only 8"),
    ] {
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(values(&x), before);
    Ok(())
}

fn a_few_elements_are_written_where_they_lie(device: Device) -> Result<()> {
    let (rows, columns) = (list_on(device, &[1, -1])?, list_on(device, &[0, 2])?);
    for order in [[0, 1, 2], [2, 0, 1]] {
        let mut x = DynTensor::zeros(&[30, 30, 30], F32, device)?.permute(&order)?;
        let (address, mask) = (x.data_ptr(), DynTensor::arange(0, 30, 1, I64, device)?.eq(5)?);
        x.setitem(&[Advanced(&rows), Basic(ALL_OF_IT), Advanced(&columns)], 1)?;
        x.setitem(&[Basic(Index::At(7)), Advanced(&mask)], 2)?;
        x.index_put_(&[&rows, &columns], 3, true)?;
        x.index_fill_(2, &columns.narrow(0, 0, 0)?, 9)?;
        let is_two = x.eq(2)?;
        x.setitem(&[Advanced(&is_two)], 4)?;
        assert_eq!(x.data_ptr(), address);
        assert_eq!(values(&x.sum()?), [60.0 + 30.0 * 4.0 + 60.0 * 3.0]);
        assert_eq!(values(&x.slice(&[Index::At(-1), Index::At(2), Index::At(2)])?), [4.0]);

        let kept = x.clone();
        x.setitem(&[Advanced(&rows)], 0)?;
        assert_eq!(values(&kept.sum()?), [360.0]);
    }
    Ok(())
}

/// An index that is broadcast along the rows takes another kernel than one that is written out.
fn many_rows_are_reduced_as_their_columns_are(device: Device) -> Result<()> {
    let (target, source) = (eighths(&[40, 33], F32, device), eighths(&[4000, 33], F32, device));
    let rows = DynTensor::from_vec(list(4000, |i| (i * i % 37 % (1 + i % 31)) as i64), &[4000, 1])?.to(device)?;
    let broadcast = rows.expand(&[-1, 33])?;
    let written_out = broadcast.contiguous()?;
    for reduce in [Sum, Mean, Amax, Amin] {
        let [found, expected] =
            [&broadcast, &written_out].map(|index| target.scatter_reduce(0, index, &source, reduce, reduce == Sum));
        assert_eq!(values(&found?), values(&expected?), "{reduce:?}");
    }
    Ok(())
}

fn bad_bags_are_refused(device: Device) -> Result<()> {
    let (table, indices, options) =
        (eighths(&[4, 2], F32, device), list_on(device, &[0, 1, 3])?, EmbeddingBagOptions::new());
    let with_offsets = |offsets: &[i64]| indices.embedding_bag(&table, Some(&list_on(device, offsets)?), None, options);
    let bag = indices.unsqueeze(0)?;
    for (result, words) in [
        (with_offsets(&[1]), "the first offset must be 0, not 1"),
        (with_offsets(&[0, 2, 1]), "must not decrease, but 1 follows 2"),
        (with_offsets(&[0, 4]), "offset 4 is out of range for 3 indices"),
        (with_offsets(&[0, -1, 2]), "offset -1 is out of range"),
        (indices.embedding_bag(&table, None, None, options), "a vector with offsets"),
        (bag.add(1)?.embedding_bag(&table, None, None, options), "index 4 is out of range for 4 rows"),
        (bag.embedding_bag(&table, None, None, options.padding_idx(-5)), "padding index -5 is out of range"),
        (bag.embedding_bag(&table, None, Some(&table.new_ones(&[1, 3])?), options), "need the mode `Sum`"),
    ] {
        let message = message(result);
        assert!(message.starts_with("embedding_bag: ") && message.contains(words), "{message}");
    }
    Ok(())
}

fn long_bags_do_not_stall(device: Device) -> Result<()> {
    let table = shaped(&[1.0, 0.5], &[1, 2], DType::BF16, device);
    let (bag, options) = (DynTensor::zeros(&[1, 1 << 17], I64, device)?, EmbeddingBagOptions::new());
    assert_eq!(values(&bag.embedding_bag(&table, None, None, options.mode(BagMode::Sum))?), [131_072.0, 65_536.0]);
    assert_eq!(values(&bag.embedding_bag(&table, None, None, options)?), [1.0, 0.5]);
    Ok(())
}

/// That is the seeded stream. The longest has keys whose high halves are equal.
fn a_permutation_is_the_order_of_its_keys(device: Device) -> Result<()> {
    for count in [0, 1, 2, 3, 1000, 8192, 8193, if device == CPU { 300_000 } else { 4 }] {
        let [mut shuffling, mut sorting] = [0, 0].map(|_| Generator::from_state([7, u64::MAX - 5]));
        let found = shuffling.scope(|| DynTensor::randperm(count, I64, device))?;
        let keys = sorting.scope(|| DynTensor::randint(i64::MIN, i64::MAX, &[count], I64, device))?;
        assert!(found == keys.argsort(0, false)? && shuffling == sorting, "{count}");
    }
    Ok(())
}

#[test]
fn products_with_zeros_have_two_derivatives() -> Result<()> {
    let (index, source) = (vector(&[0_i64, 0, 0, 1, 1, 1, 2]), tracked(vector(&[0.0, 2.0, 3.0, 0.0, 0.0, 5.0, 7.0])));
    let gradient = |source: &DynTensor| {
        let products = DynTensor::full(&[3], 2, F64, CPU)?.scatter_reduce(0, &index, source, Prod, true)?;
        let options = tenshape::autograd::GradOptions::new().create_graph(true);
        tenshape::autograd::grad_using(&products.sum()?, source, None, options)
    };
    let first = gradient(&source)?;
    assert_eq!(values(&first), [12.0, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0]);
    first.sum()?.backward()?;
    assert_eq!(grad(&source), [10.0, 6.0, 4.0, 10.0, 10.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn an_element_that_is_replaced_shares_no_gradient() -> Result<()> {
    let (target, source) = (leaf(&[0.0, 5.0]), leaf(&[0.0, 0.0, -1.0]));
    target.scatter_reduce(0, &vector(&[0_i64, 0, 0]), &source, Amax, false)?.sum()?.backward()?;
    assert_eq!((grad(&target), grad(&source)), (vec![0.0, 1.0], vec![0.5, 0.5, 0.0]));
    Ok(())
}
