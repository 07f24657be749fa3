//! A seed reaches the other threads of the process, so this test has a process to itself.

use std::{sync::mpsc, thread};

use tenshape::{Generator, prelude::*};

fn draw() -> Vec<f32> {
    rand![4].to_vec()
}

#[test]
fn a_seed_reaches_every_thread_that_has_no_generator_of_its_own() {
    let on_new_thread = || thread::spawn(draw).join().unwrap();
    let run = |seed| {
        manual_seed(seed);
        [draw(), on_new_thread(), on_new_thread()]
    };
    let [own, first, second] = run(7);
    assert!(own != first && first != second && own == Generator::new(7).scope(draw));
    assert_eq!(run(7), [own, first.clone(), second]);
    assert_ne!(run(8)[1], first);

    // A thread with a name has a stream of its own, whenever it draws.
    let on_loader = || thread::Builder::new().name("loader".into()).spawn(draw).unwrap().join().unwrap();
    manual_seed(7);
    let (loaded, unnamed) = (on_loader(), on_new_thread());
    assert!(unnamed == first && loaded != first);
    manual_seed(7);
    assert_eq!((on_new_thread(), on_loader()), (unnamed, loaded));

    // SplitMix64's first output for the seed 0. Seeded streams never change.
    manual_seed(0);
    assert_eq!(thread::spawn(Generator::current).join().unwrap(), Generator::new(0xE220_A839_7B1D_CDAF));

    let (tasks, inbox) = mpsc::channel::<fn() -> Vec<f32>>();
    let (outbox, results) = mpsc::channel();
    thread::spawn(move || inbox.into_iter().try_for_each(|task| outbox.send(task())));
    let on_old_thread = |task| tasks.send(task).map(|()| results.recv().unwrap()).unwrap();
    on_old_thread(|| [draw(), Generator::new(1).scope(draw)].concat());
    manual_seed(7);
    assert_eq!(on_old_thread(draw), first);

    on_old_thread(|| {
        Generator::new(3).make_current();
        Vec::new()
    });
    manual_seed(7);
    assert_eq!(on_old_thread(draw), Generator::new(3).scope(draw));
}
