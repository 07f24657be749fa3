//! The shapes that the ops of neural networks give, in concrete and in generic code.

use tenshape::{nn::*, prelude::*};

use crate::{assert_panics, rustc::Program};

dims!(Batch, Seq, Past);

/// Asserts that the type fixes every size, and at the value that the runtime computed.
#[track_caller]
fn assert_fixed<C: Dim, H: Dim, W: Dim>(y: Tensor<shape![C, H, W]>) {
    let (channels, height, width) = y.shape();
    assert_eq!((size_of_val(&y.shape()), y.size()), (0, &[channels.size(), height.size(), width.size()][..]));
}

#[test]
fn windows_compute_the_sizes_that_the_runtime_does() {
    macro_rules! each {
        ($([$kernel:literal, $($rest:literal),*])*) => {$(
            let (x, y) = (zeros![1, 7, 8], zeros![1, 9, 12]);
            assert_fixed(x.conv2d(&zeros![2, 1, $kernel, $kernel], None, Window::<$kernel, $($rest),*>));
            assert_fixed(y.max_pool2d(Window::<$kernel, $($rest),*>));
            assert_fixed(x.max_pool2d(Window::<$kernel, $($rest),*, true>));
            assert_fixed(y.max_pool2d(Window::<$kernel, $($rest),*, true>));
        )*};
    }
    each!([1, 1, 0, 1] [1, 4, 0, 1] [2, 2, 0, 1] [2, 3, 1, 1] [2, 1, 1, 2] [3, 1, 1, 1] [3, 2, 1, 3] [7, 5, 3, 1]);

    let _: Tensor<shape![1, 1, 1]> = zeros![1, 2, 2].max_pool2d(Window::<3, 2, 0, 1, true>);
    let _: Tensor<shape![1, 9, 1]> =
        zeros![1, 1, 1].conv2d(&zeros![1, 1, 1, 1], None, (Window::<1, 1, 4>, Window::<1, 1>));
    let _: Tensor<shape![2, 4799]> = zeros![1, 24000].conv1d(&zeros![2, 1, 10], None, Window::<10, 5>);
}

#[test]
fn transposed_windows_compute_the_sizes_that_the_runtime_does() {
    macro_rules! each {
        ($([$kernel:literal, $($rest:literal),*])*) => {$(
            let window = TransposedWindow::<$kernel, $($rest),*>;
            assert_fixed(zeros![1, 3, 8].conv_transpose2d(&zeros![1, 2, $kernel, $kernel], None, window));
        )*};
    }
    each!([1, 1, 0] [1, 4, 3, 3] [2, 2, 0] [3, 1, 1] [3, 2, 1, 1] [2, 1, 1, 1, 2] [2, 1, 0, 2, 3] [4, 2, 1] [1, 1, 1]);

    let (x, weight) = (zeros![Batch(2), 4, Seq(9)], zeros![4, 6, 3]);
    let _: Tensor<shape![Batch, 6, Seq]> = x.conv_transpose1d(&weight, None, TransposedWindow::<3, 1, 1>);
    let _: Tensor<shape![Batch, 6, usize]> = x.conv_transpose1d(&weight, Some(&zeros![6]), TransposedWindow::<3, 2>);
    let y: Tensor<shape![Batch, usize, usize]> =
        x.conv_transpose1d(&weight, None, ConvTransposeOptions::new().groups(2));
    assert_eq!(y.size(), [2, 12, 11]);
}

#[test]
fn unfolding_and_folding_compute_with_generic_channels() {
    fn patches<B: Dim, C: Dim>(x: &Tensor<shape![B, C, 4, 6]>) -> Tensor<shape![B, C * 4, 6]> {
        x.unfold2d(Window::<2, 2>)
    }
    let x = randn![Batch(2), 3, 4, 6];
    let folded: Tensor<shape![Batch, 3, 4, 6]> = patches(&x).fold2d(size![4, 6], Window::<2, 2>);
    assert_eq!(folded, x);
    let columns: Tensor<shape![3, usize]> = zeros![1, 2, Seq(7)].unfold2d((Window::<1, 1>, Window::<3, 2>));
    let _: Tensor<shape![1, 2, Seq]> = columns.fold2d(size![2, Seq(7)], (Window::<1, 1>, Window::<3, 2>));
}

#[test]
fn what_is_not_fixed_gives_usize_unless_the_window_keeps_it() {
    let (x, weight) = (zeros![Batch(2), 4, Seq(9)], zeros![6, 4, 3]);
    let _: Tensor<shape![Batch, 6, Seq]> = x.conv1d(&weight, None, Window::<3, 1, 2, 2>);
    let y: Tensor<shape![Batch, 6, usize]> = x.conv1d(&weight, Some(&zeros![6]), Window::<3, 2>);
    assert_eq!(y.size(), [2, 6, 4]);
    let y: Tensor<shape![Batch, 6, usize]> = x.conv1d(&zeros![6, 2, 3], None, ConvOptions::new().groups(2));
    assert_eq!(y.size(), [2, 6, 7]);
    let y: Tensor<shape![Batch, usize, usize]> = x.avg_pool2d(PoolOptions::new([2, 3]));
    assert_eq!(y.size(), [2, 2, 3]);
    let _: Tensor<shape![Batch, 1, Past]> = x.adaptive_avg_pool2d(size![1, Past(2)]);
}

