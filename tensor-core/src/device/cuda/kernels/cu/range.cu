// arange and linspace. Floats at position `midpoint` and later are computed backwards from `end`.

KERNEL {
    GRID_STRIDE(i64, i, p.count) {
        if constexpr (IS_FLOAT<T>) p.out[i] = (T)(i < p.midpoint ? p.start + p.step * i : p.end - p.step * (p.count - 1 - i));
        else p.out[i] = op_mul_add((i64)p.step, i, (i64)p.start);
    }
}
