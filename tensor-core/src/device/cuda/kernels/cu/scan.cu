// Prefix sums along rows of `length`. A row is split into `chunks` of `span` elements, with a thread group for each.
//
// If ONLY_TOTALS, `out` gets the sum of each chunk. Otherwise `carries` holds the prefix sums of those chunk sums.

// Returns the sum of `value` over the earlier threads of the group, and sets `total` to its sum over the whole group.
DEVICE Total exclusive_sum(const ThreadGroup& threads, Total value, Total& total) {
    const int in_warp = threads.size() < WARP ? threads.size() : WARP;
    const int thread = threadIdx.x, lane = thread & (in_warp - 1);
    for (int distance = 1; distance < in_warp; distance *= 2) {
        const Total earlier = __shfl_up_sync(FULL_MASK, value, distance);
        if (lane >= distance) value = op_add(earlier, value);
    }
    const Total previous = __shfl_up_sync(FULL_MASK, value, 1);
    Total before = lane == 0 ? 0 : previous;
    total = __shfl_sync(FULL_MASK, value, (thread | (in_warp - 1)) % WARP);
    if (threads.size() > WARP) {
        __shared__ Total totals[BLOCK / WARP];
        __syncthreads();
        if (lane == 0) totals[thread / WARP] = total;
        __syncthreads();
        const int first = (thread & -threads.size()) / WARP;
        total = 0;
        for (int warp = first; warp < first + threads.size() / WARP; warp++) {
            if (warp == thread / WARP) before = op_add(total, before);
            total = op_add(total, totals[warp]);
        }
    }
    return before;
}

KERNEL {
    FOR_EACH_ROW(p.threads, chunk, p.total_chunks) {
        const i64 row = chunk / p.chunks, start = chunk % p.chunks * p.span, at = row * p.length + start;
        const i64 length = chunk >= p.total_chunks ? 0 : p.length - start < p.span ? p.length - start : p.span;
        Total carry = !ONLY_TOTALS && length > 0 && start > 0 ? p.carries[chunk - 1] : 0;
        for (i64 tile = 0; tile < p.span; tile += p.threads.size() * ITEMS_PER_THREAD) {
            const i64 first = tile + p.threads.thread_rank() * ITEMS_PER_THREAD;
            Total sums[ITEMS_PER_THREAD], own = 0, total;
            UNROLLED(i, ITEMS_PER_THREAD) {
                sums[i] = own = op_add(own, first + i < length ? (Total)p.x[at + first + i] : 0);
            }
            const Total before = op_add(carry, exclusive_sum(p.threads, own, total));
            UNROLLED(i, ITEMS_PER_THREAD) {
                if (!ONLY_TOTALS && first + i < length) p.out[at + first + i] = (Out)op_add(before, sums[i]);
            }
            carry = op_add(carry, total);
        }
        if (ONLY_TOTALS && length > 0 && p.threads.thread_rank() == 0) p.out[chunk] = (Out)carry;
    }
}
