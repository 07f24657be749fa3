// Runs a printed `visit` on every element, and folds TOTALS of its values along each of `lines`.
//
// `kept` finds a line and `folded` a term of it. A pack holds terms of LINES lines: one, or WIDTH. A block takes a
// tile of lines. Where tiles are few, `chunks` blocks share each, and the last of them to finish folds their partial
// totals. The order of the terms depends on neither timing nor the GPU.

// A thread folds this many packs at a time, so that a long sum keeps its digits.
constexpr int STRETCH = 64;

using Totals = Pack<Total, LINES>[TOTALS];

DEVICE void clear(Totals& totals) {
    EACH(total, TOTALS) EACH(lane, LINES) totals[total][lane] = Fold::start<Total>();
}

DEVICE void fold_team(const Team& team, Totals& totals) {
    EACH(total, TOTALS) EACH(lane, LINES) totals[total][lane] = team.fold<Fold>(totals[total][lane]);
}

// Whether all other blocks that share `ticket` have been here. If so, what they stored before can be read.
DEVICE bool is_last_block(u32* ticket, u32 blocks) {
    __shared__ bool is_last;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        is_last = atomicAdd(ticket, 1u) == blocks - 1;
        if (is_last) atomicExch(ticket, 0u);
    }
    __syncthreads();
    __threadfence();
    return is_last;
}

DEVICE Total* partial(const Parameters& p, Index chunk, int total, Index line) {
    return p.partials + (chunk * TOTALS + total) * p.lines + line;
}

KERNEL {
    constexpr int STEP = WIDTH / LINES;
    const Index tiles = p.tiles, chunks = p.chunks, length = p.length, member = p.team.member();
    for (Index unit = blockIdx.x; unit < tiles * chunks; unit += gridDim.x) {
        const Index chunk = chunks == 1 ? 0 : unit / tiles, tile = unit - chunk * tiles;
        const Index line = (tile * p.team.per_block() + p.team.number()) * LINES;
        const bool is_real = line < p.lines;
        Totals totals;
        clear(totals);
        if (is_real) {
            const auto start = p.kept.at(line);
            const Index own = chunk * p.team.size() + member, workers = chunks * p.team.size();
            const Index whole = length / STEP * STEP;
            for (Index term = own * STEP; term < whole;) {
                const Index reach = term + workers * STEP * STRETCH, end = reach < whole ? reach : whole;
                Totals stretch;
                clear(stretch);
#pragma unroll 4
                for (; term < end; term += workers * STEP) visit<WIDTH>(p, p.folded.at(term, start), stretch);
                EACH(total, TOTALS) EACH(lane, LINES) {
                    totals[total][lane] = Fold::combine(totals[total][lane], stretch[total][lane]);
                }
            }
            if constexpr (HAS_TAIL) {
                for (Index term = whole + own; term < length; term += workers) visit<1>(p, p.folded.at(term, start), totals);
            }
        }
        fold_team(p.team, totals);

        if (chunks > 1) {
            if (is_real && member == 0) {
                EACH(total, TOTALS) EACH(lane, LINES) __stcg(partial(p, chunk, total, line + lane), totals[total][lane]);
            }
            if (!is_last_block(p.tickets + tile, chunks)) continue;
            clear(totals);
            for (Index other = member; is_real && other < chunks; other += p.team.size()) {
                EACH(total, TOTALS) EACH(lane, LINES) {
                    const Total term = __ldcg(partial(p, other, total, line + lane));
                    totals[total][lane] = Fold::combine(totals[total][lane], term);
                }
            }
            fold_team(p.team, totals);
        }

        if (is_real && member == 0) {
            EACH(total, TOTALS) EACH(lane, LINES) {
                Total result = totals[total][lane];
                if constexpr (IS_FLOAT<Total>) result /= (Total)p.divisor;
                // The walks' last array is a result.
                p.results[total][p.kept.at(line + lane).of[PORTS]] = convert<Result>(result);
            }
        }
    }
}
