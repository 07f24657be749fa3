// argmax and argmin: the position of the first largest or smallest element of each row, or of its first NaN.
//
// A row has `count` candidates, split into `chunks` of `span`, and each thread group reduces one chunk. The candidates
// are the row's elements, or the winners of the previous launch if there is a `shortlist`.

struct Candidate {
    T value;
    i64 position;  // -1 if there is none.
};

DEVICE Candidate shuffle_xor(Candidate candidate, int distance) {
    return {shuffle_xor(candidate.value, distance), shuffle_xor(candidate.position, distance)};
}

DEVICE bool beats(T x, T y) { return (LARGEST ? y < x : x < y) || (x != x && y == y); }

struct Best {
    static DEVICE Candidate combine(Candidate a, Candidate b) {
        if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
        return beats(b.value, a.value) || (!beats(a.value, b.value) && b.position < a.position) ? b : a;
    }
};

KERNEL {
    FOR_EACH_ROW(p.threads, chunk, p.total_chunks) {
        const i64 row = chunk / p.chunks, start = chunk % p.chunks * p.span;
        const i64 end = chunk >= p.total_chunks ? 0 : start + p.span < p.count ? start + p.span : p.count;
        Candidate best{0, -1};
#pragma unroll 4
        for (i64 i = start + p.threads.thread_rank(); i < end; i += p.threads.size()) {
            const i64 position = p.shortlist ? p.shortlist[row * p.count + i] : i;
            best = Best::combine(best, {p.x[row * p.length + position], position});
        }
        best = p.threads.reduce<Best>(best);
        if (chunk < p.total_chunks && p.threads.thread_rank() == 0) p.out[chunk] = best.position;
    }
}
