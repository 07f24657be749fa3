// The windows of a pool or a convolution along an axis of `size`, as `windows.rs` defines them.

struct Span {
    i64 first, count;
};

struct Windows {
    // `taps` is the kernel size, or 0 for an adaptive pool.
    i64 size, outputs, taps, start, stride, dilation;

    // The inputs that the window of `output` covers, not counting padding. They are `dilation` apart.
    DEVICE Span covered(i64 output) const {
        if (taps == 0) return overlap(output, outputs, size);
        const i64 origin = start + output * stride, skipped = taps_before(-origin);
        const i64 count = taps_before(size - origin) - skipped;
        return {count == 0 ? 0 : origin + skipped * dilation, count};
    }

    // The windows that cover `input`. `dilation` must be 1.
    DEVICE Span covering(i64 input) const {
        if (taps == 0) return overlap(input, size, outputs);
        const i64 reach = input - start, first = reach < taps ? 0 : (reach - taps) / stride + 1;
        const i64 end = reach / stride + 1;
        return {first, (end < outputs ? end : outputs) - first};
    }

    // The window whose `tap` reads `input`, or -1 if there is none. A 32-bit division is much faster than a 64-bit one.
    DEVICE i64 reading(i64 input, i64 tap) const {
        const i64 reach = input - start - tap * dilation;
        if (reach < 0 || reach > (outputs - 1) * stride) return -1;
        const i64 output = stride == 1 ? reach : reach >> 32 == 0 ? (u32)reach / (u32)stride : reach / stride;
        return output * stride == reach ? output : -1;
    }

    DEVICE i64 taps_before(i64 distance) const {
        const i64 steps = distance <= 0 ? 0 : dilation == 1 ? distance : (distance - 1) / dilation + 1;
        return steps < taps ? steps : taps;
    }

    // Splits an axis evenly into `parts`, and again into `others`. Returns which of the `others` overlap part `part`.
    static DEVICE Span overlap(i64 part, i64 parts, i64 others) {
        const i64 first = part * others / parts;
        return {first, ((part + 1) * others + parts - 1) / parts - first};
    }
};