#[test]
fn generic_code_needs_only_dim_and_float() {
    fn residual<B: Dim, C: Dim, H: Dim, W: Dim, T: Float>(
        x: &Tensor<shape![B, C, H, W], T>,
    ) -> Tensor<shape![B, C, H, W], T> {
        let channels = x.shape().1;
        let y = Conv2d::<_, _, 3, 1, 1, 1, T>::new(channels, channels).forward(x);
        let y = Conv2d::<_, _, 1, 1, 0, 1, T>::new(channels, channels).forward(&y.max_pool2d(Window::<5, 1, 2>));
        BatchNorm2d::new(channels).forward(&y) + x
    }
    fn shrink<B: Dim, C: Dim, const STRIDE: usize>(
        x: &Tensor<shape![B, C, usize, usize]>,
    ) -> Tensor<shape![B, 2, usize, usize]> {
        Conv2d::<_, _, 3, STRIDE, 1>::new(x.shape().1, dim![2]).forward(x)
    }
    fn language<B: Dim, L: Dim, D: Dim, V: Dim, T: Float>(
        table: &Embedding<V, D, T>,
        tokens: &Tensor<shape![B, L], i64>,
    ) -> Tensor<shape![B, L], T> {
        let ((_, length), (_, width)) = (tokens.shape(), table.weight.shape());
        let x = LayerNorm::new(width).forward(&table.forward(tokens));
        let mask = ones![length, length, dtype = bool].tril(0);
        let x = x.scaled_dot_product_attention(&x, &x, Some(&mask), AttentionOptions::new()) + &x;
        let x =
            MultiheadAttention::new(width, 2_usize).forward_using(&x, &x, &x, None, Some(&mask.logical_not()), false);
        let logits = RmsNorm::new(width).forward(&x).linear(&table.weight, None).transpose::<1, 2>();
        let soft = logits.cross_entropy_unreduced(&logits.softmax::<1>(), None, LossOptions::new());
        logits.cross_entropy_unreduced(tokens, None, LossOptions::new()) + soft
    }
    assert_eq!(residual(&randn![Batch(2), 3, 4, Seq(5), dtype = f64]).size(), [2, 3, 4, 5]);
    assert_eq!(shrink::<_, _, 2>(&zeros![1, 3, 2 + 5, 2 + 6]).size(), [1, 2, 4, 4]);
    let table = Embedding::<_, _>::new(dim![5], dim![4]);
    assert_eq!(language(&table, &randint!(5, [Batch(2), Seq(3)])).size(), [2, 3]);
}

#[test]
fn typed_ops_pass_every_argument_on() {
    let (query, key, value) = (randn![Batch(2), 4, Seq(3), 8], randn![Batch(2), 1, Past(5), 8], randn![Past(5), 6]);
    let (mask, options) = (rand![Seq(3), Past(5)].lt(0.7), AttentionOptions::new().scale(0.3));
    let y: Tensor<shape![Batch, 4, Seq, 6]> = query.scaled_dot_product_attention(&key, &value, Some(&mask), options);
    let untyped =
        query.as_dyn().scaled_dot_product_attention(key.as_dyn(), value.as_dyn(), Some(mask.as_dyn()), options);
    assert_eq!(y.into_dyn(), untyped.unwrap());

    let (scores, labels, weight) = (randn![Batch(2), 3, 4], randint!(3, [Batch(2), 4]), rand![3]);
    let (x, target, classes) = (scores.as_dyn(), labels.as_dyn(), Some(weight.as_dyn()));
    let summed = LossOptions::new().ignore_index(1).reduction(Reduction::Sum);
    let (smooth, each) = (summed.label_smoothing(0.2), Reduction::None);
    let losses: Tensor<shape![Batch, 4]> = scores.cross_entropy_unreduced(&labels, Some(&weight), smooth);
    assert_eq!(losses.into_dyn(), x.cross_entropy_using(target, classes, smooth.reduction(each)).unwrap());
    assert_eq!(
        scores.nll_loss_using(&labels, Some(&weight), summed).into_dyn(),
        x.nll_loss_using(target, classes, summed).unwrap()
    );
    let _: Tensor<shape![]> = randn![3].nll_loss_unreduced(&Tensor::scalar(2_i64), None, summed);

    let (target, all, positive) = (rand_like!(scores), rand![3, 1], rand![4]);
    let losses = scores.binary_cross_entropy_with_logits_unreduced(&target, Some(&all), Some(&positive));
    let untyped =
        x.binary_cross_entropy_with_logits_using(target.as_dyn(), Some(all.as_dyn()), Some(positive.as_dyn()), each);
    assert_eq!(losses.into_dyn(), untyped.unwrap());
    let _: Tensor<shape![Batch, 4, Past], i64> = labels.one_hot(Past(3));
}

