use tenshape::{func, prelude::*};

fn main() {
    let _ = func::grad(|x| x.square(), &ones![3]);
}
