// The gradient of a norm's input, from that of its result, `g`.
//
// If PER_GROUP, the two rows of `notes` get the gradients of the weight and the bias. Otherwise those are sums over
// all groups, and its four rows get each group's `Normalizer` for the pass that adds them up.

KERNEL {
    EACH_LINE(p.team, group, p.groups) {
        const bool is_real = group < p.groups;
        const i64 count = is_real ? p.count : 0;
        const f64* moments = p.moments + MOMENTS * (is_real ? group : 0);
        const Normalizer normalized(moments[0], moments[2], moments[3]);

        // A group's own weight can wait until the end, which leaves these sums as the parameters' gradients.
        f64 plain = 0, aligned = 0;
        EACH_PACK(p.team, i, count) {
            const i64 at = offset_of(p, group, i);
            auto x = load<WIDTH>(p.x + at), g = load<WIDTH>(p.g + at);
            auto weight = parameter_at(p.weight, group, i);
            T sum = 0, dot = 0;
            EACH(lane, WIDTH) {
                const T term = PER_GROUP ? g[lane] : g[lane] * weight[lane];
                sum += term, dot = fma(term, normalized(x[lane]), dot);
            }
            plain += sum, aligned += dot;
        }
        plain = p.team.fold<Sum>(plain), aligned = p.team.fold<Sum>(aligned);

        const T centre = p.is_centred ? (T)(plain / p.count) : 0, slope = (T)(-aligned / p.count);
        EACH_PACK(p.team, i, count) {
            const i64 at = offset_of(p, group, i);
            auto x = load<WIDTH>(p.x + at), g = load<WIDTH>(p.g + at);
            auto weight = parameter_at(p.weight, group, i);
            EACH(lane, WIDTH) {
                const T term = PER_GROUP ? g[lane] : g[lane] * weight[lane];
                const T scale = PER_GROUP ? normalized.scale * weight[lane] : normalized.scale;
                g[lane] = fma(normalized(x[lane]), slope, term - centre) * scale * normalized.unit;
            }
            store(p.out + at, g);
        }

        if (is_real && p.team.member() == 0) {
            T* notes = p.notes + group;
            if (PER_GROUP) {
                notes[0] = (T)aligned, notes[p.groups] = (T)plain;
            } else {
                notes[0] = normalized.unit, notes[p.groups] = normalized.origin;
                notes[2 * p.groups] = normalized.scale, notes[3 * p.groups] = normalized.shift;
            }
        }
    }
}
