//! Making tensors. Each comment is the same line in PyTorch.

use tenshape::prelude::*;

fn main() {
    // torch.tensor([[1, 2], [3, 4]])
    let ints = tensor![[1, 2], [3, 4]];
    println!("{ints}");

    // torch.tensor([5.5, 3], dtype=torch.float64)
    println!("{}", tensor![5.5, 3, dtype = f64]);

    // torch.zeros(2, 3), torch.ones_like(ints), torch.full((2,), 7.0)
    println!("{}\n{}\n{}", zeros![2, 3], ones_like!(ints), full!([2], 7.0));

    // torch.arange(1, 5), torch.linspace(0, 1, 5)
    println!("{}\n{}", arange!(1, 5), linspace!(0, 1, 5));

    // torch.manual_seed(0); x = torch.randn(2, 3)
    manual_seed(0);
    let x: Tensor<shape![2, 3], f32> = randn![2, 3];
    println!("{x}");

    // x.size(), x.dtype, x.device
    println!("{:?} {} {}", x.size(), x.dtype(), x.device());

    // torch.randint(1, 7, (rows, 2)), where `rows` is known only at run time
    let rows = std::env::args().count() + 2;
    let dice: Tensor<shape![usize, 2], i64> = randint!(1, 7, [rows, 2]);
    println!("{dice}");
}
