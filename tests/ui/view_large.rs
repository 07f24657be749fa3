use tenshape::prelude::*;

fn main() {
    let logits = expand!(zeros![1], 64, 8192, 128256);
    let _ = || view!(logits, -1, 128255);
}
