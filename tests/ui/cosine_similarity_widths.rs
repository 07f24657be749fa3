use tenshape::prelude::*;

fn main() {
    let (queries, key) = (randn![8, 64], randn![32]);
    println!("{}", queries.cosine_similarity::<1>(&key));
}
