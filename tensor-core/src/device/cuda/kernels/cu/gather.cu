// Reads `x` at the positions in `index`, along an axis whose stride is `step`. The walk's arrays are `index` and `x`.

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.walk.at(i);
        p.out[i] = p.x[at.of[1] + p.index[at.of[0]] * p.step];
    }
}
