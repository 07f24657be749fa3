// `-g` times the probability that a path is in each state at each time. The backward sums take turns in two rows.

KERNEL {
    FOR_EACH_SAMPLE(sample) {
        const T loss = p.losses[sample], g = p.g[sample];
        const i64 steps = loss == highest<T>() ? 0 : p.lengths[2 * sample], states = p.lengths[2 * sample + 1];
        const i64* classes = p.classes + sample * p.states;
        T* betas = p.betas + 2 * sample * p.states;
        FOR_EACH_STATE(state, states) betas[steps % 2 * p.states + state] = state == states - 1 ? (T)0 : lowest<T>();
        for (i64 time = p.time - 1; time >= 0; time--) {
            __syncthreads();
            const i64 row = (time * p.batch + sample) * p.states;
            const T* alphas = p.alphas + (sample * (p.time + 1) + time + 1) * p.states;
            FOR_EACH_STATE(state, p.states) {
                T gradient = 0;
                if (time < steps && state < states) {
                    const T later = sum_of_neighbours(betas + (time + 1) % 2 * p.states, classes, states, state, 1);
                    betas[time % 2 * p.states + state] = later + p.emissions[row + state];
                    // Rounding can put a large sum above the total.
                    const T share = alphas[state] + later + loss;
                    gradient = -g * exp(share > 0 ? (T)0 : share);
                }
                p.out[row + state] = gradient;
            }
        }
    }
}
