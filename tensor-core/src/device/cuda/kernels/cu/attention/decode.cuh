// What `decode.cu` leaves for `decode_merge.cu`.

// What some of the keys give one query, before the division by the sum of the weights.
template <class C, int COLUMNS> struct Share {
    C maximum, sum, out[COLUMNS];
};

// A share that has seen no key has no maximum to subtract.
template <class C> DEVICE C weight_of(C score, C maximum) {
    return exp(score - (maximum == lowest<C>() ? 0 : maximum));
}