#[test]
fn heads_that_do_not_divide_a_fixed_width_stop_the_build() {
    let source = "fn main() { tenshape::nn::MultiheadAttention::<_>::new(tenshape::dim![64], tenshape::dim![5]); }";
    let errors = Program::new("heads", source).build("tenshape");
    assert!(errors.contains("cannot split a width of 64 into 5 heads") && errors.contains("main.rs"), "{errors}");
}

#[test]
fn fixed_heads_that_key_heads_do_not_divide_stop_the_build() {
    let source = "use tenshape::prelude::*;
        fn main() { zeros![4, 1, 8].grouped_query_attention(&zeros![3, 5, 8], &zeros![3, 5, 8], None, Default::default()); }";
    let errors = Program::new("key_heads", source).build("tenshape");
    assert!(errors.contains("cannot share 3 key heads among 4 heads") && errors.contains("main.rs"), "{errors}");
}

#[test]
fn what_only_run_time_can_tell_panics_at_the_call() {
    let (one, four, any) = (1_usize, 4_usize, AttentionOptions::new());
    let (x, linear) = (zeros![Batch(1), Seq(2), 4], Linear::new(four, four));
    let (image, conv) = (zeros![1, four, one, one], Conv2d::<_, _, 3>::new(four, four));
    let (other, norm) = (zeros![Batch(3), Seq(2), 4], BatchNorm2d::new(one).without_affine().without_running_stats());
    let (mask, table) = (ones![Seq(1), Seq(1), dtype = bool], Embedding::<_, _>::new(four, four));
    let none = LossOptions::new().reduction(Reduction::None);

    assert_panics(|| linear.forward(&zeros![2, one]), &["linear", "[2, 1]", "[4, 4]"]);
    assert_panics(|| conv.forward(&image), &["conv2d", "[1, 4, 1, 1]"]);
    assert_panics(|| norm.forward(&image), &["BatchNorm2d", "1 channels", "[1, 4, 1, 1]"]);
    assert_panics(|| table.forward(&tensor![4]), &["embedding", "4"]);
    assert_panics(|| image.conv2d(&zeros![1, 4, one, one], None, Window::<3, 1, 1>), &["kernel is [3, 3]"]);
    assert_panics(|| x.scaled_dot_product_attention(&other, &other, None, any), &["`Batch` is both 1 and 3"]);
    assert_panics(|| x.scaled_dot_product_attention(&x, &x, Some(&mask), any), &["`Seq` is both 2 and 1"]);
    let heads = MultiheadAttention::new(dim![4], one);
    assert_panics(|| heads.forward_using(&x, &x, &x, None, Some(&mask), false), &["`Seq` is both 2 and 1"]);
    assert_panics(|| zeros![4].mse_loss(&zeros![one]), &["mse_loss", "the shapes differ"]);
    assert_panics(|| zeros![1, 4].cross_entropy_using(&tensor![0], None, none), &["cross_entropy_unreduced"]);
    assert_panics(|| Linear::<_, _>::new(Seq(2), Seq(3)), &["`Seq` is both 3 and 2"]);
    assert_panics(|| MultiheadAttention::<_>::new(four, dim![3]), &["4 does not divide into 3 heads"]);
    assert_panics(|| Conv1d::<_, _, 1>::grouped(four, four, 3), &["3 groups"]);
    assert_panics(|| table.clone().padding_idx(-5), &["-5", "4 rows"]);
    assert_panics(|| Dropout::new(1.5), &["1.5"]);
    assert_panics(|| GroupNorm::<_>::new(3, four), &["4 channels", "3 groups"]);
    assert_panics(|| GroupNorm::new(1, one).without_affine().forward(&image), &["GroupNorm", "1 channels"]);
    let (gru, state) = (Gru::new(four, dim![2]), zeros![one, Batch(3), 2]);
    assert_panics(|| gru.forward(&zeros![1, 1, one]), &["Gru", "takes 4 features", "[1, 1, 1]"]);
    assert_panics(|| gru.forward(&zeros![1, 0, four]), &["Gru", "no steps"]);
    assert_panics(|| gru.forward_using(&zeros![Batch(1), 1, four], Some(&state)), &["state must have shape [1, 1, 2]"]);
    assert_panics(|| Lstm::<_, _>::stacked(four, four, 0), &["Lstm", "number of layers"]);
    assert_panics(|| init::uniform_(&mut zeros![2], 1.0, 0.0), &["uniform_", "between 1 and 0"]);
}
