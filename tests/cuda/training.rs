//! A tiny model with a layer of each kind learns on the GPU as it does on the CPU.

use crate::{harness::*, support::*};
use tenshape::{Result, nn::*, optim::*, prelude::*};

#[derive(Module)]
struct Model {
    conv: Conv2d<dim![1], dim![4], 3, 1, 1>,
    batch_norm: BatchNorm2d<dim![4]>,
    positions: Embedding<dim![9], dim![4]>,
    layer_norm: LayerNorm<dim![4]>,
    attention: MultiheadAttention<dim![4]>,
    rms_norm: RmsNorm<dim![4]>,
    dropout: Dropout,
    head: Linear<dim![4], dim![3]>,
}

impl Model {
    fn new(device: Device) -> Result<Self> {
        // A bias that a norm or a softmax cancels would get a gradient of pure rounding error, which Adam magnifies.
        let mut model = Self {
            conv: Conv2d::new(dim![1], dim![4]).without_bias(),
            batch_norm: BatchNorm2d::new(dim![4]),
            positions: Embedding::new(dim![9], dim![4]),
            layer_norm: LayerNorm::new(dim![4]),
            attention: MultiheadAttention::new(dim![4], dim![2]).without_bias(),
            rms_norm: RmsNorm::new(dim![4]),
            dropout: Dropout::new(0.1),
            head: Linear::new(dim![4], dim![3]),
        };
        model.to(device)?;
        Ok(model)
    }

    fn forward(&self, images: &Tensor<shape![6, 1, 6, 6]>) -> Tensor<shape![6, 3]> {
        let maps = self.batch_norm.forward(&self.conv.forward(images)).gelu().max_pool2d(Window::<2, 2>);
        let positions = self.positions.forward(&arange!(9, device = images.device()));
        let tokens = rearrange!(maps, "b c h w -> b (h w) c") + positions;
        let normal = self.layer_norm.forward(&tokens);
        let mixed = self.attention.forward_using(&normal, &normal, &normal, None, None, true) + tokens;
        self.head.forward(&self.rms_norm.forward(&self.dropout.forward(&mixed).mean_dim::<1>()))
    }

    /// The loss of each step. The data is noise, on a level that tells the class.
    fn train(&mut self, optimizer: &mut dyn Optimizer, steps: usize) -> Vec<f64> {
        let device = self.head.weight.device();
        let step = |_| {
            let labels = arange!(6, device = device).remainder(3);
            let images = 0.1 * randn![6, 1, 6, 6, device = device] + view!(labels.to_dtype::<f32>(), 6, 1, 1, 1);
            self.zero_grad();
            let loss = self.forward(&images).cross_entropy(&labels);
            loss.backward();
            clip_grad_norm_(self, 1.0);
            optimizer.step(self);
            f64::from(loss.item())
        };
        (0..steps).map(step).collect()
    }
}

fn check_against_the_cpu(optimizer: impl Optimizer + Clone) -> Result<()> {
    let run = |device| -> Result<_> {
        manual_seed(0);
        let mut model = Model::new(device)?;
        Ok((model.train(&mut optimizer.clone(), 12), model.state_dict()))
    };
    let ((losses, state), (expected_losses, expected_state)) = (run(GPU)?, run(CPU)?);
    assert!(losses[11] < 0.7 * losses[0], "{losses:?}");
    assert_close(&losses, &expected_losses, 1e-4, "the losses");
    for (name, tensor) in &state {
        assert_close(&values(&downloaded(tensor)), &values(&expected_state[name]), 1e-3, name);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn adamw_takes_the_steps_of_the_cpu() -> Result<()> {
    check_against_the_cpu(AdamW::new(0.05))
}

#[test]
#[ignore = "needs a GPU"]
fn sgd_and_amsgrad_take_the_steps_of_the_cpu() -> Result<()> {
    check_against_the_cpu(Sgd::new(0.1).momentum(0.9).nesterov(true).weight_decay(0.01))?;
    check_against_the_cpu(Adam::new(0.05).amsgrad(true))
}

#[test]
#[ignore = "needs a GPU"]
fn a_run_resumes_exactly_on_the_gpu_and_closely_on_the_cpu() -> Result<()> {
    manual_seed(0);
    let file = tempfile::NamedTempFile::new().unwrap();
    let (mut model, mut optimizer) = (Model::new(GPU)?, AdamW::new(0.05));
    model.train(&mut optimizer, 2);
    save_checkpoint(file.path(), &model, &optimizer)?;
    let unbroken = model.train(&mut optimizer, 3);

    for (device, tolerance) in [(GPU, 0.0), (CPU, 1e-4)] {
        let (mut model, mut optimizer) = (Model::new(device)?, AdamW::new(1.0));
        load_checkpoint(file.path(), &mut model, &mut optimizer)?;
        assert_close(&model.train(&mut optimizer, 3), &unbroken, tolerance, "the losses");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn an_optimizer_follows_a_model_that_moves() -> Result<()> {
    let run = |devices: [Device; 3]| -> Result<Vec<f64>> {
        manual_seed(0);
        let (mut model, mut optimizer, mut losses) = (Model::new(CPU)?, AdamW::new(0.05), Vec::new());
        for device in devices {
            model.to(device)?;
            losses.extend(model.train(&mut optimizer, 2));
        }
        Ok(losses)
    };
    assert_close(&run([CPU, GPU, CPU])?, &run([CPU; 3])?, 1e-4, "the losses");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_half_takes_its_gradient_and_its_master_along_when_it_moves() -> Result<()> {
    let (mut model, mut sgd) = ((ones![3, dtype = bf16, requires_grad = true],), Sgd::new(1.0 / 1024.0));
    model.0.sum().backward();
    for device in [CPU, GPU, GPU, CPU, GPU, GPU, GPU, GPU] {
        model.to(device)?;
        sgd.step(&mut model);
    }
    assert_eq!(values(&downloaded(model.0.as_dyn())), [1.0 - 8.0 / 1024.0; 3]);

    let mut clone = model.clone();
    clone.to(CPU)?;
    assert!(tenshape::catch(|| sgd.step(&mut clone)).unwrap_err().to_string().contains("is a clone"));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn later_steps_compile_nothing_and_keep_no_more_memory() {
    alone(&[], || {
        manual_seed(0);
        let (mut model, mut optimizer) = (Model::new(GPU)?, AdamW::new(0.05));
        let mut after = |steps| -> Result<_> {
            model.train(&mut optimizer, steps);
            // Gradients share buffers unless the last step clipped them.
            model.zero_grad();
            Ok((cuda::activity(0)?.compilations, cuda::memory_stats(0)?.allocated))
        };
        assert_eq!(after(2)?, after(3)?);
        Ok(())
    });
}
