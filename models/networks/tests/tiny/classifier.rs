use crate::device;
use networks::classifier::{Classifier, Dataset, Examples, Recipe, Trainer};
use tenshape::{Result, nn::Module, prelude::*};

/// Noise, with one bright row that tells the class.
fn stripes(count: usize) -> Result<Dataset> {
    let labels = randint!(10, [Examples(count)]);
    let is_bright = arange!(28).eq(labels.unsqueeze::<1>() * 3).unsqueeze::<2>();
    let pixels = randint!(64, [Examples(count), 28, 28]).masked_fill(&is_bright, 255);
    Dataset::new(pixels.to_dtype(), labels.to_dtype(), device())
}

fn untrained() -> Result<Classifier> {
    let mut model = Classifier::default();
    model.to(device())?;
    Ok(model)
}

#[test]
fn a_step_lowers_the_loss_of_its_batch() -> Result<()> {
    manual_seed(0);
    let (data, mut model) = (stripes(2)?, untrained()?);
    let mut trainer = Trainer::new(Recipe::FASHION_MNIST, data.examples());
    let (images, labels) = data.loader(2).iter().next().unwrap()?;
    let before = trainer.step(&mut model, &images, &labels);
    assert!(model.forward(&images).cross_entropy(&labels).item() < before / 2.0);
    Ok(())
}

#[test]
fn it_learns_and_its_checkpoint_predicts_the_same() -> Result<()> {
    manual_seed(0);
    let (train, test) = (stripes(400)?, stripes(50)?);
    let recipe = Recipe { epochs: 2, batch_size: 16, ..Recipe::FASHION_MNIST };
    let (mut model, mut trainer) = (untrained()?, Trainer::new(recipe, train.examples()));
    assert!(model.accuracy(&test)? < 0.5);
    let loader = train.loader(recipe.batch_size).shuffle(0);
    for batch in (0..recipe.epochs).flat_map(|_| &loader) {
        let (images, labels) = batch?;
        trainer.step(&mut model, &images, &labels);
    }
    assert_eq!(model.accuracy(&test)?, 1.0);

    let file = tempfile::NamedTempFile::new().unwrap();
    model.save_safetensors(file.path())?;
    let mut loaded = untrained()?;
    loaded.load_safetensors(file.path())?;
    loaded.eval();
    let (images, _) = test.loader(8).iter().next().unwrap()?;
    assert_eq!(loaded.forward(&images), model.forward(&images));
    Ok(())
}

#[test]
fn an_epoch_has_each_image_once_with_its_own_label() -> Result<()> {
    manual_seed(0);
    let labels = arange!(Examples(10), dtype = u8);
    let data = Dataset::new(expand!(view!(labels, -1, 1, 1), -1, 28, 28), labels, device())?;
    let mut seen = Vec::new();
    for batch in &data.loader(4).shuffle(0) {
        let (images, labels) = batch?;
        assert_eq!(slice!(images[.., 0, 0, 0]), labels.to_dtype::<f32>() / 255.0);
        seen.extend(labels.to_vec());
    }
    assert!(!seen.is_sorted());
    seen.sort();
    assert_eq!(seen, Vec::from_iter(0..10));
    Ok(())
}

#[test]
fn bad_data_is_refused() {
    let refusal = |images, labels: &[u8]| {
        let labels = Tensor::from_slice(labels, size![Examples(labels.len())]).unwrap();
        Dataset::new(zeros![Examples(images), 28, 28, dtype = u8], labels, Device::Cpu).err().unwrap().to_string()
    };
    assert!(refusal(2, &[9, 10]).contains("example 1 has the label 10"));
    assert!(refusal(3, &[0, 1]).contains("3 images and 2 labels"));
    assert!(refusal(0, &[]).contains("0 images"));
}
