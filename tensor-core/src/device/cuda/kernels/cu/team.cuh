// Teams: the threads of a block that work on one line of an array together. `team.rs` chooses their shape.

constexpr u32 WHOLE_WARP = 0xffffffff;

struct Sum {
    template <class T> static DEVICE T start() { return 0; }
    template <class T> static DEVICE T combine(T x, T y) { return op_add(x, y); }
};

struct Product {
    template <class T> static DEVICE T start() { return 1; }
    template <class T> static DEVICE T combine(T x, T y) { return op_mul(x, y); }
};

struct Max {
    template <class T> static DEVICE T start() { return lowest<T>(); }
    template <class T> static DEVICE T combine(T x, T y) { return x < y || y != y ? y : x; }
};

struct Min {
    template <class T> static DEVICE T start() { return highest<T>(); }
    template <class T> static DEVICE T combine(T x, T y) { return y < x || y != y ? y : x; }
};

// The plus makes an `int` of a byte, which cannot be shuffled.
template <class T> DEVICE T exchanged(T value, int distance) {
    return (T)__shfl_xor_sync(WHOLE_WARP, +value, distance);
}

// Its members are neighbours, or else the teams of a block interleave. Both numbers are powers of two.
struct Team {
    i64 size_bits, spacing_bits;

    DEVICE int size() const { return 1 << (int)size_bits; }
    DEVICE int spacing() const { return 1 << (int)spacing_bits; }
    DEVICE int per_block() const { return BLOCK >> (int)size_bits; }
    // Which member this thread is, and which of the block's teams it is in.
    DEVICE int member() const { return threadIdx.x >> (int)spacing_bits & (size() - 1); }
    DEVICE int number() const { return spacing_bits == 0 ? threadIdx.x >> (int)size_bits : threadIdx.x & (spacing() - 1); }

    // Gives every member the fold of all their values. Every thread of the block must call it.
    template <class Fold, class T> DEVICE T fold(T value) const {
        const int span = size() * spacing(), thread = threadIdx.x;
        for (int distance = spacing(); distance < span && distance < WARP; distance *= 2) {
            value = Fold::combine(value, exchanged(value, distance));
        }
        if (span > WARP && size() > 1) {
            __shared__ T values[BLOCK];
            __syncthreads();
            values[thread] = value;
            __syncthreads();
            const int step = spacing() < WARP ? WARP : spacing(), first = (thread & -span) + (thread & (step - 1));
            value = values[first];
            for (int further = step; further < span; further += step) value = Fold::combine(value, values[first + further]);
        }
        return value;
    }

    // Whether `holds` is true in any thread that `fold` waits for: those of the warp, or of the block. Every thread of
    // the block must call it.
    DEVICE bool any_nearby(bool holds) const {
        if (size() * spacing() <= WARP || size() == 1) return __any_sync(WHOLE_WARP, holds);
        __shared__ bool votes[BLOCK / WARP];
        const bool vote = __any_sync(WHOLE_WARP, holds);
        __syncthreads();
        if (threadIdx.x % WARP == 0) votes[threadIdx.x / WARP] = vote;
        __syncthreads();
        bool any = false;
        EACH(warp, BLOCK / WARP) any |= votes[warp];
        return any;
    }
};

// Gives each team lines in turn. All teams of a block take as many turns, so `line` can pass `lines`.
#define EACH_LINE(team, line, lines)                                                                      \
    for (i64 line = (i64)blockIdx.x * team.per_block() + team.number(); line - team.number() < (lines); \
         line += (i64)gridDim.x * team.per_block())

// Gives each member its packs of a line in turn.
#define EACH_PACK(team, i, length) for (i64 i = team.member() * WIDTH; i < (length); i += team.size() * WIDTH)
