// Writes or reduces `source` into `out` at the positions in `index`. A row is `length` elements along the scatter axis,
// and one thread makes all its writes, in order. The exception is integer addition, which is ATOMIC because its result
// does not depend on the order. Each element then has a thread.
//
// `offsets` gives a thread's first element in `out`, `index` and `source`.

template <class Integer> DEVICE void add_atomically(Integer* element, Integer term) {
    if constexpr (IS<Integer, i64>) atomicAdd((u64*)element, (u64)term);
    else if constexpr (IS<Integer, i32>) atomicAdd((u32*)element, (u32)term);
}

template <class Element> DEVICE void write(Element* element, Element value) {
    if constexpr (ATOMIC) add_atomically(element, value);
    else if constexpr (REDUCES) *element = convert<Element>(ReduceOp::combine(widen(*element), widen(value)));
    else *element = value;
}

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.offsets.get(i);
        for (i64 j = 0; j < p.length; j++) {
            const i64 target = p.index[at.of[1] + j * p.index_stride];
            write(p.out + at.of[0] + target * p.out_stride, p.source[at.of[2] + j * p.source_stride]);
        }
    }
}
