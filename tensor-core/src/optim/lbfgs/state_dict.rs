//! Converts L-BFGS to and from a state dict, in the format that its `state_dict` describes.

use std::collections::BTreeMap;

use super::{
    Lbfgs, NAME, Options,
    history::{History, Pair},
    objective::Parameters,
};
use crate::{
    DType, Device, DynTensor, Result,
    error::ensure,
    nn::load::{Mismatches, StateDict},
    optim::{
        base::check_hyperparameters,
        state_dict::{new_state_dict, take_count, take_hyperparameters, take_version},
    },
};
use tenshape_macros::on_demand;

const VERSION: i64 = 1;

#[on_demand]
impl Lbfgs {
    pub(super) fn saved(&self) -> StateDict {
        let mut tensors = new_state_dict(VERSION, self.steps, NAME, &{ self.options }.hyperparameters());
        for (name, span) in self.parameters.iter().flat_map(|parameters| &parameters.spans) {
            let span = DynTensor::from_slice(&[span.start as i64, span.end as i64], &[2]);
            tensors.insert(format!("state.{name}.span"), span.expect("two elements fit"));
        }
        if let Some((step, gradient)) = &self.history.last {
            tensors.insert("last.step".into(), step.clone());
            tensors.insert("last.gradient".into(), gradient.clone());
        }
        for (age, pair) in self.history.pairs.iter().enumerate() {
            tensors.insert(format!("history.{age}.step"), pair.step.clone());
            tensors.insert(format!("history.{age}.gradient_change"), pair.gradient_change.clone());
        }
        tensors
    }

    pub(super) fn restored(mut options: Options, mut tensors: StateDict) -> Result<Self> {
        take_version(&mut tensors, VERSION, "the state of L-BFGS")?;
        let mut mismatches = Mismatches::default();
        take_hyperparameters(&mut mismatches, &mut tensors, NAME, options.hyperparameters())?;
        let steps = take_count(&mut mismatches, &mut tensors, "steps")? as usize;

        let owner = |key: &String| Some(key.strip_prefix("state.")?.strip_suffix(".span")?.to_owned());
        let (mut spans, two_integers) = (BTreeMap::new(), DynTensor::zeros(&[2], DType::I64, Device::Cpu)?);
        for name in Vec::from_iter(tensors.keys().filter_map(owner)) {
            let Some(span) = mismatches.take(&mut tensors, &format!("state.{name}.span"), &two_integers) else {
                continue;
            };
            let span = span.to_vec::<i64>()?;
            ensure!(0 <= span[0] && span[0] <= span[1], Format, "the parameter {name:?} has the span {span:?}");
            spans.insert(name, span[0] as usize..span[1] as usize);
        }

        let length = spans.values().map(|span| span.end).max().unwrap_or(0);
        let vector = DynTensor::scalar(0.0).expand_to([length].into_iter().collect())?;
        let mut take_two = |prefix: &str, second: &str| {
            let names = [format!("{prefix}.step"), format!("{prefix}.{second}")];
            tensors.contains_key(&names[0]).then_some(())?;
            let mut take = |name| mismatches.take(&mut tensors, name, &vector).map(|taken| taken.detach().clone());
            take(&names[0]).zip(take(&names[1]))
        };
        let mut history = History { last: take_two("last", "gradient"), pairs: Vec::new() };
        while let Some((step, change)) = take_two(&format!("history.{}", history.pairs.len()), "gradient_change") {
            history.pairs.push(Pair::new(step, change)?);
        }
        mismatches.check("the optimiser", &tensors)?;
        check_hyperparameters(options.hyperparameters())?;
        let parameters = (!spans.is_empty()).then_some(Parameters { spans, identities: None });
        Ok(Self { options, steps, history, parameters })
    }
}
