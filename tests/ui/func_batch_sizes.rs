use tenshape::{func, prelude::*};

fn main() {
    let _ = func::vmap(|(x, y)| x + y, (&ones![4, 3], &ones![5, 3]));
}
