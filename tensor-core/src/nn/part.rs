//! Visits the parts of a model. Every method of [`Module`](super::Module) is built on this.

use std::fmt::{Debug, Display, Write};

use super::buffer::BufferState;
use crate::{
    DType, Device, Dim, DynTensor, FloatOrComplex, Result, Shape, Tensor, autograd::tensors::sealed::Single,
    error::bail, seal::Seal,
};

/// Anything that can be part of a model, or that an optimiser can step.
///
/// | Part | Is |
/// |---|---|
/// | a type with `#[derive(Module)]` | a module |
/// | a [`Tensor`] of floats, or a [`ParameterMut`](super::ParameterMut) | a parameter |
/// | a [`Buffer`](super::Buffer) | a tensor that is saved but not learnt |
/// | a [`DataLoader`](crate::data::DataLoader) | its position, as a buffer |
/// | a [`Mode`](super::Mode) | the flag that `train` and `eval` set |
/// | a `Vec`, slice, array or tuple of parts | those parts, named by position |
/// | a `BTreeMap` of parts | those parts, named by key |
/// | an `Option`, `Box` or `&mut` of a part | that part |
/// | a `&` of a part | that part, for clipping, counting or saving; anything that would change it panics |
///
/// Only `#[derive(Module)]` implements it.
///
/// ```
/// use tenshape::{optim::{Optimizer, Sgd}, prelude::*};
///
/// let (mut w, mut b) = (ones![2, requires_grad = true], ones![1, requires_grad = true]);
/// (&w + &b).sum().backward();
/// Sgd::new(0.5).step(&mut (&mut w, &mut b));
/// assert_eq!((w, b), (tensor![0.5, 0.5], tensor![0.0]));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a part of a model",
    label = "expected a type with `#[derive(Module)]`, a tensor of floats, or a collection of those"
)]
pub trait Part {
    #[doc(hidden)]
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>);
    #[doc(hidden)]
    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>);
}

/// A module that is a type of its own, and not a tuple or a collection.
pub trait Model: Part {}

/// An item that a walk visits. The variants are private, so that users cannot change a typed tensor's shape through it.
pub struct Item<'a>(pub(crate) Found<'a>);

pub(crate) enum Found<'a> {
    /// The start of a module, with its type's name.
    Module(&'static str),
    Setting(&'a dyn Debug),
    Parameter(&'a DynTensor),
    Buffer(&'a BufferState),
}

/// Like [`Item`], for a mutable walk.
pub struct ItemMut<'a>(pub(crate) FoundMut<'a>);

pub(crate) enum FoundMut<'a> {
    Parameter(&'a mut DynTensor, Holder),
    Buffer(&'a mut BufferState),
    Training(&'a mut bool),
}

/// The innermost module that contains a tensor. It decides whether a tensor with no gradient is a constant or a weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// The tensor is in no module: it is alone, or in a collection.
    Nothing,
    /// A user's module, in which a tensor that has never required a gradient is a constant.
    Module,
    /// One of this crate's layers, all of whose tensors are weights.
    Layer,
}

/// The state of a walk. All the items share one path buffer, so that no names are allocated.
pub struct Walker<'v, I> {
    path: String,
    holder: Holder,
    /// The path of the first part that a mutable walk could not borrow, because it is behind a `&`.
    shared: Option<String>,
    visit: &'v mut dyn FnMut(&str, I),
}

impl<'v, I> Walker<'v, I> {
    fn new(visit: &'v mut dyn FnMut(&str, I)) -> Self {
        Self { path: String::with_capacity(PATH_BYTES), holder: Holder::Nothing, shared: None, visit }
    }

    /// Runs `body` with `name` added to the path. An empty name adds nothing.
    pub fn within(&mut self, name: impl Display, body: impl FnOnce(&mut Self)) {
        let outer = self.path.len();
        let dot = if outer == 0 { "" } else { "." };
        write!(self.path, "{dot}{name}").expect("a name can be printed");
        if self.path.len() == outer + dot.len() {
            self.path.truncate(outer);
        }
        body(self);
        self.path.truncate(outer);
    }
}

impl<'a> Walker<'_, Item<'a>> {
    /// Marks the start of a module.
    pub fn module(&mut self, type_name: &'static str) {
        self.found(Found::Module(type_name));
    }

    pub(crate) fn found(&mut self, found: Found<'a>) {
        (self.visit)(&self.path, Item(found));
    }
}

impl<'a> Walker<'_, ItemMut<'a>> {
    /// Runs `body` on the fields of a module.
    pub fn held_by(&mut self, holder: Holder, body: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.holder, holder);
        body(self);
        self.holder = outer;
    }

    pub(super) fn found_parameter(&mut self, parameter: &'a mut DynTensor) {
        self.found(FoundMut::Parameter(parameter, self.holder));
    }

    pub(super) fn found_shared(&mut self) {
        self.shared.get_or_insert_with(|| self.path.clone());
    }

    pub(crate) fn found(&mut self, found: FoundMut<'a>) {
        (self.visit)(&self.path, ItemMut(found));
    }
}

