//! `vmap` with writes, random draws, custom functions, checkpoints and other transforms.

use super::{assert_near, looped};
use tenshape::{
    Result,
    autograd::Function,
    func::{self, Randomness},
    nn::{self, AttentionOptions},
    prelude::*,
    profiler::profile,
};

dims!(Batch);

#[test]
fn a_batched_value_can_be_written_to_a_plain_tensor() {
    let (xs, shared) = (tensor![[1.0, 2.0], [3.0, 4.0]], zeros![3]);
    let write = |x: &Tensor<shape![2]>| {
        let (mut y, mut z) = (shared.clone(), x.clone());
        slice!(y[1..] = x);
        y += x.sum();
        fuse!(z = z * z + x);
        slice!(z[0] *= 10.0);
        (y, z)
    };
    assert_eq!(
        func::vmap(write, &xs),
        (tensor![[3.0, 4.0, 5.0], [7.0, 10.0, 11.0]], tensor![[20.0, 6.0], [120.0, 20.0]])
    );
    assert_eq!((xs, shared), (tensor![[1.0, 2.0], [3.0, 4.0]], zeros![3]));
}

#[test]
fn names_and_macros_pass_through() {
    let (xs, w) = (randn![Batch(4), 3, 2], randn![2, 5]);
    let (products, sums, constant): (Tensor<shape![Batch, 5, 3]>, _, _) =
        func::vmap(|x| (einsum!("ij,jk->ki", x, &w), fuse!((x * x).sum()), w.clone()), &xs);
    assert_near(products.as_dyn(), xs.matmul(&w).transpose::<1, 2>().as_dyn());
    assert_near(sums.as_dyn(), xs.square().sum_dim::<2>().sum_dim::<1>().as_dyn());
    assert_eq!(slice!(constant[3]), w);
}

#[test]
fn derivatives_pass_through_vmap_from_either_side() {
    let (xs, w) = (randn![4, 3], randn![3, 3]);
    let one = |w: &Tensor<shape![3, 3]>, x: &Tensor<shape![3]>| w.matmul(&w.matmul(x).tanh()).square().sum();
    let whole = |w: &Tensor<shape![3, 3]>| xs.matmul(&w.t()).tanh().matmul(&w.t()).square().sum_dim::<1>();
    let mapped = |w: &Tensor<shape![3, 3]>| func::vmap(|x| one(w, x), &xs);
    let expected = func::jacobian(whole, &w);
    assert_near(func::vmap(|x| func::grad(|w| one(w, x), &w), &xs).as_dyn(), expected.as_dyn());
    assert_near(func::jacobian(mapped, &w).as_dyn(), expected.as_dyn());
    assert_near(func::jacfwd(mapped, &w).as_dyn(), expected.as_dyn());

    let expected = func::hessian(|w| whole(w).sum(), &w);
    let is_near = |found: Tensor<shape![3, 3, 3, 3]>| found.allclose(&expected, 1e-3, 1e-3);
    assert!(is_near(func::hessian(|w| mapped(w).sum(), &w)));
    assert!(is_near(func::vmap(|x| func::hessian(|w| one(w, x), &w), &xs).sum_dim::<0>()));
    assert!(is_near(func::jacobian(|w| func::vmap(|x| func::grad(|w| one(w, x), w), &xs).sum_dim::<0>(), &w)));
}

fn peak_bytes(body: impl FnOnce()) -> usize {
    profile(body).1.peak_memory(Device::Cpu)
}

/// A gradient for each example would take 256 MiB.
#[test]
fn a_shared_weight_gets_its_gradient_in_one_product() {
    let (weight, table) = (zeros![1024, 1024, requires_grad = true], zeros![1 << 16, 16, requires_grad = true]);
    let xs = ones![64, 1024];
    let peak = peak_bytes(|| func::vmap(|x| weight.matmul(x).sum() + x.matmul(&weight).sum(), &xs).sum().backward());
    assert!(peak < 32 << 20 && weight.grad().unwrap() == full!([1024, 1024], 128.0));
    let peak = peak_bytes(|| func::vmap(|i| i.embedding(&table, None).sum(), &arange![64]).sum().backward());
    assert!(peak < 32 << 20 && table.grad().unwrap().sum().item() == 1024.0);
}

#[test]
fn ops_that_would_pass_eight_axes_inside_fall_back_to_a_loop() -> Result<()> {
    let xs = DynTensor::arange(0.0, 12.0, 1.0, DType::F32, Device::Cpu)?.view(&[2, 6])?;
    let f = |x: &DynTensor| {
        x.view(&[1, 2, 1, 1, 1, 1, 3, 1])?.flip(&[1])?.exp()?.cumsum(6)?.transpose(1, 6)?.flatten(0, -1)
    };
    assert_near(&func::vmap(f, &xs)?, &looped(2, |i| f(&xs.select(0, i).unwrap()).unwrap()));
    Ok(())
}

