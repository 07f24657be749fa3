//! Code generic over sizes, dtypes and rank.

use approx::assert_abs_diff_eq;
use tenshape::{
    autograd::grad,
    prelude::*,
    shapes::{CutAxis, HasAxis},
};

use crate::{assert_panics, rustc::Program};

dims!(Batch, Seq, Width);

/// Causal multi-head self-attention, with no bound but `Dim` and `Float`.
struct Attention<E, H, T> {
    projections: [Tensor<shape![E, E], T>; 4],
    heads: H,
}

impl<E: Dim, H: Dim, T: Float> Attention<E, H, T> {
    fn forward<B: Dim, S: Dim>(&self, x: &Tensor<shape![B, S, E], T>) -> Tensor<shape![B, S, E], T> {
        let (batch, seq, width) = x.shape();
        let [wq, wk, wv, wo] = &self.projections;
        let q = view!(x.matmul(wq), batch, seq, self.heads, -1).transpose::<1, 2>();
        let k = view!(x.matmul(wk), batch, seq, self.heads, -1).transpose::<1, 2>();
        let v = view!(x.matmul(wv), batch, seq, self.heads, -1).transpose::<1, 2>();

        let scores = q.matmul(&k.transpose::<-2, -1>()) / (q.size()[3] as f64).sqrt();
        let future = ones![seq, seq, dtype = bool].triu(1);
        let weights = scores.masked_fill(&future, f64::NEG_INFINITY).softmax::<-1>();
        view!(weights.matmul(&v).transpose::<1, 2>(), batch, seq, width).matmul(wo)
    }

    /// The same with patterns.
    fn by_patterns<B: Dim, S: Dim>(&self, x: &Tensor<shape![B, S, E], T>) -> Tensor<shape![B, S, E], T> {
        let [wq, wk, wv, wo] = &self.projections;
        let [q, k, v]: [Tensor<shape![B, H, S, E / H], T>; 3] =
            [wq, wk, wv].map(|w| rearrange!(x.matmul(w), "b s (h d) -> b h s d", h = self.heads));
        let (.., seq, depth) = q.shape();
        let future = arange!(seq).unsqueeze::<0>().gt(arange!(seq).unsqueeze::<1>());
        let scores = einsum!("bhqd,bhkd->bhqk", q, k) / (depth.size() as f64).sqrt();
        let mixed = einsum!("bhqk,bhkd->bhqd", scores.masked_fill(&future, f64::NEG_INFINITY).softmax::<-1>(), v);
        let merged: Tensor<shape![B, S, E], T> = rearrange!(mixed, "b h s d -> b s (h d)");
        merged.matmul(wo)
    }
}

/// What [`Attention`] computes, one head and one position at a time.
fn attention_by_loops(
    x: &Tensor<shape![5, 12], f64>,
    w: &[Tensor<shape![12, 12], f64>; 4],
) -> Tensor<shape![5, 12], f64> {
    let mut mixed = zeros_like!(x);
    for (start, query) in [0, 4, 8].into_iter().flat_map(|start| (0..5_usize).map(move |query| (start, query))) {
        let [q, k, v] = [0, 1, 2].map(|which| narrow!(slice!(x[..=query]).matmul(&w[which]), 1, start, 4));
        let weights = (k.mv(&slice!(q[-1])) / 2.0).softmax::<0>();
        slice!(mixed[query, start..start + 4] = weights.matmul(&v));
    }
    mixed.matmul(&w[3])
}

#[test]
fn attention_is_generic_over_every_size_and_dtype() {
    manual_seed(0);
    let x = randn![2, 5, 12, dtype = f64];
    let w = [(); 4].map(|()| randn![12, 12, dtype = f64, requires_grad = true]);
    let expected = stack!([attention_by_loops(&slice!(x[0]), &w), attention_by_loops(&slice!(x[1]), &w)]);

    let fixed = Attention { projections: w.clone(), heads: dim![3] };
    assert_abs_diff_eq!(fixed.forward(&x), expected, epsilon = 1e-9);
    assert_abs_diff_eq!(fixed.by_patterns(&x), expected, epsilon = 1e-9);
    let by_loops = grad(expected.square().sum(), &w).unwrap();
    for output in [fixed.forward(&x), fixed.by_patterns(&x)] {
        let gradients = grad(output.square().sum(), &w).unwrap();
        assert_abs_diff_eq!(stack!(gradients), stack!(by_loops), epsilon = 1e-6);
    }

    let projections = w.map(|w| w.to_dtype::<f32>().with_shape::<shape![Width, Width]>().unwrap());
    let named = Attention { projections, heads: 3_usize };
    let x = x.to_dtype::<f32>().with_shape::<shape![Batch, Seq, Width]>().unwrap();
    let expected = expected.to_dtype::<f32>().with_shape::<shape![Batch, Seq, Width]>().unwrap();
    assert_abs_diff_eq!(named.forward(&x), expected, epsilon = 1e-2);
    assert_abs_diff_eq!(named.by_patterns(&x), expected, epsilon = 1e-2);
}

