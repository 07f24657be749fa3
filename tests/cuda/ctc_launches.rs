//! What the loss of connectionist temporal classification asks of the GPU.

use crate::{harness::*, support::tracked};
use tenshape::{DType, DynTensor};

#[test]
#[ignore = "needs a GPU"]
fn do_not_grow_with_the_time_steps() {
    alone(&[], || {
        let targets = DynTensor::from_vec(vec![1_i64, 2, 2, 1], &[2, 2])?;
        let cost = |time: usize| {
            let x = tracked(on_gpu(&drawn(&[time, 2, 3], DType::F32)));
            cost_of(|| x.ctc_loss(&targets, &[time; 2], &[2, 2]).unwrap().backward().unwrap())
        };
        let (short, long) = (cost(8), cost(80));
        assert_eq!((long.launches, long.downloads), (short.launches, 0));
        Ok(())
    });
}
