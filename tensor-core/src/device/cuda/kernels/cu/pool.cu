// One thread for each element of `out`. The walk gives the start of its plane in `x`, its row and its column.

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.walk.at(i);
        const T* plane = p.x + at.of[0];
        // To spread is to add up the windows that cover an input.
        const Stretch down = SPREADS ? p.down.covering(at.of[1]) : p.down.covered(at.of[1]);
        const Stretch across = SPREADS ? p.across.covering(at.of[2]) : p.across.covered(at.of[2]);
        const i64 width = SPREADS ? p.across.outputs : p.across.size;
        i64 best = down.first * width + across.first;
        T total = 0;
        for (i64 row = 0; row < down.count; row++) {
            // Row by row, so that a large window keeps its precision.
            T sum = 0;
            for (i64 column = 0; column < across.count; column++) {
                const i64 position = (down.first + row * p.down.dilation) * width + across.first + column * p.across.dilation;
                const T x = plane[position];
                if (SUMS) sum = op_add(sum, x);
                else if (plane[best] < x || x != x) best = position;
            }
            total = op_add(total, sum);
        }
        if constexpr (LOCATES) p.out[i] = best;
        else p.out[i] = SUMS ? total : plane[best];
    }
}
