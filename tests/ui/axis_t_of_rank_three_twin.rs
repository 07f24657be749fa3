use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![3, 4].t().sum();
}
