// Computes again each channel of a convolution's input gradient that has an infinite or NaN weight, with only the terms
// that belong to each input. A group of threads takes one channel at a time.

using Wide = decltype(widen(T{}));

// `filter` is the first of the group, and `within` is the channel's number in the group.
DEVICE Wide input_gradient(const Parameters& p, i32 filter, i32 within, i32 image, i32 slice, i32 row, i32 column) {
    const i32 width = p.across.taps, height = p.down.taps;
    Wide total = 0;
#pragma unroll 1
    for (i32 tap = 0; tap < p.slices.taps * height * width; tap++) {
        const i32 deep = tap / width / height, down = tap / width % height, across = tap % width;
        const i64 z = p.slices.reading(slice, deep), y = p.down.reading(row, down);
        const i64 x = p.across.reading(column, across);
        if (z < 0 || y < 0 || x < 0) continue;
        const auto* g = p.g + p.of_g(image, filter, z, y, x);
        const auto* weight = p.weight + p.of_weight(filter, within, deep, down, across);
        for (i32 k = 0; k < p.group_filters && total == total; k++) {
            total += widen(g[k * p.of_g.of[1]]) * widen(weight[k * p.of_weight.of[0]]);
        }
    }
    return total;
}

KERNEL {
    const i32 width = p.across.taps, area = p.down.taps * width, taps = p.slices.taps * area;
    FOR_EACH_ROW(p.threads, channel, p.channels) {
        const i32 group = (i32)channel / (i32)p.group_channels, within = channel - group * p.group_channels;
        const i32 filter = group * p.group_filters;
        const u32 weights = channel < p.channels ? p.group_filters * taps : 0;
        // It becomes NaN if a weight is not finite. With no branch in the loop, its loads overlap.
        Wide zero = 0;
#pragma unroll 4
        for (u32 i = p.threads.thread_rank(); i < weights; i += p.threads.size()) {
            const u32 tap = i % taps;
            const i64 at = p.of_weight(filter + i / taps, within, tap / area, tap % area / width, tap % width);
            zero += 0 * widen(p.weight[at]);
        }
        if (p.threads.reduce<Sum>(zero) == 0) continue;
        // cuDNN takes no tensor whose positions need more than 31 bits.
        const u32 columns = p.across.size, rows = p.down.size, slices = p.slices.size;
        for (u32 i = p.threads.thread_rank(); i < p.batch * slices * rows * columns; i += p.threads.size()) {
            const u32 column = i % columns, row = i / columns % rows;
            const u32 slice = i / columns / rows % slices, image = i / columns / rows / slices;
            const Wide total = input_gradient(p, filter, within, image, slice, row, column);
            p.gradient[p.of_gradient(image, channel, slice, row, column)] =
                convert<T>(p.bias ? total + widen(p.bias[channel]) : total);
        }
    }
}
