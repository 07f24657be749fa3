//! The macros that make tensors.

/// Makes a tensor from the listed elements. The macro's own brackets are the outermost list, as with `vec!`.
///
/// Literals give an `i64` tensor, or an `f32` one if any of them is a float. If an element has a type of its own, the
/// tensor gets that dtype. The options are those of [`zeros!`](crate::zeros).
///
/// ```
/// # use tenshape::prelude::*;
/// let x: Tensor<shape![2, 2], i64> = tensor![[1, 2], [3, 4]];
/// assert_eq!(x.to_vec(), [1, 2, 3, 4]);
/// assert_eq!(tensor![5.5, 3, dtype = f64].to_vec(), [5.5, 3.0]);
/// ```
#[macro_export]
macro_rules! tensor {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate tensor $($input)* } };
}

/// A tensor of zeros. The sizes are written as in [`size!`](crate::size).
///
/// | Option | Default |
/// |---|---|
/// | `dtype = f64` | `f32` |
/// | `device = Device::Cuda(0)` | `Device::Cpu` |
/// | `requires_grad = true` | `false` |
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(zeros![1, 2, dtype = i64], tensor![[0, 0]]);
/// ```
#[macro_export]
macro_rules! zeros {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate zeros $($input)* } };
}

/// A tensor of ones. It takes the sizes and options of [`zeros!`](crate::zeros).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(ones![2], tensor![1.0, 1.0]);
/// ```
#[macro_export]
macro_rules! ones {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate ones $($input)* } };
}

/// A tensor to be overwritten, whose values are unspecified. It takes the sizes and options of
/// [`zeros!`](crate::zeros).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(empty![2, 3].size(), [2, 3]);
/// ```
#[macro_export]
macro_rules! empty {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate empty $($input)* } };
}

/// `full!([sizes], value)`: a tensor filled with `value`, which sets the dtype as in [`tensor!`](crate::tensor).
///
/// It takes the options of [`zeros!`](crate::zeros). A shape can be passed in place of the list of sizes.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(full!([2], 7), tensor![7, 7]);
/// ```
#[macro_export]
macro_rules! full {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate full $($input)* } };
}

/// `eye!(n)` and `eye!(n, m)`: a matrix with ones on its diagonal. It takes the options of [`zeros!`](crate::zeros).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(eye!(2), tensor![[1.0, 0.0], [0.0, 1.0]]);
/// ```
#[macro_export]
macro_rules! eye {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate eye $($input)* } };
}

/// `arange!(end)`, `arange!(start, end)` and `arange!(start, end, step)`: evenly spaced values, excluding `end`.
///
/// The length is in the type if the arguments are literals or constants, or if the range runs from 0 to a size. The
/// dtype is `i64`, or `f32` if an argument is a float. It takes the options of [`zeros!`](crate::zeros).
///
/// ```
/// # use tenshape::prelude::*;
/// dims!(Seq);
/// assert_eq!(arange!(1, 7, 2), tensor![1, 3, 5]);
/// assert_eq!(arange!(Seq(3)).shape(), (Seq(3),));
/// ```
#[macro_export]
macro_rules! arange {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate arange $($input)* } };
}

/// `linspace!(start, end, steps)`: evenly spaced values, both ends included. It takes the options of
/// [`zeros!`](crate::zeros).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(linspace!(0, 1, 3), tensor![0.0, 0.5, 1.0]);
/// ```
#[macro_export]
macro_rules! linspace {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate linspace $($input)* } };
}

/// `logspace!(start, end, steps)`: 10 to the power of each value of [`linspace!`](crate::linspace). It takes the options of
/// [`zeros!`](crate::zeros), and another `base`.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(logspace!(0, 2, 3), tensor![1.0, 10.0, 100.0]);
/// assert_eq!(logspace!(-1, 1, 3, base = 2), tensor![0.5, 1.0, 2.0]);
/// ```
#[macro_export]
macro_rules! logspace {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate logspace $($input)* } };
}

/// A tensor of random numbers, uniform on `[0, 1)`.
///
/// It takes the sizes and options of [`zeros!`](crate::zeros), and `generator = &mut generator`.
///
/// ```
/// # use tenshape::prelude::*;
/// assert!(rand![100].lt(1.0).all().item());
/// ```
#[macro_export]
macro_rules! rand {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate rand $($input)* } };
}

