//! A pretrained ResNet-18 with its preprocessing and the names of its classes.

use crate::{
    preprocess::Preprocessing,
    source::{CONFIG, Source, WEIGHTS},
};
use anyhow::{Context, Result, ensure};
use networks::resnet::{Classes, ResNet18};
use serde::Deserialize;
use serde_json::Value;
use std::{collections::BTreeMap, path::Path};
use tenshape::nn::{self, Module};
use tenshape::prelude::*;

/// timm's ResNet-18 for ImageNet.
pub const DEFAULT_MODEL: &str = "timm/resnet18.a1_in1k";

/// The hub's repository does not name its classes. These are ImageNet's names, as torchvision lists them.
const IMAGENET_CLASSES: &str = include_str!("imagenet_classes.txt");

/// Keeps a false config from exhausting memory.
const MAX_CLASSES: usize = 1_000_000;

/// The fields of timm's `config.json` that matter here.
#[derive(Deserialize)]
struct Config {
    num_classes: usize,
    label_names: Option<LabelNames>,
    #[serde(flatten)]
    preprocessing: Preprocessing,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "label_names must be a list of names, or a map from class numbers to names")]
enum LabelNames {
    List(Vec<String>),
    /// It may leave classes out.
    Map(BTreeMap<String, String>),
}

impl Config {
    /// As in timm, the settings are those of `pretrained_cfg`, and the top level has the last word on the classes.
    fn parse(json: Value) -> Result<Self> {
        let settings = json.get("pretrained_cfg").and_then(Value::as_object);
        let mut settings = settings.context("it is not one of timm's configs: it has no pretrained_cfg")?.clone();
        for key in ["num_classes", "label_names"] {
            settings.extend(json.get(key).map(|value| (key.to_owned(), value.clone())));
        }
        // timm takes a null for a setting that is left out.
        settings.retain(|_, value| !value.is_null());
        let config: Self = serde_json::from_value(settings.into())?;
        let classes = config.num_classes;
        ensure!((1..=MAX_CLASSES).contains(&classes), "num_classes is {classes}, and must be from 1 to {MAX_CLASSES}");
        config.preprocessing.check().map(|()| config)
    }

    fn class_names(&self) -> Result<Vec<String>> {
        let count = self.num_classes;
        let numbered = || Vec::from_iter((0..count).map(|class| format!("class {class}")));
        match &self.label_names {
            Some(LabelNames::List(names)) => {
                ensure!(names.len() == count, "it has {} label_names for {count} classes: name each once", names.len());
                Ok(names.clone())
            }
            Some(LabelNames::Map(names)) => names.iter().try_fold(numbered(), |mut all, (key, name)| {
                let slot = key.parse().ok().and_then(|class: usize| all.get_mut(class));
                slot.with_context(|| format!("label_names has the key {key:?}, which is no number below {count}"))?
                    .clone_from(name);
                Ok(all)
            }),
            None if count == 1000 => Ok(IMAGENET_CLASSES.lines().map(String::from).collect()),
            None => Ok(numbered()),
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
        let mut source = Source::new("--model", model, &[CONFIG, WEIGHTS])?;
        let bad_config = || format!("cannot use {CONFIG} of {model}");
        let config = Config::parse(source.config()?).with_context(bad_config)?;
        let (weights, classes) = (source.weights()?, config.num_classes);
        let class_names = config.class_names().with_context(bad_config)?;

        let mut network = nn::skip_init(|| ResNet18::new(dim![64], Classes(classes)));
        network.load_safetensors(weights).with_context(|| format!("cannot load {model} as ResNet-18"))?;
        network.to(device)?;
        network.eval();
        Ok(Self { network, preprocessing: config.preprocessing, class_names, device })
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
