// What both passes of connectionist temporal classification share. Sums of probabilities are held as logarithms.

#define FOR_EACH_SAMPLE(sample) for (i64 sample = blockIdx.x; sample < p.batch; sample += gridDim.x)
#define FOR_EACH_STATE(state, states) for (i64 state = threadIdx.x; state < (states); state += BLOCK)

DEVICE T larger(T x, T y) { return x < y || y != y ? y : x; }

// The sum of `row` over `state` and the states from which a path can reach it, which lie in `direction`.
DEVICE T sum_of_neighbours(const T* row, const i64* classes, i64 states, i64 state, int direction) {
    const i64 next = state + direction, skipped = next + direction;
    const T a = row[state], b = 0 <= next && next < states ? row[next] : lowest<T>();
    const T c = 0 <= skipped && skipped < states && classes[skipped] != classes[state] ? row[skipped] : lowest<T>();
    const T largest = larger(larger(a, b), c);
    return largest == lowest<T>() ? largest : largest + log(exp(a - largest) + exp(b - largest) + exp(c - largest));
}
