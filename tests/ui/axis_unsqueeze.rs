use tenshape::prelude::*;

fn main() {
    let _ = zeros![2, 3].unsqueeze::<3>().sum();
}
