use tenshape::prelude::*;

fn main() {
    let _ = zeros![32, 10].cross_entropy(&zeros![32, dtype = u8]).item();
}
