//! Attention on tensor cores, after FlashAttention-2 (Dao, 2023), in `f16` and `bf16` from sm_80 on.
//!
//! A block keeps some rows of one side and streams the other side past them, so no kernel stores a score. The backward
//! pass is two kernels, one for the queries and one for the keys and values. That computes the scores twice, but each
//! result has one writer and a fixed order of sums.

mod decode;
mod rows;
mod tiling;

use super::{
    launch::{Launch, Source, source},
    output,
};
use crate::{
    device::{Array, Attention, AttentionOperands, AttentionSizes, Offer, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
    layout::Layout,
};
use rows::{Destination, padded};
use tiling::{Pass, TILE, Tiling};

/// The output, and for each query the maximum of its scores and one over the sum of its weights.
pub(crate) fn forward(gpu: &Gpu, attention: &Attention, operands: &AttentionOperands) -> Offer<[Array; 2]> {
    // When decoding, the heads that share a key head become its queries, so that they read its cache only once.
    let AttentionSizes { key_heads, queries, .. } = operands.sizes();
    let fold = |x: &Array| match (queries, attention.causal_diagonal) {
        (1, None) => x.view(|layout| heads_as_rows(layout, key_heads)),
        _ => x.view(Layout::clone),
    };
    let [key, value] = [&operands.key, &operands.value].map(|x| x.view(Layout::clone));
    let folded = AttentionOperands { query: fold(&operands.query), key, value, mask: operands.mask.as_ref().map(fold) };

    let Some(tiling) = Tiling::choose(gpu, Pass::Forward, attention, &folded) else {
        return decode::forward(gpu, attention, operands);
    };
    let problem = Problem::new(gpu, attention, &folded)?;
    let AttentionSizes { batch, heads, queries, .. } = problem.sizes;
    let (rows, width, share_count) = (batch * heads * queries, problem.value.sizes()[3], tiling.grid[1]);
    let softmax = output(gpu, &[rows, 2], DType::F32)?;
    let shares = tiling.keys_per_share.map(|_| output(gpu, &[rows, share_count, 2 + width], DType::F32)).transpose()?;
    // SAFETY: the results are new. The first kernel writes all of them, or else all the shares, which the second joins.
    unsafe {
        let result = operands.uninit_output()?;
        let out = Destination::new(gpu, fold(&result))?;
        let mut launch = problem.launch(tiling);
        launch.constant("IS_SPLIT", shares.is_some()).count("keys_per_share", tiling.keys_per_share.unwrap_or(0));
        launch.output_as("shares", shares.as_ref(), DType::F32).output("softmax", &softmax);
        launch.rows_output("out", out.rows()).run_grid(tiling.grid)?;
        if let Some(shares) = &shares {
            let merge = source!("attention/strided.cuh" =>
                "attention/instructions.cuh", "attention/softmax.cuh", "attention/merge.cu");
            let mut launch = problem.declare(merge);
            launch.block(width).input("shares", shares).count("share_count", share_count).output("softmax", &softmax);
            launch.rows_output("out", out.rows()).run_grid([rows, 1, 1])?;
        }
        out.finish(gpu)?;
        Ok(Some([result, softmax]))
    }
}

/// Views `[batch, heads, 1, columns]` as `[batch, key_heads, heads / key_heads, columns]`.
fn heads_as_rows(layout: &Layout, key_heads: usize) -> Layout {
    let mut sizes = *layout.sizes();
    (sizes[1], sizes[2]) = (key_heads, sizes[1] / key_heads);
    layout.reshape(sizes).expect("an axis splits whatever its stride")
}

/// The gradients of the query, the key and the value, given what [`forward`] returned and the gradient `g` of `out`.
pub(crate) fn gradients(
    gpu: &Gpu,
    attention: &Attention,
    operands: &AttentionOperands,
    g: &Array,
    out: &Array,
    softmax: &Array,
) -> Offer<[Array; 3]> {
    let choose = |pass| Tiling::choose(gpu, pass, attention, operands);
    let (Some(for_queries), Some(for_keys)) = (choose(Pass::QueryGradient), choose(Pass::KeyGradients)) else {
        return Ok(None);
    };
    let problem = Problem::new(gpu, attention, operands)?;
    let AttentionSizes { batch, heads, queries, .. } = problem.sizes;
    let (g, out) = (padded(gpu, g)?, padded(gpu, out)?);
    let statistics = output(gpu, &[batch * heads, queries.div_ceil(TILE), 3, TILE], DType::F32)?;
    // SAFETY: the results are new and do not overlap. The first kernel writes all of `dq` and `statistics`, and the
    // others all of `dk` and `dv`.
    unsafe {
        let [dq, dk, dv] = operands.uninit_gradients()?.map(|gradient| Destination::new(gpu, gradient));
        let [dq, dk, dv] = [dq?, dk?, dv?];
        let mut launch = problem.launch(for_queries);
        launch.rows_input("g", &g).rows_input("out", &out).input("softmax", softmax);
        launch.output("statistics", &statistics).rows_output("dq", dq.rows());
        launch.run_grid(for_queries.grid)?;

        let fit_together = tiling::key_gradients_fit_together(attention, operands);
        let launches: &[_] = if fit_together { &[(true, true)] } else { &[(true, false), (false, true)] };
        for &(writes_dk, writes_dv) in launches {
            let mut launch = problem.launch(for_keys);
            launch.constant("WRITES_DK", writes_dk).constant("WRITES_DV", writes_dv);
            launch.rows_input("g", &g).input("statistics", &statistics);
            launch.rows_output("dk", dk.rows()).rows_output("dv", dv.rows());
            launch.run_grid(for_keys.grid)?;
        }
        Ok(Some([dq.finish(gpu)?, dk.finish(gpu)?, dv.finish(gpu)?]))
    }
}

/// What all the kernels are given, with the operands as they can read them.
struct Problem<'a> {
    gpu: &'a Gpu,
    attention: &'a Attention,
    sizes: AttentionSizes,
    query: Array,
    key: Array,
    value: Array,
    mask: Option<&'a Array>,
}

