use tenshape::{func, prelude::*};

pub fn main() {
    let _ = func::grad(|x| x.square().sum(), &ones![3]);
}
