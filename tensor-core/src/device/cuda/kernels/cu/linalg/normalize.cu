// Divides each matrix, in place, by the power of two at or below its largest magnitude, and stores that power.

DEVICE f32 power_of_two_below(f32 x) { return __uint_as_float(max(__float_as_uint(x) >> 23, 1U) << 23); }
DEVICE f64 power_of_two_below(f64 x) { return __longlong_as_double(max(__double_as_longlong(x) >> 52, 1LL) << 52); }

KERNEL {
    FOR_EACH_ROW(p.threads, matrix, p.count) {
        const i64 length = matrix < p.count ? p.elements : 0;
        T largest = 0;
        FOR_EACH_VEC(p.threads, i, length) largest = fmax(largest, fabs(p.a[matrix * length + i]));
        const T scale = power_of_two_below(p.threads.reduce<Max>(largest));
        FOR_EACH_VEC(p.threads, i, length) p.a[matrix * length + i] /= scale;
        if (length > 0 && p.threads.thread_rank() == 0) p.scales[matrix] = scale;
    }
}
