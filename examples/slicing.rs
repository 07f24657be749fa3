//! Slicing and reshaping. Each comment is the same line in PyTorch.

use tenshape::prelude::*;

fn main() {
    // x = torch.arange(20).view(5, -1)
    let mut x: Tensor<shape![5, 4], i64> = view!(arange!(0, 20), 5, -1);
    println!("{x}");

    // x[1, 1].item(), x[:, -1], x[1:3, ::2]
    println!("{}\n{}\n{}", slice!(x[1, 1]).item(), slice!(x[.., -1]), slice!(x[1..3, ..;2]));

    // first = x[0].clone(); x[:, 1] = 0
    // A write changes only the tensor that it names, so the slice needs no clone.
    let first = slice!(x[0]);
    slice!(x[.., 1] = 0);
    println!("{x}\n{first}");

    // x.t(), x.view(2, 2, 5).permute(2, 0, 1).size()
    println!("{}\n{:?}", x.t(), permute!(view!(x, 2, 2, 5), 2, 0, 1).size());

    // first.unsqueeze(1), first[None].squeeze(0)
    println!("{}\n{}", first.unsqueeze::<1>(), slice!(first[None]).squeeze::<0>());
}
