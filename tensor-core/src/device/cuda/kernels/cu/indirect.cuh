// The entry of a kernel whose parameters are too many for a launch, and so come in a buffer.

#undef KERNEL
#define KERNEL                                                                                  \
    DEVICE void run_with(const Parameters& p);                                                  \
    extern "C" __global__ void __launch_bounds__(BLOCK) run(const Parameters* __restrict__ p) { \
        run_with(*p);                                                                           \
    }                                                                                           \
    DEVICE void run_with(const Parameters& p)