impl<'a> Problem<'a> {
    fn new(gpu: &'a Gpu, attention: &'a Attention, operands: &'a AttentionOperands) -> Result<Self> {
        let [query, key, value] = [&operands.query, &operands.key, &operands.value].map(|x| padded(gpu, x));
        let (sizes, mask) = (operands.sizes(), operands.mask.as_ref());
        Ok(Self { gpu, attention, sizes, query: query?, key: key?, value: value?, mask })
    }

    fn launch(&self, tiling: Tiling) -> Launch<'a> {
        let mut launch = self.declare(source_of(tiling));
        launch.block(tiling.threads()).min_blocks_per_sm(tiling.min_blocks).shared_memory(tiling.shared_bytes);
        launch
            .constant("KEEPS_IN_REGISTERS", tiling.keeps_in_registers)
            .constant("HAS_FEW_KEYS", self.sizes.keys <= TILE);
        launch
    }

    fn declare(&self, source: &'static Source) -> Launch<'a> {
        let (Attention { scale, causal_diagonal, dropout }, sizes) = (*self.attention, self.sizes);
        let mut launch = Launch::new(self.gpu, source);
        launch.element("T", self.query.dtype());
        launch.constant("DEPTH", self.query.sizes()[3]).constant("WIDTH", self.value.sizes()[3]);
        launch.rows_input("q", &self.query).rows_input("k", &self.key);
        launch.rows_input("v", &self.value).float("scale", scale);
        launch.count("batch", sizes.batch).count("heads", sizes.heads).count("key_heads", sizes.key_heads);
        launch.count("group", sizes.group()).count("queries", sizes.queries).count("keys", sizes.keys);
        let (hides_all, hides_none) = (-(sizes.queries as isize), sizes.keys as isize);
        launch.integer("diagonal", causal_diagonal.unwrap_or(hides_none).clamp(hides_all, hides_none) as i64);

        let mask_dtype = self.mask.map_or(DType::Bool, Array::dtype);
        launch.constant("HAS_MASK", self.mask.is_some()).element("Mask", mask_dtype);
        launch.constant("IS_MASK_ALIGNED", self.mask.is_some_and(rows::are_aligned));
        let mask = self.mask.map_or([0; 5], |mask| strided(mask.start().addr() as u64, mask));
        launch.field("mask", "Strided<const Mask>", &mask);

        let [seed, counter] = dropout.map_or([0; 2], |dropout| [dropout.seed, dropout.counter]);
        launch.constant("HAS_DROPOUT", dropout.is_some());
        launch.field("seed", "u64", &[seed]).field("counter", "u64", &[counter]);
        launch.integer("threshold", dropout.map_or(0, |dropout| dropout.threshold().into()));
        launch.float("dropout_scale", dropout.map_or(1.0, |dropout| dropout.scale()));
        launch
    }
}

fn source_of(tiling: Tiling) -> &'static Source {
    macro_rules! with_products {
        ($products:literal, $kernel:literal) => {
            source!("philox.cuh", "attention/strided.cuh" =>
                "attention/instructions.cuh", "attention/tiles.cuh", $products, "attention/non_finite.cuh",
                "attention/softmax.cuh", "attention/scores.cuh", "attention/pipeline.cuh", $kernel)
        };
    }
    match (tiling.pass, tiling.has_wgmma) {
        (Pass::Forward, false) => with_products!("attention/mma.cuh", "attention/forward.cu"),
        (Pass::Forward, true) => with_products!("attention/wgmma.cuh", "attention/forward.cu"),
        (Pass::QueryGradient, false) => with_products!("attention/mma.cuh", "attention/query_gradient.cu"),
        (Pass::QueryGradient, true) => with_products!("attention/wgmma.cuh", "attention/query_gradient.cu"),
        (Pass::KeyGradients, false) => with_products!("attention/mma.cuh", "attention/key_gradients.cu"),
        (Pass::KeyGradients, true) => with_products!("attention/wgmma.cuh", "attention/key_gradients.cu"),
    }
}

impl Launch<'_> {
    fn rows_input(&mut self, name: &'static str, array: &Array) -> &mut Self {
        self.field(name, "Strided<const T>", &strided(array.start().addr() as u64, array))
    }

    fn rows_output(&mut self, name: &'static str, array: &Array) -> &mut Self {
        self.field(name, "Strided<T>", &strided(array.address_to_write(array.layout()), array))
    }
}

/// The words of a kernel's `Strided`.
fn strided(address: u64, array: &Array) -> [u64; 5] {
    let stride = |axis: usize| array.layout().strides()[axis] as u64;
    [address, stride(0), stride(1), stride(2), stride(3)]
}
