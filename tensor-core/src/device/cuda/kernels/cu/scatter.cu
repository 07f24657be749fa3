// Writes or adds `source` to `out` at the positions in `index`. Writes to one place happen in order, in one thread,
// unless they are sums of integers, which come out the same in any order and so are ATOMIC.
//
// The walk finds the start of a line along the axis, of `length`, in `out`, `index`, `source` and `order`, and then a
// place in that line. Without an `order`, a thread takes a whole line. With one, which sorts the line's indices, the
// thread at the first of some equal indices takes all of those.

DEVICE T written(T old, T value) {
    if constexpr (ADDS) return op_add(old, value);
    else return value;
}

template <class Integer> DEVICE void add_atomically(Integer* slot, Integer term) {
    if constexpr (IS<Integer, i64>) atomicAdd((u64*)slot, (u64)term);
    else if constexpr (IS<Integer, i32>) atomicAdd((u32*)slot, (u32)term);
}

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.walk.at(i);
        T* out = p.out + at.of[0];
        const i64* index = p.index + at.of[1];
        const T* source = p.source + at.of[2];
        if constexpr (ATOMIC) {
            add_atomically(out + index[at.of[4] * p.index_step] * p.out_step, source[at.of[4] * p.source_step]);
            continue;
        }
        if (!p.order) {
            for (i64 j = 0; j < p.length; j++) {
                T& slot = out[index[j * p.index_step] * p.out_step];
                slot = written(slot, source[j * p.source_step]);
            }
            continue;
        }
        const i64* order = p.order + at.of[3];
        const i64 first = at.of[4], target = index[order[first] * p.index_step];
        if (first > 0 && index[order[first - 1] * p.index_step] == target) continue;
        T value = out[target * p.out_step];
        for (i64 j = first; j < p.length && index[order[j] * p.index_step] == target; j++) {
            value = written(value, source[order[j] * p.source_step]);
        }
        out[target * p.out_step] = value;
    }
}
