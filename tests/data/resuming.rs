//! A position in a checkpoint.

use super::*;
use tenshape::{
    Result,
    data::Position,
    nn::{Linear, Module},
    optim::{self, Sgd},
};

#[test]
fn a_run_resumes_after_any_batch() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = |step: usize| folder.path().join(step.to_string());
    let (mut model, mut sgd) = (Linear::<dim![1], dim![1]>::default(), Sgd::new(0.1));
    let (loader, mut unbroken) = (noisy(7, 3).shuffle(u64::MAX).workers(3), Vec::new());
    for batch in (0..3).flat_map(|_| &loader) {
        unbroken.push(batch?);
        optim::save_checkpoint(path(unbroken.len()), &(&model, &loader), &sgd)?;
    }
    for step in 1..=unbroken.len() {
        let (mut loader, mut rest) = (noisy(7, 3).shuffle(u64::MAX).workers(step % 2), Vec::new());
        let mut run = (&mut model, &mut loader);
        optim::load_checkpoint(path(step), &mut run, &mut sgd)?;
        // Neither kind of walk loses what was loaded.
        run.train();
        run.state_dict();
        while loader.position().epoch < 3 {
            rest.extend(loader.iter().map(Result::unwrap));
        }
        assert_eq!(rest, unbroken[step..]);
    }
    Ok(())
}

#[test]
fn only_a_load_resumes_an_epoch() -> Result<()> {
    let mut run = (counting(6, 2),);
    run.0.iter().next();
    let saved = run.state_dict();
    run.load_state_dict(saved)?;
    assert_eq!(run.0.iter().len(), 2);
    assert_eq!(epoch(&run.0), [[2, 3], [4, 5]]);

    run.0.iter().next();
    run.train();
    assert!(run.load_state_dict([]).is_err());
    assert_eq!(epoch(&run.0).len(), 3);
    Ok(())
}

#[test]
fn other_ranks_and_batch_sizes_take_up_the_same_order() -> Result<()> {
    let (order, rank) = (epoch(&counting(12, 12).shuffle(2)).concat(), (counting(12, 2).shuffle(2).shard(1, 2),));
    rank.0.iter().next();
    assert_eq!(rank.0.position(), Position { epoch: 0, samples: 4 });
    let mut alone = (counting(12, 5).shuffle(2),);
    alone.load_state_dict(rank.state_dict())?;
    assert_eq!(epoch(&alone.0).concat(), order[4..]);
    Ok(())
}

#[test]
fn the_position_of_another_order_is_refused() -> Result<()> {
    let saved = (counting(12, 2).shuffle(2),).state_dict();
    for (other, words) in [(counting(13, 2).shuffle(2), "13 samples"), (counting(12, 2), "12 samples in order")] {
        let mut run = (other,);
        run.load_state_dict(saved.clone())?;
        let error = run.0.iter().next().unwrap().unwrap_err().to_string();
        assert!(error.contains(&format!("12 samples shuffled with the seed 2, but the loader has {words}")), "{error}");
        run.0.set_position(Position::default());
        assert_eq!(epoch(&run.0).len(), run.0.len());
    }
    Ok(())
}
