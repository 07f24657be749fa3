//! Transposed and 3-D convolution. A case's argument has the strides, the paddings and any output paddings.

use crate::layers::Forward;
use tenshape::nn::{ConvOptions, ConvTransposeOptions};

/// The operands are the input, the weight and the bias.
pub fn forward(op: &str, argument: &str) -> Forward {
    macro_rules! call {
        ($op:ident, $options:expr) => {{
            let options = $options.stride(per_dim(argument, 0)).padding(per_dim(argument, 1));
            Box::new(move |x| x[0].$op(&x[1], Some(&x[2]), options))
        }};
    }
    match op {
        "conv3d" => call!(conv3d, ConvOptions::new()),
        "conv_transpose1d" => call!(conv_transpose1d, transposed(argument)),
        "conv_transpose2d" => call!(conv_transpose2d, transposed(argument)),
        "conv_transpose3d" => call!(conv_transpose3d, transposed(argument)),
        _ => panic!("there is no op `{op}`"),
    }
}

fn transposed<const N: usize>(argument: &str) -> ConvTransposeOptions<N> {
    ConvTransposeOptions::new().output_padding(per_dim(argument, 2))
}

/// The numbers of one `part` of the argument, or zeros if it has no such part.
fn per_dim<const N: usize>(argument: &str, part: usize) -> [usize; N] {
    let Some(text) = argument.split(':').nth(part) else { return [0; N] };
    Vec::from_iter(text.split('x').map(|number| number.parse().unwrap())).try_into().expect("a number for each dim")
}
