// im2col: copies the input that each kernel tap reads for each output. `offsets` gives a channel of an image, and how
// far the input is from the first window's start along each axis.

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        const auto at = p.offsets.get(i);
        const i64 slice = p.slices.start + at.of[1], row = p.down.start + at.of[2], column = p.across.start + at.of[3];
        const bool is_inside = p.slices.has(slice) && p.down.has(row) && p.across.has(column);
        p.out[i] = is_inside ? p.x[at.of[0] + (slice * p.down.size + row) * p.across.size + column] : 0;
    }
}
