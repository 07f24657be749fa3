// One pass of a merge sort that computes the argsort of each row of `length`. Each thread places one position.
//
// In the first pass `runs` is null, and the pass sorts runs of `width`. Each later pass merges pairs of such runs. Only
// the first `count` positions of a run are kept. The row stride of `out` is `pitch`.

// A strict order: ties are broken by position, which makes the sort stable. NaN is the largest value.
DEVICE bool comes_before(const Parameters& p, const T* row, i64 one, i64 other) {
    const auto x = widen(row[one]), y = widen(row[other]);
    const bool is_less = x < y || (x == x && y != y), is_more = y < x || (y == y && x != x);
    return is_less || is_more ? is_more == (bool)p.descending : one < other;
}

DEVICE i64 least(i64 x, i64 y) { return x < y ? x : y; }

KERNEL {
    GRID_STRIDE(i64, i, p.rows * p.length) {
        const i64 row = i / p.length, slot = i - row * p.length;
        const T* x = p.x + row * p.length;
        // The width is a power of two.
        i64 start = slot & -p.width, position = slot, rank = 0;
        if (!p.runs) {
            for (i64 other = start; other < least(start + p.width, p.length); other++) {
                rank += comes_before(p, x, other, position);
            }
        } else {
            if (slot - start >= p.count) continue;
            const i64* runs = p.runs + row * p.length;
            const i64 sibling = start ^ p.width;
            position = runs[slot];
            for (i64 end = least(least(p.width, p.count), p.length - sibling); rank < end;) {
                const i64 middle = (rank + end) / 2;
                if (comes_before(p, x, runs[sibling + middle], position)) rank = middle + 1;
                else end = middle;
            }
            rank += slot - start;
            start = least(start, sibling);
        }
        if (rank < p.count) p.out[row * p.pitch + start + rank] = position;
    }
}
