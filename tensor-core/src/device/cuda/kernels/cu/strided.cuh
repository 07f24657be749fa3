// The strides of an array of five axes.

struct Strides {
    i64 of[5];

    DEVICE i64 operator()(i64 a, i64 b, i64 c, i64 d, i64 e) const {
        return a * of[0] + b * of[1] + c * of[2] + d * of[3] + e * of[4];
    }
};
