// Attention for one query of each head, without tensor cores. A head's keys are dealt out to its shares, 32 at a time,
// and a warp has one share. For the scores each lane takes a key, and for the values some columns.

constexpr int COLUMNS_PER_LANE = (WIDTH + WARP - 1) / WARP;

DEVICE C dot(const T* query, const T* key, int depth) {
    C sum = 0;
#pragma unroll 4
    for (int i = 0; i < depth; i += VEC_SIZE) {
        auto x = load<VEC_SIZE>(query + i), y = load<VEC_SIZE>(key + i);
        UNROLLED(k, VEC_SIZE) sum = fma((C)widen(x[k]), (C)widen(y[k]), sum);
    }
    return sum;
}

KERNEL {
    const ThreadGroup warp{5, 0};
    const int lane = warp.thread_rank();
    const i64 share = (i64)blockIdx.x * warp.groups_per_block() + warp.group_rank();
    if (share >= p.count) return;
    const i64 flat_head = share / p.share_count, batch = flat_head / p.heads, head = flat_head % p.heads;
    const T* query = p.q.rows(batch, head).first;
    const T *keys = p.k.rows(batch, head / p.group).first, *values = p.v.rows(batch, head / p.group).first;

    C maximum = lowest<C>(), sum = 0, out[COLUMNS_PER_LANE] = {};
    for (i64 first = share % p.share_count * WARP; first < p.keys; first += p.share_count * WARP) {
        const int count = min(p.keys - first, (i64)WARP);
        const C score = lane < count ? dot(query, keys + (first + lane) * p.k.row_stride, p.depth) * (C)p.scale
                                     : lowest<C>();
        const C raised = Max::combine(maximum, warp.reduce<Max>(score));
        const C decay = weight_of(maximum, raised), weight = weight_of(score, raised);
        maximum = raised, sum = fma(sum, decay, weight);
        UNROLLED(j, COLUMNS_PER_LANE) out[j] *= decay;
#pragma unroll 8
        for (int key = 0; key < count; key++) {
            const C factor = __shfl_sync(FULL_MASK, weight, key);
            const T* value = values + (first + key) * p.v.row_stride + lane;
            UNROLLED(j, COLUMNS_PER_LANE) {
                if (j * WARP + lane < WIDTH) out[j] = fma(factor, (C)widen(value[j * WARP]), out[j]);
            }
        }
    }

    Share<C, WIDTH>& result = ((Share<C, WIDTH>*)p.shares)[share];
    sum = warp.reduce<Sum>(sum);
    if (lane == 0) result.maximum = maximum, result.sum = sum;
    UNROLLED(j, COLUMNS_PER_LANE) {
        if (j * WARP + lane < WIDTH) result.out[j * WARP + lane] = out[j];
    }
}
