//! Samples that fail, and settings that cannot work.

use super::*;
use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};
use tenshape::{ErrorKind, catch, data::BoxError};

/// Counts the threads that have read a sample and not yet ended.
#[derive(Clone, Default)]
struct Threads(Arc<AtomicUsize>);

struct Alive(Threads);

impl Drop for Alive {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Threads {
    fn note_this_one(&self) {
        thread_local!(static ALIVE: std::cell::OnceCell<Alive> = const { std::cell::OnceCell::new() });
        let count = || {
            self.0.fetch_add(1, Ordering::SeqCst);
            Alive(self.clone())
        };
        if std::thread::current().name().is_some_and(|name| name.starts_with("loader-")) {
            ALIVE.with(|alive| _ = alive.get_or_init(count));
        }
    }

    fn alive(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

#[test]
fn a_failure_gives_its_index_and_ends_the_threads() {
    type Failure = fn() -> Result<usize, BoxError>;
    let failures: [(Failure, ErrorKind, &str); 4] = [
        (|| Err(io::Error::other("the disk is gone").into()), ErrorKind::Io, "the disk is gone"),
        (|| panic!("bad {}", "label"), ErrorKind::Value, "it panicked: bad label"),
        (|| Ok(ones![2].select::<0>(5).numel()), ErrorKind::Index, "select: "),
        (|| Ok(ones![2].as_dyn().view(&[3])?.numel()), ErrorKind::Shape, "view: "),
    ];
    for ((fail, kind, cause), workers) in failures.into_iter().flat_map(|failure| [(failure, 0), (failure, 3)]) {
        let threads = Threads::default();
        let counted = threads.clone();
        let dataset = data::from_fn(40, move |index| {
            counted.note_this_one();
            if index == 5 { fail() } else { Ok(index) }
        });
        let loader = DataLoader::new(dataset, 2).workers(workers);
        let mut batches = loader.iter();
        assert_eq!(batches.nth(1).unwrap().unwrap().to_vec(), [2, 3]);
        assert_eq!(threads.alive() > 0, workers > 0);

        let error = batches.next().unwrap().unwrap_err();
        assert!(error.to_string().starts_with(&format!("DataLoader: sample 5: {cause}")), "{error}");
        assert_eq!((error.kind(), threads.alive()), (kind, 0));

        assert_eq!(batches.next().unwrap().unwrap().to_vec(), [6, 7]);
        drop(batches);
        assert_eq!(threads.alive(), 0);
    }
}

fn first_error<T: Send + 'static>(loader: DataLoader<T>) -> String {
    loader.iter().find_map(Result::err).expect("a batch should fail").to_string()
}

#[test]
fn a_batch_that_cannot_be_made_gives_its_samples() {
    let ragged = DataLoader::new(data::from_fn(4, |index| Ok(zeros![1 + index / 3])), 2);
    assert!(first_error(ragged).starts_with(
        "DataLoader: the batch of samples [2, 3]: collate: the first sample has the shape [1], but the one at place 1 \
         has [2]"
    ));
    let panicking = DataLoader::<()>::with_collate(data::from_fn(2, Ok), 2, |_, _| panic!("no"));
    assert_eq!(first_error(panicking), "DataLoader: the batch of samples [0, 1]: it panicked: no");
    assert!(first_error(counting(1, 1).device(Device::Cuda(999))).contains("the batch of samples [0]"));
}

#[test]
fn a_fixed_batch_size_drops_nothing_unasked() {
    let fixed = |len| DataLoader::new(data::from_fn(len, Ok), dim![2]);
    assert!(first_error(fixed(5)).contains("fixed at 2, but 5 samples do not divide into steps of 2"));
    assert!(first_error(fixed(6).shard(0, 2)).contains("steps of 4"));
    assert_eq!(fixed(5).drop_last().iter().flatten().count(), 2);
}

#[test]
fn impossible_settings_are_refused() {
    let refusal = |make: fn() -> DataLoader<Indices>| catch(make).unwrap_err().to_string();
    assert!(refusal(|| counting(1, 0)).contains("at least 1"));
    assert!(refusal(|| counting(1, 1).shard(2, 2)).contains("no rank 2 among 2"));
    assert!(refusal(|| counting(1, 1).workers(usize::MAX)).contains("above the limit"));
    assert!(refusal(|| counting(1, 1).prefetch(0)).contains("not 0"));
    assert!(first_error(counting(usize::MAX, 1).shuffle(0)).contains("cannot allocate"));
    let mut loader = counting(3, 1);
    loader.set_position(data::Position { epoch: 0, samples: 4 });
    assert!(first_error(loader).contains("after 4 samples, but the data set has 3"));
}