/// A tensor of standard normal random numbers. It takes the sizes and options of [`rand!`](crate::rand).
///
/// ```
/// # use tenshape::prelude::*;
/// let (mut first, mut second) = (tenshape::Generator::new(7), tenshape::Generator::new(7));
/// assert_eq!(randn![3, generator = &mut first], randn![3, generator = &mut second]);
/// ```
#[macro_export]
macro_rules! randn {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate randn $($input)* } };
}

/// `randint!(high, [sizes])` and `randint!(low, high, [sizes])`: uniform integers below `high`, as `i64` by default.
///
/// A bound is any integer, or a size. It takes the options of [`rand!`](crate::rand).
///
/// ```
/// # use tenshape::prelude::*;
/// assert!(randint!(1, 7, [100]).to_vec().iter().all(|die| (1..7).contains(die)));
/// ```
#[macro_export]
macro_rules! randint {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate randint $($input)* } };
}

/// `randperm!(n)`: the integers below `n` in a random order. It takes the options of [`rand!`](crate::rand).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(randperm!(5).sort::<0>(false).0, arange!(5));
/// ```
#[macro_export]
macro_rules! randperm {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate randperm $($input)* } };
}

/// A tensor of normally distributed random numbers.
///
/// - `normal!(mean, std, [sizes])` takes two numbers, and the options of [`rand!`](crate::rand).
/// - `normal!(mean, std)` takes a tensor for one or both arguments, which broadcast. Its only option is `generator`.
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(normal!(0, 1, [2, 3]).size(), [2, 3]);
/// assert_eq!(normal!(tensor![1.0, 2.0], 0.0), tensor![1.0, 2.0]);
/// ```
#[macro_export]
macro_rules! normal {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate normal $($input)* } };
}

/// Zeros, with the shape of a tensor, and by default its dtype and device.
///
/// It takes the options of [`zeros!`](crate::zeros).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(zeros_like!(tensor![1, 2]), tensor![0, 0]);
/// ```
#[macro_export]
macro_rules! zeros_like {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate zeros_like $($input)* } };
}

/// Ones, with the shape of a tensor, and by default its dtype and device.
///
/// It takes the options of [`ones!`](crate::ones).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(ones_like!(tensor![1, 2], dtype = f32), ones![2]);
/// ```
#[macro_export]
macro_rules! ones_like {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate ones_like $($input)* } };
}

/// Unspecified values, with the shape of a tensor, and by default its dtype and device.
///
/// It takes the options of [`empty!`](crate::empty).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(empty_like!(tensor![1, 2]).size(), [2]);
/// ```
#[macro_export]
macro_rules! empty_like {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate empty_like $($input)* } };
}

/// `full_like!(x, value)`: a tensor filled with `value`, with the shape of `x`, and by default its dtype and device.
///
/// It takes the options of [`full!`](crate::full).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(full_like!(zeros![2], 7), tensor![7.0, 7.0]);
/// ```
#[macro_export]
macro_rules! full_like {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate full_like $($input)* } };
}

/// Uniform draws from `[0, 1)`, with the shape of a tensor, and by default its dtype and device.
///
/// It takes the options of [`rand!`](crate::rand).
///
/// ```
/// # use tenshape::prelude::*;
/// assert!(rand_like!(zeros![100]).lt(1.0).all().item());
/// ```
#[macro_export]
macro_rules! rand_like {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate rand_like $($input)* } };
}

/// Standard normal draws, with the shape of a tensor, and by default its dtype and device.
///
/// It takes the options of [`randn!`](crate::randn).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(randn_like!(tensor![1, 2], dtype = f64).dtype(), DType::F64);
/// ```
#[macro_export]
macro_rules! randn_like {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate randn_like $($input)* } };
}

/// `randint_like!(x, low, high)`: uniform integers, with the shape of a tensor, and by default its dtype and device.
///
/// It takes the options of [`randint!`](crate::randint).
///
/// ```
/// # use tenshape::prelude::*;
/// assert_eq!(randint_like!(zeros![2], 3, 4), tensor![3.0, 3.0]);
/// ```
#[macro_export]
macro_rules! randint_like {
    ($($input:tt)*) => { $crate::__private::expand_macro! { $crate randint_like $($input)* } };
}
