//! The CPU's kernels for recurrent layers, against the ops that they replace, and what the layers refuse.

use crate::support::{assert_close, bits, kernel_settings, on_each_instruction_set, values};
use tenshape::{
    __testing::with_fast_paths,
    Result,
    autograd::{GradOptions, grad, grad_using},
    catch,
    nn::{self, BiGru, BiLstm, BiRnn, Lstm, Module},
    prelude::*,
    set_num_threads,
};

type Sequences<T = f32> = Tensor<(usize, usize, usize), T>;

/// The results of each kind of cell on sequences of many lengths, without a gradient and with one, and the gradients.
fn results<T: Float>([batch, length, hidden]: [usize; 3]) -> Vec<DynTensor> {
    manual_seed(0);
    let (inputs, passes) = (3_usize, 2_usize);
    let lengths = Vec::from_iter((0..batch).map(|sequence| length - sequence * 5 % length));
    let x: Sequences<T> = randn![batch, length, inputs, dtype = T, requires_grad = true];
    let start = || randn![passes, batch, hidden, dtype = T, requires_grad = true];
    let state = (start(), start());
    let layers = (BiLstm::new(inputs, hidden), BiGru::new(inputs, hidden), BiRnn::new(inputs, hidden).without_bias());
    let forward = || {
        let (lstm, (h, c)) = layers.0.forward_with_lengths(&x, &lengths, Some(&state));
        let (gru, last) = layers.1.forward_with_lengths(&x, &lengths, Some(&state.0));
        let parts = [
            lstm.into_dyn(),
            h.into_dyn(),
            c.into_dyn(),
            gru.into_dyn(),
            last.into_dyn(),
            layers.2.forward(&x).0.into_dyn(),
        ];
        DynTensor::cat(&parts.map(|part| part.flatten(0, -1).unwrap()), 0).unwrap()
    };
    let output = forward();
    output.backward_with(&DynTensor::randn(output.size(), T::DTYPE, Device::Cpu).unwrap()).unwrap();
    let leaves = layers.parameters().into_iter().chain([x.as_dyn(), state.0.as_dyn(), state.1.as_dyn()]);
    Vec::from_iter(leaves.map(|leaf| leaf.grad().unwrap()).chain([no_grad(forward), output]))
}

#[track_caller]
fn assert_like_default(tolerance: f64, run: impl Fn() -> Vec<DynTensor>) {
    let ((fast, used), (default, _)) = (with_fast_paths(true, &run), with_fast_paths(false, &run));
    assert!(used.contains(&"recurrence"));
    for (number, (fast, default)) in fast.iter().zip(&default).enumerate() {
        assert_eq!((fast.size(), fast.dtype()), (default.size(), default.dtype()));
        assert_close(&values(fast), &values(default), tolerance, &format!("result {number}"));
    }
}

#[test]
fn the_kernels_give_what_the_default_gives() {
    on_each_instruction_set(|_| {
        for sizes in [[1, 9, 70], [2, 7, 16], [7, 4, 33]] {
            assert_like_default(1e-5, || results::<f32>(sizes));
        }
    });
    let _settings = kernel_settings();
    assert_like_default(0.1, || results::<bf16>([3, 4, 20]));
}

/// The first sizes are shared out by sequence, and the second by hidden unit.
#[test]
fn results_do_not_depend_on_the_thread_count() {
    let _settings = kernel_settings();
    for sizes in [[40, 7, 48], [3, 4, 270]] {
        let on = |threads| {
            set_num_threads(threads);
            Vec::from_iter(results::<f32>(sizes).iter().map(bits))
        };
        assert!(on(1) == on(3), "{sizes:?}");
    }
}

