//! A clone passes its gradient on, as PyTorch's does, and a deep clone learns apart.

use tenshape::{
    Result,
    autograd::{Function, grad},
    nn::*,
    optim::*,
    prelude::*,
};

use crate::{Unit, assert_refused, unit};

type One = Tensor<shape![1]>;

fn leaf(value: f64) -> One {
    full!([1], value, dtype = f32, requires_grad = true)
}

#[test]
fn a_clone_is_a_recorded_op_that_shares_memory() {
    let x = leaf(2.0);
    let y = x.clone();
    assert!(!y.is_leaf() && y.data_ptr() == x.data_ptr());
    assert_eq!(y.grad_fn().unwrap().name(), "CloneBackward0");
    assert_eq!(grad((&x * &y).sum(), (&x, &y)).unwrap(), (tensor![4.0], tensor![2.0]));
}

#[test]
fn a_clone_under_no_grad_stops_the_gradient() {
    let w = leaf(3.0);
    let q = &w * 1.0;
    (&q * no_grad(|| q.clone()) + no_grad(|| w.clone())).backward();
    assert_eq!(w.grad(), Some(tensor![3.0]));
}

#[test]
fn a_snapshot_does_not_take_the_gradient_of_a_weight_written_before_backward() {
    for snapshot in [One::clone, One::deep_clone, One::contiguous, |w: &One| w.to(Device::Cpu)] {
        let mut w = leaf(1.0);
        let (best, loss) = (snapshot(&w), &w * 2.0);
        w.data_mut().add_(1.0);
        loss.backward();
        assert_eq!(w.grad(), Some(tensor![2.0]));
        Sgd::new(0.25).step(&mut w);
        assert_eq!((w.item(), best.item()), (1.5, 1.0));
    }
}

#[test]
fn clones_are_not_stepped_or_clipped() {
    let mut stack = vec![unit(); 2];
    stack[1].forward(&stack[0].forward(&ones![1])).backward();
    assert_refused("deep_clone", || Sgd::new(0.5).step(&mut stack));
    assert_refused("\"0.weight\" is a clone", || clip_grad_norm_(&stack, 0.1));
    assert_refused("\"0.weight\" is a clone", || clip_grad_value_(&stack, 0.1));
    assert_refused("deep_clone", || stack.named_parameters_mut()[0].1.grad());
    assert_eq!((stack[1].weight.item(), stack[1].weight.grad().unwrap().item()), (1.0, 2.0));
}

#[test]
fn weights_tied_through_an_op_that_does_nothing_are_refused() {
    let mut pair = (unit(), unit());
    pair.1.weight = pair.0.weight.to(Device::Cpu);
    pair.1.forward(&pair.0.forward(&ones![1])).backward();
    assert_refused("\"0.weight\" and \"1.weight\" are copies of one leaf", || Sgd::new(0.5).step(&mut pair));

    let w = leaf(1.0);
    let mut list = vec![w.contiguous()];
    w.backward();
    Sgd::new(0.5).step(&mut list);
    assert_refused("the leaf itself does not learn", || w.backward());
}

#[test]
fn freezing_does_not_hide_weights_that_were_tied_by_assignment() {
    for is_frozen_first in [false, true] {
        let mut pair = (unit(), unit());
        pair.requires_grad_(!is_frozen_first);
        pair.1.weight = pair.0.weight.clone();
        pair.requires_grad_(false);
        pair.requires_grad_(true);
        assert_refused("are copies of one leaf", || Sgd::new(0.5).step(&mut pair));
    }
}

#[test]
fn an_alias_keeps_its_graph_through_a_write_and_freezes_by_itself() {
    let mut original = leaf(1.0);
    let mut w = original.to(Device::Cpu);
    let loss = &w * 2.0;
    w.data_mut().clamp_(-5, 5);
    w.requires_grad_(false);
    original.backward();
    w.requires_grad_(true);
    loss.backward();
    assert_eq!(w.grad(), Some(tensor![3.0]));

    original.requires_grad_(false);
    w.requires_grad_(true).backward();
    assert_eq!((w.grad(), original.grad()), (Some(tensor![1.0]), Some(tensor![3.0])));
}

#[test]
fn a_leaf_that_was_moved_to_its_own_device_learns() {
    let w = leaf(1.0);
    let (mut w, mut sgd) = (w.to(Device::Cpu), Sgd::new(0.25).momentum(0.5));
    for _ in 0..2 {
        w.zero_grad();
        w.backward();
        sgd.step(&mut w);
    }
    assert_eq!(w.item(), 0.375);
}

#[test]
fn deep_clones_learn_apart() {
    let base = unit();
    let (mut a, mut b) = (base.deep_clone(), no_grad(|| base.deep_clone()));
    a.forward(&tensor![1.0]).backward();
    b.forward(&tensor![100.0]).backward();
    Sgd::new(0.5).step(&mut (&mut a, &mut b));
    assert_eq!((a.weight.item(), b.weight.item(), base.weight.item(), base.weight.grad()), (0.5, -49.0, 1.0, None));
}

#[test]
fn a_deep_clone_keeps_each_tensors_role_in_every_field() {
    #[derive(Clone, Module)]
    struct Net {
        frozen: Unit,
        constant: One,
        #[module(skip)]
        skipped: One,
    }
    let mut net = Net { frozen: unit(), constant: ones![1], skipped: leaf(1.0) };
    net.frozen.requires_grad_(false);
    let mut copy = net.deep_clone();
    assert!(copy.skipped.is_leaf() && copy.skipped.requires_grad() && !copy.frozen.weight.requires_grad());
    copy.requires_grad_(true);
    assert!(copy.frozen.weight.requires_grad() && !copy.constant.requires_grad() && !net.frozen.weight.requires_grad());
    assert!(!net.skipped.clone().is_leaf());
}

#[test]
fn a_frozen_clone_is_cut_off_from_its_original() {
    let mut online = unit();
    let (mut target, mut kept) = (online.clone(), online.weight.clone());
    target.requires_grad_(false);
    kept.requires_grad_(false);
    (online.forward(&ones![1]) * target.forward(&ones![1]) * kept).backward();
    Sgd::new(0.5).step(&mut (&mut online, &mut target));
    assert_eq!((online.weight.item(), target.weight.item()), (0.5, 1.0));
}

#[test]
fn a_gradient_can_be_set() {
    let mut w = ones![2, requires_grad = true];
    w.set_grad(tensor![1.0, 2.0]);
    w.sum().backward();
    Sgd::new(0.5).step(&mut w);
    assert_eq!(w, tensor![0.0, -0.5]);
    assert!(w.as_dyn().set_grad(ones![3].into_dyn()).is_err());
    assert!(w.as_dyn().set_grad(ones![2, dtype = f64].into_dyn()).is_err());
    assert_refused("set_grad: the tensor tracks no gradient", || ones![2].set_grad(ones![2]));
    assert_eq!(w.grad(), Some(tensor![2.0, 3.0]));
}

#[test]
fn a_long_chain_of_functions_that_hold_tracked_tensors_drops_without_recursion() {
    struct Scale(One);
    impl Function<One> for Scale {
        type Outputs = One;
        fn forward(&mut self, x: &One) -> Result<One> {
            Ok(x * &self.0)
        }
        fn backward(&self, _: &One, _: &One, gradient: One) -> Result<One> {
            Ok(gradient * &self.0)
        }
    }
    let x = leaf(1.0);
    let y = (0..50_000).fold(x.clone(), |y, _| Scale(y.clone()).apply(&y).unwrap());
    y.backward();
    drop(y);
    assert_eq!(x.grad(), Some(ones![1]));
}
