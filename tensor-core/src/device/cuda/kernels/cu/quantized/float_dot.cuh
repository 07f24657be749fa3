// A lane's share of the products of one row of floats with rows of `f32`.

DEVICE void add_products(const Parameters& p, i64 column, const int (&rows)[ROWS], int lane, f32 (&sums)[ROWS]) {
    const int width = p.width;
#pragma unroll(ROWS == 1 ? 4 : 2)
    for (int i = lane * VEC_SIZE; i < width; i += WARP * VEC_SIZE) {
        auto weights = load<VEC_SIZE>(p.weight + column * width + i);
        UNROLLED(m, ROWS) {
            auto x = load<VEC_SIZE>(p.x + rows[m] * width + i);
            UNROLLED(k, VEC_SIZE) sums[m] = fma(widen(weights[k]), x[k], sums[m]);
        }
    }
}
