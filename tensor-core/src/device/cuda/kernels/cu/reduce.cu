// Runs the generated `body` on every element, and computes TOTALS reductions of its values.
//
// A row is the `length` elements that reduce to one output. `kept` gives the offset of a row, and `reduced` the offset
// of an element within it. A vector holds elements of ROWS rows, where ROWS is 1 or VEC_SIZE.
//
// Each block reduces a tile of rows. If there are few tiles, `chunks` blocks share each one, and the last block to
// finish combines their partial totals. The order of the additions depends on neither timing nor the GPU.

// A thread accumulates this many vectors into a subtotal at a time, which limits the rounding error of a long sum.
constexpr int VECS_PER_SUBTOTAL = 64;

using Totals = Vec<Total, ROWS>[TOTALS];

DEVICE void clear(Totals& totals) {
    UNROLLED(total, TOTALS) UNROLLED(k, ROWS) totals[total][k] = ReduceOp::identity<Total>();
}

DEVICE void reduce_in_group(const ThreadGroup& threads, Totals& totals) {
    UNROLLED(total, TOTALS) UNROLLED(k, ROWS) totals[total][k] = threads.reduce<ReduceOp>(totals[total][k]);
}

// Whether every other block that shares `semaphore` has already arrived. If so, their earlier stores are visible.
DEVICE bool is_last_block(u32* semaphore, u32 blocks) {
    __shared__ bool is_last;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        is_last = atomicAdd(semaphore, 1u) == blocks - 1;
        if (is_last) atomicExch(semaphore, 0u);
    }
    __syncthreads();
    __threadfence();
    return is_last;
}

DEVICE Total* partial(const Parameters& p, Index chunk, int total, Index row) {
    return p.partials + (chunk * TOTALS + total) * p.rows + row;
}

KERNEL {
    constexpr int STEP = VEC_SIZE / ROWS;
    const Index tiles = p.tiles, chunks = p.chunks, length = p.length, thread_rank = p.threads.thread_rank();
    for (Index work_item = blockIdx.x; work_item < tiles * chunks; work_item += gridDim.x) {
        const Index chunk = chunks == 1 ? 0 : work_item / tiles, tile = work_item - chunk * tiles;
        const Index row = (tile * p.threads.groups_per_block() + p.threads.group_rank()) * ROWS;
        const bool in_bounds = row < p.rows;
        Totals totals;
        clear(totals);
        if (in_bounds) {
            const auto start = p.kept.get(row);
            const Index worker = chunk * p.threads.size() + thread_rank, workers = chunks * p.threads.size();
            const Index tail_start = length / STEP * STEP;
            for (Index term = worker * STEP; term < tail_start;) {
                const Index limit = term + workers * STEP * VECS_PER_SUBTOTAL;
                const Index end = limit < tail_start ? limit : tail_start;
                Totals subtotals;
                clear(subtotals);
#pragma unroll 4
                for (; term < end; term += workers * STEP) body<VEC_SIZE>(p, p.reduced.get(term, start), subtotals);
                UNROLLED(total, TOTALS) UNROLLED(k, ROWS) {
                    totals[total][k] = ReduceOp::combine(totals[total][k], subtotals[total][k]);
                }
            }
            if constexpr (HAS_TAIL) {
                for (Index term = tail_start + worker; term < length; term += workers) {
                    body<1>(p, p.reduced.get(term, start), totals);
                }
            }
        }
        reduce_in_group(p.threads, totals);

        if (chunks > 1) {
            if (in_bounds && thread_rank == 0) {
                UNROLLED(total, TOTALS) UNROLLED(k, ROWS) __stcg(partial(p, chunk, total, row + k), totals[total][k]);
            }
            if (!is_last_block(p.semaphores + tile, chunks)) continue;
            clear(totals);
            for (Index other = thread_rank; in_bounds && other < chunks; other += p.threads.size()) {
                UNROLLED(total, TOTALS) UNROLLED(k, ROWS) {
                    const Total term = __ldcg(partial(p, other, total, row + k));
                    totals[total][k] = ReduceOp::combine(totals[total][k], term);
                }
            }
            reduce_in_group(p.threads, totals);
        }

        if (in_bounds && thread_rank == 0) {
            UNROLLED(total, TOTALS) UNROLLED(k, ROWS) {
                Total result = totals[total][k];
                if constexpr (IS_FLOAT<Total>) result /= (Total)p.divisor;
                // The offset into the results follows those of the ARRAYS arguments.
                p.results[total][p.kept.get(row + k).of[ARRAYS]] = convert<Result>(result);
            }
        }
    }
}
