// A lane's share of the products of one row of blocks with the rows from `quantize_input.cu`, four bytes at a time.

DEVICE void add_products(const Parameters& p, i64 column, const int (&rows)[ROWS], int lane, f32 (&sums)[ROWS]) {
    constexpr int PARTS = Format::SIZE / PART;
    const int width = p.width;
    const u8* blocks = p.weight + column * (width / Format::SIZE) * Format::BYTES;
#pragma unroll(ROWS == 1 ? 4 : 2)
    for (int i = lane; i < width / PART; i += WARP) {
        const Part part = Format::unpack(blocks + i / PARTS * Format::BYTES, i % PARTS);
        UNROLLED(r, 2) UNROLLED(m, ROWS) {
            const Run& run = part.runs[r];
            const u32 at = rows[m] * width + i / PARTS * Format::SIZE + run.start;
            auto x = load<2>(p.x + at / 4);
            const int total = __dp4a(x[0], 0x01010101, __dp4a(x[1], 0x01010101, 0));
            const int dot = __dp4a(x[0], (int)run.words[0], __dp4a(x[1], (int)run.words[1], -Format::ZERO * total));
            const f32 sum = Format::HAS_MINIMUM ? fma(run.minimum, (f32)total, run.scale * dot) : run.scale * dot;
            sums[m] = fma(sum, p.scales[at / 32], sums[m]);
        }
    }
}
