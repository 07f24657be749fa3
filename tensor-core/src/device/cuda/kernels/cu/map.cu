// Runs a printed `visit` on every element, WIDTH at a time.

KERNEL {
    const Index packs = (Index)p.count / WIDTH;
    GRID_STRIDE(Index, pack, packs) visit<WIDTH>(p, p.walk.at(pack * WIDTH));
    if constexpr (HAS_TAIL) {
        GRID_STRIDE(Index, i, (Index)p.count % WIDTH) visit<1>(p, p.walk.at(packs * WIDTH + i));
    }
}
