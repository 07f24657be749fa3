use tenshape::{func, prelude::*};

pub fn main() {
    let _ = func::vmap(|x| x.exp(), &ones![4]);
}
