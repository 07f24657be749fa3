//! Each layer loads PyTorch's state by its names, and gives PyTorch's output and gradients.

use tenshape::{nn::*, prelude::*};

use crate::{Tensors, assert_close, recorded};

struct Case(Tensors);

impl Case {
    fn get<S: Shape, T: Element>(&self, name: &str) -> Tensor<S, T> {
        self.0[name].typed().unwrap()
    }

    fn x<S: Shape>(&self) -> Tensor<S, f64> {
        self.get("x")
    }
}

#[track_caller]
fn check<M: Module, S: Shape>(name: &str, layer: M, forward: impl FnOnce(&mut M, &Case) -> Tensor<S, f64>) {
    check_within(1e-11, name, layer, forward);
}

#[track_caller]
fn check_within<M: Module, S: Shape>(
    tolerance: f64,
    name: &str,
    mut layer: M,
    forward: impl FnOnce(&mut M, &Case) -> Tensor<S, f64>,
) {
    let (case, part) = (Case(recorded(name)), |part| recorded(&format!("{name}.{part}")));
    layer.load_state_dict(part("state")).unwrap();
    let output = forward(&mut layer, &case);
    let alone = |output: &DynTensor| Tensors::from([(name.into(), output.clone())]);
    assert_close(&alone(output.as_dyn()), &alone(&case.0["output"]), tolerance);
    if output.requires_grad() {
        output.backward_with(&case.get::<S, f64>("weights"));
    }
    let gradients = layer.named_parameters().into_iter().map(|(name, parameter)| (name, parameter.grad().unwrap()));
    assert_close(&gradients.collect(), &part("grad"), tolerance);
    assert_close(&layer.state_dict(), &part("after"), tolerance);
}

#[test]
fn linear_and_embedding() {
    check("linear", Linear::new(dim![3], dim![2]), |layer, case| layer.forward(&case.x::<shape![2, 2, 3]>()));
    check("embedding", Embedding::new(dim![4], dim![2]).padding_idx(-1), |layer, case| {
        layer.forward(&case.get::<shape![2, 3], i64>("x"))
    });
}

#[test]
fn prelu() {
    check("prelu", PRelu::new(dim![3]), |layer, case| layer.forward(&case.x::<shape![2, 3, 4]>()));
    check("shared_prelu", PRelu::<dim![1], _>::default(), |layer, case| layer.forward(&case.x::<shape![5]>()));
}

#[test]
fn embedding_bags() {
    let table = || EmbeddingBag::new(dim![4], dim![2]);
    check("bag_mean", table().padding_idx(-1), |layer, case| layer.forward(&case.get::<shape![2, 3], i64>("x"), None));
    check("bag_max", table().mode(BagMode::Max), |layer, case| {
        layer.forward_with_offsets(&case.get::<shape![5], i32>("x"), &case.get::<shape![3], i32>("offsets"), None)
    });
    check("bag_sum", table().mode(BagMode::Sum), |layer, case| {
        let (x, offsets) = (case.get::<shape![5], i32>("x"), case.get::<shape![3], i32>("offsets"));
        layer.forward_with_last_offset(&x, &offsets, Some(&case.get("scales")))
    });
    assert_eq!(slice!(table().padding_idx(1).weight[1]), zeros![2, dtype = f64]);
}

#[test]
fn convolutions() {
    let conv = Conv1d::<_, _, 3, 2, 1, 1, f64>::new(dim![2], dim![3]).without_bias();
    check("conv1d", conv, |layer, case| layer.forward(&case.x::<shape![2, 2, 7]>()));
    let conv = Conv2d::<_, _, 2, 1, 1, 2, f64>::grouped(dim![4], dim![2], 2);
    check("conv2d", conv, |layer, case| layer.forward(&case.x::<shape![1, 4, 3, 3]>()));
    let conv = Conv::<_, _, (Window<1, 2>, Window<3, 1, 1>), f64>::new(dim![1], dim![2]);
    check("oblong", conv, |layer, case| layer.forward(&case.x::<shape![1, 3, 4]>()));
}

