//! A typed tensor's part in autograd.

use tenshape_macros::brief_bounds;

use super::{
    Tensor,
    claim::{OrPanic, check_operands},
    operand::Accepts,
};
use crate::{
    DynTensor, Element, Float,
    autograd::{
        DataMut, GradFn, GradOptions, Tensors,
        tensors::sealed::{Group, Single},
    },
    seal::Seal,
    shape::{Backward, SameShape, Shape},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Whether ops on this tensor are recorded.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(ones![2, requires_grad = true].exp().requires_grad());
    /// ```
    pub fn requires_grad(&self) -> bool {
        self.untyped.requires_grad()
    }

    /// Tracks a leaf or freezes it. A frozen leaf keeps its gradient, and gets no more.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(ones![2].requires_grad_(true).requires_grad());
    /// ```
    #[track_caller]
    pub fn requires_grad_(&mut self, requires_grad: bool) -> &mut Self
    where
        T: Float,
    {
        self.untyped.requires_grad_(requires_grad).or_panic();
        self
    }

    /// As [`requires_grad_`](Self::requires_grad_), by value, for a tensor that has no variable yet.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let points = linspace!(0, 1, 5).unsqueeze::<1>().with_requires_grad(true);
    /// assert!(points.is_leaf() && points.requires_grad());
    /// ```
    #[track_caller]
    pub fn with_requires_grad(self, requires_grad: bool) -> Self
    where
        T: Float,
    {
        Self::from_op(self.untyped.with_requires_grad(requires_grad))
    }

    /// Whether no recorded op made this tensor.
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

    /// The sum of the gradients that backward passes have left here. To change it, use [`set_grad`](Self::set_grad).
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

    /// Replaces the gradient, as assigning to `.grad` does in PyTorch. The tensor must be tracked or frozen.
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
        T: Float,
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

    /// Has backward passes leave a gradient here, although this is not a leaf.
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

    /// The same values, outside any graph.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(!ones![2, requires_grad = true].detach().requires_grad());
    /// ```
    #[track_caller]
    pub fn detach(&self) -> Self {
        Self::trusted(self.untyped.detach())
    }

    /// The same values, with no tie to this tensor: PyTorch's `copy.deepcopy`. If this is tracked, the result is a new
    /// leaf with no gradient, whereas a `clone` passes its gradient on to the original.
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

    /// Lends the tensor for writes that are not recorded, as PyTorch's `.data` does.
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

    /// Adds the gradient of this one-element tensor to every leaf that it depends on, and frees the saved values.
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

    /// As [`backward`](Self::backward), for a tensor of any shape whose own gradient is `gradient`.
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
        T: Float + Accepts<U>,
    {
        check_operands!(check_names("backward", S: self.size(), R: gradient.size()));
        self.untyped.backward_with(&gradient.untyped).or_panic();
    }

    /// As [`backward`](Self::backward), with all of PyTorch's arguments.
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
        T: Float,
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
