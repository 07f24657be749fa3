//! Which samples come in which batch.

use super::*;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};
use tenshape::{
    Generator, Result,
    data::{Dataset, TensorDataset},
};

#[test]
fn batches_keep_their_types_and_their_pairs() -> Result<()> {
    let sample = |i: usize| Ok((full!([2, 3], i as f32), (i as u8, i != 1), i.to_string(), zeros![i / 2].into_dyn()));
    let loader = DataLoader::new(data::from_fn(3, sample), Batch(2));
    let (images, (bytes, flags), names, untyped) = loader.iter().last().unwrap()?;
    let _: &Tensor<shape![Batch, 2, 3]> = &images;
    let _: &Tensor<shape![Batch], u8> = &bytes;
    assert_eq!((images, bytes.to_vec(), flags.to_vec()), (full!([Batch(1), 2, 3], 2.0), vec![2], vec![true]));
    assert_eq!((names, untyped.size()), (vec!["2".to_owned()], &[1, 1][..]));

    let x = arange!(0.0, 12.0, requires_grad = true);
    let pairs = TensorDataset::new((view!(x, 6, 2), arange!(6)))?;
    for batch in &DataLoader::new(pairs, dim![3]).shuffle(1).workers(0) {
        let (rows, labels): (Tensor<shape![3, 2]>, _) = batch?;
        assert_eq!(slice!(rows[.., 0]), labels.to_dtype::<f32>() * 2.0);
        assert!(!rows.as_dyn().requires_grad());
    }
    Ok(())
}

#[test]
fn an_epoch_has_each_sample_once_in_a_new_order() {
    assert_eq!(epoch(&counting(5, 2)), [vec![0, 1], vec![2, 3], vec![4]]);
    assert_eq!(epoch(&counting(5, 2).drop_last()), [[0, 1], [2, 3]]);
    assert!(epoch(&counting(0, 2).shuffle(0)).is_empty() && counting(1, 2).drop_last().is_empty());
    assert_eq!(epoch(&counting(3, usize::MAX).shard(1, 2)), [[2]]);

    let loader = counting(100, 7).shuffle(3);
    let (first, mut second) = (epoch(&loader).concat(), epoch(&loader).concat());
    assert_eq!(first, epoch(&counting(100, 9).shuffle(3)).concat());
    assert!(first != second && first != epoch(&counting(100, 7).shuffle(4)).concat());
    second.sort();
    assert_eq!(second, Vec::from_iter(0..100));
}

/// Seeded streams are part of the API.
#[test]
fn a_seed_always_gives_the_same_batches() {
    assert_eq!(epoch(&counting(8, 8).shuffle(0)), [[4, 7, 6, 3, 5, 2, 0, 1]]);
    assert_eq!(noisy(1, 1).iter().next().unwrap().unwrap(), [(0, 0.07334328), (usize::MAX, 0.22939032)]);
}

#[test]
fn every_order_is_as_likely() {
    let (loader, mut counts) = (counting(4, 4).shuffle(0).workers(0), BTreeMap::new());
    (0..2400).for_each(|_| *counts.entry(epoch(&loader)).or_insert(0.0) += 1.0);
    let chi_square: f64 = counts.values().map(|count: &f64| (count - 100.0).powi(2) / 100.0).sum();
    // With 23 degrees of freedom, one draw in a thousand passes 49.7.
    assert!(counts.len() == 24 && chi_square < 49.7, "{chi_square}");
}

#[test]
fn workers_change_neither_the_order_nor_the_draws() {
    let two_epochs = |workers, prefetch| {
        let loader = noisy(23, 3).shuffle(5).workers(workers).prefetch(prefetch);
        Vec::from_iter(loader.iter().chain([&loader].into_iter().flatten()).flat_map(Result::unwrap))
    };
    let (before, alone) = (Generator::current(), two_epochs(0, 1));
    assert_eq!(Generator::current(), before);
    assert_eq!(BTreeSet::from_iter(alone.iter().map(|(_, draw)| draw.to_bits())).len(), 2 * (23 + 8));
    for (workers, prefetch) in [(1, 1), (2, 2), (3, 1), (20, 5)] {
        assert_eq!(two_epochs(workers, prefetch), alone);
    }
}

