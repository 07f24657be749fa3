//! Checkpoints that version 0.1.0 wrote. Users hold such files, so these must always load: never rewrite them.
//!
//! Each `released/NAME.safetensors` is the run below after 7 steps, and `NAME_finished.safetensors` after all 12.

use tenshape::{Generator, io::Archive, nn::*, optim::*, prelude::*};

use crate::assert_close;

#[derive(Module)]
struct Net {
    hidden: Linear<dim![3], dim![4]>,
    norm: BatchNorm1d<dim![4]>,
    dropout: Dropout,
    output: Linear<dim![4], dim![2]>,
}

impl Net {
    fn new() -> Self {
        // The norm cancels a bias before it, whose gradient would then be rounding noise that differs by processor.
        let hidden = Linear::default().without_bias();
        Self { hidden, norm: BatchNorm::default(), dropout: Dropout::new(0.25), output: Linear::default() }
    }

    fn train_until(&mut self, steps: usize, optimizer: &mut dyn Optimizer) {
        while optimizer.steps() < steps {
            let features = self.dropout.forward(&self.norm.forward(&self.hidden.forward(&randn![8, 3])).tanh());
            optimizer.zero_grad(self);
            self.output.forward(&features).cross_entropy(&randint!(2, [8])).backward();
            optimizer.step(self);
        }
    }
}

fn path(name: &str) -> String {
    format!("{}/tests/layers/released/{name}.safetensors", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn a_released_checkpoint_resumes_to_the_same_end() {
    // Every setting comes from the file.
    let optimizers: [(&str, Box<dyn Optimizer>); 4] = [
        ("sgd", Box::new(Sgd::new(9.0))),
        ("adam", Box::new(Adam::new(9.0))),
        ("adamw", Box::new(AdamW::new(9.0))),
        ("rmsprop", Box::new(RmsProp::new(9.0))),
    ];
    for (name, mut optimizer) in optimizers {
        let mut net = Net::new();
        load_checkpoint(path(name), &mut net, &mut *optimizer).unwrap();
        assert_eq!((optimizer.steps(), optimizer.learning_rate()), (7, 0.05), "{name}");
        net.train_until(12, &mut *optimizer);

        let finished = Archive::open_safetensors(path(&format!("{name}_finished"))).unwrap();
        assert_close(&net.state_dict(), &crate::within(&finished, "model"), 1e-5);
        assert_close(&optimizer.state_dict(), &crate::within(&finished, "optimizer"), 1e-5);
        let generator = finished.load::<shape![2], i64>("generator").unwrap();
        assert_eq!(Generator::current().state().map(u64::cast_signed), generator.to_vec()[..]);
    }
}

/// `released/adam_bf16.safetensors` holds a `Linear<3, 2, bf16>` after 7 steps, with `bf16` moments and no masters.
#[test]
fn a_released_checkpoint_of_halves_resumes_as_the_same_state_does_in_f32() {
    fn resumed<T: Float>() -> (Linear<dim![3], dim![2], T>, Adam) {
        let (mut layer, mut adam) = (Linear::default(), Adam::new(9.0));
        load_checkpoint(path("adam_bf16"), &mut layer, &mut adam).unwrap();
        (layer, adam)
    }
    fn finished<T: Float>() -> (Tensor<shape![2, 3], bf16>, DynTensor) {
        let (mut layer, mut adam) = resumed::<T>();
        while adam.steps() < 40 {
            layer.weight.set_grad(full!([2, 3], 0.25, dtype = T));
            adam.step(&mut layer);
        }
        (layer.weight.to_dtype(), adam.state_dict()["state.weight.exp_avg_sq"].clone())
    }
    let (saved, (layer, adam)) = (Archive::open_safetensors(path("adam_bf16")).unwrap(), resumed::<bf16>());
    assert_eq!(layer.state_dict(), crate::within(&saved, "model"));
    assert_eq!(adam.state_dict(), crate::within(&saved, "optimizer"));
    assert_eq!((adam.steps(), adam.state_dict()["state.weight.exp_avg"].dtype()), (7, DType::BF16));
    assert_eq!(finished::<bf16>(), finished::<f32>());
    assert_ne!(finished::<bf16>().0, layer.weight);
}
