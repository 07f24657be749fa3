//! The engine: what it keeps, frees and refuses, and what writes do to a graph.

use crate::support::*;
use tenshape::{
    DType, DynTensor, Error, ErrorKind, Index, Result,
    autograd::{self, Function, GradOptions, grad_using, gradcheck, is_grad_enabled},
    no_grad,
};

#[test]
fn a_second_backward_needs_retain_graph_and_says_so() -> Result<()> {
    let (x, b) = (leaf(&[3.0]), leaf(&[1.0]));
    let y = x.mul(&x)?.add(&b)?;
    y.backward_using(None, GradOptions::new().retain_graph(true))?;
    y.backward()?;
    let error = message(y.backward());
    assert!(error.contains("MulBackward0") && error.contains("retain_graph(true)"), "{error}");
    assert_eq!((grad(&x), grad(&b)), (vec![12.0], vec![2.0]), "the failed pass must change no leaf");

    // As in PyTorch, a graph that saved nothing has nothing to free.
    let total = b.t()?.sum()?;
    total.backward().and_then(|()| total.backward())
}

#[test]
fn backward_refuses_what_has_no_gradient() {
    assert!(message(ones(&[]).backward()).contains("tracks no gradient"));
    assert!(message(ones(&[]).backward()).contains("create_graph"));
    let x = leaf(&[1.0, 2.0]);
    assert!(message(x.backward()).contains("needs one element, not 2"));
    assert!(message(x.backward_with(&ones(&[3]))).ends_with("(got f32 [2] and f32 [3])"));
    assert!(message(x.backward_with(&vector(&[1.0, 2.0]))).contains("f32 and f64"));
    assert!(message(vector(&[1_i64]).requires_grad_(true)).contains("only floats"));
    assert!(message(x.exp().unwrap().requires_grad_(false)).contains("detach"));
}

#[test]
fn retain_grad_keeps_an_inner_gradient_and_follows_a_write() -> Result<()> {
    let x = leaf(&[1.0, 2.0]);
    let (mut kept, other) = (x.mul(2)?, x.mul(3)?);
    kept.retain_grad()?;
    kept.add_(1)?;
    kept.mul(&other)?.sum()?.backward()?;
    assert_eq!(grad(&kept), [3.0, 6.0]);
    assert!(other.grad().is_none());
    Ok(())
}

#[test]
fn grad_visits_only_what_leads_to_its_inputs() -> Result<()> {
    let (x, w) = (leaf(&[2.0]), leaf(&[3.0]));
    let (inner, side) = (x.square()?, w.square()?);
    let y = inner.mul(&side)?;
    let [by_inner, again] = autograd::grad(&y, [&inner, &inner])?;
    assert_eq!((values(&by_inner), values(&again)), (vec![9.0], vec![9.0]));
    assert!(x.grad().is_none() && w.grad().is_none());

    // Neither square was on the way, so neither was freed.
    let (dx, dw) = autograd::grad((&inner, &side), (&x, &w))?;
    assert_eq!((values(&dx), values(&dw)), (vec![4.0], vec![6.0]));
    assert!(message(autograd::grad(x.exp()?, &w)).contains("no output depends on input 0"));
    assert_eq!(values(&grad_using(x.exp()?, &w, None, GradOptions::new().allow_unused(true))?), [0.0]);
    assert!(message(autograd::grad(x.exp()?, ones(&[1]))).contains("does not require"));
    Ok(())
}

#[test]
fn create_graph_reaches_any_order() -> Result<()> {
    let x = tracked(vector(&[2.0]));
    let mut derivative = x.pow(4.0)?;
    for expected in [32.0, 48.0, 48.0, 24.0, 0.0] {
        derivative = grad_using(&derivative, &x, None, GradOptions::new().create_graph(true))?;
        assert_eq!(values(&derivative), [expected]);
    }
    x.pow(3.0)?.backward_using(None, GradOptions::new().create_graph(true))?;
    assert_eq!(values(&autograd::grad(x.grad().unwrap(), &x)?), [12.0]);
    Ok(())
}

#[test]
fn a_write_cannot_spoil_a_saved_value() -> Result<()> {
    let (mut x, mut factor) = (leaf(&[1.0, 2.0]), vector(&[3.0_f32, 4.0]));
    let mut y = x.mul(&factor)?.mul(&x)?;
    factor.zero_()?;
    x.data_mut().zero_()?;
    y.mul_(2)?.sum()?.backward()?;
    assert_eq!(grad(&x), [12.0, 32.0]);
    Ok(())
}

#[test]
fn a_tracked_leaf_is_written_only_outside_recording() -> Result<()> {
    let mut x = leaf(&[1.0]);
    let refused = [
        message(x.add_(1)),
        message(x.zero_()),
        message(x.t_()),
        message(x.scatter_(0, &vector(&[0_i64]), 1)),
        message(ones(&[1]).add_out(1, &mut x)),
    ];
    assert!(refused.iter().all(|error| error.contains("no_grad") && error.contains("data_mut")), "{refused:?}");
    no_grad(|| x.add_(1).map(drop))?;
    x.data_mut().mul_(leaf(&[3.0]))?;
    assert!(x.is_leaf() && x.requires_grad() && values(&x) == [6.0]);
    Ok(())
}

