// The forward sums of each sample, and its loss.

KERNEL {
    FOR_EACH_SAMPLE(sample) {
        const i64 steps = p.lengths[2 * sample], states = p.lengths[2 * sample + 1];
        const i64* classes = p.classes + sample * p.states;
        T* row = p.alphas + sample * (p.time + 1) * p.states;
        FOR_EACH_STATE(state, states) row[state] = state == 0 ? (T)0 : lowest<T>();
        __syncthreads();
        for (i64 time = 0; time < steps; time++, row += p.states) {
            const T* emissions = p.emissions + (time * p.batch + sample) * p.states;
            FOR_EACH_STATE(state, states) {
                row[p.states + state] = sum_of_neighbours(row, classes, states, state, -1) + emissions[state];
            }
            __syncthreads();
        }
        if (threadIdx.x == 0) p.losses[sample] = -sum_of_neighbours(row, classes, states, states - 1, -1);
    }
}
