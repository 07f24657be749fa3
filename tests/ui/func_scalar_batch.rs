use tenshape::{func, prelude::*};

fn main() {
    let _ = func::vmap(|x| x.exp(), &ones![]);
}
