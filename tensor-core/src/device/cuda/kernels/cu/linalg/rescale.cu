// Multiplies the values of each matrix, in place, by what `normalize.cu` divided that matrix by.

KERNEL {
    GRID_STRIDE(i64, i, p.count) p.values[i] *= p.scales[i / p.per_matrix];
}
