//! `catch` gives back the error behind a panic of the typed API, and lets every other panic through.

use std::{panic, thread};

use tenshape::{ErrorKind, catch, nn::*, prelude::*};

dims!(Batch);

#[test]
fn each_refusal_keeps_its_kind_and_its_message() {
    let table = Embedding::<dim![10], dim![4]>::default();
    let untyped = tensor![10].into_dyn().embedding(table.weight.as_dyn(), None).unwrap_err();
    let error = catch(|| table.forward(&tensor![10])).unwrap_err();
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Index, untyped.to_string()));
    assert_eq!(catch(|| table.forward(&tensor![9])).unwrap().size(), [1, 4]);

    let refusals: [(fn(), ErrorKind); 6] = [
        (|| _ = ones![Batch(2)] + ones![Batch(3)], ErrorKind::Shape),
        (|| ones![1].backward(), ErrorKind::Autograd),
        (|| _ = zeros![usize::pow(2, 50)], ErrorKind::OutOfMemory),
        (|| _ = Dropout::new(2.0), ErrorKind::Value),
        (|| _ = GroupNorm::<usize>::new(2, 3), ErrorKind::Shape),
        (|| _ = MultiheadAttention::<usize>::new(3, 2_usize), ErrorKind::Shape),
    ];
    for (refusal, kind) in refusals {
        assert_eq!(catch(refusal).unwrap_err().kind(), kind);
    }
}

#[test]
fn another_panic_goes_on_even_after_a_refusal_that_was_handled() {
    let outcome = panic::catch_unwind(|| {
        catch(|| {
            assert!(panic::catch_unwind(|| Dropout::new(3.0)).unwrap_err().is::<String>());
            assert!(catch(|| Dropout::new(4.0)).is_err());
            panic::resume_unwind(Box::new(String::from("not ours")))
        })
    });
    assert_eq!(*outcome.unwrap_err().downcast::<String>().unwrap(), "not ours");
}

#[test]
fn the_first_of_two_refusals_can_be_the_one_that_goes_on() {
    let error = catch(|| {
        let first = panic::catch_unwind(|| Dropout::new(5.0)).unwrap_err();
        assert!(panic::catch_unwind(|| ones![1].backward()).is_err());
        panic::resume_unwind(first)
    });
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Value);
}

#[test]
fn a_refusal_that_another_thread_hands_on_is_caught() {
    let error = catch(|| thread::spawn(|| ones![1].backward()).join().map_err(|payload| panic::resume_unwind(payload)));
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Autograd);
}
