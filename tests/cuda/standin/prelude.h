// What NVRTC has built in, for g++. It is parsed for every kernel, so it includes nothing and defines little.
// Whatever is missing here is a compile error, never a silent difference.

#define __global__
// g++ checks no struct that a call takes from memory or returns to it, unless the call is inlined.
#define __device__ __attribute__((always_inline))
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __grid_constant__
#define __shared__ static
#define STANDIN_UNCHECKED __attribute__((no_sanitize("thread", "undefined")))

typedef decltype(sizeof 0) size_t;

// Threads. The sanitizer leaves reads of constants alone, and unoptimised code repeats each read.

struct uint3 { unsigned x, y, z; };
extern const uint3 threadIdx asm("standin_thread"), blockIdx asm("standin_block");
extern const uint3 blockDim asm("standin_block_size"), gridDim asm("standin_grid_size");
constexpr int warpSize = 32;

extern "C" void* standin_dynamic_shared();

extern "C" bool standin_barrier(int site, bool vote);
#define __syncthreads() (void)standin_barrier(__COUNTER__, false)
#define __syncthreads_or(vote) standin_barrier(__COUNTER__, vote)
void __syncwarp(unsigned mask = ~0U) asm("standin_warp_barrier");
unsigned __ballot_sync(unsigned mask, int vote) asm("standin_ballot");
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

extern "C" unsigned long long standin_shuffle(unsigned mask, unsigned long long value, int source, int width);
template <class T> STANDIN_UNCHECKED T standin_shuffled(unsigned mask, T value, int source, int width) {
    union { unsigned long long bits; T value; } word{0};
    word.value = value;
    word.bits = standin_shuffle(mask, word.bits, source, width);
    return word.value;
}
// Small integers are promoted, and a struct is refused, as by CUDA's overloads.
#define STANDIN_SHUFFLE(name, source)                                                    \
    template <class T> auto name(unsigned mask, T value, int by, int width = warpSize) { \
        const int lane = threadIdx.x % warpSize;                                         \
        return standin_shuffled(mask, +value, source, width);                            \
    }
STANDIN_SHUFFLE(__shfl_sync, (lane & -width) + (by & (width - 1)))
STANDIN_SHUFFLE(__shfl_up_sync, lane - by)
STANDIN_SHUFFLE(__shfl_down_sync, lane + by)
STANDIN_SHUFFLE(__shfl_xor_sync, lane ^ by)

// Atomics. Threads switch only where they wait, so plain code is atomic. NVRTC is the judge of which types have them.

extern "C" void standin_atomic(const void* address, size_t length);
#define STANDIN_ATOMIC(name, result, ...)                                 \
    template <class T> STANDIN_UNCHECKED T name(T* address, __VA_ARGS__) { \
        standin_atomic(address, sizeof(T));                               \
        const T old = *address;                                           \
        *address = result;                                                \
        return old;                                                       \
    }
STANDIN_ATOMIC(atomicAdd, old + value, decltype(T()) value)
STANDIN_ATOMIC(atomicOr, old | value, decltype(T()) value)
STANDIN_ATOMIC(atomicMin, value < old ? value : old, decltype(T()) value)
STANDIN_ATOMIC(atomicMax, value > old ? value : old, decltype(T()) value)
STANDIN_ATOMIC(atomicExch, value, decltype(T()) value)
STANDIN_ATOMIC(atomicCAS, old == expected ? value : old, decltype(T()) expected, decltype(T()) value)

// A block may read what another wrote only if it reads past its own cache. The fence between them is not checked.

extern "C" void standin_uncached_read(const void* address, size_t length);
template <class T> STANDIN_UNCHECKED T __ldcg(const T* address) {
    standin_uncached_read(address, sizeof(T));
    return *address;
}
template <class T> void __stcg(T* address, decltype(T()) value) { *address = value; }
#define __threadfence()

// Tensor cores. CUDA has these only as PTX, so a kernel calls them where it would have its `asm`.

extern "C" {
void standin_cp_async(unsigned to, const void* from, bool is_valid);
void standin_cp_async_wait_all();
void standin_ldmatrix(unsigned* registers, unsigned row, bool transposes);
void standin_mma(bool is_bf16, float* c, const unsigned* a, unsigned b0, unsigned b1);
void standin_wgmma(bool is_bf16, float* c, const unsigned* a, size_t b, bool transposes_b, bool accumulates);
void standin_wgmma_from_shared(bool is_bf16, float* c, size_t a, size_t b, bool accumulates);
void standin_wgmma_fence();
void standin_wgmma_commit_group();
void standin_wgmma_wait_group(unsigned later_groups);
void standin_fence_proxy_async();
}

