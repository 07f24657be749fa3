//! Checks on fixed sizes that run at `cargo build`, so that generic code needs no bound for them.

use crate::shape::{Kind, Message};

/// Stops the build if one of `dims` of a `signal` has the fixed size 0.
#[track_caller]
pub(super) const fn assert_has_points(signal: &[Kind], mut dims: &[isize]) {
    while let [dim, rest @ ..] = dims {
        if matches!(signal[dim.rem_euclid(signal.len() as isize) as usize], Kind::Fixed(0)) {
            Message::cannot("transform a signal of shape ").shape(signal).fail("it has no points")
        }
        dims = rest;
    }
}

/// Stops the build if a window is longer than a frame.
#[track_caller]
pub(super) const fn assert_window_fits(window: Kind, n_fft: Kind) {
    if let (Kind::Fixed(window), Kind::Fixed(n_fft)) = (window, n_fft)
        && window > n_fft
    {
        let mut message = Message::cannot("fit a window of ");
        message.number(window).text(" in frames of ").number(n_fft).fail("it is longer than `n_fft`")
    }
}

/// Stops the build if a complex signal is to have a one-sided spectrum.
#[track_caller]
pub(super) const fn assert_has_sides(is_complex: bool, onesided: Option<bool>) {
    if is_complex && matches!(onesided, Some(true)) {
        Message::cannot("take one-sided spectra of a complex signal").fail("add `.twosided()` to the options")
    }
}

/// Stops the build if spectra have other `bins` than `expected`, or if windows are further apart than they are long.
#[track_caller]
pub(super) const fn assert_invertible(bins: Kind, expected: Kind, window: Kind, hop: Kind) {
    if let (Kind::Fixed(bins), Kind::Fixed(expected)) = (bins, expected)
        && bins != expected
    {
        let mut message = Message::cannot("invert spectra of ");
        message.number(bins).text(" bins as ones of ").number(expected).fail("`n_fft` does not match them")
    }
    if let (Kind::Fixed(window), Kind::Fixed(hop)) = (window, hop)
        && hop > window
    {
        let mut message = Message::cannot("join windows of ");
        message.number(window).text(" that are ").number(hop).text(" apart").fail("they leave gaps")
    }
}
