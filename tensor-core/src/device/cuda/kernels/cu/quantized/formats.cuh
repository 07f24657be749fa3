// GGUF's block formats. A thread unpacks one part of a block, which is two runs of 8 weights: those that lie in the
// low and the high halves of the same 8 bytes.

constexpr int RUN = 8, PART = 2 * RUN;

// Each weight is `(q - ZERO) * scale + minimum`, where `q` is a signed byte of `words`.
struct Run {
    // Its place in the block.
    int start;
    u32 words[2];
    f32 scale, minimum;
};

struct Part {
    Run runs[2];
};

// A word from an address that is a multiple of ALIGNMENT.
template <int ALIGNMENT> DEVICE u32 word_at(const u8* bytes) {
    const auto* halves = (const unsigned short*)bytes;
    return ALIGNMENT >= 4 ? *(const u32*)bytes : halves[0] | (u32)halves[1] << 16;
}

template <int ALIGNMENT> DEVICE Vec<u32, 2> words_at(const u8* bytes) {
    if constexpr (ALIGNMENT >= 8) return load<2>((const u32*)bytes);
    else return {{word_at<ALIGNMENT>(bytes), word_at<ALIGNMENT>(bytes + 4)}};
}

DEVICE f32 half_at(const u8* bytes) { return widen(*(const f16*)bytes); }

// The bits of each byte from `shift` on that `mask` keeps.
DEVICE u32 bits_of_bytes(u32 word, int shift, u32 mask) { return word >> shift & mask * 0x01010101; }

// A scale, and 32 signed bytes.
struct Q8_0 {
    static constexpr int SIZE = 32, BYTES = 34, ZERO = 0;
    static constexpr bool HAS_MINIMUM = false;

    static DEVICE Part unpack(const u8* block, int part) {
        Part unpacked;
        UNROLLED(r, 2) {
            const int start = PART * part + RUN * r;
            auto q = words_at<2>(block + 2 + start);
            unpacked.runs[r] = {start, {q[0], q[1]}, half_at(block), 0};
        }
        return unpacked;
    }
};

// A scale, perhaps a minimum, perhaps a word of fifth bits, and 16 bytes: byte `i` has weights `i` and `i + 16`.
template <int BITS, bool WITH_MINIMUM> struct Nibbles {
    static constexpr int FIFTH_BITS_AT = WITH_MINIMUM ? 4 : 2, NIBBLES_AT = FIFTH_BITS_AT + (BITS == 5 ? 4 : 0);
    static constexpr int SIZE = 32, BYTES = NIBBLES_AT + 16, ZERO = WITH_MINIMUM ? 0 : 1 << (BITS - 1);
    static constexpr int ALIGNMENT = WITH_MINIMUM ? 4 : 2;
    static constexpr bool HAS_MINIMUM = WITH_MINIMUM;

    static DEVICE Part unpack(const u8* block, int part) {
        auto nibbles = words_at<ALIGNMENT>(block + NIBBLES_AT + RUN * part);
        const u32 fifth_bits = BITS == 5 ? word_at<ALIGNMENT>(block + FIFTH_BITS_AT) : 0;
        Part unpacked;
        UNROLLED(r, 2) {
            Run& run = unpacked.runs[r];
            run = {16 * r + RUN * part, {}, half_at(block), HAS_MINIMUM ? half_at(block + 2) : 0};
            // The product moves each of four bits to bit 4 of its own byte.
            UNROLLED(w, 2) {
                const u32 high = (fifth_bits >> (run.start + 4 * w) & 15) * 0x02040810 & 0x10101010;
                run.words[w] = bits_of_bytes(nibbles[w], 4 * r, 15) | high;
            }
        }
        return unpacked;
    }
};

using Q4_0 = Nibbles<4, false>;
using Q4_1 = Nibbles<4, true>;
using Q5_0 = Nibbles<5, false>;
using Q5_1 = Nibbles<5, true>;

// Eight sub-blocks of 32: a scale for their scales and one for their minima, those 16 numbers in 6 bits each, perhaps
// 32 bytes of fifth bits, and 32 bytes of nibbles for each pair of sub-blocks.
template <int BITS> struct SubBlocks {
    static constexpr int NIBBLES_AT = BITS == 5 ? 48 : 16;
    static constexpr int SIZE = 256, BYTES = NIBBLES_AT + 128, ZERO = 0;
    static constexpr bool HAS_MINIMUM = true;

    static DEVICE Part unpack(const u8* block, int part) {
        const int pair = part / 4, within = RUN * (part % 4);
        auto header = load<4>((const u32*)block);
        // The last four sub-blocks keep their two high bits in the bytes of the first four.
        const auto six_bits = [&](u32 own, int shift) {
            const u32 late = bits_of_bytes(header[3], shift, 15) | bits_of_bytes(own, 6, 3) << 4;
            return (pair < 2 ? bits_of_bytes(own, 0, 63) : late) >> 16 * (pair % 2);
        };
        const u32 scales = six_bits(header[1], 0), minima = six_bits(header[2], 4);
        const f32 scale = widen(f16{(unsigned short)header[0]});
        const f32 minimum = widen(f16{(unsigned short)(header[0] >> 16)});
        auto nibbles = words_at<8>(block + NIBBLES_AT + RUN * part);
        auto fifth_bits = BITS == 5 ? words_at<8>(block + 16 + within) : Vec<u32, 2>{};
        Part unpacked;
        UNROLLED(r, 2) {
            Run& run = unpacked.runs[r];
            const int sub_block = 2 * pair + r;
            run = {32 * sub_block + within, {}, scale * (scales >> 8 * r & 63), -(minimum * (minima >> 8 * r & 63))};
            UNROLLED(w, 2) {
                run.words[w] = bits_of_bytes(nibbles[w], 4 * r, 15) | bits_of_bytes(fifth_bits[w], sub_block, 1) << 4;
            }
        }
        return unpacked;
    }
};

using Q4_K = SubBlocks<4>;
using Q5_K = SubBlocks<5>;

// 128 bytes of nibbles, 64 of their two high bits, a signed scale for each 16 weights, and a scale for those. Each half
// of the block has its own half of the first two.
struct Q6_K {
    static constexpr int SIZE = 256, BYTES = 210, ZERO = 32;
    static constexpr bool HAS_MINIMUM = false;

    static DEVICE Part unpack(const u8* block, int part) {
        const int half = part / 8, within = RUN * (part % 8);
        auto nibbles = words_at<2>(block + RUN * part), high_bits = words_at<2>(block + 128 + 32 * half + within % 32);
        Part unpacked;
        UNROLLED(r, 2) {
            Run& run = unpacked.runs[r];
            const int start = 128 * half + 64 * r + within, shift = 4 * r + 2 * (within / 32);
            run = {start, {}, half_at(block + 208) * (signed char)block[192 + start / 16], 0};
            UNROLLED(w, 2) {
                run.words[w] = bits_of_bytes(nibbles[w], 4 * r, 15) | bits_of_bytes(high_bits[w], shift, 3) << 4;
            }
        }
        return unpacked;
    }
};
