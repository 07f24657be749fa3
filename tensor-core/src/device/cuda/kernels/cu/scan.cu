// Running sums along rows of `length`. A team takes one of a row's `chunks`, which hold `span` elements each.
//
// If ONLY_TOTALS, `out` gets the sum of each chunk. Otherwise `carries` holds the running sums of those.

// The sum of the values of the members before this one. `total` gets that of all.
DEVICE Total sum_before(const Team& team, Total value, Total& total) {
    const int in_warp = team.size() < WARP ? team.size() : WARP, thread = threadIdx.x, lane = thread & (in_warp - 1);
    for (int distance = 1; distance < in_warp; distance *= 2) {
        const Total earlier = __shfl_up_sync(WHOLE_WARP, value, distance);
        if (lane >= distance) value = op_add(earlier, value);
    }
    const Total previous = __shfl_up_sync(WHOLE_WARP, value, 1);
    Total before = lane == 0 ? 0 : previous;
    total = __shfl_sync(WHOLE_WARP, value, (thread | (in_warp - 1)) % WARP);
    if (team.size() > WARP) {
        __shared__ Total totals[BLOCK / WARP];
        __syncthreads();
        if (lane == 0) totals[thread / WARP] = total;
        __syncthreads();
        const int first = (thread & -team.size()) / WARP;
        total = 0;
        for (int warp = first; warp < first + team.size() / WARP; warp++) {
            if (warp == thread / WARP) before = op_add(total, before);
            total = op_add(total, totals[warp]);
        }
    }
    return before;
}

KERNEL {
    EACH_LINE(p.team, line, p.lines) {
        const i64 row = line / p.chunks, start = line % p.chunks * p.span, at = row * p.length + start;
        const i64 length = line >= p.lines ? 0 : p.length - start < p.span ? p.length - start : p.span;
        Total carry = !ONLY_TOTALS && length > 0 && start > 0 ? p.carries[line - 1] : 0;
        for (i64 tile = 0; tile < p.span; tile += p.team.size() * RUN) {
            const i64 first = tile + p.team.member() * RUN;
            Total sums[RUN], own = 0, total;
            EACH(i, RUN) sums[i] = own = op_add(own, first + i < length ? (Total)p.x[at + first + i] : 0);
            const Total before = op_add(carry, sum_before(p.team, own, total));
            EACH(i, RUN) {
                if (!ONLY_TOTALS && first + i < length) p.out[at + first + i] = (Out)op_add(before, sums[i]);
            }
            carry = op_add(carry, total);
        }
        if (ONLY_TOTALS && length > 0 && p.team.member() == 0) p.out[line] = (Out)carry;
    }
}
