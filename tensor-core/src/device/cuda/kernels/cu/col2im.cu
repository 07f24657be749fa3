// col2im: adds to each element of `x` the entries of `columns` that im2col would have copied from it. `offsets` gives
// the element's offset in `x`, the offset of its image and channel in `columns`, its row and its column.

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.offsets.get(i);
        T total = p.x[at.of[0]];
        for (i64 down = 0; down < p.down.taps; down++) {
            const i64 row = p.down.reading(at.of[2], down);
            if (row < 0) continue;
            for (i64 across = 0; across < p.across.taps; across++) {
                const i64 column = p.across.reading(at.of[3], across), tap = down * p.across.taps + across;
                if (column >= 0) total += p.columns[at.of[1] + tap * p.per_tap + row * p.across.outputs + column];
            }
        }
        p.x[at.of[0]] = total;
    }
}
