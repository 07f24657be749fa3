// Lists the positions at which `mask` is true. `sums` holds the prefix sums of `mask`.

KERNEL {
    GRID_STRIDE(i64, i, p.count) {
        if (p.mask[i]) p.out[p.sums[i] - 1] = i;
    }
}