#[test]
fn an_untracked_tensor_joins_the_graph_when_a_tracked_value_is_written_to_it() -> Result<()> {
    let (x, mut buffer) = (leaf(&[2.0]), ones(&[3]));
    buffer.slice_assign(&[Index::At(1)], x.square()?)?.mul_(&x)?.sum()?.backward()?;
    assert_eq!(grad(&x), [14.0]);
    Ok(())
}

#[test]
fn an_alias_of_a_leaf_shares_its_gradient_and_not_its_writes() -> Result<()> {
    let x = leaf(&[1.0]);
    let mut twin = x.contiguous()?;
    twin.mul(2)?.backward()?;
    assert_eq!(grad(&x), [2.0]);
    twin.data_mut().add_(1)?;
    twin.mul(3)?.backward()?;
    let mut copy = x.grad().unwrap();
    copy.zero_()?;
    assert_eq!([grad(&x), grad(&twin), values(&x), values(&twin)], [[5.0], [5.0], [1.0], [2.0]]);
    Ok(())
}

#[test]
fn a_leaf_that_changes_shape_starts_afresh() -> Result<()> {
    let mut x = tracked(ones(&[2, 3]));
    x.sum()?.backward()?;
    x.data_mut().t_()?;
    assert!(x.grad().is_none());
    x.sum()?.backward()?;
    assert_eq!(x.grad().unwrap().size(), [3, 2]);
    Ok(())
}

#[test]
fn no_grad_is_per_thread_and_survives_a_panic() {
    no_grad(|| assert!(std::thread::spawn(is_grad_enabled).join().unwrap() && !is_grad_enabled()));
    assert!(std::panic::catch_unwind(|| no_grad(|| panic!("on purpose"))).is_err());
    assert!(is_grad_enabled());
}

#[test]
fn threads_accumulate_into_one_leaf() {
    let x = leaf(&[1.0]);
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| (0..500).for_each(|_| x.square().unwrap().backward().unwrap())))
    });
    assert_eq!(grad(&x), [4000.0]);
}

#[test]
fn a_chain_of_a_million_ops_runs_backward_and_drops_on_a_small_stack() {
    let run = || -> Result<()> {
        let x = leaf(&[1.0]);
        let chain = || (0..500_000).try_fold(x.clone(), |y, _| y.mul(&x)?.add(0));
        chain()?.backward()?;
        assert_eq!(grad(&x), [500_001.0]);
        assert_eq!(values(&autograd::grad(chain()?, &x)?), [500_001.0]);
        chain().map(drop)
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap().unwrap();
}

/// `(x * y, x + y, argmax(x))`, with a gradient that is right unless told otherwise.
struct ProductAndSum {
    spoil: fn(DynTensor) -> Result<DynTensor>,
}

impl Function<(DynTensor, DynTensor)> for ProductAndSum {
    type Outputs = [DynTensor; 3];

    fn forward(&mut self, (x, y): &(DynTensor, DynTensor)) -> Result<Self::Outputs> {
        assert!(!is_grad_enabled());
        Ok([x.mul(y)?, x.add(y)?, x.argmax()?])
    }

    fn backward(
        &self,
        (x, y): &(DynTensor, DynTensor),
        _: &Self::Outputs,
        [product, sum, _]: Self::Outputs,
    ) -> Result<(DynTensor, DynTensor)> {
        Ok(((self.spoil)(sum.add_scaled(&product, y)?)?, sum.add_scaled(&product, x)?))
    }
}

#[test]
fn a_custom_function_has_first_and_second_derivatives() -> Result<()> {
    let inputs = (tracked(vector(&[1.5, -2.0])), tracked(vector(&[0.5, 3.0])));
    let apply = |inputs: &(DynTensor, DynTensor)| ProductAndSum { spoil: Ok }.apply(inputs);
    let [product, _, position] = apply(&inputs)?;
    assert!(product.grad_fn().unwrap().name() == "ProductAndSum" && !position.requires_grad());
    gradcheck(apply, &inputs)?;
    gradcheck(
        |inputs| grad_using(apply(inputs)?[0].square()?.sum()?, inputs, None, GradOptions::new().create_graph(true)),
        &inputs,
    )
}

#[test]
fn a_custom_function_s_mistakes_are_reported() -> Result<()> {
    let inputs = (tracked(vector(&[1.5, -2.0])), tracked(vector(&[0.5, 3.0])));
    let failure = |spoil| message(gradcheck(|inputs| ProductAndSum { spoil }.apply(inputs), &inputs));
    assert!(failure(|g| g * 2).contains("finite differences"));
    assert!(failure(|g| g.sum()).contains("ProductAndSum gave a gradient of f64 [] for input 0"));
    assert!(failure(|g| g.to_dtype(DType::F32)).contains("f32 [2]"));
    assert!(failure(|_| Err(Error::new(ErrorKind::Value, "my own cause"))).contains("my own cause"));
    Ok(())
}
