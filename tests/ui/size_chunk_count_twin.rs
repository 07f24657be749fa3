use tenshape::prelude::*;

fn gate<W: Dim>(x: &Tensor<shape![W]>) -> Tensor<shape![W / 2]> {
    let [value, gate, ..] = chunk!(x, 2);
    value * gate.sigmoid()
}

pub fn main() {
    let _ = gate(&ones![6]);
}
