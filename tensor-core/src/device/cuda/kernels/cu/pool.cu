// One thread for each element of `out`. `offsets` gives the start of its plane in `x`, its row and its column.

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.offsets.get(i);
        const T* plane = p.x + at.of[0];
        // SPREADS is the backward of a sum pool: each input adds up the windows that cover it.
        const Span down = SPREADS ? p.down.covering(at.of[1]) : p.down.covered(at.of[1]);
        const Span across = SPREADS ? p.across.covering(at.of[2]) : p.across.covered(at.of[2]);
        const i64 width = SPREADS ? p.across.outputs : p.across.size;
        i64 best = down.first * width + across.first;
        T total = 0;
        for (i64 row = 0; row < down.count; row++) {
            // Summing row by row limits the rounding error of a large window.
            T sum = 0;
            for (i64 column = 0; column < across.count; column++) {
                const i64 position =
                    (down.first + row * p.down.dilation) * width + across.first + column * p.across.dilation;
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