// Bits.

#define __float_as_uint(x) __builtin_bit_cast(unsigned, float(x))
#define __float_as_int(x) __builtin_bit_cast(int, float(x))
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __int_as_float(x) __builtin_bit_cast(float, int(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, double(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))
#define __popc(x) __builtin_popcount(x)
#define __ffs(x) __builtin_ffs(x)
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
STANDIN_UNCHECKED inline int __dp4a(int x, int y, int sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += (signed char)(x >> shift) * (signed char)(y >> shift);
    return sum;
}
inline unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return (__uint128_t)x * y >> 64; }

// Maths, from the C library.

#define STANDIN_MATHS(name, operands)                       \
    extern "C" double name(operands(double));           \
    extern "C" float name##f(operands(float));          \
    float name(operands(float)) asm(#name "f");
#define STANDIN_ONE(T) T
#define STANDIN_TWO(T) T, T
#define STANDIN_THREE(T) T, T, T
#define STANDIN_UNARY(name) STANDIN_MATHS(name, STANDIN_ONE)
#define STANDIN_BINARY(name) STANDIN_MATHS(name, STANDIN_TWO)
STANDIN_UNARY(exp) STANDIN_UNARY(exp2) STANDIN_UNARY(expm1) STANDIN_UNARY(sqrt) STANDIN_UNARY(cbrt)
STANDIN_UNARY(log) STANDIN_UNARY(log2) STANDIN_UNARY(log10) STANDIN_UNARY(log1p)
STANDIN_UNARY(sin) STANDIN_UNARY(cos) STANDIN_UNARY(tan) STANDIN_UNARY(asin) STANDIN_UNARY(acos) STANDIN_UNARY(atan)
STANDIN_UNARY(sinh) STANDIN_UNARY(cosh) STANDIN_UNARY(tanh)
STANDIN_UNARY(asinh) STANDIN_UNARY(acosh) STANDIN_UNARY(atanh)
STANDIN_UNARY(erf) STANDIN_UNARY(erfc) STANDIN_UNARY(lgamma) STANDIN_UNARY(fabs)
STANDIN_UNARY(floor) STANDIN_UNARY(ceil) STANDIN_UNARY(trunc) STANDIN_UNARY(rint) STANDIN_UNARY(round)
STANDIN_BINARY(pow) STANDIN_BINARY(atan2) STANDIN_BINARY(fmod) STANDIN_BINARY(hypot)
STANDIN_BINARY(copysign) STANDIN_BINARY(fmin) STANDIN_BINARY(fmax) STANDIN_BINARY(nextafter)
STANDIN_MATHS(fma, STANDIN_THREE)

template <class T> T rsqrt(T x) { return 1 / sqrt(x); }
#define __fdividef(x, y) (float(x) / float(y))
inline float rsqrtf(float x) { return rsqrt(x); }
template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> bool signbit(T x) { return __builtin_signbit(x); }
// As `fmin` and `fmax`, these pass over a NaN.
template <class T> T min(T x, T y) { return y < x || x != x ? y : x; }
template <class T> T max(T x, T y) { return y > x || x != x ? y : x; }

// Nothing is contracted here, so these are the plain operations.
#define __fadd_rn(x, y) (float(x) + float(y))
#define __fmul_rn(x, y) (float(x) * float(y))
#define __dadd_rn(x, y) (double(x) + double(y))
#define __dmul_rn(x, y) (double(x) * double(y))

// The way in. The compiler deduces the type of the parameters from the kernel.

template <class Parameters> Parameters standin_parameters_of(void (*)(Parameters));
template <class Parameters> constexpr size_t standin_size_behind = 0;
template <class Pointee> constexpr size_t standin_size_behind<Pointee*> = sizeof(Pointee);
#define STANDIN_EXPORT(kernel)                                                                         \
    typedef decltype(standin_parameters_of(kernel)) StandinParameters;                                 \
    extern "C" __attribute__((visibility("default"))) const size_t standin_parameter_size =            \
        sizeof(StandinParameters);                                                                     \
    extern "C" __attribute__((visibility("default"))) const size_t standin_pointee_size =              \
        standin_size_behind<StandinParameters>;                                                        \
    extern "C" __attribute__((visibility("default"))) STANDIN_UNCHECKED void standin_enter(            \
        const StandinParameters* parameters) {                                                         \
        kernel(*parameters);                                                                           \
    }
