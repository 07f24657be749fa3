use tenshape::prelude::*;

fn main() {
    let _ = zeros![32, 10].cross_entropy(&zeros![10, dtype = i64]).item();
}
