// Applies the row swaps of an LU factorisation, in place. A thread has one column of one matrix.

KERNEL {
    GRID_STRIDE(i64, i, p.count) {
        const i32* pivots = p.pivots + i / p.columns * p.matrix_stride;
        T* column = p.out + i * p.rows;
        for (i64 step = 0; step < p.swaps; step++) {
            const i64 row = p.reverse ? p.swaps - 1 - step : step, other = pivots[row * p.pivot_stride] - 1LL;
            // NVIDIA does not say which pivot a column of NaNs gets.
            if (other == row || (u64)other >= (u64)p.rows) continue;
            const T kept = column[row];
            column[row] = column[other], column[other] = kept;
        }
    }
}
