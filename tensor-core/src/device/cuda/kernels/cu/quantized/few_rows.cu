// Multiplies a few rows by a weight, which is read as it is stored. A warp has one column of the result, for ROWS rows.

KERNEL {
    const ThreadGroup warp{5, 0};
    const i64 column = (i64)blockIdx.x * warp.groups_per_block() + warp.group_rank();
    if (column >= p.columns) return;
    // Rows past the end repeat the last, which spares the inner loop a branch.
    const int first = blockIdx.y * ROWS;
    int rows[ROWS];
    UNROLLED(m, ROWS) rows[m] = min(first + m, (int)p.rows - 1);
    f32 sums[ROWS] = {};
    add_products(p, column, rows, warp.thread_rank(), sums);
    UNROLLED(m, ROWS) {
        const f32 sum = warp.reduce<Sum>(sums[m]);
        if (warp.thread_rank() == 0 && first + m < p.rows) {
            p.out[(first + m) * p.columns + column] = p.bias ? sum + p.bias[column] : sum;
        }
    }
}
