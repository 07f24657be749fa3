//! Convolution and pooling over generic sizes.

use tenshape::{nn::*, prelude::*};

use crate::{assert_panics, rustc::Program};

dims!(Batch, Seq);

/// The two tensors have one type, and so `Generic` gives the size that the plain window does.
#[track_caller]
fn assert_same<S: Shape>(generic: Tensor<S>, plain: Tensor<S>) {
    assert_eq!(generic, plain);
}

#[test]
fn generic_windows_agree_with_plain_ones() {
    let (x, y) = (randn![1, 7, 8], randn![1, 9, 12]);
    macro_rules! each {
        ($([$kernel:literal, $stride:literal, $padding:literal, $dilation:literal])*) => {$(
            let (weight, window) = (randn![1, 1, $kernel, $kernel], Window::<$kernel, $stride, $padding, $dilation>);
            assert_same(x.conv2d(&weight, None, Generic(window)), x.conv2d(&weight, None, window));
            let ceil = Window::<$kernel, $stride, $padding, $dilation, true>;
            assert_same(x.max_pool2d(Generic(ceil)), x.max_pool2d(ceil));
            assert_same(y.max_pool2d(Generic(ceil)), y.max_pool2d(ceil));
            let up = TransposedWindow::<$kernel, $stride, $padding, { $stride - 1 }, $dilation>;
            assert_same(x.conv_transpose2d(&weight, None, Generic(up)), x.conv_transpose2d(&weight, None, up));
        )*};
    }
    each!([1, 1, 0, 1] [1, 4, 0, 1] [2, 2, 0, 1] [2, 3, 1, 1] [2, 1, 1, 2] [3, 1, 1, 1] [3, 2, 1, 3] [7, 5, 3, 1]);
}

#[test]
fn output_sizes_are_spelled_as_a_user_would() {
    fn sizes<B: Dim, H: Dim, W: Dim>(x: &Tensor<shape![B, 2, H, W]>) {
        let two = dim![2];
        let _: Tensor<shape![B, 2, H, W]> = Conv2d::<_, _, 9, 1, 4>::new(two, two).forward_generic(x);
        let _: Tensor<shape![B, 2, H - 4, W - 4]> = Conv2d::<_, _, 5>::new(two, two).forward_generic(x);
        let _: Tensor<shape![B, 2, 2 * H, 2 * W]> = ConvTranspose2d::<_, _, 2, 2>::new(two, two).forward_generic(x);
        let _: Tensor<shape![B, 2, 2 * W - 1]> =
            ConvTranspose1d::<_, _, 3, 2, 1>::new(two, two).forward_generic(&slice!(x[.., .., 0]));
        let _: Tensor<shape![B, 2, floor(H / 2), floor(W / 2)]> = MaxPool2d::<2>::new().forward_generic(x);
        let _: Tensor<shape![B, 1, floor((H + 1) / 2), floor((W + 1) / 2)]> =
            AvgPool3d::<2, 2, 0, true>::new().forward_generic(x);
        let _: Tensor<shape![B, 2, H, floor((W - 1) / 2)]> = x.avg_pool2d(Generic((Window::<1, 1>, Window::<3, 2>)));
        let _: Tensor<shape![B, 2, usize, usize]> = x.max_pool2d(Generic(PoolOptions::new([2, 2])));
    }
    sizes(&zeros![1, 2, 7, 10]);
    sizes(&zeros![Batch(1), 2, Seq(7), 5 + 5]);
    sizes(&zeros![1, 2, Seq(5) * dim![2], 5]);
}

#[test]
fn a_kernel_that_does_not_fit_stops_the_build_or_panics() {
    let source = "use tenshape::{nn::*, prelude::*};
        fn pool<L: Dim>(x: &Tensor<shape![3, L]>) { x.max_pool1d(Generic(Window::<2, 2>)); }
        fn layer<L: Dim>(x: &Tensor<shape![3, L]>) { Conv1d::<_, _, 2>::new(dim![3], dim![3]).forward_generic(x); }
        fn wide<L: Dim>(x: &Tensor<shape![3, L]>) { MaxPool1d::<5, 1>::new().forward_generic(x); }
        fn main() { pool(&zeros![3, 1]); layer(&zeros![3, 1]); wide(&zeros![3, 1]); }";
    let errors = Program::new("generic_windows", source).build("tenshape");
    assert_eq!(errors.matches("cannot slide the windows over shape [3, 1]: the kernel does not fit").count(), 2);
    assert!(errors.contains("cannot compute the size 1 - 4: it is negative"), "{errors}");
    assert!((2..=4).all(|line| errors.contains(&format!("main.rs:{line}:"))), "{errors}");
    assert_eq!(errors.matches("error[").count(), 3, "{errors}");

    assert_panics(|| zeros![3, Seq(1)].max_pool1d(Generic(Window::<2, 2>)), &["max_pool1d", "[3, 1]"]);
}
