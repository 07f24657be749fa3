// cuSOLVER's Cholesky takes a NaN for a positive pivot. This corrects its `info`. A thread has one matrix.

KERNEL {
    GRID_STRIDE(i64, matrix, p.count) {
        if (p.info[matrix] != 0) continue;
        const T* factor = p.factors + matrix * p.order * p.order;
        int first = 0;
#pragma unroll 8
        for (int i = p.order; i > 0; i--) first = factor[(i - 1) * (p.order + 1)] > 0 ? first : i;
        p.info[matrix] = first;
    }
}
