use tenshape::prelude::*;

fn main() {
    let _ = zeros![2, 3]
        .matmul(&ones![3, 4])
        .tanh()
        .matmul(&ones![4, 5])
        .relu()
        .matmul(&ones![5, 6])
        .sigmoid()
        .matmul(&ones![6, 7])
        .log_softmax::<2>();
}
