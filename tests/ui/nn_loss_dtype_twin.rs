use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![32, 10].cross_entropy(&zeros![32, dtype = i64]).item();
}
