//! A loader's batches reach a GPU while it works.

use crate::harness::*;
use tenshape::{
    cuda::Graph,
    data::{DataLoader, TensorDataset},
    prelude::*,
};

dims!(Batch);

type Rows = Tensor<shape![Batch, { 1 << 17 }]>;

#[test]
#[ignore = "needs a GPU"]
fn batches_arrive_with_no_wait() {
    alone(&[], || {
        // Each batch of rows is large enough for the stream of uploads, and its labels take the main stream.
        let (rows, labels) = (randn![12, { 1 << 17 }], randint!(5, [12]));
        let loader =
            || DataLoader::new(TensorDataset::new((rows.clone(), labels.clone())).unwrap(), Batch(3)).shuffle(0);
        let loss = |(rows, labels): &(Rows, Tensor<shape![Batch], i64>)| slice!(rows[.., -5..]).cross_entropy(labels);
        let expected = Vec::from_iter(loader().iter().map(|batch| loss(&batch.unwrap())));

        let (mut graph, mut losses) = (Graph::new(GPU), Vec::new());
        for batch in &loader().device(GPU).workers(2) {
            let batch = batch?;
            losses.push(graph.run(|| loss(&batch))?);
        }
        let on_gpu = loader().device(GPU).workers(2);
        let cost = cost_of(|| losses.extend(on_gpu.iter().map(|batch| loss(&batch.unwrap()))));
        assert_eq!((cost.uploads, cost.synchronizations), (8, 0));
        for (loss, expected) in losses.iter().zip(expected.iter().cycle()) {
            assert_agrees(loss.as_dyn(), expected.as_dyn(), 15, "a batch's loss");
        }
        Ok(())
    });
}
