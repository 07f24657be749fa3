//! Twenty steps of each optimiser end where PyTorch's do.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tenshape::{
    nn::{Linear, Module, Part},
    optim::*,
    prelude::*,
};

use crate::{Tensors, assert_close, recorded};

#[track_caller]
fn check_clipped<T: Float>(name: &str, mut optimizer: impl Optimizer, clip: fn(&dyn Part)) {
    let mut model = (Linear::<_, _, T>::new(dim![3], dim![4]), Linear::new(dim![4], dim![2]));
    model.load_state_dict(recorded("start")).unwrap();
    let data = recorded("data");
    let x: Tensor<shape![8, 3], T> = data["x"].to_dtype(T::DTYPE).unwrap().typed().unwrap();
    let y: Tensor<shape![8, 2], T> = data["y"].to_dtype(T::DTYPE).unwrap().typed().unwrap();
    while optimizer.steps() < 20 {
        model.zero_grad();
        model.1.forward(&model.0.forward(&x).tanh()).mse_loss(&y).backward();
        clip(&model);
        let gradient = model.0.weight.grad().unwrap().to_vec();
        optimizer.step(&mut model);
        assert_eq!(model.0.weight.grad().unwrap().to_vec(), gradient);
    }
    assert_close(&model.state_dict(), &recorded(name), if T::DTYPE == DType::F64 { 1e-12 } else { 2e-6 });
}

#[track_caller]
fn check<T: Float>(name: &str, optimizer: impl Optimizer) {
    check_clipped::<T>(name, optimizer, |_| {});
}

#[test]
fn sgd() {
    check::<f64>("sgd", Sgd::new(0.1));
    check::<f64>("sgd_decay", Sgd::new(0.1).weight_decay(0.1));
    check::<f64>("momentum", Sgd::new(0.1).momentum(0.9).dampening(0.2).weight_decay(0.01));
    let nesterov = Sgd::new(0.1).nesterov(true).momentum(0.9).weight_decay(0.01);
    check::<f64>("nesterov", nesterov.clone());
    check::<f32>("nesterov_f32", nesterov);
}

#[test]
fn adam_and_adamw() {
    check::<f64>("adam", Adam::new(0.05));
    check::<f64>("amsgrad", Adam::new(0.05).betas(0.8, 0.5).eps(1e-3).weight_decay(0.1).amsgrad(true));
    check::<f64>("adamw", AdamW::new(0.05));
    check::<f32>("adamw_f32", AdamW::new(0.05).weight_decay(0.5));
}

#[test]
fn rms_prop() {
    let damped = RmsProp::new(0.01).alpha(0.9).eps(1e-3).weight_decay(0.1);
    check::<f64>("rmsprop", RmsProp::new(0.01));
    check::<f64>("rmsprop_momentum", damped.clone().momentum(0.5));
    check::<f64>("rmsprop_centered", damped.clone().centered(true));
    check::<f64>("rmsprop_both", damped.momentum(0.5).centered(true));
}

/// `Optimizer` is open to users, so a method added to it needs a default.
#[test]
fn an_optimiser_can_be_written_outside_the_crate() {
    struct Descent {
        lr: f64,
        steps: usize,
    }

    impl Optimizer for Descent {
        fn step_where(&mut self, model: &mut dyn Part, selects: &dyn Fn(&str, &DynTensor) -> bool) {
            for (name, mut parameter) in model.named_parameters_mut() {
                if let Some(gradient) = parameter.grad().filter(|_| selects(&name, &parameter)) {
                    parameter.set(parameter.sub_scaled(gradient, self.lr).unwrap()).unwrap();
                }
            }
            self.steps += 1;
        }

        fn steps(&self) -> usize {
            self.steps
        }

        fn learning_rate(&self) -> f64 {
            self.lr
        }

        fn set_learning_rate(&mut self, learning_rate: f64) {
            self.lr = learning_rate;
        }

        fn state_dict(&self) -> Tensors {
            Tensors::from([("lr".into(), DynTensor::scalar(self.lr))])
        }

        fn load_state_dict(&mut self, tensors: Tensors) -> tenshape::Result<()> {
            tensors["lr"].item().map(|lr| self.lr = lr)
        }
    }

    check::<f64>("sgd", Descent { lr: 0.1, steps: 0 });
}

