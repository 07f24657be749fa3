// Writes or adds `source` to `out` at the positions in `index`. One thread makes all the writes to an element, in
// order. The exception is integer addition, which is ATOMIC because its result does not depend on the order.
//
// A row is `length` elements along the scatter axis. `offsets` gives the start of a row in `out`, `index`, `source` and
// `order`, and then a position in the row. If `order` is null, each thread handles a whole row. Otherwise `order` sorts
// the row's indices, and the first thread in each run of equal indices handles that run.

DEVICE T written(T old, T value) {
    if constexpr (ADDS) return op_add(old, value);
    else return value;
}

template <class Integer> DEVICE void add_atomically(Integer* element, Integer term) {
    if constexpr (IS<Integer, i64>) atomicAdd((u64*)element, (u64)term);
    else if constexpr (IS<Integer, i32>) atomicAdd((u32*)element, (u32)term);
}

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.offsets.get(i);
        T* out = p.out + at.of[0];
        const i64* index = p.index + at.of[1];
        const T* source = p.source + at.of[2];
        if constexpr (ATOMIC) {
            add_atomically(out + index[at.of[4] * p.index_stride] * p.out_stride, source[at.of[4] * p.source_stride]);
            continue;
        }
        if (!p.order) {
            for (i64 j = 0; j < p.length; j++) {
                T& element = out[index[j * p.index_stride] * p.out_stride];
                element = written(element, source[j * p.source_stride]);
            }
            continue;
        }
        const i64* order = p.order + at.of[3];
        const i64 first = at.of[4], target = index[order[first] * p.index_stride];
        if (first > 0 && index[order[first - 1] * p.index_stride] == target) continue;
        T value = out[target * p.out_stride];
        for (i64 j = first; j < p.length && index[order[j] * p.index_stride] == target; j++) {
            value = written(value, source[order[j] * p.source_stride]);
        }
        out[target * p.out_stride] = value;
    }
}
