// Copies a batch of matrices into column-major order. What lies outside the `part`, or beyond the source's columns,
// becomes 0.

enum Part { WHOLE, LOWER, UPPER, MIRRORED_LOWER };

KERNEL {
    const u32 rows = p.rows, elements = p.rows * p.columns;
    GRID_STRIDE(i64, i, p.count) {
        const i64 matrix = i / elements;
        const u32 position = i - matrix * elements, row = position % rows, column = position / rows;
        const bool is_zero = column >= p.source_columns || (p.part == LOWER && row < column) ||
                             (p.part == UPPER && row > column);
        const bool is_mirrored = p.part == MIRRORED_LOWER && row < column;
        const i64 within = is_mirrored ? column * p.row_stride + row * p.column_stride
                                       : row * p.row_stride + column * p.column_stride;
        p.out[i] = is_zero ? 0 : p.x[matrix * p.matrix_stride + within];
    }
}
