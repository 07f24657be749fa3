// Rounds rows of floats to signed bytes, with a scale for each 32, and pads them with zeros. A thread has four.

// The least that the largest magnitude is taken to be, so that 127 over it is finite.
constexpr f32 FLOOR = 0x1p-121f;

KERNEL {
    const ThreadGroup threads{3, 0};
    FOR_EACH_ROW(threads, group, p.count) {
        const i64 row = group / p.groups_per_row, column = group % p.groups_per_row * 32 + 4 * threads.thread_rank();
        f32 x[4], largest = FLOOR;
        UNROLLED(k, 4) {
            x[k] = group < p.count && column + k < p.width ? p.x[row * p.width + column + k] : 0;
            largest = Max::combine(largest, fabs(x[k]));
        }
        largest = threads.reduce<Max>(largest);
        // A NaN or an infinity becomes 0, but the scale carries it to the result.
        u32 word = 0;
        UNROLLED(k, 4) word |= (u32)(u8)convert<i32>(rint(x[k] * (127 / largest))) << 8 * k;
        if (group >= p.count) continue;
        p.words[group * 8 + threads.thread_rank()] = word;
        if (threads.thread_rank() == 0) p.scales[group] = largest / 127;
    }
}
