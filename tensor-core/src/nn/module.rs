//! The `Module` trait.

use std::{collections::BTreeMap, panic::Location};

use super::{
    ParameterMut,
    load::{self, Replacement},
    part::{Found, FoundMut, Holder, Item, ItemMut, Part, Walker, walk, walk_mut},
    summary::Summary,
};
use crate::{
    Device, DynTensor, Result,
    autograd::deep_clone,
    catch::{OrPanic, raise},
    error::error,
};

/// A layer, a model, or a collection of them. Implement it with [`#[derive(Module)]`](derive@super::Module).
///
/// Tensors are named as in PyTorch, by the path of fields that leads to them. The trait has no `forward`: each module
/// defines its own, with its input and output shapes in the signature.
///
/// ```
/// use tenshape::{nn::{Dropout, Linear, Module}, prelude::*};
///
/// #[derive(Module)]
/// struct Net {
///     layers: [Linear<dim![4], dim![4]>; 2],
///     dropout: Dropout,
/// }
///
/// let mut net = Net { layers: [(); 2].map(|()| Linear::new(dim![4], dim![4])), dropout: Dropout::new(0.1) };
/// assert_eq!(net.named_parameters()[2].0, "layers.1.weight");
///
/// net.layers[0].requires_grad_(false);
/// assert!(net.summary().ends_with("40 parameters, of which 20 are trainable"));
///
/// net.eval();
/// assert!(!net.dropout.is_training());
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not a module", label = "it needs `#[derive(Module)]`")]
pub trait Module: Part {
    /// The parameters, in the order of the fields.
    fn parameters(&self) -> Vec<&DynTensor> {
        self.named_parameters().into_iter().map(|(_, parameter)| parameter).collect()
    }

    /// The parameters with their names, in the order of the fields.
    fn named_parameters(&self) -> Vec<(String, &DynTensor)> {
        let mut parameters = Vec::new();
        walk(self, |name, found| {
            if let Found::Parameter(parameter) = found {
                parameters.push((name.into(), parameter));
            }
        });
        parameters
    }

    /// Like [`named_parameters`](Self::named_parameters), but each parameter can be written or frozen.
    #[track_caller]
    fn named_parameters_mut(&mut self) -> Vec<(String, ParameterMut<'_>)> {
        borrow_parameters("named_parameters_mut", self)
    }

    /// The [`Buffer`](super::Buffer)s with their names, in the order of the fields.
    #[track_caller]
    fn named_buffers(&self) -> Vec<(String, DynTensor)> {
        let (mut buffers, site) = (Vec::new(), Location::caller());
        walk(self, |name, found| {
            if let Found::Buffer(state) = found {
                let mut buffer = state.lock().snapshot();
                buffer.array.mark_as_view(site);
                buffers.push((name.into(), buffer));
            }
        });
        buffers
    }

    /// The total number of elements in the parameters, including frozen ones.
    fn num_parameters(&self) -> usize {
        self.parameters().into_iter().map(DynTensor::numel).sum()
    }

    /// Sets training mode, in which dropout is active and batch normalisation uses and records each batch's statistics.
    /// Modules start in this mode.
    #[track_caller]
    fn train(&mut self) {
        set_training("train", self, true);
    }

    /// Sets evaluation mode. Autograd still records ops, so for inference also use [`no_grad`](crate::no_grad).
    #[track_caller]
    fn eval(&mut self) {
        set_training("eval", self, false);
    }

    /// Sets every parameter's gradient to `None`.
    fn zero_grad(&self) {
        walk(self, |_, found| {
            if let Found::Parameter(parameter) = found {
                parameter.zero_grad();
            }
        });
    }

