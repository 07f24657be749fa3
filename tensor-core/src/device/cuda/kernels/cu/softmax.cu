// Softmax or its logarithm along the middle axis of [outer, length, inner]. WIDTH is 1 unless `inner` is.

KERNEL {
    using Real = decltype(widen(T{}));
    EACH_LINE(p.team, line, p.lines) {
        const i64 start = p.inner == 1 ? line * p.length : line / p.inner * p.length * p.inner + line % p.inner;
        const i64 length = line < p.lines ? p.length : 0;

        Real largest = lowest<Real>();
        EACH_PACK(p.team, i, length) {
            auto x = load<WIDTH>(p.x + start + i * p.inner);
            EACH(lane, WIDTH) largest = Max::combine(largest, widen(x[lane]));
        }
        largest = p.team.fold<Max>(largest);
        // Anything finite gives zeros for a line of nothing but -inf.
        if (p.is_masked && largest == lowest<Real>()) largest = 0;

        f64 share = 0;
        EACH_PACK(p.team, i, length) {
            auto x = load<WIDTH>(p.x + start + i * p.inner);
            Real sum = 0;
            EACH(lane, WIDTH) sum += exp(widen(x[lane]) - largest);
            share += sum;
        }
        const Real total = p.team.fold<Sum>((Real)share);

        const Real correction = IS_LOG ? log(total) : total == 0 ? 0 : 1 / total;
        EACH_PACK(p.team, i, length) {
            auto x = load<WIDTH>(p.x + start + i * p.inner);
            EACH(lane, WIDTH) {
                const Real shifted = widen(x[lane]) - largest;
                x[lane] = convert<T>(IS_LOG ? shifted - correction : exp(shifted) * correction);
            }
            store(p.out + start + i * p.inner, x);
        }
    }
}