/// Gives its second input as it is, and its first one doubled. That second input also gets a gradient of 1.
struct Uneven;

type Pair = (Tensor<shape![2]>, Tensor<shape![2]>);

impl Function<Pair> for Uneven {
    type Outputs = Pair;

    fn forward(&mut self, (x, w): &Pair) -> Result<Pair> {
        Ok((w.clone(), x * 2.0))
    }

    fn backward(&self, _: &Pair, _: &Pair, (of_w, of_x): Pair) -> Result<Pair> {
        Ok((of_x * 2.0, of_w + 1.0))
    }
}

#[test]
fn a_custom_function_counts_each_example_once() -> Result<()> {
    let (xs, w) = (ones![3, 2, requires_grad = true], ones![2, requires_grad = true]);
    let f = |x: &Tensor<shape![2]>, w: &Tensor<shape![2]>| Uneven.apply((x, w)).map(|(w, x)| (w * 5.0 + x).sum());
    func::vmap(|x| f(x, &w), &xs)?.sum().backward();
    assert_eq!((xs.grad().unwrap(), w.grad().unwrap()), (full!([3, 2], 2.0), full!([2], 18.0)));
    assert_eq!(func::vmap(|x| func::grad(|w| f(x, w), &w), &xs)?, full!([3, 2], 6.0));
    Ok(())
}

#[test]
fn a_checkpoint_may_be_inside_vmap_or_around_it() {
    type Layer = nn::Linear<dim![3], dim![3]>;
    fn block(layer: &Layer, x: &Tensor<shape![3]>) -> Tensor<shape![3]> {
        layer.forward(&(layer.forward(x).tanh() * layer.weight.exp().sum())).dropout(0.5, true).sin()
    }
    let (layer, xs) = (Layer::default(), randn![4, 3]);
    let jacobian = |f: &dyn Fn(&Layer) -> Tensor<shape![4, 3]>| {
        manual_seed(1);
        func::jacobian(f, &layer).remove("weight").unwrap()
    };
    let mapped =
        |layer: &Layer, xs: &Tensor<shape![4, 3]>| func::vmap_using(|x| block(layer, x), xs, Randomness::Different);
    let expected = jacobian(&|layer| mapped(layer, &xs));
    assert_near(&jacobian(&|layer| nn::checkpoint(layer, &xs, mapped)), &expected);
    let inside = |layer: &Layer| func::vmap_using(|x| nn::checkpoint(layer, x, block), &xs, Randomness::Different);
    assert_near(&jacobian(&inside), &expected);
}

#[test]
fn draws_are_shared_or_not_as_asked() {
    type Draw = fn(&Tensor<shape![16, 8]>) -> DynTensor;
    let draws: [Draw; 8] = [
        |_| randn![64].into_dyn(),
        |_| randperm![64].into_dyn(),
        |_| randint!(0, 9, [64]).into_dyn(),
        |_| DynTensor::randn(&[8], DType::ComplexF32, Device::Cpu).unwrap(),
        |x| x.dropout(0.5, true).into_dyn(),
        |x| (x * 0.5).bernoulli().into_dyn(),
        |x| x.as_dyn().multinomial(3, true).unwrap(),
        |x| {
            x.as_dyn()
                .scaled_dot_product_attention(x.as_dyn(), x.as_dyn(), None, AttentionOptions::new().dropout(0.5))
                .unwrap()
        },
    ];
    let xs = ones![2, 16, 8];
    for draw in draws {
        let map = |randomness| {
            manual_seed(3);
            func::vmap_using(draw, &xs, randomness).unbind(0).unwrap()
        };
        manual_seed(3);
        let (alone, different) = (draw(&ones![16, 8]), map(Randomness::Different));
        assert_eq!(map(Randomness::Same), [alone.clone(), alone]);
        assert!(different[0] != different[1] && different == map(Randomness::Different));
    }
    let inner = |_: &Tensor<shape![16, 8]>| func::vmap_using(|_| rand![4], &xs, Randomness::Same);
    let nested = func::vmap_using(inner, &xs, Randomness::Different);
    assert!(slice!(nested[0, 0]) == slice!(nested[0, 1]) && slice!(nested[0, 0]) != slice!(nested[1, 0]));
}

#[test]
fn a_batched_tensor_prints_all_its_examples() {
    let mut text = String::new();
    drop(func::vmap(
        |x| {
            text = x.to_string();
            x.clone()
        },
        &tensor![1, 2],
    ));
    assert_eq!(text, "batched by vmap over [2]:\ntensor([1, 2])");
}
