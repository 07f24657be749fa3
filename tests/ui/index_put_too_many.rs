use tenshape::prelude::*;

fn main() {
    let rows = tensor![0, 1];
    let _ = zeros![5].index_put((&rows, &rows), 1.0, true);
}
