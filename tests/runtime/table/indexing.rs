//! The ops that read or write at tensors of indices.

use super::*;
use tenshape::{
    Index,
    ScatterReduction::{Amax, Amin, Mean, Prod},
    Subscript::{self, Advanced, Basic},
    nn::{BagMode, EmbeddingBagOptions},
};

const FROM_1: Subscript<'_> = Basic(Index::Range { start: Some(1), end: None, step: 1 });

fn positions(x: &DynTensor, values: &[i64]) -> Result<DynTensor> {
    vector(values).to(x.device())
}

fn bags(x: &DynTensor, weights: Option<&DynTensor>, options: EmbeddingBagOptions) -> Result<DynTensor> {
    index(x, &x.size()[2..])?.embedding_bag(&x.select(0, 0)?, Some(&positions(x, &[0, 0, 1])?), weights, options)
}

#[rustfmt::skip]
pub fn rows() -> Vec<Row> {
    vec![
        op!(ALL, |x| x.getitem(&[Advanced(&positions(x, &[1, 0, 1])?), FROM_1, Advanced(&positions(x, &[-1, 0, -1])?)])),
        op!(ALL, |x| x.getitem(&[FROM_1, Advanced(&mask(x)?.select(0, 0)?)])),
        op!(ALL, |x, y| written(x, |x| {
            let (first, last) = (positions(y, &[1, 0])?, positions(y, &[0, -1])?);
            x.setitem(&[Advanced(&first), FROM_1, Advanced(&last)], y.select(2, 0)?.narrow(0, 0, 2)?.narrow(1, 0, 1)?)
        })),
        op!(ALL, |x, y| x.index_put(&[&mask(x)?], y.select(0, 0)?.select(0, 0)?.select(0, 0)?, false))
            .in_place(|x, y| x.index_put_(&[&mask(x)?], y[0].select(0, 0)?.select(0, 0)?.select(0, 0)?, false).map(drop)),
        op!(ALL, |x, y| x.index_put(&[&positions(x, &[1])?, &index(x, &x.size()[..2])?], y, true))
            .in_place(|x, y| x.index_put_(&[&positions(x, &[1])?, &index(x, &x.size()[..2])?], &y[0], true).map(drop)),
        op!(ALL, |x, y| x.index_copy(1, &positions(x, &[1, 0])?, &y.narrow(1, 0, 2)?))
            .in_place(|x, y| x.index_copy_(1, &positions(x, &[1, 0])?, &y[0].narrow(1, 0, 2)?).map(drop)),
        op!(ALL, |x, y| x.index_fill(1, &positions(x, &[-1, -1])?, y.select(0, 0)?.select(0, 0)?.select(0, 0)?)),
        op!(ALL, |x, y| x.masked_scatter(&mask(x)?, y)).in_place(|x, y| x.masked_scatter_(&mask(x)?, &y[0]).map(drop)),
        op!(ALL, |x| x.take_along_dim(&index(x, &[1, 5, x.size()[2]])?, Some(1))),
        op!(ALL, |x, y| x.scatter_reduce(1, &index(x, x.size())?, y, Amax, true))
            .in_place(|x, y| x.scatter_reduce_(1, &index(x, x.size())?, &y[0], Amax, true).map(drop)),
        op!(ALL, |x, y| x.scatter_reduce(1, &index(x, x.size())?, y, Amin, false)),
        op!(NUMBERS, |x, y| x.scatter_reduce(1, &index(x, x.size())?, y, Mean, false)),
        op!(FLOATS, |x, y| x.scatter_reduce(1, &index(x, x.size())?, y, Prod, true)),
        op!(FLOATS, |x, y| bags(x, Some(&y.select(0, 0)?.select(0, 0)?), EmbeddingBagOptions::new().mode(BagMode::Sum))),
        op!(FLOATS, |x| bags(x, None, EmbeddingBagOptions::new().padding_idx(0))),
        op!(FLOATS, |x| bags(x, None, EmbeddingBagOptions::new().mode(BagMode::Max))),
    ]
}
