use tenshape::{func, prelude::*};

pub fn main() {
    let _ = func::vmap(|(x, y)| x + y, (&ones![4, 3], &ones![4, 3]));
}
