// Recomputes each NaN of a matrix product, skipping the terms that have a factor of 0. `offsets` gives the start of the
// element's row in `left` and of its column in `right`.

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        if (p.product[i] == p.product[i]) continue;
        const auto at = p.offsets.get(i);
        f64 total = 0;
        for (i64 inner = 0; inner < p.inner && total == total; inner++) {
            const f64 x = p.left[at.of[0] + inner * p.left_stride], y = p.right[at.of[1] + inner * p.right_stride];
            if (x != 0 && !(p.on_both_sides && y == 0)) total += x * y;
        }
        p.product[i] = (T)total;
    }
}
