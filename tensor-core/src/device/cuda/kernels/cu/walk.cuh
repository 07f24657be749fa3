// Turns a position in a nest of loops into an offset in each of several arrays. `walk.rs` fills it in.

template <class Index, int ARRAYS> struct Offsets {
    Index of[ARRAYS];
};

template <int RANK, int ARRAYS> struct Walk {
    i64 rank;
    // The innermost comes first.
    struct {
        i64 size, multiplier, shift, strides[ARRAYS];
    } axes[RANK];

    template <class Index> DEVICE Offsets<Index, ARRAYS> at(Index position, Offsets<Index, ARRAYS> offsets = {}) const {
        EACH(axis, RANK) {
            const bool is_outermost = axis + 1 == RANK || axis + 1 == (int)rank;
            const Index outer = is_outermost ? 0 : divided(position, axis);
            const Index step = position - outer * (Index)axes[axis].size;
            EACH(array, ARRAYS) offsets.of[array] += step * (Index)axes[axis].strides[array];
            if (is_outermost) break;
            position = outer;
        }
        return offsets;
    }

    // GPUs have no instruction that divides integers, so this multiplies.
    DEVICE i32 divided(i32 position, int axis) const {
        return (__umulhi(position, (u32)axes[axis].multiplier) + position) >> (u32)axes[axis].shift;
    }

    DEVICE i64 divided(i64 position, int axis) const { return position / axes[axis].size; }
};
