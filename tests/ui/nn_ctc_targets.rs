use tenshape::prelude::*;

fn main() {
    let (log_probs, targets) = (zeros![2, 5, 4].log_softmax::<2>(), tensor![[1, 2], [3, 1]]);
    let _ = log_probs.ctc_loss(&targets, &[5, 5], &[2, 2]);
}
