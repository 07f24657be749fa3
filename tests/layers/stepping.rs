//! A step trains the parameters that it seems to, with their own state, or is refused.

use tenshape::{nn::*, optim::*, prelude::*};

use crate::{Unit, assert_refused, unit};

fn with_gradient(gradient: f64) -> Unit {
    let layer = unit();
    layer.weight.set_grad(full!([1, 1], gradient, dtype = f32));
    layer
}

#[test]
fn one_optimiser_does_not_mix_the_state_of_two_models() {
    let optimizers: [&mut dyn Optimizer; 4] =
        [&mut Adam::new(0.1), &mut AdamW::new(0.1), &mut RmsProp::new(0.1), &mut Sgd::new(0.1).momentum(0.9)];
    for optimizer in optimizers {
        let (mut encoder, mut decoder) = (with_gradient(100.0), with_gradient(-1.0));
        optimizer.step(&mut encoder);
        let before = optimizer.state_dict();
        assert_refused("\"weight\" is another tensor", || optimizer.step(&mut decoder));
        assert_eq!((decoder.weight.item(), optimizer.state_dict()), (1.0, before));

        encoder.load_state_dict(decoder.state_dict()).unwrap();
        init::zeros_(&mut encoder);
        optimizer.step(&mut encoder);
        assert!(encoder.weight.item() < 0.0);
    }
}

#[test]
fn plain_descent_keeps_no_state_and_steps_any_number_of_models() {
    let (mut encoder, mut decoder, mut sgd) = (with_gradient(1.0), with_gradient(-1.0), Sgd::new(0.5));
    sgd.step(&mut encoder);
    sgd.step(&mut decoder);
    assert_eq!((encoder.weight.item(), decoder.weight.item(), sgd.steps()), (0.5, 1.5, 1));
}

#[test]
fn a_clone_of_the_optimiser_goes_on_with_a_deep_clone_of_the_model() {
    let (mut model, mut adam) = (with_gradient(1.0), Adam::new(0.1));
    adam.step(&mut model);
    let (mut fork, mut its_adam) = (model.deep_clone(), adam.clone());
    for (model, adam) in [(&mut model, &mut adam), (&mut fork, &mut its_adam)] {
        model.weight.set_grad(tensor![[-3.0]]);
        adam.step(model);
    }
    assert_eq!((fork.state_dict(), its_adam.state_dict()), (model.state_dict(), adam.state_dict()));
}

#[test]
fn loaded_state_that_fits_no_parameter_is_not_ignored() {
    let (mut model, mut adam, mut resumed) = (with_gradient(1.0), Adam::new(0.1), Adam::new(0.1));
    adam.step(&mut model);
    resumed.load_state_dict(adam.state_dict()).unwrap();
    assert_refused("nothing for the parameter \"0.weight\", and the model has no \"weight\"", || {
        resumed.step(&mut [&mut model]);
    });
    assert_eq!(resumed.state_dict(), adam.state_dict());
    resumed.step(&mut model);
    assert_eq!(resumed.state_dict()["state.weight.step"].item::<i64>().unwrap(), 2);
}

#[test]
fn a_step_that_could_train_nothing_is_refused() {
    let (mut model, mut sgd) = ((unit(), unit()), Sgd::new(0.1));
    assert_refused("such as \"0.weight\"", || sgd.step_where(&mut model, &|name, _| name == "weight"));
    assert_refused("the model has no parameters", || sgd.step(&mut Dropout::new(0.5)));
    assert_refused("no parameter tracks a gradient", || sgd.step(&mut ones![2]));
    assert_eq!(sgd.steps(), 0);
}

#[test]
fn groups_are_one_step_unless_a_backward_pass_comes_between() {
    let steps_taken = |passes: [bool; 2]| {
        let (mut model, mut adam) = (Unit::default(), Adam::new(0.1));
        for _ in 0..3 {
            for (group, has_pass) in ["weight", "bias"].into_iter().zip(passes) {
                if has_pass {
                    model.forward(&ones![1]).backward();
                }
                adam.step_where(&mut model, &|name, _| name == group);
            }
        }
        adam.steps()
    };
    assert_eq!([[true, false], [false, false], [true, true]].map(steps_taken), [3, 3, 6]);
}

#[test]
fn models_lent_by_shared_reference_are_clipped_and_not_changed() {
    let (actor, mut critic) = (with_gradient(30.0), with_gradient(40.0));
    assert_eq!(clip_grad_norm_(&(&actor, &critic), 25.0), 50.0);
    clip_grad_value_(&[&actor, &critic], 16.0);
    assert_eq!([&actor, &critic].map(|model| model.weight.grad().unwrap().item()), [15.0, 16.0]);

    assert_refused("\"1\" is lent with `&`", || Sgd::new(0.1).step(&mut (&mut critic, &actor)));
    assert_refused("lend it with `&mut`", || (&mut critic, &actor).requires_grad_(false));
    assert!(critic.weight.item() == 1.0 && critic.weight.requires_grad());
    (&actor, &critic).zero_grad();
    assert_eq!((actor.weight.grad(), critic.weight.grad()), (None, None));
}

#[test]
fn a_norm_of_gradients_whose_squares_leave_f32_is_right() {
    for scale in [1e25, 1e-25] {
        let model = (with_gradient(3.0 * scale), with_gradient(-4.0 * scale));
        assert!((clip_grad_norm_(&model, 1.0) / scale - 5.0).abs() < 1e-6);
        let clipped = f64::from(model.0.weight.grad().unwrap().item());
        assert!((clipped / (3.0 * scale).min(0.6) - 1.0).abs() < 1e-6, "{clipped}");
    }
}

#[test]
fn a_lent_parameter_is_written_in_place_and_stays_a_leaf() {
    let (model, mut average) = (Unit { weight: tensor![[5.0], requires_grad = true], bias: None }, unit());
    for ((_, mut kept), latest) in average.named_parameters_mut().into_iter().zip(model.parameters()) {
        kept.lerp_(latest, 0.25).unwrap().mul_(3).unwrap();
        assert!(kept.add_(ones![2, 2].into_dyn()).is_err());
    }
    assert!(average.weight.item() == 6.0 && average.weight.is_leaf() && average.weight.requires_grad());
}
