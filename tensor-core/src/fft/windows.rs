//! Window functions.

use crate::{Device, Dim, DynTensor, Float, Tensor};

/// Declares a periodic window, and its form with all the options, which default to these values.
macro_rules! windows {
    ($($(#[$doc:meta])* $name:ident, $(#[$using_doc:meta])* $using:ident($($option:ident = $default:expr),*);)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name<N: Dim, T: Float>(window_length: N) -> Tensor<(N,), T> {
            $using(window_length, true, $($default),*)
        }

        $(#[$using_doc])*
        #[track_caller]
        pub fn $using<N: Dim, T: Float>(window_length: N, periodic: bool, $($option: f64),*) -> Tensor<(N,), T> {
            Tensor::from_op(DynTensor::$name(window_length.size(), periodic, $($option,)* T::DTYPE, Device::Cpu))
        }
    )*};
}

windows! {
    /// The periodic Hann window, a raised cosine. Like the other windows, it is made on the CPU, in the dtype that its use
    /// asks for.
    ///
    /// ```
    /// # use tenshape::{fft, prelude::*};
    /// let window: Tensor<shape![4]> = fft::hann_window(dim![4]);
    /// assert_eq!(window, tensor![0.0, 0.5, 1.0, 0.5]);
    /// ```
    hann_window,
    /// [`hann_window`], periodic or symmetric. A periodic window is a symmetric one of one more sample, without its last.
    /// It suits [`stft`](super::stft), and a symmetric one suits the design of filters.
    ///
    /// ```
    /// # use tenshape::{fft, prelude::*};
    /// assert_eq!(fft::hann_window_using::<_, f32>(dim![5], false), tensor![0.0, 0.5, 1.0, 0.5, 0.0]);
    /// ```
    hann_window_using();

    /// The periodic Hamming window, `0.54 - 0.46 * cos`.
    ///
    /// ```
    /// # use tenshape::{fft, prelude::*};
    /// assert_eq!(fft::hamming_window::<_, f32>(dim![4]), tensor![0.08, 0.54, 1.0, 0.54]);
    /// ```
    hamming_window,
    /// The window `alpha - beta * cos`, [periodic or symmetric](hann_window_using).
    hamming_window_using(alpha = 0.54, beta = 0.46);

    /// The periodic Blackman window.
    ///
    /// ```
    /// # use tenshape::{fft, prelude::*};
    /// assert_eq!(fft::blackman_window::<_, f32>(dim![4]), tensor![0.0, 0.34, 1.0, 0.34]);
    /// ```
    blackman_window,
    /// [`blackman_window`], [periodic or symmetric](hann_window_using).
    blackman_window_using();

    /// The periodic Bartlett window, a triangle.
    ///
    /// ```
    /// # use tenshape::{fft, prelude::*};
    /// assert_eq!(fft::bartlett_window::<_, f32>(dim![4]), tensor![0.0, 0.5, 1.0, 0.5]);
    /// ```
    bartlett_window,
    /// [`bartlett_window`], [periodic or symmetric](hann_window_using).
    bartlett_window_using();

    /// The periodic Kaiser window, with a `beta` of 12.
    ///
    /// ```
    /// # use tenshape::{fft, prelude::*};
    /// let window: Tensor<shape![4]> = fft::kaiser_window(dim![4]);
    /// approx::assert_abs_diff_eq!(window, tensor![0.0, 0.216, 1.0, 0.216], epsilon = 1e-3);
    /// ```
    kaiser_window,
    /// The Kaiser window, [periodic or symmetric](hann_window_using). A larger `beta`, up to 700, makes it narrower.
    kaiser_window_using(beta = 12.0);
}
