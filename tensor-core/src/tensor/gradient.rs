//! The autograd methods of `Tensor`.

use tenshape_macros::brief_bounds;

use super::{
    Tensor,
    operand::Accepts,
    shape_check::{OrPanic, check_operands},
};
use crate::{
    DynTensor, Element, Float, FloatOrComplex,
    autograd::{
        DataMut, GradFn, GradOptions, Tensors,
        tensors::sealed::{Group, Single},
    },
    seal::Seal,
    shape::{Backward, SameShape, Shape},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Whether autograd records the ops on this tensor.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(ones![2, requires_grad = true].exp().requires_grad());
    /// ```
    pub fn requires_grad(&self) -> bool {
        self.untyped.requires_grad()
    }

    /// Turns gradient tracking on or off for a leaf. A frozen leaf keeps its current gradient, but accumulates no more.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(ones![2].requires_grad_(true).requires_grad());
    /// ```
    #[track_caller]
    pub fn requires_grad_(&mut self, requires_grad: bool) -> &mut Self
    where
        T: FloatOrComplex,
    {
        self.untyped.requires_grad_(requires_grad).or_panic();
        self
    }

    /// Like [`requires_grad_`](Self::requires_grad_), but takes and returns the tensor, for use in a method chain.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let points = linspace!(0, 1, 5).unsqueeze::<1>().with_requires_grad(true);
    /// assert!(points.is_leaf() && points.requires_grad());
    /// ```
    #[track_caller]
    pub fn with_requires_grad(self, requires_grad: bool) -> Self
    where
        T: FloatOrComplex,
    {
        Self::from_op(self.untyped.with_requires_grad(requires_grad))
    }

    /// Whether this tensor is a leaf, that is, not the result of a recorded op.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = ones![2, requires_grad = true];
    /// assert!(x.is_leaf() && !x.exp().is_leaf());
    /// ```
    pub fn is_leaf(&self) -> bool {
        self.untyped.is_leaf()
    }

    /// The recorded op that made this tensor.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(ones![2, requires_grad = true].exp().grad_fn().unwrap().to_string().contains("Exp"));
    /// ```
    pub fn grad_fn(&self) -> Option<GradFn> {
        self.untyped.grad_fn()
    }

    /// The gradient that backward passes have accumulated in this tensor. To change it, use
    /// [`set_grad`](Self::set_grad).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = tensor![1.0, 3.0, requires_grad = true];
    /// x.square().sum().backward();
    /// assert_eq!(x.grad(), Some(tensor![2.0, 6.0]));
    /// ```
    #[track_caller]
    pub fn grad(&self) -> Option<Self> {
        self.untyped.grad().map(Self::trusted)
    }

    /// Replaces the gradient, like assigning to `.grad` in PyTorch. The tensor must require a gradient, or be a leaf
    /// that was frozen.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let w = ones![2, requires_grad = true];
    /// (&w * 1024.0).sum().backward();
    /// w.set_grad(w.grad().unwrap() / 1024.0);
    /// assert_eq!(w.grad(), Some(ones![2]));
    /// ```
    #[track_caller]
    pub fn set_grad(&self, gradient: Self)
    where
        T: FloatOrComplex,
    {
        self.untyped.set_grad(gradient.untyped).or_panic();
    }

    /// Sets the gradient to `None`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = ones![2, requires_grad = true];
    /// x.sum().backward();
    /// x.zero_grad();
    /// assert!(x.grad().is_none());
    /// ```
    pub fn zero_grad(&self) {
        self.untyped.zero_grad();
    }

    /// Makes backward passes store the gradient of this tensor, even though it is not a leaf.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let hidden = ones![2, requires_grad = true].exp();
    /// hidden.retain_grad();
    /// hidden.sum().backward();
    /// assert_eq!(hidden.grad(), Some(ones![2]));
    /// ```
    #[track_caller]
    pub fn retain_grad(&self) {
        self.untyped.retain_grad().or_panic();
    }

    /// Returns a tensor with the same values, detached from the graph.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(!ones![2, requires_grad = true].detach().requires_grad());
    /// ```
    #[track_caller]
    pub fn detach(&self) -> Self {
        Self::trusted(self.untyped.detach())
    }

    /// Returns an independent copy: PyTorch's `copy.deepcopy`. If this tensor requires a gradient, the copy is a new
    /// leaf with no gradient yet. A `clone`, in contrast, passes its gradient back to the original.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let w = ones![2, requires_grad = true];
    /// let copy = w.deep_clone();
    /// copy.sum().backward();
    /// assert_eq!((copy.grad(), w.grad()), (Some(ones![2]), None));
    /// ```
    #[doc(alias = "deepcopy")]
    pub fn deep_clone(&self) -> Self {
        Self::trusted(self.untyped.deep_clone())
    }

    /// Borrows the tensor for writes that autograd does not record, like PyTorch's `.data`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let mut w = ones![2, requires_grad = true];
    /// w.data_mut().sub_(0.25);
    /// assert_eq!(w, tensor![0.75, 0.75]);
    /// ```
    pub fn data_mut(&mut self) -> DataMut<'_, Self> {
        DataMut::new(self)
    }

    /// Backpropagates from this one-element tensor: adds its gradient to every leaf that it depends on, and frees the
    /// values that the graph saved.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = ones![2, requires_grad = true];
    /// (3.0 * &x).mean().backward();
    /// assert_eq!(x.grad(), Some(tensor![1.5, 1.5]));
    /// ```
    #[track_caller]
    pub fn backward(&self)
    where
        S: Backward,
        T: Float,
    {
        self.untyped.backward().or_panic();
    }

    /// Like [`backward`](Self::backward), for a tensor of any shape. `gradient` is the gradient with respect to it.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = ones![2, requires_grad = true];
    /// (3.0 * &x).backward_with(&tensor![1.0, 2.0]);
    /// assert_eq!(x.grad(), Some(tensor![3.0, 6.0]));
    /// ```
    #[track_caller]
    pub fn backward_with<R: Shape, U: Element>(&self, gradient: &Tensor<R, U>)
    where
        S: SameShape<R>,
        T: FloatOrComplex + Accepts<U>,
    {
        check_operands!(check_names("backward", S: self.size(), R: gradient.size()));
        self.untyped.backward_with(&gradient.untyped).or_panic();
    }

    /// Like [`backward`](Self::backward), with all of PyTorch's arguments.
    ///
    /// ```
    /// # use tenshape::{autograd::GradOptions, prelude::*};
    /// let x = tensor![3.0, requires_grad = true];
    /// let y = x.square();
    /// y.backward_using(None, GradOptions::new().retain_graph(true));
    /// y.backward();
    /// assert_eq!(x.grad(), Some(tensor![12.0]));
    /// ```
    #[track_caller]
    pub fn backward_using(&self, gradient: Option<&Self>, options: GradOptions)
    where
        T: FloatOrComplex,
    {
        self.untyped.backward_using(gradient.map(Self::as_dyn), options).or_panic();
    }
}

impl<S, T> Single for Tensor<S, T> {
    fn untyped_mut(&mut self, _: Seal) -> &mut DynTensor {
        &mut self.untyped
    }
}

impl<S, T> Group for Tensor<S, T> {}

impl<S: Shape, T: Element> Tensors for Tensor<S, T> {
    type Owned = Self;

    fn list_into<'a>(&'a self, list: &mut Vec<&'a DynTensor>) {
        list.push(&self.untyped);
    }

    fn replaced(&self, next: &mut dyn FnMut() -> DynTensor, _: Seal) -> Self {
        Self::trusted(next())
    }
}
