//! Untyped, mutable access to a parameter.

use std::ops::Deref;

use super::part::{Found, FoundMut, Holder, Item, ItemMut, Part, Walker};
use crate::{
    DynOperand, DynTensor, Index, Result, Scalar, catch::require, dyn_tensor::in_op, error::ensure, no_grad,
    scalar::table::op_table,
};
use tenshape_macros::on_demand;

/// A parameter borrowed through [`named_parameters_mut`](super::Module::named_parameters_mut). It dereferences to a
/// [`DynTensor`], and allows only the writes that keep its shape and dtype. Autograd does not record them.
///
/// ```
/// use tenshape::{nn::{Linear, Module}, prelude::*};
///
/// let mut layer = Linear::<_, _>::new(dim![3], dim![2]);
/// for (name, mut parameter) in layer.named_parameters_mut() {
///     if name.ends_with("bias") {
///         parameter.mul_(0.0)?;
///         parameter.requires_grad_(false);
///     }
/// }
/// assert_eq!(layer.bias, Some(zeros![2]));
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Debug)]
pub struct ParameterMut<'a> {
    pub(super) tensor: &'a mut DynTensor,
    pub(super) holder: Holder,
}

#[on_demand]
impl ParameterMut<'_> {
    /// Replaces the parameter's values with `values`, which must have the same shape, dtype and device.
    pub fn set(&mut self, values: DynTensor) -> Result<()> {
        in_op("set", &[self.tensor, &values], || {
            ensure!(self.size() == values.size(), Shape, "a parameter cannot change its shape");
            self.check_compatible(&values)
        })?;
        *self.tensor.data_mut() = values.detach().clone();
        Ok(())
    }

    /// Like [`DynTensor::grad`], but panics if the parameter is a clone. A clone never has a gradient, so a custom
    /// optimiser would otherwise skip it silently.
    #[track_caller]
    pub fn grad(&self) -> Option<DynTensor> {
        require!(
            !self.is_clone_of_leaf(),
            Autograd,
            "grad: the parameter is a clone, whose gradient goes to its original; for a copy that learns apart, use \
             `deep_clone`"
        );
        self.tensor.grad()
    }

    /// Freezes or unfreezes the parameter, as [`Module::requires_grad_`](super::Module::requires_grad_) does.
    pub fn requires_grad_(&mut self, requires_grad: bool) {
        if !requires_grad {
            self.tensor.freeze();
        } else if self.has_been_tracked() || self.holder == Holder::Layer {
            self.track();
        }
    }

    pub(super) fn track(&mut self) {
        self.tensor.requires_grad_(true).expect("parameters are floats");
    }
}

/// Forwards in-place ops to the tensor.
macro_rules! writes {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        impl ParameterMut<'_> {$(
            #[doc = concat!("Calls [`DynTensor::", stringify!($name), "`] on the parameter.")]
            #[cfg_attr(unoptimized, inline)]
            pub fn $name(&mut self $(, $argument: $type)*) -> Result<&mut Self> {
                no_grad(|| self.tensor.$name($($argument),*).map(drop))?;
                Ok(self)
            }
        )*}
    };
}

writes! {
    copy_(source: impl DynOperand);
    fill_(value: impl Into<Scalar>);
    zero_();
    nan_to_num_(nan: f64, posinf: Option<f64>, neginf: Option<f64>);
    masked_fill_(mask: &DynTensor, value: impl DynOperand);
    slice_assign(indices: &[Index], value: impl DynOperand);
    scatter_(dim: isize, index: &DynTensor, source: impl DynOperand);
    scatter_add_(dim: isize, index: &DynTensor, source: &DynTensor);
    index_add_(dim: isize, index: &DynTensor, source: &DynTensor);
    index_add_scaled_(dim: isize, index: &DynTensor, source: &DynTensor, alpha: impl Into<Scalar>);
}

macro_rules! table_writes {
    ($($(#[$doc:meta])* $Op:ident: $class:ident -> $output:ident, $names:tt $operands:tt $definition:tt)*) => {
        $(table_writes!(@ $names $operands);)*
    };
    (@ [$name:ident] $operands:tt) => {};
    (@ [$name:ident, $in_place:ident $(, $out:ident)?] ($x:ident $(, $operand:ident)*)) => {
        writes! { $in_place($($operand: impl DynOperand),*); }
    };
}

op_table!(table_writes);

#[diagnostic::do_not_recommend]
#[on_demand]
impl Part for ParameterMut<'_> {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        walker.found(Found::Parameter(self.tensor));
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        walker.found(FoundMut::Parameter(self.tensor, self.holder));
    }
}

#[on_demand]
impl Deref for ParameterMut<'_> {
    type Target = DynTensor;

    fn deref(&self) -> &DynTensor {
        self.tensor
    }
}
