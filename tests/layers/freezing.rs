//! A tensor is tracked, frozen or plain.

use tenshape::{nn::*, optim::*, prelude::*};

use crate::{Unit, assert_refused, unit};

#[test]
fn freezing_for_a_moment_keeps_the_gradient_the_graph_and_the_optimisers_state() {
    let (mut critic, mut adam) = (unit(), Adam::new(0.25));
    for accumulated in [1.0, 2.0] {
        let loss = critic.forward(&ones![1]);
        critic.requires_grad_(false);
        assert!(!critic.forward(&ones![1]).requires_grad());
        critic.requires_grad_(true);
        loss.backward();
        assert_eq!(critic.weight.grad().unwrap().item(), accumulated);
        adam.step(&mut critic);
    }
    assert_eq!(adam.state_dict()["state.weight.step"].item::<i64>().unwrap(), 2);
}

#[test]
fn a_model_frozen_between_backward_and_step_moves_once() {
    let (mut critic, mut sgd) = (unit(), Sgd::new(0.25));
    for expected in [0.75, 0.5] {
        critic.zero_grad();
        critic.requires_grad_(true);
        critic.forward(&ones![1]).backward();
        critic.requires_grad_(false);
        sgd.step(&mut critic);
        sgd.step(&mut critic);
        assert_eq!(critic.weight.item(), expected);
    }
}

#[test]
fn a_parameter_of_ones_own_does_not_become_a_constant_in_silence() {
    #[derive(Clone, Module)]
    struct Net {
        layer: Unit,
        scale: Tensor<shape![1]>,
    }
    let (mut net, mut sgd) = (Net { layer: unit(), scale: ones![1, requires_grad = true] }, Sgd::new(0.5));
    assert_refused("\"scale\" could be a parameter or a constant", || no_grad(|| net.clone()).requires_grad_(true));
    net.scale.backward();
    sgd.step(&mut net);
    net.scale = no_grad(|| net.scale.clamp(0, 5));
    assert_refused("\"scale\" tracks no gradient", || sgd.step(&mut net));
}

#[test]
fn a_frozen_leaf_gets_no_gradient_from_an_earlier_graph() {
    let mut w = ones![1, requires_grad = true];
    let loss = &w * 2.0;
    w.requires_grad_(false);
    loss.backward();
    assert_eq!(w.grad(), None);
}

#[test]
fn a_frozen_leaf_can_be_written_in_any_way_and_thaws() {
    let mut model = (ones![1, requires_grad = true], ones![1, requires_grad = true]);
    model.requires_grad_(false);
    let (first, second) = (&mut model.0, &mut model.1);
    ones![1].add_out(1.0, first);
    fuse! { second = second * 3.0; }
    model.requires_grad_(true);
    (&model.0 * &model.1).backward();
    assert_eq!((model.0.grad(), model.1.grad()), (Some(tensor![3.0]), Some(tensor![2.0])));
}

#[test]
fn unfreezing_a_model_leaves_its_constants_plain() {
    #[derive(Module)]
    struct Net {
        layer: Unit,
        scale: Tensor<shape![1]>,
        positions: Tensor<shape![1]>,
    }
    let thaws: [fn(&mut Net); 2] = [
        |net| net.requires_grad_(true),
        |net| net.named_parameters_mut().iter_mut().for_each(|(_, parameter)| parameter.requires_grad_(true)),
    ];
    for (thaw, is_frozen_first) in thaws.into_iter().flat_map(|thaw| [(thaw, true), (thaw, false)]) {
        let mut net = Net { layer: unit(), scale: ones![1, requires_grad = true], positions: ones![1] };
        if is_frozen_first {
            net.requires_grad_(false);
        }
        thaw(&mut net);
        (net.layer.forward(&ones![1]) + &net.scale + &net.positions).backward();
        Sgd::new(0.5).step(&mut net);
        assert_eq!([net.layer.weight.item(), net.scale.item(), net.positions.item()], [0.5, 0.5, 1.0]);
    }
    let mut list = vec![ones![1], ones![1]];
    list.requires_grad_(false);
    list.requires_grad_(true);
    assert!(list.iter().all(Tensor::requires_grad));
}

#[test]
fn a_layers_weight_must_be_tracked_or_frozen_on_purpose() {
    let stepped = |mend: fn(&mut Unit)| {
        let mut layer = Unit { weight: ones![1, 1], ..Unit::default() };
        mend(&mut layer);
        layer.forward(&ones![1, requires_grad = true]).backward();
        Sgd::new(0.5).step(&mut layer);
        layer.weight.item()
    };
    assert_refused("\"weight\" tracks no gradient", || stepped(|_| {}));
    assert_eq!(stepped(|layer| layer.requires_grad_(true)), 0.5);
    assert_eq!(stepped(|layer| layer.requires_grad_(false)), 1.0);
    assert_eq!(stepped(|layer| _ = layer.weight.requires_grad_(false)), 1.0);
}

#[test]
fn every_layer_with_weights_is_refused_when_they_are_plain() {
    fn check(layer: impl Module + Clone) {
        let mut model = (unit(), no_grad(|| layer.clone()));
        assert_refused("tracks no gradient, so it would never learn", || Sgd::new(0.1).step(&mut model));
    }
    check(Embedding::<dim![2], dim![2]>::default());
    check(Conv1d::<dim![2], dim![2], 1>::default());
    check(LayerNorm::<dim![2]>::default());
    check(RmsNorm::<dim![2]>::default());
    check(BatchNorm1d::<dim![2]>::default());
    check(GroupNorm::<_>::new(1, dim![2]));
    check(MultiheadAttention::<_>::new(dim![2], dim![1]));
    check(Gru::<dim![2], dim![2]>::default());
}
