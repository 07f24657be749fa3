// Normalises each group, and writes its `NORM_STATISTICS` statistics to `moments`.

struct MeanVariance {
    f64 mean, variance;
};

// The mean and variance of a group, after multiplying its values by `unit`.
DEVICE MeanVariance mean_variance(const Parameters& p, i64 group, i64 count, T unit) {
    T rough = 0;
    if (p.is_centred) {
        f64 partial = 0;
        FOR_EACH_VEC(p.threads, i, count) {
            auto x = load<VEC_SIZE>(p.x + offset_of(p, group, i));
            T sum = 0;
            UNROLLED(k, VEC_SIZE) sum = fma(x[k], unit, sum);
            partial += sum;
        }
        rough = (T)(p.threads.reduce<Sum>(partial) / p.count);
    }

    // Deviations from the rough mean are small, so summing them loses no precision even if the mean is large.
    f64 deviations = 0, squares = 0;
    FOR_EACH_VEC(p.threads, i, count) {
        auto x = load<VEC_SIZE>(p.x + offset_of(p, group, i));
        T sum = 0, square = 0;
        UNROLLED(k, VEC_SIZE) {
            const T deviation = fma(x[k], unit, -rough);
            sum += deviation, square = fma(deviation, deviation, square);
        }
        deviations += sum, squares += square;
    }
    const f64 offset = p.is_centred ? p.threads.reduce<Sum>(deviations) / p.count : 0;
    const f64 variance = p.threads.reduce<Sum>(squares) / p.count - offset * offset;
    return {rough + offset, variance < 0 ? 0 : variance};
}

KERNEL {
    FOR_EACH_ROW(p.threads, group, p.groups) {
        const i64 count = group < p.groups ? p.count : 0;
        MeanVariance stats = mean_variance(p, group, count, 1);

        // Rescales values whose squares would overflow or underflow, as the CPU does. Thread groups that share a
        // barrier must all take this second pass together.
        const f64 squares = stats.variance + p.eps;
        const bool is_small = squares * p.limit < 1 && stats.mean * stats.mean * p.limit < 1;
        const bool is_large = !(squares <= p.limit);
        f64 unit = 1, scale = 1 / sqrt(squares);
        if (p.threads.any_in_barrier(count > 0 && (is_small || is_large))) {
            const f64 factor = is_small ? p.boost : is_large ? 1 / p.boost : 1;
            const MeanVariance scaled = mean_variance(p, group, count, (T)factor);
            stats = {scaled.mean / factor, scaled.variance / factor / factor};
            unit = scaled.variance == 0 ? 1 : factor;
            scale = 1 / sqrt(scaled.variance + p.eps * unit * unit);
        }
        if (count > 0 && p.threads.thread_rank() == 0) {
            f64* moments = p.moments + NORM_STATISTICS * group;
            moments[0] = stats.mean, moments[1] = stats.variance, moments[2] = unit, moments[3] = scale;
        }

        const Normalizer normalized(stats.mean, unit, scale);
        FOR_EACH_VEC(p.threads, i, count) {
            const i64 at = offset_of(p, group, i);
            auto x = load<VEC_SIZE>(p.x + at);
            auto weight = parameter_at(p.weight, group, i), bias = parameter_at(p.bias, group, i);
            UNROLLED(k, VEC_SIZE) x[k] = fma(normalized(x[k]), weight[k], bias[k]);
            store(p.out + at, x);
        }
    }
}
