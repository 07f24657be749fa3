//! What `#[derive(Module)]` would write for the layer, except that `in_proj_weight` is left out while it is not used.

use super::{MultiheadAttention, OP};
use crate::{
    Dim, Float,
    nn::{
        Module, Part,
        part::{self, AsSetting, Holder, Item, ItemMut, Model, Walker},
    },
};

/// Calls the method `$walk` of each field that holds tensors.
macro_rules! walk_tensors {
    ($layer:ident, $walker:ident, $walk:ident) => {
        if $layer.q_proj_weight.is_none() {
            walk_tensors!($layer, $walker, $walk: in_proj_weight);
        }
        walk_tensors!($layer, $walker, $walk: q_proj_weight k_proj_weight v_proj_weight in_proj_bias out_proj);
    };
    ($layer:ident, $walker:ident, $walk:ident: $($field:ident)+) => {
        $($walker.within(stringify!($field), |walker| $layer.$field.$walk(walker));)+
    };
}

impl<Width: Dim, T: Float, Kdim: Dim, Vdim: Dim> Part for MultiheadAttention<Width, T, Kdim, Vdim> {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        walker.module(OP);
        walk_tensors!(self, walker, walk);
        walker.within("num_heads", |walker| part::Field::<AsSetting>::walk(&self.num_heads, walker));
        self.dropout.walk(walker);
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        walker.held_by(Holder::Layer, |walker| {
            walk_tensors!(self, walker, walk_mut);
            self.dropout.walk_mut(walker);
        });
    }
}

impl<Width: Dim, T: Float, Kdim: Dim, Vdim: Dim> Module for MultiheadAttention<Width, T, Kdim, Vdim> {}

impl<Width: Dim, T: Float, Kdim: Dim, Vdim: Dim> Model for MultiheadAttention<Width, T, Kdim, Vdim> {}
