// Writes or reduces vectors of `source` into `out` at the positions in `index`, given the `order` that sorts each row of
// indices. A row is `length` elements along the scatter axis. The first thread of each run of equal indices writes it.
//
// So that no thread adds a long run alone, the sorted rows are cut into chunks of 2^`chunk_bits`. An earlier launch,
// with ONLY_PARTIALS, sums the part of each chunk that continues a run from the chunk before.
//
// `offsets` gives the start of a row in `out`, `index`, `source`, `order` and `partials`, and then a position in it.

struct SortedRow {
    const i64 *index, *order;
    i64 stride;

    DEVICE i64 target(i64 position) const { return index[order[position] * stride]; }

    // Where the run at `position` ends, or `limit`. Most runs are short, so the steps start small.
    DEVICE i64 end_of_run(i64 position, i64 limit) const {
        const i64 own = target(position);
        i64 step = 1;
        for (; position + step < limit && target(position + step) == own; step *= 2) position += step;
        for (step /= 2; step > 0; step /= 2) {
            if (position + step < limit && target(position + step) == own) position += step;
        }
        return position + 1;
    }
};

template <class To, class From> DEVICE Vec<To, VEC_SIZE> converted(Vec<From, VEC_SIZE> vec) {
    Vec<To, VEC_SIZE> result;
    UNROLLED(k, VEC_SIZE) result[k] = convert<To>(vec[k]);
    return result;
}

template <class Term> DEVICE void accumulate(Vec<Total, VEC_SIZE>& total, const Term* term) {
    auto vec = converted<Total>(load<VEC_SIZE>(term));
    UNROLLED(k, VEC_SIZE) total[k] = convert<Total>(ReduceOp::combine(widen(total[k]), widen(vec[k])));
}

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.offsets.get(i);
        const SortedRow row{p.index + at.of[1], p.order + at.of[3], p.index_stride};
        const auto* source = p.source + at.of[2];
        const i64 first = ONLY_PARTIALS ? (i64)(at.of[5] + 1) << p.chunk_bits : at.of[5], target = row.target(first);
        const bool continues_run = first > 0 && row.target(first - 1) == target;
        if (continues_run != (bool)ONLY_PARTIALS) continue;
        const i64 chunk = first >> p.chunk_bits, chunk_end = min((chunk + 1) << p.chunk_bits, p.length);
        const i64 end = row.end_of_run(first, ONLY_PARTIALS ? chunk_end : p.length);
        T* out = p.out + at.of[0] + target * p.out_stride;
        const auto term = [&](i64 position) { return source + row.order[position] * p.source_stride; };
        // The first chunk continues no run.
        const auto partial = [&](i64 chunk) { return p.partials + at.of[4] + (chunk - 1) * p.partials_stride; };
        if constexpr (!REDUCES) {
            store(out, converted<T>(load<VEC_SIZE>(term(end - 1))));
            continue;
        }

        auto total = converted<Total>(load<VEC_SIZE>(term(first)));
        if constexpr (!ONLY_PARTIALS) accumulate(total, out);
#pragma unroll 4
        for (i64 position = first + 1; position < min(end, chunk_end); position++) accumulate(total, term(position));
#pragma unroll 4
        for (i64 next = chunk + 1; next << p.chunk_bits < end; next++) accumulate(total, partial(next));
        if constexpr (ONLY_PARTIALS) store(partial(chunk), total);
        else store(out, converted<T>(total));
    }
}
