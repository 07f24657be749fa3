use tenshape::prelude::*;

fn main() {
    let _ = randint!(2.5, [2]);
}
