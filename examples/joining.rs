//! Joining, splitting and selecting. Each comment is the same line in PyTorch.

use tenshape::prelude::*;

fn main() {
    let (a, b) = (tensor![[1, 2], [3, 4]], tensor![[5, 6], [7, 8]]);

    // torch.cat([a, b], dim=0), torch.stack([a, b], dim=0)
    let tall: Tensor<shape![4, 2], i64> = cat!([a, b], dim = 0);
    println!("{tall}\n{}", stack!([a, b], dim = 0));

    // head, rest = tall.split([1, 3], dim=0)
    let (head, rest) = split!(tall, [1, 3], dim = 0);
    println!("{head}\n{rest}");

    // left, right = tall.chunk(2, dim=1)
    let [left, right] = chunk!(tall, 2, dim = 1);
    println!("{}\n{}", left.t(), right.t());

    // tall.index_select(0, torch.tensor([3, 0]))
    println!("{}", tall.index_select::<0>(&tensor![3, 0]));

    // tall.masked_select(tall > 5). Only run time knows how many there are.
    let large: Tensor<shape![usize], i64> = tall.masked_select(&tall.gt(5));
    println!("{large}");
}