#[test]
fn convolutions_of_volumes_and_with_other_padding() {
    let conv = Conv3d::<_, _, 2, 2, 1, 1, f64>::grouped(dim![2], dim![2], 2);
    check("conv3d", conv, |layer, case| layer.forward(&case.x::<shape![1, 2, 2, 3, 4]>()));
    let conv = Conv1d::<_, _, 3, 2, 2, 1, f64>::new(dim![1], dim![2]).padding_mode(PadMode::Reflect);
    check("reflect", conv, |layer, case| layer.forward(&case.x::<shape![2, 1, 4]>()));
    let conv = Conv::<_, _, (Window<2, 1, 1>, Window<3, 1, 2>), f64>::new(dim![1], dim![1]);
    check("circular", conv.padding_mode(PadMode::Circular), |layer, case| layer.forward(&case.x::<shape![1, 3, 4]>()));
    let conv = Conv3d::<_, _, 2, 1, 1, 1, f64>::new(dim![1], dim![1]).padding_mode(PadMode::Replicate);
    check("replicate", conv, |layer, case| layer.forward(&case.x::<shape![1, 1, 2, 2, 2]>()));
}

#[test]
fn transposed_convolutions() {
    let up = ConvTranspose1d::<_, _, 3, 1, 1, 1, 2, f64>::new(dim![2], dim![3]).without_bias();
    check("conv_transpose1d", up, |layer, case| layer.forward(&case.x::<shape![2, 4]>()));
    let up = ConvTranspose2d::<_, _, 3, 2, 1, 1, 1, f64>::grouped(dim![4], dim![2], 2);
    check("conv_transpose2d", up, |layer, case| layer.forward(&case.x::<shape![1, 4, 2, 3]>()));
    type Windows = (TransposedWindow<1, 1>, TransposedWindow<2, 2>, TransposedWindow<3, 2>);
    let up = ConvTranspose::<_, _, Windows, f64>::new(dim![2], dim![1]);
    check("conv_transpose3d", up, |layer, case| layer.forward(&case.x::<shape![2, 2, 1, 2]>()));
}

#[test]
fn pools_of_sequences_and_volumes() {
    let (line, image, volume) = (Case::x::<shape![1, 6]>, Case::x::<shape![1, 4, 5]>, Case::x::<shape![1, 3, 4, 5]>);
    macro_rules! each {
        ($($name:literal: $layer:expr, $input:ident;)*) => {
            $(check($name, $layer, |layer, case| layer.forward(&$input(case)));)*
        };
    }
    each! {
        "max_pool1d": MaxPool1d::<3, 2, 1, 1, true>::new(), line;
        "max_pool3d": MaxPool3d::<2, 1, 0, 2>::new(), volume;
        "avg_pool1d": AvgPool1d::<3, 2, 1>::new().count_include_pad(false), line;
        "avg_pool3d": AvgPool3d::<2, 2, 0, true>::new(), volume;
        "adaptive_avg_pool1d": AdaptiveAvgPool1d::new(dim![4]), line;
        "adaptive_avg_pool3d": AdaptiveAvgPool3d::new(dim![2], dim![1], dim![3]), volume;
        "adaptive_max_pool1d": AdaptiveMaxPool1d::new(dim![4]), line;
        "adaptive_max_pool2d": AdaptiveMaxPool2d::new(dim![3], dim![2]), image;
        "adaptive_max_pool3d": AdaptiveMaxPool3d::new(dim![2], dim![1], dim![3]), volume;
    }
}

#[test]
fn pools() {
    let image = Case::x::<shape![1, 4, 5]>;
    check("max_pool", MaxPool2d::<3, 2, 1, 1, true>::new(), |layer, case| layer.forward(&image(case)));
    check("avg_pool", AvgPool2d::<3, 2, 1>::new().count_include_pad(false), |layer, case| layer.forward(&image(case)));
    check("adaptive_pool", AdaptiveAvgPool2d::new(dim![3], dim![2]), |layer, case| layer.forward(&image(case)));
}

