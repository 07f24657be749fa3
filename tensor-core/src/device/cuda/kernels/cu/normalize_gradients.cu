// Computes the gradient of a norm's input from `g`, the gradient of its output.
//
// If PER_GROUP, the two rows of `group_stats` get the gradients of the weight and the bias. Otherwise those gradients
// are sums over all groups, so its four rows get each group's `Normalizer`, and a second kernel computes the sums.

KERNEL {
    FOR_EACH_ROW(p.threads, group, p.groups) {
        const bool in_bounds = group < p.groups;
        const i64 count = in_bounds ? p.count : 0;
        const f64* moments = p.moments + NORM_STATISTICS * (in_bounds ? group : 0);
        const Normalizer normalized(moments[0], moments[2], moments[3]);

        // A per-group weight is applied last, so these two sums are also the gradients of the bias and the weight.
        f64 sum_g = 0, sum_gx = 0;
        FOR_EACH_VEC(p.threads, i, count) {
            const i64 at = offset_of(p, group, i);
            auto x = load<VEC_SIZE>(p.x + at), g = load<VEC_SIZE>(p.g + at);
            auto weight = parameter_at(p.weight, group, i);
            T sum = 0, dot = 0;
            UNROLLED(k, VEC_SIZE) {
                const T term = PER_GROUP ? g[k] : g[k] * weight[k];
                sum += term, dot = fma(term, normalized(x[k]), dot);
            }
            sum_g += sum, sum_gx += dot;
        }
        sum_g = p.threads.reduce<Sum>(sum_g), sum_gx = p.threads.reduce<Sum>(sum_gx);

        const T centre = p.is_centred ? (T)(sum_g / p.count) : 0, slope = (T)(-sum_gx / p.count);
        FOR_EACH_VEC(p.threads, i, count) {
            const i64 at = offset_of(p, group, i);
            auto x = load<VEC_SIZE>(p.x + at), g = load<VEC_SIZE>(p.g + at);
            auto weight = parameter_at(p.weight, group, i);
            UNROLLED(k, VEC_SIZE) {
                const T term = PER_GROUP ? g[k] : g[k] * weight[k];
                const T scale = PER_GROUP ? normalized.scale * weight[k] : normalized.scale;
                g[k] = fma(normalized(x[k]), slope, term - centre) * scale * normalized.unit;
            }
            store(p.out + at, g);
        }

        if (in_bounds && p.threads.thread_rank() == 0) {
            T* group_stats = p.group_stats + group;
            if (PER_GROUP) {
                group_stats[0] = (T)sum_gx, group_stats[p.groups] = (T)sum_g;
            } else {
                group_stats[0] = normalized.unit, group_stats[p.groups] = normalized.origin;
                group_stats[2 * p.groups] = normalized.scale, group_stats[3 * p.groups] = normalized.shift;
            }
        }
    }
}
