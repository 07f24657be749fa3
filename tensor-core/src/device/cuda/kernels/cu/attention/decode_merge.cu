// Joins the shares of `decode.cu`. A thread has one column of one head.

KERNEL {
    GRID_STRIDE(i64, i, p.count) {
        const auto* shares = (const Share<C, WIDTH>*)p.shares + i / WIDTH * p.share_count;
        C maximum = lowest<C>(), sum = 0, out = 0;
#pragma unroll 8
        for (int k = 0; k < (int)p.share_count; k++) maximum = Max::combine(maximum, shares[k].maximum);
#pragma unroll 8
        for (int k = 0; k < (int)p.share_count; k++) {
            const C weight = weight_of(shares[k].maximum, maximum);
            sum = fma(shares[k].sum, weight, sum), out = fma(shares[k].out[i % WIDTH], weight, out);
        }
        p.out[i] = convert<T>(sum == 0 ? out : out / sum);
    }
}
