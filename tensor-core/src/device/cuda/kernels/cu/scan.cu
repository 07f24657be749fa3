// An inclusive scan with `Op` along rows of `length`. A row is split into `chunks` of `span` elements, with a thread
// group for each.
//
// If ONLY_TOTALS, `out` gets the total of each chunk. Otherwise `carries` holds the scan of those totals.

// Returns the total of `value` over the earlier threads of the group, and sets `total` to that over the whole group.
DEVICE Total exclusive_scan(const ThreadGroup& threads, Total value, Total& total) {
    const int in_warp = threads.size() < WARP ? threads.size() : WARP;
    const int thread = threadIdx.x, lane = thread & (in_warp - 1);
    for (int distance = 1; distance < in_warp; distance *= 2) {
        const Total earlier = __shfl_up_sync(FULL_MASK, value, distance);
        if (lane >= distance) value = Op::combine(earlier, value);
    }
    const Total previous = __shfl_up_sync(FULL_MASK, value, 1);
    Total before = lane == 0 ? Op::identity<Total>() : previous;
    total = __shfl_sync(FULL_MASK, value, (thread | (in_warp - 1)) % WARP);
    if (threads.size() > WARP) {
        __shared__ Total totals[BLOCK / WARP];
        __syncthreads();
        if (lane == 0) totals[thread / WARP] = total;
        __syncthreads();
        const int first = (thread & -threads.size()) / WARP;
        total = Op::identity<Total>();
        for (int warp = first; warp < first + threads.size() / WARP; warp++) {
            if (warp == thread / WARP) before = Op::combine(total, before);
            total = Op::combine(total, totals[warp]);
        }
    }
    return before;
}

KERNEL {
    const Total identity = Op::identity<Total>();
    FOR_EACH_ROW(p.threads, chunk, p.total_chunks) {
        const i64 row = chunk / p.chunks, start = chunk % p.chunks * p.span, at = row * p.length + start;
        const i64 length = chunk >= p.total_chunks ? 0 : p.length - start < p.span ? p.length - start : p.span;
        Total carry = !ONLY_TOTALS && length > 0 && start > 0 ? p.carries[chunk - 1] : identity;
        for (i64 tile = 0; tile < p.span; tile += p.threads.size() * ITEMS_PER_THREAD) {
            const i64 first = tile + p.threads.thread_rank() * ITEMS_PER_THREAD;
            Total running[ITEMS_PER_THREAD], own = identity, total;
            UNROLLED(i, ITEMS_PER_THREAD) {
                running[i] = own = Op::combine(own, first + i < length ? (Total)p.x[at + first + i] : identity);
            }
            const Total before = Op::combine(carry, exclusive_scan(p.threads, own, total));
            UNROLLED(i, ITEMS_PER_THREAD) {
                if (!ONLY_TOTALS && first + i < length) p.out[at + first + i] = (Out)Op::combine(before, running[i]);
            }
            carry = Op::combine(carry, total);
        }
        if (ONLY_TOTALS && length > 0 && p.threads.thread_rank() == 0) p.out[chunk] = (Out)carry;
    }
}
