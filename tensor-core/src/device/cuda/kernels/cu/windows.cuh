// The windows of a pool or a convolution along an axis of `size`, as `windows.rs` defines them.

template <class Int> struct Span {
    Int first, count;
};

template <class Int> struct Windows {
    // An adaptive pool has a `stride` of 0, and none of its windows has more than `taps` inputs.
    Int size, outputs, taps, start, stride, dilation;

    template <class To> DEVICE Windows<To> as() const {
        return {(To)size, (To)outputs, (To)taps, (To)start, (To)stride, (To)dilation};
    }

    DEVICE bool has(Int position) const { return position >= 0 && position < size; }

    // The inputs that the window of `output` covers, not counting padding. They are `dilation` apart.
    DEVICE Span<Int> covered(Int output) const {
        if (stride == 0) return overlap(output, outputs, size);
        const Int origin = start + output * stride, skipped = taps_before(-origin);
        const Int count = taps_before(size - origin) - skipped;
        return {count == 0 ? 0 : origin + skipped * dilation, count};
    }

    // The windows that span `input`. With dilation, it may lie between their taps.
    DEVICE Span<Int> covering(Int input) const {
        if (stride == 0) return overlap(input, size, outputs);
        const Int reach = input - start, extent = (taps - 1) * dilation + 1;
        const Int first = reach < extent ? 0 : (reach - extent) / stride + 1, end = reach / stride + 1;
        return {first, (end < outputs ? end : outputs) - first};
    }

    // The tap with which the window of `output` reads `input`, which it spans, or -1 if there is none.
    DEVICE Int tap_reading(Int output, Int input) const {
        if (stride == 0) return input - output * size / outputs;
        const Int distance = input - start - output * stride;
        return dilation == 1 ? distance : distance % dilation == 0 ? distance / dilation : -1;
    }

    // The window whose `tap` reads `input`, or -1 if there is none. A 32-bit division is much faster than a 64-bit one.
    DEVICE i64 reading(i64 input, i64 tap) const {
        const i64 reach = input - start - tap * dilation;
        if (reach < 0 || reach > (outputs - 1) * stride) return -1;
        const i64 output = stride == 1 ? reach : reach >> 32 == 0 ? (u32)reach / (u32)stride : reach / stride;
        return output * stride == reach ? output : -1;
    }

    DEVICE Int taps_before(Int distance) const {
        const Int steps = distance <= 0 ? 0 : dilation == 1 ? distance : (distance - 1) / dilation + 1;
        return steps < taps ? steps : taps;
    }

    // Splits an axis evenly into `parts`, and again into `others`. Returns which of the `others` overlap part `part`.
    static DEVICE Span<Int> overlap(Int part, Int parts, Int others) {
        const Int first = part * others / parts;
        return {first, ((part + 1) * others + parts - 1) / parts - first};
    }
};
