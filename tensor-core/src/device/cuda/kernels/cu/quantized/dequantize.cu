// Unpacks rows of blocks, with the roundings of GGUF's definition. A thread has one part of a block.

KERNEL {
    constexpr int PARTS = Format::SIZE / PART;
    GRID_STRIDE(i64, i, p.count) {
        const i64 block = i / PARTS, row = block / p.blocks_per_row;
        const Part part = Format::unpack(p.blocks + block * Format::BYTES, i % PARTS);
        UNROLLED(r, 2) UNROLLED(w, 2) {
            const Run& run = part.runs[r];
            Vec<f32, 4> weights;
            UNROLLED(k, 4) {
                weights[k] = ((signed char)(run.words[w] >> 8 * k) - Format::ZERO) * run.scale;
                if constexpr (Format::HAS_MINIMUM) weights[k] += run.minimum;
            }
            // The last block of a row may be padded.
            const i64 column = (block - row * p.blocks_per_row) * Format::SIZE + run.start + 4 * w;
            if (p.width % 4 == 0 && column < p.width) {
                store(p.out + row * p.width + column, weights);
            } else {
                UNROLLED(k, 4) if (column + k < p.width) p.out[row * p.width + column + k] = weights[k];
            }
        }
    }
}
