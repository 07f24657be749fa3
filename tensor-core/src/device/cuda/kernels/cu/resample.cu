// Multiplies the middle axis of `[outer, inputs, inner]` by a band. For each output, `table` has where its weights
// start and its first input, and it ends with the number of weights. `offsets` gives the offset of input 0 in `source`,
// and the output's number.

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.offsets.get(i);
        const i64* entry = p.table + 2 * (i64)at.of[1];
        auto input = p.source + at.of[0] + entry[1] * p.inner;
        Total sums[VEC_SIZE] = {};
        for (i64 tap = entry[0], end = entry[2]; tap < end; tap++, input += p.inner) {
            auto values = load<VEC_SIZE>(input);
            UNROLLED(k, VEC_SIZE) sums[k] += p.weights[tap] * convert<Total>(values[k]);
        }
        Vec<Result, VEC_SIZE> results;
        UNROLLED(k, VEC_SIZE) results[k] = convert<Result>(sums[k]);
        store(p.out + (i64)i * VEC_SIZE, results);
    }
}
