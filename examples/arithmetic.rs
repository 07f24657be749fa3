//! Arithmetic, broadcasting and reductions. Each comment is the same line in PyTorch.

use tenshape::prelude::*;

fn main() {
    let x = tensor![[1.0, 2.0], [3.0, 4.0]];
    let mut y = tensor![[4.0, 4.0], [2.0, 8.0]];

    // x + y, x.mul(y), 2 * x + 5
    // Borrow an operand to use it again. An owned one gives its memory to the result.
    println!("{}\n{}\n{}", &x + &y, x.mul(&y), 2.0 * &x + 5.0);

    // y.add_(x); y /= 2
    y.add_(&x);
    y /= 2.0;
    println!("{y}");

    // torch.tensor([[10.], [20.]]) + torch.tensor([1., 2., 3.])
    let grid: Tensor<shape![2, 3]> = tensor![[10.0], [20.0]] + tensor![1.0, 2.0, 3.0];
    println!("{grid}");

    // grid.sum().item(), grid.sum(dim=0), grid.mean(dim=-1, keepdim=True)
    println!("{}\n{}\n{}", grid.sum().item(), grid.sum_dim::<0>(), grid.mean_keepdim::<-1>());

    // grid.softmax(dim=-1), grid >= 13
    println!("{}\n{}", grid.softmax::<-1>(), grid.ge(13.0));

    // x @ grid. The other way round does not compile.
    println!("{}", x.matmul(&grid));
}
