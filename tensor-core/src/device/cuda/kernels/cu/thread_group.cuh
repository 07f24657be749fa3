// Thread groups. A group is the threads of a block that work together on one row, where a row is the elements along the
// reduced axes. `thread_group.rs` chooses the size and spacing of the groups.

constexpr u32 FULL_MASK = 0xffffffff;

struct Sum {
    template <class T> static DEVICE T identity() { return 0; }
    template <class T> static DEVICE T combine(T x, T y) { return op_add(x, y); }
};

struct Product {
    template <class T> static DEVICE T identity() { return 1; }
    template <class T> static DEVICE T combine(T x, T y) { return op_mul(x, y); }
};

struct Max {
    template <class T> static DEVICE T identity() { return lowest<T>(); }
    template <class T> static DEVICE T combine(T x, T y) { return x < y || y != y ? y : x; }
};

struct Min {
    template <class T> static DEVICE T identity() { return highest<T>(); }
    template <class T> static DEVICE T combine(T x, T y) { return y < x || y != y ? y : x; }
};

// The unary plus promotes a byte to `int`, since bytes cannot be shuffled.
template <class T> DEVICE T shuffle_xor(T value, int distance) {
    return (T)__shfl_xor_sync(FULL_MASK, +value, distance);
}

// A group's threads are `spacing` apart: either adjacent, or interleaved with the block's other groups. The size and
// the spacing are powers of two.
struct ThreadGroup {
    i64 size_bits, spacing_bits;

    DEVICE int size() const { return 1 << (int)size_bits; }
    DEVICE int spacing() const { return 1 << (int)spacing_bits; }
    DEVICE int groups_per_block() const { return BLOCK >> (int)size_bits; }
    // This thread's index in its group, and the group's index in the block.
    DEVICE int thread_rank() const { return threadIdx.x >> (int)spacing_bits & (size() - 1); }
    DEVICE int group_rank() const {
        return spacing_bits == 0 ? threadIdx.x >> (int)size_bits : threadIdx.x & (spacing() - 1);
    }

    // Reduces `value` over the group, and returns the result in every thread. Every thread of the block must call it.
    template <class ReduceOp, class T> DEVICE T reduce(T value) const {
        const int span = size() * spacing(), thread = threadIdx.x;
        for (int distance = spacing(); distance < span && distance < WARP; distance *= 2) {
            value = ReduceOp::combine(value, shuffle_xor(value, distance));
        }
        if (span > WARP && size() > 1) {
            __shared__ T values[BLOCK];
            __syncthreads();
            values[thread] = value;
            __syncthreads();
            const int stride = spacing() < WARP ? WARP : spacing(), first = (thread & -span) + (thread & (stride - 1));
            value = values[first];
            for (int offset = stride; offset < span; offset += stride) {
                value = ReduceOp::combine(value, values[first + offset]);
            }
        }
        return value;
    }

    // Whether `holds` is true in any thread that `reduce` synchronises with: those of the warp, or of the block. Every
    // thread of the block must call it.
    DEVICE bool any_in_barrier(bool holds) const {
        if (size() * spacing() <= WARP || size() == 1) return __any_sync(FULL_MASK, holds);
        __shared__ bool votes[BLOCK / WARP];
        const bool vote = __any_sync(FULL_MASK, holds);
        __syncthreads();
        if (threadIdx.x % WARP == 0) votes[threadIdx.x / WARP] = vote;
        __syncthreads();
        bool any = false;
        UNROLLED(warp, BLOCK / WARP) any |= votes[warp];
        return any;
    }
};

// A grid-stride loop that gives one row at a time to each group. All groups of a block iterate equally often, to keep
// barriers safe, so `row` can be `rows` or more.
#define FOR_EACH_ROW(threads, row, rows)                                                \
    for (i64 row = (i64)blockIdx.x * threads.groups_per_block() + threads.group_rank(); \
         row - threads.group_rank() < (rows); row += (i64)gridDim.x * threads.groups_per_block())

// A loop over the vectors of a row that this thread handles.
#define FOR_EACH_VEC(threads, i, length) \
    for (i64 i = threads.thread_rank() * VEC_SIZE; i < (length); i += threads.size() * VEC_SIZE)