    /// Freezes or unfreezes every parameter. A frozen parameter keeps its current gradient, but accumulates no more.
    ///
    /// A tensor that has never required a gradient is treated as a constant and left alone, unless it is a layer's
    /// weight. The exception is a list or tuple of only such tensors: `true` makes them all require gradients.
    #[track_caller]
    fn requires_grad_(&mut self, requires_grad: bool) {
        let mut parameters = borrow_parameters("requires_grad_", self);
        let holds = |holder| parameters.iter().find(|(_, parameter)| parameter.holder == holder);
        if requires_grad && !parameters.iter().any(|(_, parameter)| parameter.has_been_tracked()) {
            match (holds(Holder::Layer), holds(Holder::Module)) {
                (None, None) => return parameters.iter_mut().for_each(|(_, parameter)| parameter.track()),
                (Some(_), Some((name, _))) => raise(error!(
                    Autograd,
                    "requires_grad_: nothing in the model has been tracked, as after a `clone` under `no_grad`, so \
                     {name:?} could be a parameter or a constant. Copy the model with `deep_clone`, or call \
                     `requires_grad_(true)` on each part that is to learn"
                )),
                _ => {}
            }
        }
        parameters.iter_mut().for_each(|(_, parameter)| parameter.requires_grad_(requires_grad));
    }

    /// Returns a copy that trains independently: PyTorch's `copy.deepcopy`. Each tensor that requires a gradient
    /// becomes a new leaf with no gradient yet.
    ///
    /// A plain `clone` passes its gradients back to the original, so an optimiser rejects it.
    ///
    /// ```
    /// use tenshape::{nn::{Linear, Module}, optim::{Optimizer, Sgd}, prelude::*};
    ///
    /// let base = Linear::<dim![3], dim![1]>::default();
    /// let mut tuned = base.deep_clone();
    /// tuned.forward(&ones![3]).backward();
    /// Sgd::new(0.1).step(&mut tuned);
    /// assert!(tuned.weight != base.weight && base.weight.grad().is_none());
    /// ```
    #[doc(alias = "deepcopy")]
    #[must_use]
    fn deep_clone(&self) -> Self
    where
        Self: Clone,
    {
        deep_clone(self)
    }

    /// Moves every parameter, gradient and buffer to `device`. Parameters stay leaves. On an error, nothing moves.
    ///
    /// Unlike a tensor's `to`, this changes the module in place.
    fn to(&mut self, device: Device) -> Result<()> {
        load::move_to(self, device).map_err(|error| error.in_op("to", []))
    }

    /// A table of the modules inside this one, with their parameters and settings.
    fn summary(&self) -> String {
        let mut summary = Summary::default();
        walk(self, |path, found| summary.add(path, found));
        summary.table()
    }

    /// The parameters and persistent buffers by name, detached from any graph. Nothing is copied, but they are a
    /// snapshot: later training does not change them, and writing to them does not change the model. To change the
    /// model, use [`named_parameters_mut`](Self::named_parameters_mut) or [`load_state_dict`](Self::load_state_dict).
    #[track_caller]
    fn state_dict(&self) -> BTreeMap<String, DynTensor> {
        let mut tensors = load::distinct(load::saved_tensors(self)).or_panic();
        for tensor in tensors.values_mut() {
            tensor.array.mark_as_view(Location::caller());
        }
        tensors
    }

    /// Replaces the model's tensors with `tensors`, which must have exactly the names in
    /// [`state_dict`](Self::state_dict).
    ///
    /// Floats are converted to the model's dtype, and all tensors are moved to its device. Otherwise nothing is copied,
    /// not even a transposed view. If any tensor is missing, extra or of the wrong shape, one error lists them all, and
    /// the model is unchanged. As in PyTorch, a batch norm's `num_batches_tracked` may be missing, or of any dtype.
    ///
    /// ```
    /// use tenshape::{nn::{Linear, Module}, prelude::*};
    ///
    /// let full = Linear::<_, _>::new(dim![3], dim![2]);
    /// let mut half = Linear::<_, _, bf16>::new(dim![3], dim![2]);
    /// half.load_state_dict(full.state_dict())?;
    /// assert_eq!(half.weight, full.weight.to_dtype::<bf16>());
    ///
    /// let error = half.load_state_dict([("weight".into(), ones![2, 4].into_dyn())]).unwrap_err();
    /// let list = r#"1 missing: "bias"; 1 misshapen: "weight" is [2, 4] but should be [2, 3]"#;
    /// assert!(error.to_string().ends_with(list));
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    fn load_state_dict(&mut self, tensors: impl IntoIterator<Item = (String, DynTensor)>) -> Result<()>
    where
        Self: Sized,
    {
        let replacement = Replacement::by_name(self, tensors.into_iter().collect());
        replacement.map(Replacement::apply).map_err(|error| error.in_op("load_state_dict", []))
    }

