//! What a transform cannot do is an error that says so.

use tenshape::{
    ErrorKind, Result,
    autograd::{self, Function},
    catch, func, linalg,
    nn::{BatchNorm1d, Module},
    prelude::*,
};

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, kind: ErrorKind, phrase: &str) {
    let error = outcome.err().expect("an error");
    assert!(error.kind() == kind && error.to_string().contains(phrase), "{:?}: {error}", error.kind());
}

type Row = Tensor<shape![4, 2]>;

/// Runs `f` under `vmap`, on examples that are all the same.
fn mapped(f: impl FnOnce(&Row)) -> Result<Tensor<shape![3]>> {
    let call = |x: &Row| {
        f(x);
        x.sum()
    };
    catch(|| func::vmap(call, &ones![3, 4, 2]))
}

#[test]
fn values_cannot_be_read() {
    let reads: [fn(&Row); 10] = [
        |x| _ = x.sum().item(),
        |x| _ = x.to_vec(),
        |x| _ = x == x,
        |x| _ = x.allclose(x, 0.0, 0.0),
        |x| _ = x.data_ptr(),
        |x| _ = x.nonzero(),
        |x| _ = x.masked_select(&x.gt(0.0)),
        |x| _ = x.unique(),
        |x| _ = x.to_dtype::<i64>().flatten::<0, 1>().bincount(0),
        |x| _ = slice!(x[x.gt(0.0)]),
    ];
    reads.into_iter().for_each(|read| assert_refused(mapped(read), ErrorKind::Vmap, "vmap cannot batch this"));
    assert!(mapped(|_| assert_eq!(ones![2].sum().item(), 2.0)).is_ok());
}

#[test]
#[cfg(feature = "npy")]
fn a_batched_tensor_cannot_be_saved() {
    let path = std::env::temp_dir().join(format!("batched-{}.npy", std::process::id()));
    assert_refused(func::vmap(|x| x.save_npy(&path).map(|()| x.sum()), &ones![2, 2]), ErrorKind::Vmap, "saving");
    assert!(!path.exists());
}

#[test]
fn draws_and_shared_state_are_refused() {
    assert_refused(mapped(|_| _ = randn![2]), ErrorKind::Vmap, "Randomness::Different");
    assert_refused(mapped(|_| _ = randperm![2]), ErrorKind::Vmap, "Randomness::Different");
    assert_refused(mapped(|x| _ = x.dropout(0.5, true)), ErrorKind::Vmap, "`eval` mode");

    let mut norm = BatchNorm1d::new(dim![2]);
    let before = norm.state_dict();
    assert_refused(mapped(|x| _ = norm.forward(x)), ErrorKind::Vmap, "running statistics");
    assert_eq!(norm.state_dict(), before);
    norm.eval();
    assert!(mapped(|x| _ = norm.forward(x)).is_ok());

    let w = ones![2, requires_grad = true];
    assert_refused(mapped(|x| (x * &w).sum().backward()), ErrorKind::Vmap, "use `func::grad`");
    assert!(w.grad().is_none());
    assert_refused(func::vmap(|x| autograd::grad(x.square(), &w), &w), ErrorKind::Vmap, "the whole batch");
}

#[test]
fn a_batched_tensor_stays_in_its_closure_and_on_its_thread() {
    let mut total = zeros![4, 2];
    assert!(mapped(|x| total += x).is_ok());
    assert_refused(total.as_dyn().add(1.0), ErrorKind::Vmap, "outside its closure");
    assert_refused(mapped(|x| _ = x + &total), ErrorKind::Vmap, "outside its closure");
    assert_refused(catch(|| func::vmap(|_| total.clone(), &ones![3])), ErrorKind::Vmap, "outside its closure");
    assert_refused(total.as_dyn().to_vec::<f32>(), ErrorKind::Vmap, "vmap");

    let elsewhere = |x: &Row| std::thread::scope(|scope| scope.spawn(|| x.as_dyn().exp()).join().unwrap());
    assert_refused(func::vmap(elsewhere, &ones![3, 4, 2]), ErrorKind::Vmap, "another thread");
    // After all those errors, the thread is outside any `vmap`.
    assert_eq!(randn![2].to_vec().len(), 2);
}

#[test]
fn wrong_inputs_and_results_are_named() -> Result<()> {
    let of = |sizes: &[usize]| DynTensor::ones(sizes, DType::F32, Device::Cpu);
    let (x, y) = (of(&[2, 3])?, of(&[3, 3])?);
    let differ = "vmap: the inputs differ in their first size (got f32 [2, 3] and f32 [3, 3])";
    assert_refused(func::vmap(|(x, y)| x.add(y), (&x, &y)), ErrorKind::Shape, differ);
    assert_refused(func::vmap(|x| x.exp(), &of(&[])?), ErrorKind::Shape, "no axis to map over");
    assert_refused(func::vmap(|_| of(&[1; 8]), &x), ErrorKind::Vmap, "rank 9 is above the limit of 8");
    assert_refused(func::jacobian(|x| x.exp(), &of(&[1; 5])?), ErrorKind::Shape, "jacobian: rank 10");
    assert_refused(func::grad(|x| x.exp(), &x), ErrorKind::Shape, "grad: needs a result of rank 0");
    assert_refused(func::grad(|x| x.sum(), &x.to_dtype(DType::I64)?), ErrorKind::DType, "not i64");
    assert_refused(func::jvp(|x| x.exp(), &x, &y), ErrorKind::Shape, "jvp: tensor 0 must have the shape [2, 3]");
    assert_refused(func::vjp(|x| x.exp(), &x)?.1.call(&y), ErrorKind::Shape, "vjp: tensor 0 must have the shape");
    // One example's index is out of range.
    let indices = tensor![[0], [3]].into_dyn();
    assert_refused(func::vmap(|(x, i)| x.gather(0, i), (&x, &indices)), ErrorKind::Index, "index 3 is out of range");
    Ok(())
}

#[test]
fn a_singular_matrix_comes_out_as_an_error_that_names_its_example() {
    let matrices = tensor![[[1.0, 0.0], [0.0, 1.0]], [[1.0, 2.0], [2.0, 4.0]]];
    assert_refused(func::vmap(linalg::inv, &matrices), ErrorKind::Value, "inv: matrix [1] of the batch is singular");
    let gradient = |a: &Tensor<shape![2, 2]>| func::grad(|a| Ok(linalg::cholesky(a)?.sum()), a);
    assert_refused(func::vmap(gradient, &matrices), ErrorKind::Value, "matrix [1] of the batch");
}

/// Its `backward` cannot be differentiated.
struct Opaque;

impl Function<Tensor<shape![2]>> for Opaque {
    type Outputs = Tensor<shape![2]>;

    fn forward(&mut self, x: &Self::Outputs) -> Result<Self::Outputs> {
        Ok(x * 2.0)
    }

    fn backward(&self, _: &Self::Outputs, _: &Self::Outputs, g: Self::Outputs) -> Result<Self::Outputs> {
        Ok(g.detach() * 2.0)
    }
}

#[test]
fn forward_mode_refuses_a_gradient_that_it_cannot_differentiate() -> Result<()> {
    let x = ones![2];
    assert_eq!(func::jacobian(|x| Opaque.apply(x), &x)?, eye![2] * 2.0);
    assert_refused(func::jvp(|x| Opaque.apply(x), &x, &x), ErrorKind::Autograd, "`backward` of Opaque");
    Ok(())
}
