//! A pretrained ResNet-18 with its preprocessing and the names of its classes.

use crate::{hub::Source, preprocess::Preprocessing};
use anyhow::{Context, Result, ensure};
use networks::resnet::{Classes, ResNet18};
use serde::Deserialize;
use std::path::Path;
use tenshape::nn::{self, Module};
use tenshape::prelude::*;

/// timm's ResNet-18 for ImageNet.
pub const DEFAULT_MODEL: &str = "timm/resnet18.a1_in1k";

/// The hub's repository does not name its classes. These are ImageNet's names, as torchvision lists them.
const IMAGENET_CLASSES: &str = include_str!("imagenet_classes.txt");

/// The fields of timm's `config.json` that matter here.
#[derive(Deserialize)]
struct Config {
    num_classes: usize,
    label_names: Option<Vec<String>>,
    pretrained_cfg: Preprocessing,
}

impl Config {
    fn class_names(&self) -> Vec<String> {
        match (&self.label_names, self.num_classes) {
            (Some(names), _) => names.clone(),
            (None, 1000) => IMAGENET_CLASSES.lines().map(String::from).collect(),
            (None, count) => (0..count).map(|class| format!("class {class}")).collect(),
        }
    }
}

/// The network in evaluation mode, and what it needs to go from a file to a name.
pub struct Pretrained {
    pub network: ResNet18,
    pub preprocessing: Preprocessing,
    class_names: Vec<String>,
    device: Device,
}

impl Pretrained {
    /// Loads a folder, or a repository on the hub, with timm's `config.json` and `model.safetensors`.
    pub fn load(model: &str, device: Device) -> Result<Self> {
        let source = Source::new(model)?;
        let config: Config = source.config()?;
        config.pretrained_cfg.check().with_context(|| format!("cannot use the config of {model}"))?;
        let classes = config.num_classes;
        let mut network = nn::skip_init(|| ResNet18::new(size![64, 128, 256, 512], Classes(classes)));
        let weights = source.file("model.safetensors")?;
        network.load_safetensors(weights).with_context(|| format!("cannot load {model} as ResNet-18"))?;
        network.to(device)?;
        network.eval();

        let class_names = config.class_names();
        let names = class_names.len();
        ensure!(
            names == classes,
            "the config of {model} has {names} label_names for {classes} classes: name each once"
        );
        Ok(Self { network, preprocessing: config.pretrained_cfg, class_names, device })
    }

    /// The `count` likeliest classes of a JPEG or PNG file, with their probabilities.
    pub fn classify(&self, image: &Path, count: usize) -> Result<Vec<(&str, f32)>> {
        let images = self.preprocessing.load(image)?.to(self.device);
        let probabilities = no_grad(|| self.network.forward(&images).softmax::<1>());
        let (best, classes) = topk!(probabilities, count.min(self.class_names.len()));
        let names = classes.to_vec().into_iter().map(|class| self.class_names[class as usize].as_str());
        Ok(names.zip(best.to_vec()).collect())
    }
}
