//! What a generated token asks of a GPU. The counts are those of the whole process, so this runs alone.

use super::from_gguf;
use networks::llama::Session;
use tenshape::{Result, nn::Sampling, prelude::*};

const PROMPT: [i64; 5] = [7, 31, 2, 19, 11];
/// Enough for the caches to grow once.
const TOKENS: usize = 64;

#[test]
#[ignore = "needs a GPU"]
fn a_token_is_one_launch_of_one_graph() -> Result<()> {
    for (name, kind) in [("qwen3", "bf16"), ("llama3", "q8_0")] {
        let (model, on_cpu) = (from_gguf(name, kind, Device::Cuda(0))?, from_gguf(name, kind, Device::Cpu)?);
        let (mut session, mut tokens, mut costs) = (Session::new(&model), Vec::new(), Vec::new());
        let generated = session.generate(&PROMPT, Sampling::greedy())?.take(TOKENS);
        let mut before = cuda::activity(0)?;
        for token in generated {
            let after = cuda::activity(0)?;
            costs.push([after.launches - before.launches, after.synchronizations - before.synchronizations]);
            tokens.push(token?);
            before = after;
        }

        // The first token comes from the prompt's logits. For one other, each cache first makes and fills two buffers.
        let mut expected = vec![[1, 1]; TOKENS];
        expected[0] = [0, 0];
        expected[TOKENS - PROMPT.len() + 1][0] += 4 * model.caches().len() as u64;
        assert_eq!((costs, session.graph().captures()), (expected, 1), "{name}");
        let mut session = Session::new(&on_cpu);
        assert_eq!(tokens, session.generate(&PROMPT, Sampling::greedy())?.take(TOKENS).collect::<Result<Vec<_>>>()?);
    }
    Ok(())
}
