use tenshape::prelude::*;

fn gate<W: Dim>(x: &Tensor<shape![W]>) -> Tensor<shape![W / 2]> {
    let [value, gate, ..] = chunk!(x, 3);
    value * gate.sigmoid()
}

fn main() {
    let _ = gate(&ones![6]);
}
