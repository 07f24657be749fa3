// The position of the first largest or smallest element of each row, or of its first NaN.
//
// A team takes one of `chunks` of `count` candidates, `span` each. The candidates are the row's elements or, if
// there is a `shortlist`, the winners of an earlier round.

struct Candidate {
    T value;
    i64 position;  // -1 if there is none.
};

DEVICE Candidate exchanged(Candidate candidate, int distance) {
    return {exchanged(candidate.value, distance), exchanged(candidate.position, distance)};
}

DEVICE bool beats(T x, T y) { return (LARGEST ? y < x : x < y) || (x != x && y == y); }

struct Best {
    static DEVICE Candidate combine(Candidate a, Candidate b) {
        if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
        return beats(b.value, a.value) || (!beats(a.value, b.value) && b.position < a.position) ? b : a;
    }
};

KERNEL {
    EACH_LINE(p.team, line, p.lines) {
        const i64 row = line / p.chunks, start = line % p.chunks * p.span;
        const i64 end = line >= p.lines ? 0 : start + p.span < p.count ? start + p.span : p.count;
        Candidate best{0, -1};
#pragma unroll 4
        for (i64 i = start + p.team.member(); i < end; i += p.team.size()) {
            const i64 position = p.shortlist ? p.shortlist[row * p.count + i] : i;
            best = Best::combine(best, {p.x[row * p.length + position], position});
        }
        best = p.team.fold<Best>(best);
        if (line < p.lines && p.team.member() == 0) p.out[line] = best.position;
    }
}
