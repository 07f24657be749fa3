//! The transforms that differentiate, alone and inside each other.

use super::assert_near;
use tenshape::{Complex, Result, func, prelude::*};

type Vector = Tensor<shape![3]>;

fn curved(x: &Vector) -> Tensor<shape![2]> {
    tensor![[1.0, 2.0, 3.0], [-1.0, 0.5, 2.0]].matmul(&(x.sin() * x.sum())).tanh()
}

#[test]
fn an_inner_derivative_holds_the_outer_variable_constant() {
    // d/dx [x * d/dy (x + y)] is 1. Confusing the two gives 2.
    let one = Tensor::scalar(1.0);
    assert_eq!(func::grad(|x| x * func::grad(|y| x + y, x), &one).item(), 1.0);
    assert_eq!(func::jvp(|x| x * func::jvp(|y| x + y, x, &one).1, &one, &one).1.item(), 1.0);
    // The same tensor as two inputs, and captured too.
    let x = tensor![2.0, requires_grad = true];
    let (left, right) = func::grad(|(a, b)| (a * b.square() * &x).sum(), (&x, &x));
    assert_eq!((left.item(), right.item()), (8.0, 16.0));
}

#[test]
fn only_what_depends_on_a_tracked_tensor_is_tracked() {
    let (x, w) = (tensor![1.0, 2.0], tensor![3.0, 4.0, requires_grad = true]);
    let (plain, value) = func::grad_and_value(|x| func::grad(|y| (x * y.square()).sum(), &ones![2]).sum(), &x);
    assert!(!plain.requires_grad() && !value.requires_grad());
    assert!(!func::hessian(|x| x.pow(3.0).sum(), &x).requires_grad());

    let slope = func::grad(|x| (x * w.square()).sum(), &x);
    assert!(w.grad().is_none());
    slope.sum().backward();
    assert_eq!(w.grad().unwrap(), tensor![6.0, 8.0]);

    w.zero_grad();
    let (slope, value) = func::grad_and_value(|w| w.pow(3.0).sum(), &w);
    (slope.sum() + value).backward();
    assert_eq!(w.grad().unwrap(), tensor![45.0, 72.0]);
}

#[test]
fn transforms_work_inside_no_grad_and_record_nothing_there() {
    let w = tensor![1.0, 2.0, requires_grad = true];
    no_grad(|| {
        let slope = func::grad(|x| (x.square() * &w).sum(), &w);
        assert!(slope == tensor![2.0, 8.0] && !slope.requires_grad());
        assert_eq!(func::hessian(|x| x.pow(3.0).sum(), &w), tensor![[6.0, 0.0], [0.0, 12.0]]);
        assert!(!func::jvp(|x| x * &w, &w, &w).1.requires_grad());
    });
    assert_eq!(func::grad(|x| (x * no_grad(|| x.square())).sum(), &w.detach()), tensor![1.0, 4.0]);
    assert!(w.grad().is_none());
}

#[test]
fn an_unused_input_gets_zeros() {
    let (x, y) = (ones![2], ones![3]);
    assert_eq!(func::grad(|(x, _)| x.sum(), (&x, &y)).1, zeros![3]);
    assert_eq!(func::jacobian(|_| ones![4], &x), zeros![4, 2]);
    assert_eq!(func::jacfwd(|_| ones![4], &x), zeros![4, 2]);
    assert_eq!(func::jvp(|x| x.floor().detach(), &x, &x).1, zeros![2]);
    assert_eq!(func::hessian(|x| x.sum(), &x), zeros![2, 2]);
    assert_eq!(func::jacobian(|x| slice!(x[..0]), &x).size(), [0, 2]);
}

#[test]
fn every_route_to_a_jacobian_agrees_with_differences() {
    let x = tensor![0.3, -0.2, 0.1];
    let reverse: Tensor<shape![2, 3]> = func::jacobian(curved, &x);
    let differences = func::vmap(|step| (curved(&(&x + step)) - curved(&(&x - step))) / 2e-3, &(eye![3] * 1e-3));
    assert!(reverse.allclose(&differences.t(), 0.0, 1e-3));
    assert_near(func::jacfwd(curved, &x).as_dyn(), reverse.as_dyn());
    assert_near(func::vmap(|unit| func::jvp(curved, &x, unit).1, &eye![3]).t().as_dyn(), reverse.as_dyn());
    let (_, pullback) = func::vjp(curved, &x);
    assert_near(func::vmap(|unit| pullback.call(unit), &eye![2]).as_dyn(), reverse.as_dyn());
}

