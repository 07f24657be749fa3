// Shared by the forward and backward kernels of the norms. The input is [outer, groups, inner], and one thread group
// handles the `count` elements of one group, whose offsets `elements` gives. The weight and the bias are indexed by the
// group if PER_GROUP, and otherwise by the position within it.

DEVICE i64 offset_of(const Parameters& p, i64 group, i64 i) {
    return group * p.inner + (PER_GROUP ? p.elements.get((Index)i).of[0] : i);
}

DEVICE auto parameter_at(const T* parameter, i64 group, i64 i) {
    return load<PER_GROUP ? 1 : VEC_SIZE>(parameter + (PER_GROUP ? group : i));
}

// Maps a group to mean 0 and variance 1, given its `NORM_STATISTICS`. The mean is subtracted in two parts, `origin` and
// `shift`, so that a large mean loses no precision.
struct Normalizer {
    T unit, origin, scale, shift;

    DEVICE Normalizer(f64 mean, f64 exact_unit, f64 exact_scale) {
        const f64 centre = mean * exact_unit;
        unit = (T)exact_unit, origin = (T)-centre, scale = (T)exact_scale;
        shift = origin == -centre ? 0 : (T)((-centre - origin) * exact_scale);
    }

    DEVICE T operator()(T x) const { return fma(fma(x, unit, origin), scale, shift); }
};
