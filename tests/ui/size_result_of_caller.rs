use tenshape::prelude::*;

fn half<W: Dim>(width: W) -> dim![W / 2] {
    dim![width / 2]
}

fn main() {
    let _: dim![3] = half(dim![7]);
}