#[test]
fn second_derivatives_nest_in_any_order() {
    let (x, v, loss) = (tensor![0.3, -0.2, 0.1], tensor![1.0, 2.0, -1.0], |x: &Vector| curved(x).square().sum());
    let hessian: Tensor<shape![3, 3]> = func::hessian(loss, &x);
    for other in [
        func::jacfwd(|x| func::jacobian(loss, x), &x),
        func::jacobian(|x| func::jacfwd(loss, x), &x),
        func::jacfwd(|x| func::jacfwd(loss, x), &x),
        func::jacobian(|x| func::jacobian(loss, x), &x),
        hessian.t(),
    ] {
        assert_near(other.as_dyn(), hessian.as_dyn());
    }
    assert_near(func::jvp(|x| func::grad(loss, x), &x, &v).1.as_dyn(), hessian.matmul(&v).as_dyn());
    assert_near(func::grad(|x| func::jvp(loss, x, &v).1, &x).as_dyn(), hessian.matmul(&v).as_dyn());
    let third = func::jacobian(|x| func::hessian(|x| x.pow(3.0).sum(), x), &x);
    assert_eq!((third.sum().item(), slice!(third[1, 1, 1]).item()), (18.0, 6.0));
}

#[test]
fn blocks_follow_the_outputs_and_then_the_inputs() {
    let (a, b) = (tensor![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], tensor![7.0, 8.0]);
    let f = |(a, b): &(Tensor<shape![3, 2]>, Tensor<shape![2]>)| (a.matmul(b), b.square().sum());
    let ((by_a, by_b), (none, of_sum)) = func::jacobian(f, (&a, &b));
    let _: &Tensor<shape![3, 3, 2]> = &by_a;
    assert_eq!(by_a, eye![3].unsqueeze::<2>() * &b);
    assert_eq!((by_b, none, of_sum), (a.clone(), zeros![3, 2], tensor![14.0, 16.0]));
    assert_eq!(func::jacfwd(f, (&a, &b)), func::jacobian(f, (&a, &b)));
    let ((_, mixed), _) = func::hessian(|(a, b)| a.matmul(b).sum(), (&a, &b));
    assert_eq!(mixed, ones![3, 1, 1] * eye![2]);
}

#[test]
fn untyped_tensors_and_lists_work_alike() -> Result<()> {
    let list = vec![tensor![1.0, 2.0].into_dyn(), tensor![3.0].into_dyn()];
    let gradients = func::grad(|list| list[0].mul(&list[1])?.sum(), &list)?;
    assert_eq!(gradients, [tensor![3.0, 3.0].into_dyn(), tensor![3.0].into_dyn()]);
    assert_eq!(func::jacobian(|x| x.square(), &list[0])?, tensor![[2.0, 0.0], [0.0, 4.0]].into_dyn());
    Ok(())
}

#[test]
fn complex_inputs_follow_pytorchs_convention() -> Result<()> {
    let z = DynTensor::from_vec(vec![Complex::new(3.0_f32, 4.0)], &[1])?;
    assert_near(&func::grad(|z| z.abs()?.square()?.sum(), &z)?.view_as_real()?, tensor![[6.0, 8.0]].as_dyn());
    assert_eq!(func::jvp(|z| z.square(), &z, &z)?.1, z.square()?.mul(2.0)?);
    assert!(func::jacobian(|z| z.square(), &z).is_err());
    Ok(())
}

#[test]
fn a_polynomial_basis_has_its_slopes_at_zero() {
    let (_, slopes) = func::jvp(|x| x.pow(&tensor![0.0, 1.0, 2.0]), &zeros![3], &ones![3]);
    assert_eq!(slopes, tensor![0.0, 1.0, 0.0]);
}