/// The second call's state depends on the weights, which must not count twice when its default is run again.
#[test]
fn second_derivatives_are_those_of_the_default() {
    assert_like_default(1e-5, || {
        manual_seed(0);
        let (lstm, x) = (Lstm::new(dim![3], dim![5]), randn![2, 4, 3, requires_grad = true]);
        let (outputs, (_, c)) = lstm.forward_using(&x, Some(&lstm.forward(&x).1));
        let loss = outputs.square().sum() + c.sum();
        let leaves = Vec::from_iter(lstm.parameters().into_iter().chain([x.as_dyn()]));
        let first = grad_using(&loss, &leaves, None, GradOptions::new().create_graph(true)).unwrap();
        let size = DynTensor::stack(&Vec::from_iter(first.iter().map(|g| g.square().unwrap().sum().unwrap())), 0);
        [grad(size.unwrap().sum().unwrap(), &leaves).unwrap(), first].concat()
    });
}

#[test]
fn a_kept_graph_and_a_checkpoint_give_the_same_gradient() -> Result<()> {
    let _settings = kernel_settings();
    let (lstm, x) = (Lstm::new(dim![3], dim![5]), randn![2, 4, 3, requires_grad = true]);
    let loss = lstm.forward(&x).0.sum();
    let first = grad_using(&loss, &x, None, GradOptions::new().retain_graph(true))?;
    assert_eq!(grad(&loss, &x)?, first);
    assert_eq!(grad(nn::checkpoint(&lstm, &x, |lstm, x| lstm.forward(x).0).sum(), &x)?, first);
    Ok(())
}

#[test]
fn both_directions_double_a_generic_width() {
    fn encode<H: Dim>(gru: &BiGru<dim![3], H>) -> Tensor<shape![1, 4, 2 * H]> {
        gru.forward(&zeros![1, 4, 3]).0
    }
    dims!(Hidden);
    assert_eq!(encode(&BiGru::new(dim![3], Hidden(5))).size(), [1, 4, 10]);
}

#[test]
fn padding_is_never_read() {
    let (lstm, mut x) = (BiLstm::stacked(dim![3], dim![5], 2), randn![2, 6, 3]);
    slice!(x[0, 4..] = f32::NAN);
    let (outputs, _) = lstm.forward_with_lengths(&x, &[4, 6], None);
    assert!(slice!(outputs[..1, ..4]).allclose(&lstm.forward(&slice!(x[..1, ..4])).0, 0.0, 1e-6));
    outputs.sum().backward();
    assert!(lstm.parameters().iter().flat_map(|parameter| values(&parameter.grad().unwrap())).all(f64::is_finite));
}

/// It is the mask that `dropout` draws for the first layer's outputs.
#[test]
fn dropout_between_layers_follows_the_batch_first_order() -> Result<()> {
    let (both, x) = (Lstm::stacked(dim![3], dim![3], 2).dropout(0.5), randn![2, 4, 3]);
    let alone = |number: &str| {
        let mut layer = Lstm::<dim![3], dim![3]>::default();
        let own =
            both.state_dict().into_iter().filter_map(|(name, x)| Some((format!("{}0", name.strip_suffix(number)?), x)));
        layer.load_state_dict(own).map(|()| layer)
    };
    let (first, second) = (alone("0")?, alone("1")?);
    manual_seed(1);
    let expected = second.forward(&first.forward(&x).0.dropout(0.5, true)).0;
    manual_seed(1);
    assert!(both.forward(&x).0.allclose(&expected, 0.0, 1e-6));
    Ok(())
}

#[test]
fn wrong_lengths_and_states_are_refused_and_an_empty_batch_is_not() {
    let (gru, x) = (BiGru::new(dim![3], dim![5]), zeros![2, 4, 3]);
    let refusal = |lengths: &[usize], layers: usize| {
        catch(|| gru.forward_with_lengths(&x, lengths, Some(&zeros![layers, 2, 5]))).unwrap_err().to_string()
    };
    assert!(refusal(&[4], 2).starts_with("BiGru: there are 1 lengths for a batch of 2"));
    assert!(refusal(&[4, 5], 2).contains("the length of sequence 1 is 5, not from 1 to 4"));
    assert!(refusal(&[0, 4], 2).contains("the length of sequence 0 is 0"));
    assert!(refusal(&[4, 4], 1).contains("the state must have shape [2, 2, 5]"));
    assert_eq!(gru.forward_with_lengths(&zeros![0, 4, 3], &[], None).0.size(), [0, 4, 10]);
}