#[test]
fn norms() {
    check("layer_norm", LayerNorm::new(size![2, 3]), |layer, case| layer.forward(&case.x::<shape![2, 2, 3]>()));
    check("batch_norm3d", BatchNorm3d::new(dim![2]), |layer, case| layer.forward(&case.x::<shape![2, 2, 2, 1, 3]>()));
    check("rms_norm", RmsNorm::new(dim![3]), |layer, case| layer.forward(&case.x::<shape![2, 3]>()));
}

#[test]
fn batch_norm_trains_twice_then_evaluates() {
    let forward = |layer: &mut BatchNorm2d<dim![3], f64>, case: &Case| {
        let x = case.x::<shape![2, 3, 2, 2]>();
        let trained = layer.forward(&x) + layer.forward(&(&x * 2.0 + 1.0));
        layer.eval();
        trained + layer.forward(&x)
    };
    check("batch_norm", BatchNorm2d::new(dim![3]), forward);
    check("cumulative", BatchNorm2d::new(dim![3]).momentum(None).without_affine(), forward);
    check("untracked", BatchNorm2d::new(dim![3]).without_running_stats().eps(0.1), forward);
}

#[test]
fn multi_head_attention() {
    let new = || MultiheadAttention::<_, f64>::new(dim![4], dim![2]);
    let inputs = |case: &Case| (case.x::<shape![2, 3, 4]>(), case.get::<shape![2, 5, 4], _>("key"), case.get("value"));
    check("causal", new(), |layer, case| {
        let (x, ..) = inputs(case);
        layer.forward_using(&x, &x, &x, None, None, true)
    });
    check("cross", new().without_bias().dropout(0.5), |layer, case| {
        let (x, key, value) = inputs(case);
        let dropped = layer.forward(&x, &key, &value);
        layer.eval();
        assert_ne!(dropped, layer.forward(&x, &key, &value));
        layer.forward(&x, &key, &value)
    });
    check("masked", new(), |layer, case| {
        let ((x, key, value), bias) = (inputs(case), case.get::<shape![3, 5], f64>("bias"));
        layer.forward_using(&x, &key, &value, Some(&case.get("padding")), Some(&bias), true)
    });
    check("hidden", new(), |layer, case| {
        let ((x, key, value), later) = (inputs(case), ones![3, 5, dtype = bool].triu(1));
        layer.forward_using(&x, &key, &value, Some(&case.get("padding")), Some(&later), false)
    });
}

#[test]
fn multi_head_attention_with_other_widths_and_its_weights() {
    let new = || MultiheadAttention::<_, f64>::new(dim![4], dim![2]);
    check("other_widths", new().kdim(dim![3]).vdim(dim![5]), |layer, case| {
        let (x, key, value) = (case.x::<shape![2, 3, 4]>(), case.get::<shape![2, 5, 3], _>("key"), case.get("value"));
        let padding = case.get("padding");
        let (output, weights) = layer.forward_with_weights(&x, &key, &value, Some(&padding), None, true);
        assert!(output.allclose(&layer.forward_using(&x, &key, &value, Some(&padding), None, true), 1e-11, 1e-11));
        cat!([view!(output, -1), view!(weights, -1)], dim = 0)
    });
    // As in PyTorch, equal widths keep the one weight.
    assert!(new().kdim(3_usize).vdim(4_usize).kdim(4_usize).state_dict().keys().eq(new().state_dict().keys()));
}

#[test]
fn grouped_query_attention_after_a_cache() {
    let operands = (
        zeros![2, 6, 2, 4, dtype = f64, requires_grad = true],
        zeros![2, 2, 5, 4, dtype = f64, requires_grad = true],
        zeros![2, 2, 5, 3, dtype = f64, requires_grad = true],
    );
    check("grouped_query", operands, |(query, key, value), _| {
        query.grouped_query_attention(key, value, None, AttentionOptions::new().is_causal_from_end(true))
    });
}

