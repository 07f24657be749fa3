// Multiplies out the Householder reflectors that `geqrf` left, as `orgqr` does, which has no batched form. A thread
// reflects one column of the identity. Q is row-major, so that adjacent threads use adjacent elements.

KERNEL {
    const int rows = p.rows, columns = p.columns;
    GRID_STRIDE(i64, i, p.count) {
        const i64 matrix = i / columns;
        const int column = i - matrix * columns;
        T* q = p.q + matrix * rows * columns + column;
        for (int row = 0; row < rows; row++) q[row * columns] = row == column;
        // A later reflector leaves this column of the identity as it is.
        for (int k = min(column, (int)p.reflectors - 1); k >= 0; k--) {
            const T* v = p.factors + matrix * p.matrix_stride + k * rows;
            T dot = q[k * columns];
            for (int row = k + 1; row < rows; row++) dot = fma(v[row], q[row * columns], dot);
            const T step = -p.tau[matrix * p.reflectors + k] * dot;
            q[k * columns] += step;
            for (int row = k + 1; row < rows; row++) q[row * columns] = fma(step, v[row], q[row * columns]);
        }
    }
}
