use tenshape::prelude::*;

pub fn main() {
    let (queries, key) = (randn![8, 64], randn![64]);
    println!("{}", queries.cosine_similarity::<1>(&key));
}
