use tenshape::prelude::*;

dims!(Batch, Seq);

fn main() {
    let queries_of_every_head_in_the_layer = ones![Batch(2), 12, Seq(5), 64];
    let keys_of_every_head_in_the_layer = ones![Batch(2), 12, Seq(5), 32];
    let _ = einsum!(
        "batch head query width, batch head key width -> batch head query key",
        queries_of_every_head_in_the_layer,
        keys_of_every_head_in_the_layer,
    );
}
