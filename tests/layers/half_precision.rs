//! Weights of `f16` and `bf16` train as those of `f32` do.

use tenshape::{nn::*, optim::*, prelude::*};

fn step_with<S: Shape, T: Float>(optimizer: &mut dyn Optimizer, weight: &mut Tensor<S, T>, gradient: Tensor<S, T>) {
    weight.set_grad(gradient);
    optimizer.step(weight);
}

/// One weight, after a step for each of the gradients.
fn trained<T: Float>(mut optimizer: impl Optimizer, start: f64, gradients: &[f64]) -> f64 {
    let mut weight = full!([1], start, dtype = T, requires_grad = true);
    for &gradient in gradients {
        step_with(&mut optimizer, &mut weight, full!([1], gradient, dtype = T));
    }
    weight.to_dtype::<f64>().item()
}

#[test]
fn small_updates_add_up_to_pytorchs_results_in_f32() {
    assert!((trained::<f16>(Adam::new(1e-3), 0.5, &[0.001, 0.0]) - 0.49833).abs() < 5e-4);
    // The pause lets the mean square decay, so the last steps are long again.
    let gradients = [vec![64.0], vec![0.0; 8000], vec![-0.125; 20]].concat();
    assert!((trained::<bf16>(Adam::new(0.01), 0.0, &gradients) - 0.32448).abs() < 0.005);
    assert!(
        (trained::<bf16>(AdamW::new(0.01).weight_decay(0.1), 1.0, &[0.0; 500]) - 0.999_f64.powi(500)).abs() < 0.004
    );
    assert_eq!(trained::<bf16>(Sgd::new(1e-3), 1.0, &[1.0; 500]), 0.5);
}

#[test]
fn every_optimiser_keeps_a_master_with_the_bits_of_an_f32_run() {
    fn check_in<T: Float>(optimizer: &(impl Optimizer + Clone)) {
        // Transposed, and large enough to reach the threads.
        let start = randn![300, 250, dtype = T].t();
        let (mut half, mut full) =
            (start.clone().with_requires_grad(true), start.to_dtype::<f32>().with_requires_grad(true));
        let (mut of_half, mut of_full) = (optimizer.clone(), optimizer.clone());
        for _ in 0..3 {
            let gradient = randn![250, 300, dtype = T] * 1e-3;
            step_with(&mut of_full, &mut full, gradient.to_dtype());
            step_with(&mut of_half, &mut half, gradient);
        }
        assert!(half == full.to_dtype::<T>());
        let (mut state, mut expected) = (of_half.state_dict(), of_full.state_dict());
        assert!(state.remove("state..master_weight").unwrap() == full.detach().into_dyn());
        let versions = [&mut state, &mut expected].map(|state| state.remove("version").unwrap().item::<i64>().unwrap());
        assert!(versions == [2, 1] && state == expected);
    }
    fn check(optimizer: impl Optimizer + Clone) {
        check_in::<f16>(&optimizer);
        check_in::<bf16>(&optimizer);
    }
    manual_seed(0);
    check(Sgd::new(0.1));
    check(Sgd::new(0.1).momentum(0.9).nesterov(true).weight_decay(0.01));
    check(Adam::new(1e-3).weight_decay(0.1).amsgrad(true));
    check(AdamW::new(1e-3));
    check(RmsProp::new(1e-3));
    check(RmsProp::new(1e-3).momentum(0.5).centered(true).weight_decay(0.1));
}

#[test]
fn an_element_that_the_user_changed_wins_and_the_others_keep_their_masters() {
    type Weights = (Tensor<shape![2], bf16>,);
    let writes: [fn(&mut Weights); 6] = [
        |model| no_grad(|| slice!(model.0[0] = 4.0)),
        |model| _ = model.0.data_mut().masked_fill_(&tensor![true, false], 4.0),
        |model| model.load_state_dict([("0".into(), tensor![4.0, 1.0].into_dyn())]).unwrap(),
        |model| _ = model.named_parameters_mut()[0].1.copy_(tensor![4.0, 1.0, dtype = bf16].into_dyn()).unwrap(),
        |model| {
            model.0.requires_grad_(false).as_ndarray_mut().unwrap()[0] = bf16::from_f32(4.0);
            model.requires_grad_(true);
        },
        |model| {
            model.requires_grad_(false);
            slice!(model.0[0] = 4.0);
            model.requires_grad_(true);
        },
    ];
    for write in writes {
        let (mut model, mut sgd) = ((ones![2, dtype = bf16, requires_grad = true],), Sgd::new(1.0 / 1024.0));
        model.0.set_grad(ones![2, dtype = bf16]);
        sgd.step(&mut model);
        write(&mut model);
        sgd.step(&mut model);
        assert_eq!(
            sgd.state_dict()["state.0.master_weight"],
            tensor![4.0 - 1.0 / 1024.0, 1.0 - 2.0 / 1024.0].into_dyn()
        );
    }
}

#[test]
fn a_resumed_run_in_halves_equals_an_unbroken_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.safetensors");
    let new = || (Linear::<dim![4], dim![3], bf16>::default(), AdamW::new(1e-4));
    let train = |(layer, optimizer): &mut (Linear<dim![4], dim![3], bf16>, AdamW)| {
        for _ in 0..5 {
            layer.zero_grad();
            layer.forward(&randn![8, 4, dtype = bf16]).square().mean().backward();
            optimizer.step(layer);
        }
        (layer.state_dict(), optimizer.state_dict())
    };
    manual_seed(1);
    let (mut run, mut resumed) = (new(), new());
    train(&mut run);
    save_checkpoint(&path, &run.0, &run.1).unwrap();
    let unbroken = train(&mut run);
    load_checkpoint(&path, &mut resumed.0, &mut resumed.1).unwrap();
    assert_eq!(train(&mut resumed), unbroken);
}