/// Room for the paths of most models.
const PATH_BYTES: usize = 96;

/// Calls `visit` with each item of `part` and its path, in the order of the fields.
pub(crate) fn walk<'a>(part: &'a (impl Part + ?Sized), mut visit: impl FnMut(&str, Found<'a>)) {
    let visit = &mut |path: &str, Item(found)| visit(path, found);
    part.walk(&mut Walker::new(visit));
}

/// Like [`walk`], with mutable items. It fails if some part is behind a `&`, so `visit` should only collect the items,
/// and the caller should write to them afterwards.
pub(crate) fn walk_mut<'a>(
    part: &'a mut (impl Part + ?Sized),
    mut visit: impl FnMut(&str, FoundMut<'a>),
) -> Result<()> {
    let visit = &mut |path: &str, ItemMut(found)| visit(path, found);
    let mut walker = Walker::new(visit);
    part.walk_mut(&mut walker);
    let Some(path) = walker.shared else { return Ok(()) };
    let part = if path.is_empty() { "the model".into() } else { format!("the part {path:?}") };
    bail!(Value, "{part} is lent with `&`, so it cannot be changed; lend it with `&mut`")
}

#[diagnostic::do_not_recommend]
impl<S: Shape, T: FloatOrComplex> Part for Tensor<S, T> {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        walker.found(Found::Parameter(self.as_dyn()));
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        walker.found_parameter(self.untyped_mut(Seal));
    }
}

/// A field of a derived module. `Kind` is inferred, and keeps the impls from overlapping.
#[diagnostic::on_unimplemented(
    message = "cannot use `{Self}` as a field of a module",
    label = "expected a module, a tensor of floats, a `Buffer`, or a collection of those",
    note = "if it holds nothing to train or save, add `#[module(skip)]`"
)]
pub trait Field<Kind> {
    /// Visits what the field holds.
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>);
    /// Visits what the field holds that can be written.
    fn walk_mut<'a>(&'a mut self, _walker: &mut Walker<'_, ItemMut<'a>>) {}
}

pub struct AsPart;
pub struct AsSetting;
pub struct AsShape;

#[diagnostic::do_not_recommend]
impl<P: Part> Field<AsPart> for P {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        Part::walk(self, walker);
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        Part::walk_mut(self, walker);
    }
}

#[diagnostic::do_not_recommend]
impl<V: Setting> Field<AsSetting> for V {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        if let Some(shown) = self.shown() {
            walker.found(Found::Setting(shown));
        }
    }
}

#[diagnostic::do_not_recommend]
impl<S: Shape> Field<AsShape> for S {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        walker.found(Found::Setting(self));
    }
}

/// A plain value, which holds no tensor and so needs no `#[module(skip)]`.
pub trait Setting: Debug + Sized {
    fn shown(&self) -> Option<&dyn Debug> {
        Some(self)
    }
}

impl<D: Dim> Setting for D {}
impl<V: Setting> Setting for Vec<V> {}

impl<V: Setting> Setting for Option<V> {
    fn shown(&self) -> Option<&dyn Debug> {
        self.as_ref()?.shown()
    }
}

macro_rules! settings {
    ($($plain:ty),*) => {$(
        impl Setting for $plain {}
    )*};
}

settings!(bool, f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, String, &str, DType, Device);
