use tenshape::prelude::*;

pub fn main() {
    let _ = randint!(2, [2]);
}
