use crate::{assert_gradients_match, device, recorded, results};
use approx::assert_abs_diff_eq;
use networks::Batch;
use networks::resnet::{Classes, ResNet, ResNet18};
use tenshape::nn::{self, Module};
use tenshape::prelude::*;

#[test]
fn logits_gradients_and_running_statistics_are_timms() -> tenshape::Result<()> {
    let mut model = ResNet::new(dim![2], Classes(7));
    model.load_safetensors(recorded("resnet"))?;
    model.to(device())?;
    let results = results("resnet");
    let images = results.load::<shape![Batch, 3, usize, usize], u8>("pixels")?.to(device()).to_dtype::<f32>() / 255.0;

    let logits = model.forward(&images);
    assert_abs_diff_eq!(logits, results.load::<shape![Batch, Classes], f32>("train")?.to(device()), epsilon = 1e-4);
    logits.cross_entropy(&results.load::<shape![Batch], i64>("labels")?.to(device())).backward();
    assert_gradients_match(&model, &results);

    model.eval();
    assert_abs_diff_eq!(
        model.forward(&images),
        results.load::<shape![Batch, Classes], f32>("eval")?.to(device()),
        epsilon = 1e-4
    );
    Ok(())
}

#[test]
fn the_full_network_has_the_published_size() {
    let model = nn::skip_init(|| <ResNet18>::new(dim![64], Classes(1000)));
    assert_eq!(model.num_parameters(), 11_689_512);
}