#[test]
fn clipping() {
    check_clipped::<f64>("clip_norm", Sgd::new(0.2), |model| _ = clip_grad_norm_(model, 0.3));
    check_clipped::<f64>("clip_value", Sgd::new(0.2), |model| clip_grad_value_(model, 0.05));
}

#[test]
fn a_norm_counts_a_shared_gradient_once_and_does_not_overflow_in_halves() {
    let w = zeros![2, dtype = f16, requires_grad = true];
    w.backward_with(&tensor![3000.0, 4000.0, dtype = f16]);
    let model = (&w, &w, ones![1, requires_grad = true]);
    assert_eq!(clip_grad_norm_(&model, 2500.0), 5000.0);
    assert_eq!(w.grad(), Some(tensor![1500.0, 2000.0, dtype = f16]));
    assert_eq!(clip_grad_norm_(&model.2, 1.0), 0.0);

    w.backward_with(&tensor![f64::NAN, 0.0, dtype = f16]);
    assert!(clip_grad_norm_(&model, 1.0).is_nan());
}

#[test]
fn schedules() {
    let expected = recorded("schedules");
    for (name, schedule) in [
        ("annealing", Schedule::cosine(0.1, 20).floor(0.01).warmup(0)),
        ("cosine", Schedule::cosine(0.1, 20).warmup(5)),
        ("linear", Schedule::linear(0.1, 20).warmup(5)),
        ("constant", Schedule::constant(0.1).warmup(5)),
    ] {
        let rates = expected[name].to_vec::<f64>().unwrap();
        assert!(rates.iter().enumerate().all(|(step, rate)| (schedule.at(step) - rate).abs() < 1e-15), "{name}");
        assert_eq!(schedule.at(usize::MAX), schedule.at(20));
    }
    assert_eq!([0, 1].map(|step| Schedule::cosine(0.1, 0).at(step)), [0.1, 0.0]);
}

#[test]
fn a_parameter_counts_only_the_steps_in_which_it_had_a_gradient() {
    let mut model = [(); 2].map(|()| zeros![1, dtype = f64, requires_grad = true]);
    let mut adam = Adam::new(0.5).eps(0.0);
    for used in [0, 0, 0, 1] {
        model.zero_grad();
        model[used].backward();
        adam.step(&mut model);
    }
    // With a steady gradient and the right bias correction, each update is the learning rate.
    assert!((model[0].item() + 1.5).abs() < 1e-12 && (model[1].item() + 0.5).abs() < 1e-12);
}

fn message<R>(body: impl FnOnce() -> R) -> String {
    *catch_unwind(AssertUnwindSafe(body)).err().expect("it should panic").downcast().unwrap()
}

#[test]
fn bad_settings_name_themselves() {
    assert_eq!(message(|| Sgd::new(-1.0)), "sgd: `lr` must be finite and at least 0, not -1");
    assert_eq!(message(|| AdamW::new(0.1).betas(0.9, 1.0)), "adamw: `beta2` must be at least 0 and below 1, not 1");
    let mut adam = Adam::new(0.1);
    assert!(message(|| adam.set_learning_rate(f64::NAN)).contains("not NaN"));
    assert_eq!(adam.learning_rate(), 0.1);

    let mut w = ones![1, requires_grad = true];
    w.backward();
    assert!(message(|| Sgd::new(0.1).nesterov(true).step(&mut w)).contains("Nesterov needs momentum"));
    assert!(message(|| clip_grad_norm_(&w, -1.0)).starts_with("clip_grad_norm_: the limit"));
    assert_eq!(w, ones![1]);
}

#[test]
fn a_parameter_that_could_never_learn_is_refused() {
    let mut model = [ones![1, requires_grad = true] * 0.02];
    assert!(message(|| Sgd::new(0.1).step(&mut model)).contains("\"0\" is the result of a recorded op"));
}

#[test]
fn another_model_is_refused_before_any_update() {
    let new = |width: usize| {
        let model = [1, width].map(|size| ones![size, requires_grad = true]);
        model.iter().for_each(|parameter| parameter.sum().backward());
        model
    };
    let (mut adam, mut other) = (Adam::new(0.1), new(3));
    adam.step(&mut new(2));
    assert!(message(|| adam.step(&mut other)).contains("the parameter \"1\" is [3] but was [2]"));
    assert_eq!((other, adam.steps()), (new(3), 1));
}
