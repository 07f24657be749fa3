// Normalises each group, and notes its `MOMENTS` in `moments`.

struct Spread {
    f64 mean, variance;
};

// Of the values of a group times `unit`.
DEVICE Spread spread_of(const Parameters& p, i64 group, i64 count, T unit) {
    T rough = 0;
    if (p.is_centred) {
        f64 share = 0;
        EACH_PACK(p.team, i, count) {
            auto x = load<WIDTH>(p.x + offset_of(p, group, i));
            T sum = 0;
            EACH(lane, WIDTH) sum = fma(x[lane], unit, sum);
            share += sum;
        }
        rough = (T)(p.team.fold<Sum>(share) / p.count);
    }

    // Deviations from a rough mean are small, so their moments lose no digits to a large one.
    f64 deviations = 0, squares = 0;
    EACH_PACK(p.team, i, count) {
        auto x = load<WIDTH>(p.x + offset_of(p, group, i));
        T sum = 0, square = 0;
        EACH(lane, WIDTH) {
            const T deviation = fma(x[lane], unit, -rough);
            sum += deviation, square = fma(deviation, deviation, square);
        }
        deviations += sum, squares += square;
    }
    const f64 offset = p.is_centred ? p.team.fold<Sum>(deviations) / p.count : 0;
    const f64 variance = p.team.fold<Sum>(squares) / p.count - offset * offset;
    return {rough + offset, variance < 0 ? 0 : variance};
}

KERNEL {
    EACH_LINE(p.team, group, p.groups) {
        const i64 count = group < p.groups ? p.count : 0;
        Spread spread = spread_of(p, group, count, 1);

        // As `Groups::rescaled` does on the CPU. Teams that wait for each other must all take the second pass.
        const f64 squares = spread.variance + p.eps;
        const bool is_small = squares * p.limit < 1 && spread.mean * spread.mean * p.limit < 1;
        const bool is_large = !(squares <= p.limit);
        f64 unit = 1, scale = 1 / sqrt(squares);
        if (p.team.any_nearby(count > 0 && (is_small || is_large))) {
            const f64 tried = is_small ? p.boost : is_large ? 1 / p.boost : 1;
            const Spread scaled = spread_of(p, group, count, (T)tried);
            spread = {scaled.mean / tried, scaled.variance / tried / tried};
            unit = scaled.variance == 0 ? 1 : tried;
            scale = 1 / sqrt(scaled.variance + p.eps * unit * unit);
        }
        if (count > 0 && p.team.member() == 0) {
            f64* moments = p.moments + MOMENTS * group;
            moments[0] = spread.mean, moments[1] = spread.variance, moments[2] = unit, moments[3] = scale;
        }

        const Normalizer normalized(spread.mean, unit, scale);
        EACH_PACK(p.team, i, count) {
            const i64 at = offset_of(p, group, i);
            auto x = load<WIDTH>(p.x + at);
            auto weight = parameter_at(p.weight, group, i), bias = parameter_at(p.bias, group, i);
            EACH(lane, WIDTH) x[lane] = fma(normalized(x[lane]), weight[lane], bias[lane]);
            store(p.out + at, x);
        }
    }
}
