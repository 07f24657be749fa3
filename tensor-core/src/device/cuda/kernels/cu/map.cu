// Runs the generated `body` on every element, VEC_SIZE elements at a time.

KERNEL {
    const Index vectors = (Index)p.count / VEC_SIZE;
    GRID_STRIDE(Index, vec, vectors) body<VEC_SIZE>(p, p.offsets.get(vec * VEC_SIZE));
    if constexpr (HAS_TAIL) {
        GRID_STRIDE(Index, i, (Index)p.count % VEC_SIZE) body<1>(p, p.offsets.get(vectors * VEC_SIZE + i));
    }
}