#[test]
fn ranks_take_the_same_steps_and_share_out_the_samples() {
    for (len, batch_size, ranks) in (0..14).flat_map(|len| [(len, 1, 2), (len, 2, 3), (len, 3, 4)]) {
        let share = |rank| counting(len, batch_size).shuffle(1).shard(rank, ranks).workers(0);
        let shares = Vec::from_iter((0..ranks).map(|rank| epoch(&share(rank))));
        let whole = epoch(&counting(len, batch_size * ranks).shuffle(1));
        assert!(shares.iter().all(|batches| batches.len() == whole.len()) && share(0).len() == whole.len());
        for (step, expected) in whole.iter().enumerate() {
            let batches = Vec::from_iter(shares.iter().map(|batches| batches[step].clone()));
            let sizes = BTreeSet::from_iter(batches.iter().map(Vec::len));
            assert!(sizes.first() >= Some(&1) && sizes.last().unwrap() - sizes.first().unwrap() <= 1);
            assert!(batches.concat().starts_with(expected) && batches.concat().len() == expected.len().max(ranks));
        }
        assert_eq!(epoch(&share(ranks - 1).drop_last()), shares[ranks - 1][..len / (batch_size * ranks)]);
    }
}

#[test]
fn workers_load_together_and_only_so_far_ahead() {
    let (sender, loaded) = mpsc::channel();
    let dataset = data::from_fn(100, move |index| Ok(sender.send(index).map(|()| index)?));
    let loader = DataLoader::new(dataset, 1).workers(3).prefetch(2);
    let batches = loader.iter();
    let ahead = BTreeSet::from_iter((0..6).map(|_| loaded.recv_timeout(Duration::from_secs(60)).unwrap()));
    assert_eq!(ahead, BTreeSet::from_iter(0..6));
    assert!(loaded.recv_timeout(Duration::from_millis(50)).is_err());
    drop(batches);

    // Sample 0 can end only once sample 1 has begun.
    let (begun, waiting) = mpsc::channel();
    let waiting = Mutex::new(waiting);
    let dataset = data::from_fn(2, move |index| match index {
        0 => Ok(waiting.lock().unwrap().recv_timeout(Duration::from_secs(60))?),
        _ => Ok(begun.send(0_usize).map(|()| 1)?),
    });
    assert_eq!(epoch(&DataLoader::new(dataset, Batch(1)).workers(2)), [[0], [1]]);
}

#[test]
fn a_loop_that_was_left_does_not_shorten_the_next() {
    let loader = counting(4, 2);
    loader.iter().next();
    assert_eq!(epoch(&loader), [[0, 1], [2, 3]]);
    let shuffled = counting(100, 10).shuffle(0);
    assert_ne!(shuffled.iter().next().unwrap().unwrap(), shuffled.iter().next().unwrap().unwrap());
}

#[test]
fn a_split_deals_out_every_sample() -> Result<()> {
    let dataset = Arc::new(data::from_fn(20, |index| Ok(index * 10)));
    let parts = data::random_split(dataset.clone(), [12, 0, 8], 9)?;
    let mut samples = Vec::from_iter(parts.iter().flat_map(|part| (0..part.len()).map(|at| part.get(at).unwrap())));
    assert!(!samples.is_sorted() && parts[2].len() == 8 && parts[2].get(8).is_err());
    samples.sort();
    assert_eq!(samples, Vec::from_iter((0..200).step_by(10)));
    let error = data::random_split(dataset.clone(), [usize::MAX, 21], 0).unwrap_err().to_string();
    assert!(error.ends_with("do not add up to the data set's 20 samples"), "{error}");
    assert!(data::Subset::new(dataset, vec![20]).unwrap_err().to_string().contains("index 20 is out of range"));
    Ok(())
}