#[test]
fn rotary_embeddings() {
    let (llama, gptj) = (RotaryEmbedding::new(8, 5, 1e4), RotaryEmbedding::new(4, 5, 1e4).interleaved());
    for (name, rotary) in [("llama_rotary", llama), ("gptj_rotary", gptj)] {
        // The tables are `f32` on both sides.
        let parts = (zeros![1, 2, 3, 8, dtype = f64, requires_grad = true], rotary);
        check_within(1e-6, name, parts, |(x, rotary), _| rotary.forward(x, 2));
    }
}

#[test]
fn norms_of_channels() {
    check("batch_norm1d", BatchNorm1d::new(dim![3]), |layer, case| layer.forward(&case.x::<shape![4, 3]>()));
    check("batch_norm_signals", BatchNorm1d::new(dim![3]), |layer, case| layer.forward(&case.x::<shape![2, 3, 2]>()));
    check("group_norm", GroupNorm::new(2, dim![4]), |layer, case| layer.forward(&case.x::<shape![2, 4, 1, 3]>()));
}

#[test]
fn instance_norms() {
    check("instance_norm1d", InstanceNorm1d::new(dim![3]), |layer, case| layer.forward(&case.x::<shape![3, 4]>()));
    check("instance_norm2d", InstanceNorm2d::new(dim![3]).with_affine().with_running_stats(), |layer, case| {
        let x = case.x::<shape![2, 3, 2, 2]>();
        let trained = layer.forward(&x) + layer.forward(&(&x * 2.0 + 1.0));
        layer.eval();
        trained + layer.forward(&x)
    });
    let norm = InstanceNorm3d::new(dim![2]).with_running_stats().momentum(0.3).eps(0.1);
    check("instance_norm3d", norm, |layer, case| layer.forward(&case.x::<shape![2, 2, 2, 1, 3]>()));
}

#[test]
fn resizing_layers() {
    let x = Case::x::<shape![1, 4, 2, 4]>;
    check("upsample", Upsample::<ScaleFactor<dim![2]>>::default(), |layer, case| layer.forward(&x(case)));
    let to_size = Upsample::new(size![3, 5]).mode(InterpolateMode::Bicubic).align_corners(true);
    check("upsample_to_size", to_size, |layer, case| layer.forward(&x(case)));
    let recomputed = Upsample::new(ScaleFactor(1.7)).mode(InterpolateMode::Bilinear).recompute_scale_factor(true);
    check("upsample_recomputed", recomputed, |layer, case| layer.forward(&x(case)));
    check("pixel_shuffle", PixelShuffle::new(dim![2]), |layer, case| layer.forward(&x(case)));
    check("pixel_unshuffle", PixelUnshuffle::new(dim![2]), |layer, case| layer.forward(&x(case)));
}

/// The output joins all that a layer returns, so that gradients come in through the states too.
#[test]
fn recurrent_layers() {
    let (x, (inputs, hidden)) = (Case::x::<shape![2, 4, 3]>, size![3, 2]);
    check("rnn", Rnn::new(inputs, hidden), |layer, case| {
        let (outputs, last) = layer.forward(&x(case));
        cat!([view!(outputs, -1), view!(last, -1)])
    });
    check("rnn_relu", Rnn::stacked(inputs, hidden, 2).with_relu().without_bias(), |layer, case| {
        let (outputs, last) = layer.forward(&x(case));
        cat!([view!(outputs, -1), view!(last, -1)])
    });
    check("gru", Gru::stacked(inputs, hidden, 2), |layer, case| {
        let (outputs, last) = layer.forward_using(&x(case), Some(&case.get("hidden")));
        cat!([view!(outputs, -1), view!(last, -1)])
    });
    check("lstm", Lstm::stacked(inputs, hidden, 2).dropout(0.5), |layer, case| {
        let state = (case.get("hidden"), case.get("cell"));
        let (dropped, _) = layer.forward_using(&x(case), Some(&state));
        layer.eval();
        let (outputs, (last, cells)) = layer.forward_using(&x(case), Some(&state));
        assert!(dropped != outputs && dropped.ne(0).all().item(), "dropout acts between the layers alone");
        cat!([view!(outputs, -1), view!(last, -1), view!(cells, -1)])
    });
}
