//! Gradients. Each comment is the same line in PyTorch.

use tenshape::autograd::{GradOptions, grad, grad_using};
use tenshape::prelude::*;

fn main() -> tenshape::Result<()> {
    // x = torch.tensor([1., 2., 3.], requires_grad=True); y = (x * x).sum()
    let mut x = tensor![1.0, 2.0, 3.0, requires_grad = true];
    let y = (&x * &x).sum();
    println!("{y}");

    // y.backward(); x.grad
    y.backward();
    println!("{}", x.grad().unwrap());

    // (3 * x).backward(torch.tensor([1., 0., 0.])). Gradients add up until they are cleared.
    (3.0 * &x).backward_with(&tensor![1.0, 0.0, 0.0]);
    let gradient = x.grad().unwrap();
    println!("{gradient}");

    // with torch.no_grad(): x -= 0.1 * x.grad
    // x.grad = None
    no_grad(|| x -= 0.1 * gradient);
    x.zero_grad();
    println!("{x}");

    // slope, = torch.autograd.grad(x.pow(3).sum(), x, create_graph=True)
    // torch.autograd.grad(slope.sum(), x)
    let slope = grad_using(x.pow(3.0).sum(), &x, None, GradOptions::new().create_graph(true))?;
    println!("{}", grad(slope.sum(), &x)?);
    Ok(())
}
