// col2im: adds to each element of `x` the entries of `columns` that im2col would have copied from it. `offsets` gives
// the element's offset in `x`, the offset of its image and channel in `columns`, its slice, its row and its column.

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.offsets.get(i);
        T total = p.x[at.of[0]];
        for (i64 deep = 0; deep < p.slices.taps; deep++) {
            const i64 slice = p.slices.reading(at.of[2], deep);
            for (i64 down = 0; slice >= 0 && down < p.down.taps; down++) {
                const i64 row = p.down.reading(at.of[3], down);
                const i64 line = at.of[1] + (slice * p.down.outputs + row) * p.across.outputs;
                for (i64 across = 0; row >= 0 && across < p.across.taps; across++) {
                    const i64 column = p.across.reading(at.of[4], across);
                    const i64 tap = (deep * p.down.taps + down) * p.across.taps + across;
                    if (column >= 0) total = op_add(total, p.columns[line + tap * p.per_tap + column]);
                }
            }
        }
        p.x[at.of[0]] = total;
    }
}
