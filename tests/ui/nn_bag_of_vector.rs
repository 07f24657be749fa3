use tenshape::prelude::*;

fn main() {
    let table = tenshape::nn::EmbeddingBag::<dim![5], dim![4]>::default();
    let _ = table.forward(&tensor![0, 1], None).relu();
}