#[test]
fn a_dim_meets_itself_one_and_usize() {
    fn meet<B: Dim, N: Dim, T: Float>(x: &Tensor<shape![B, N], T>, scale: T) -> Tensor<shape![B, N], T> {
        let (rows, columns) = x.shape();
        let unknown = ones![columns.size(), dtype = T];
        let mut y = x.amax_keepdim::<0>() + x * x - x.sum_keepdim::<1>() * scale;
        y += &unknown;
        y -= x.mean();
        y.mul_(&ones![rows, 1, dtype = T]);
        assert_eq!(&unknown + x + x, x + (x + &unknown));
        assert_eq!(x.matmul(&unknown), unknown.matmul(&x.t()));
        1.0 + 2 * y.t().t()
    }
    assert_eq!(meet(&tensor![[1.0, 2.0]], 2.0), tensor![[-8.0, 0.0]]);
    assert_eq!(meet(&ones![Batch(1), 1], 0.0), full!([Batch(1), 1], 5.0));
}

#[test]
fn an_annotation_can_name_a_computed_size() {
    fn sizes<B: Dim, E: Dim, Half: Dim, Twice: Dim>(x: &Tensor<shape![B, E]>) -> (Half, Twice) {
        let _: Tensor<shape![usize]> = view!(x, -1);
        let _: Tensor<shape![B, 5]> = slice!(x[.., 1..]);
        let _: Tensor<shape![B, 3]> = slice!(x[.., ..3]);
        let _: Tensor<shape![B, 5]> = cat!([slice!(x[.., ..3]), slice!(x[.., -2..])], dim = 1);
        let [half, _]: [Tensor<shape![B, Half]>; 2] = chunk!(x, 2, dim = 1);
        let twice: Tensor<shape![B, Twice]> = cat!([x, x], dim = 1);
        (half.shape().1, twice.shape().1)
    }
    assert_eq!(sizes(&zeros![Batch(2), 6]), (dim![3], dim![12]));
    assert_eq!(sizes(&zeros![2, Width(6)]), (Seq(3), 12_usize));
}

#[test]
fn a_merged_size_can_be_named_again() {
    fn by_head<B: Dim, E: Dim>(x: &Tensor<shape![B, E]>, heads: usize) -> Tensor<shape![B, E]> {
        let split = rearrange!(x, "b (h d) -> b h d", h = heads);
        rearrange!(split.softmax::<-1>(), "b h d -> b (h d)")
    }
    fn merged_width<B: Dim>(x: &Tensor<shape![B, 2, 3]>) -> dim![6] {
        let (_, width) = rearrange!(x, "b h d -> b (h d)").shape();
        assert_eq!(width.size(), 6);
        width
    }
    assert_eq!(by_head(&zeros![Batch(1), 4], 2), full!([Batch(1), 4], 0.5));
    assert_eq!(merged_width(&zeros![1, 2, 3]), dim![6]);
}

fn split_heads<B: Dim, E: Dim, D: Dim>(x: &Tensor<shape![B, E]>) -> Tensor<shape![B, 2, D]> {
    view!(x, x.shape().0, 2, -1)
}

#[test]
fn a_wrong_annotation_in_generic_code_is_caught() {
    assert_eq!(split_heads::<_, _, dim![3]>(&zeros![Batch(1), 6]).size(), [1, 2, 3]);
    let message = std::panic::catch_unwind(|| split_heads::<_, _, dim![4]>(&zeros![Batch(1), 6]).numel()).unwrap_err();
    assert_eq!(message.downcast_ref::<String>().unwrap(), "view: expected shape [Batch, 2, 4], found [1, 2, 3]");

    let source = "use tenshape::prelude::*;
        fn split<E: Dim, D: Dim>(x: &Tensor<shape![E]>, width: D) -> Tensor<shape![12, D]> { view!(x, 12, width) }
        fn main() { split(&zeros![768], dim![65]); }";
    let errors = Program::new("generic_view", source).build("tenshape");
    assert!(errors.contains("cannot view shape [768] as [12, 65]") && errors.contains("main.rs:2:"), "{errors}");
}

#[test]
fn code_generic_over_rank_states_one_bound() {
    fn elementwise<S: Shape, T: Float>(x: &Tensor<S, T>) -> Tensor<S, T> {
        let mut y = x.mean() - x.exp() * x + zeros_like!(x);
        y /= x.abs() + 1;
        assert!(y == y.clone() && view!(y, -1).numel() == x.numel());
        x.gt(0).where_cond(&y, ones![..x.shape(), dtype = T]).clamp(-9, 9.0)
    }
    fn normalize<S: HasAxis<-1>, T: Float>(x: &Tensor<S, T>) -> Tensor<S, T> {
        let mut y = x - x.mean_keepdim::<-1>();
        y /= x.std_keepdim::<-1>();
        y
    }
    fn head<S: CutAxis<0>>(x: &Tensor<S>) -> Tensor<S::With<dim![2]>> {
        narrow!(x, 0, 0, 2)
    }
    assert_eq!(elementwise(&zeros![2, 1]), ones![2, 1]);
    assert_eq!(normalize(&tensor![[1.0, 3.0, 5.0]]), tensor![[-1.0, 0.0, 1.0]]);
    assert_eq!(head(&tensor![1.0, 2.0, 3.0]), tensor![1.0, 2.0]);
    assert_panics(|| narrow!(zeros![Seq(1)], 0, 0, 2), &["narrow", "[1]"]);
}
