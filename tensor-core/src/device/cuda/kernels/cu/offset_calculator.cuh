// Turns a linear index into an offset in each of several strided arrays. `offset_calculator.rs` fills in the fields.

template <class Index, int ARRAYS> struct Offsets {
    Index of[ARRAYS];
};

template <int RANK, int ARRAYS> struct OffsetCalculator {
    i64 rank;
    // The innermost axis comes first.
    struct {
        i64 size, multiplier, shift, strides[ARRAYS];
    } axes[RANK];

    template <class Index>
    DEVICE Offsets<Index, ARRAYS> get(Index position, Offsets<Index, ARRAYS> offsets = {}) const {
        UNROLLED(axis, RANK) {
            const bool is_outermost = axis + 1 == RANK || axis + 1 == (int)rank;
            const Index outer = is_outermost ? 0 : divided(position, axis);
            const Index coordinate = position - outer * (Index)axes[axis].size;
            UNROLLED(array, ARRAYS) offsets.of[array] += coordinate * (Index)axes[axis].strides[array];
            if (is_outermost) break;
            position = outer;
        }
        return offsets;
    }

    // GPUs have no integer division instruction, so this multiplies by a precomputed reciprocal.
    DEVICE i32 divided(i32 position, int axis) const {
        return (__umulhi(position, (u32)axes[axis].multiplier) + position) >> (u32)axes[axis].shift;
    }

    DEVICE i64 divided(i64 position, int axis) const { return position / axes[axis].size; }
};