    /// Writes [`state_dict`](Self::state_dict) to a file that PyTorch can load. If this fails, any old file is intact.
    ///
    /// ```
    /// use tenshape::{nn::{self, Linear, Module}, prelude::*};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("model.safetensors");
    ///
    /// let new = || Linear::<_, _>::new(dim![3], dim![2]);
    /// let (saved, mut loaded) = (new(), nn::skip_init(new));
    /// saved.save_safetensors(&path)?;
    /// loaded.load_safetensors(&path)?;
    /// assert_eq!(loaded.weight, saved.weight);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "safetensors")]
    fn save_safetensors(&self, path: impl AsRef<std::path::Path>) -> Result<()>
    where
        Self: Sized,
    {
        // Hugging Face's loaders check this metadata, which says that the tensors have PyTorch's layouts.
        crate::io::save_safetensors_with(path, load::saved_tensors(self), [("format", "pt")])
    }

    /// [`load_state_dict`](Self::load_state_dict), from a file, or from the shards that a
    /// `model.safetensors.index.json` lists.
    #[cfg(feature = "safetensors")]
    fn load_safetensors(&mut self, path: impl AsRef<std::path::Path>) -> Result<()>
    where
        Self: Sized,
    {
        let load = |tensors| Replacement::by_name(self, tensors).map(Replacement::apply);
        load::from_file("load_safetensors", path.as_ref(), load)
    }

    /// [`load_state_dict`](Self::load_state_dict), from a file that `torch.save(model.state_dict(), path)` wrote. See
    /// [`Archive::open_pytorch`](crate::io::Archive::open_pytorch).
    ///
    /// ```
    /// use tenshape::{nn::{Linear, Module}, prelude::*};
    /// # std::env::set_current_dir("../tests/files/fixtures")?;
    ///
    /// let mut layer = Linear::<dim![3], dim![2]>::default();
    /// layer.load_pytorch("linear.pt")?;
    /// assert_eq!(layer.weight, tensor![[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "pytorch")]
    fn load_pytorch(&mut self, path: impl AsRef<std::path::Path>) -> Result<()>
    where
        Self: Sized,
    {
        let load = |tensors| Replacement::by_name(self, tensors).map(Replacement::apply);
        load::from_archive("load_pytorch", path.as_ref(), crate::io::Archive::open_pytorch(&path), load)
    }
}

#[track_caller]
fn borrow_parameters<'a>(op: &'static str, module: &'a mut (impl Part + ?Sized)) -> Vec<(String, ParameterMut<'a>)> {
    let mut parameters = Vec::new();
    let walked = walk_mut(module, |name, found| {
        if let FoundMut::Parameter(tensor, holder) = found {
            parameters.push((name.into(), ParameterMut { tensor, holder }));
        }
    });
    walked.map_err(|error| error.in_op(op, [])).or_panic();
    parameters
}

#[track_caller]
fn set_training(op: &'static str, module: &mut (impl Part + ?Sized), training: bool) {
    let mut flags = Vec::new();
    let walked = walk_mut(module, |_, found| {
        if let FoundMut::Training(flag) = found {
            flags.push(flag);
        }
    });
    walked.map_err(|error| error.in_op(op, [])).or_panic();
    flags.into_iter().for_each(|flag| *flag = training);
}

/// The flag that [`train`](Module::train) and [`eval`](Module::eval) set. Add it as a field of a module that behaves
/// differently in the two modes. It starts in training mode.
///
/// ```
/// use tenshape::nn::{Mode, Module};
///
/// #[derive(Default, Module)]
/// struct Noise {
///     mode: Mode,
/// }
///
/// let mut noise = Noise::default();
/// assert!(noise.mode.is_training());
/// noise.eval();
/// assert!(!noise.mode.is_training());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    is_training: bool,
}

impl Mode {
    /// Whether the module is in training mode.
    pub fn is_training(self) -> bool {
        self.is_training
    }
}

impl Default for Mode {
    fn default() -> Self {
        Self { is_training: true }
    }
}

#[diagnostic::do_not_recommend]
impl Part for Mode {
    fn walk<'a>(&'a self, _: &mut Walker<'_, Item<'a>>) {}

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        walker.found(FoundMut::Training(&mut self.is_training));
    }
}
