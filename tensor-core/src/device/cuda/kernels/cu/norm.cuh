// What a norm and its gradient share. A team takes a group of [outer, groups, inner], whose `count` elements the
// walk `elements` finds. The parameters belong to a group or, unless PER_GROUP, to a position in it.

DEVICE i64 offset_of(const Parameters& p, i64 group, i64 i) {
    return group * p.inner + (PER_GROUP ? p.elements.at((Index)i).of[0] : i);
}

DEVICE auto parameter_at(const T* parameter, i64 group, i64 i) {
    return load<PER_GROUP ? 1 : WIDTH>(parameter + (PER_GROUP ? group : i));
}

// Gives mean 0 and variance 1, from a group's `MOMENTS`. The mean comes off in two parts, so that a large one costs no
// digits.
struct Normalizer {
    T unit, origin, scale, shift;

    DEVICE Normalizer(f64 mean, f64 exact_unit, f64 exact_scale) {
        const f64 centre = mean * exact_unit;
        unit = (T)exact_unit, origin = (T)-centre, scale = (T)exact_scale;
        shift = origin == -centre ? 0 : (T)((-centre - origin) * exact_scale);
    }

    DEVICE T operator()(T x) const { return fma(fma(x, unit, origin), scale, shift); }
};
