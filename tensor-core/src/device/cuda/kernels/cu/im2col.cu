// im2col: copies the input that each kernel tap reads for each output. `offsets` gives a plane, a row and a column.

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.offsets.get(i);
        const i64 row = p.top + at.of[1], column = p.left + at.of[2];
        const bool is_inside = row >= 0 && row < p.height && column >= 0 && column < p.width;
        p.out[i] = is_inside ? p.x[at.of[0] + row * p.width + column] : 0;
    }
}
