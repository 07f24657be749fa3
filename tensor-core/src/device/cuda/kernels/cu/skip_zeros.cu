// Computes each NaN of a matrix product again, without the terms that a factor of 0 cancels. The walk gives the start
// of its row in `left` and of its column in `right`.

KERNEL {
    GRID_STRIDE(Index, i, p.count) {
        if (p.product[i] == p.product[i]) continue;
        const auto at = p.walk.at(i);
        f64 total = 0;
        for (i64 inner = 0; inner < p.inner && total == total; inner++) {
            const f64 x = p.left[at.of[0] + inner * p.left_step], y = p.right[at.of[1] + inner * p.right_step];
            if (x != 0 && !(p.on_both_sides && y == 0)) total += x * y;
        }
        p.product[i] = (T)total;
    }
}
