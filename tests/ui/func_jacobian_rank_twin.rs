use tenshape::{func, prelude::*};

pub fn main() {
    let _ = func::jacobian(|x| x.exp(), &ones![2, 2, 2, 2]);
}
