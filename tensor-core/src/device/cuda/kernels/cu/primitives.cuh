// The primitives that formulas are built from. `op_x` matches the Rust method `x` of `Number`, `Bits` or `Real`.

// Integers must wrap. Signed overflow is undefined in C++, so the arithmetic is unsigned.
#define WRAPPING(name, operator)                          \
    template <class T> DEVICE T op_##name(T x, T y) {     \
        if constexpr (IS_FLOAT<T>) return x operator y;   \
        else return (T)((u64)x operator(u64) y);          \
    }
WRAPPING(add, +) WRAPPING(sub, -) WRAPPING(mul, *)

#define BITWISE(name, operator) \
    template <class T> DEVICE T op_##name(T x, T y) { return x operator y; }
BITWISE(bitwise_and, &) BITWISE(bitwise_or, |) BITWISE(bitwise_xor, ^)

#define PREDICATE(name, operator) \
    template <class T> DEVICE bool op_##name(T x, T y) { return x operator y; }
PREDICATE(equals, ==) PREDICATE(less, <) PREDICATE(at_most, <=)
PREDICATE(bitand, &&) PREDICATE(bitor, ||) PREDICATE(bitxor, !=)

#define ROUNDING(name, function)                      \
    template <class T> DEVICE T op_##name(T x) {      \
        if constexpr (IS_FLOAT<T>) return function(x); \
        else return x;                                \
    }
ROUNDING(floor, floor) ROUNDING(ceil, ceil) ROUNDING(round, rint) ROUNDING(trunc, trunc)

#define REAL(name) \
    template <class... T> DEVICE auto op_##name(T... x) { return name(x...); }
REAL(sqrt) REAL(exp) REAL(exp2) REAL(expm1) REAL(log) REAL(log1p) REAL(log2)
REAL(sin) REAL(cos) REAL(tan) REAL(tanh) REAL(erf) REAL(erfc) REAL(lgamma)
REAL(atan2) REAL(hypot) REAL(copysign)

DEVICE bool op_not(bool x) { return !x; }
template <class T> DEVICE T op_select(bool mask, T yes, T no) { return mask ? yes : no; }
template <class T> DEVICE T op_div(T x, T y) { return x / y; }
template <class T> DEVICE T op_maximum(T x, T y) { return x < y || y != y ? y : x; }
template <class T> DEVICE T op_minimum(T x, T y) { return y < x || y != y ? y : x; }

template <class T> DEVICE T op_neg(T x) {
    if constexpr (IS_FLOAT<T>) return -x;
    else return op_sub((T)0, x);
}

template <class T> DEVICE bool is_negative(T x) {
    if constexpr (IS<T, u8>) return false;
    else return x < 0;
}

template <class T> DEVICE T op_shift_left(T x, T count) {
    return (u64)count < 8 * sizeof(T) ? (T)((u64)x << count) : (T)0;
}

template <class T> DEVICE T op_shift_right(T x, T count) {
    return (u64)count < 8 * sizeof(T) ? (T)(x >> count) : (T)(is_negative(x) ? -1 : 0);
}

template <class T> DEVICE T op_abs(T x) {
    if constexpr (IS_FLOAT<T>) return fabs(x);
    else return is_negative(x) ? op_neg(x) : x;
}

template <class T> DEVICE bool op_is_infinite(T x) { return IS_FLOAT<T> && op_abs(x) == highest<T>(); }

template <class T> DEVICE T op_mul_add(T x, T factor, T term) {
    if constexpr (IS_FLOAT<T>) return fma(x, factor, term);
    else return op_add(op_mul(x, factor), term);
}

// Ops reject an integer divisor of 0 before any kernel runs. Dividing the lowest integer by -1 would overflow.
template <class T> DEVICE T op_div_trunc(T x, T divisor) {
    if constexpr (IS_FLOAT<T>) return trunc(x / divisor);
    else return is_negative(divisor) && divisor == (T)-1 ? op_neg(x) : (T)(x / divisor);
}

// The remainder of a division that rounds towards 0.
template <class T> DEVICE T truncated_remainder(T x, T divisor) {
    if constexpr (IS_FLOAT<T>) return fmod(x, divisor);
    else return op_sub(x, op_mul(op_div_trunc(x, divisor), divisor));
}

template <class T> DEVICE bool was_rounded_up(T rest, T divisor) {
    return rest != 0 && is_negative(rest) != is_negative(divisor);
}

template <class T> DEVICE T op_remainder(T x, T divisor) {
    const T rest = truncated_remainder(x, divisor);
    return was_rounded_up(rest, divisor) ? op_add(rest, divisor) : rest;
}

template <class T> DEVICE T op_div_floor(T x, T divisor) {
    const T rest = truncated_remainder(x, divisor), excess = was_rounded_up(rest, divisor);
    if constexpr (IS_FLOAT<T>) {
        if (divisor == 0) return x / divisor;
        const T quotient = (x - rest) / divisor - excess, whole = floor(quotient);
        return quotient == 0 ? copysign((T)0, x / divisor) : whole + (T)(quotient - whole > (T)0.5);
    } else {
        return op_sub(op_div_trunc(x, divisor), excess);
    }
}

template <class T> DEVICE T op_pow(T x, T exponent) {
    if constexpr (IS_FLOAT<T>) {
        return pow(x, exponent);
    } else {
        if (is_negative(exponent) && op_abs(x) != 1) return 0;
        T power = 1;
        for (u64 bits = (u64)exponent; bits != 0; bits >>= 1, x = op_mul(x, x)) {
            if (bits & 1) power = op_mul(power, x);
        }
        return power;
    }
}
