// Softmax or log-softmax along the middle axis of [outer, length, inner]. VEC_SIZE is 1 unless `inner` is 1.

KERNEL {
    using Real = decltype(widen(T{}));
    FOR_EACH_ROW(p.threads, row, p.rows) {
        const i64 start = p.inner == 1 ? row * p.length : row / p.inner * p.length * p.inner + row % p.inner;
        const i64 length = row < p.rows ? p.length : 0;

        Real largest = lowest<Real>();
        FOR_EACH_VEC(p.threads, i, length) {
            auto x = load<VEC_SIZE>(p.x + start + i * p.inner);
            UNROLLED(k, VEC_SIZE) largest = Max::combine(largest, widen(x[k]));
        }
        largest = p.threads.reduce<Max>(largest);
        // A fully masked row is all -inf. Subtracting a finite number from it gives zeros rather than NaN.
        if (p.is_masked && largest == lowest<Real>()) largest = 0;

        f64 partial = 0;
        FOR_EACH_VEC(p.threads, i, length) {
            auto x = load<VEC_SIZE>(p.x + start + i * p.inner);
            Real sum = 0;
            UNROLLED(k, VEC_SIZE) sum += exp(widen(x[k]) - largest);
            partial += sum;
        }
        const Real total = p.threads.reduce<Sum>((Real)partial);

        const Real correction = IS_LOG ? log(total) : total == 0 ? 0 : 1 / total;
        FOR_EACH_VEC(p.threads, i, length) {
            auto x = load<VEC_SIZE>(p.x + start + i * p.inner);
            UNROLLED(k, VEC_SIZE) {
                const Real shifted = widen(x[k]) - largest;
                x[k] = convert<T>(IS_LOG ? shifted - correction : exp(shifted) * correction);
            }
            store(p.out + start + i * p.inner, x);
        }
    }
}
