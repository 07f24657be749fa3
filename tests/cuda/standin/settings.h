// The machine that the stand-in pretends to be, from environment variables.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace settings {

inline int64_t number(const char* variable, int64_t otherwise) {
    const char* value = getenv(variable);
    return value ? std::stoll(value) : otherwise;
}

inline const int device_count = number("STANDIN_DEVICES", 2);
inline const uint64_t bytes_per_device = number("STANDIN_MEMORY", 4LL << 30);
// Few, so that small tensors reach the caps on grids and the loops behind them.
inline const int multiprocessors = number("STANDIN_MULTIPROCESSORS", 1);
inline const int capability = number("STANDIN_CAPABILITY", 90);
inline const int first_capability = number("STANDIN_FIRST_CAPABILITY", capability);
inline const bool has_pinned_memory = number("STANDIN_PINNED_MEMORY", 1);
inline const bool has_pools = number("STANDIN_POOLS", 1);
// All as 1000 * major + 10 * minor.
inline const int driver_version = number("STANDIN_DRIVER_VERSION", 13000);
inline const int nvrtc_version = number("STANDIN_NVRTC_VERSION", 13000);
inline const int cublas_version = number("STANDIN_CUBLAS_VERSION", nvrtc_version);
inline const int cusolver_version = number("STANDIN_CUSOLVER_VERSION", nvrtc_version - 1000);
inline const int cudnn_cuda_version = number("STANDIN_CUDNN_CUDA_VERSION", nvrtc_version);
// As 10000 * major + 100 * minor, and the oldest GPU that it supports.
inline const int cudnn_version = number("STANDIN_CUDNN_VERSION", 91200);
inline const int cudnn_capability = number("STANDIN_CUDNN_CAPABILITY", 0);
inline const int nccl_version = number("STANDIN_NCCL_VERSION", 22700);
// As 1000 * major + 100 * minor.
inline const int cufft_version = number("STANDIN_CUFFT_VERSION", (nvrtc_version / 1000 - 1) * 1000);
// Whether cuBLASLt's heuristics find an algorithm for a product with an epilogue, and for any product.
inline const bool has_epilogues = number("STANDIN_EPILOGUES", 1);
inline const bool has_matmul_algorithms = number("STANDIN_MATMUL_ALGORITHMS", 1);
// If not, the batched Jacobi methods fail on every second matrix.
inline const bool jacobi_converges = number("STANDIN_JACOBI_CONVERGES", 1);
// If set, NVRTC loads a library of this name to compile, as it does its built-ins.
inline const char* const builtins = getenv("STANDIN_BUILTINS");

// The properties are the major and minor version, and the patch level.
inline int version_part(int version, int property) {
    return property == 0 ? version / 1000 : property == 1 ? version % 1000 / 10 : 0;
}

inline int capability_of(int device) { return device == 0 ? first_capability : capability; }

// The most shared memory that a block can opt in to, as in the table of NVIDIA's programming guide.
inline int max_shared_bytes(int device) {
    switch (capability_of(device)) {
        case 70: case 72: return 96 << 10;
        case 75: return 64 << 10;
        case 80: case 87: return 163 << 10;
        case 90: case 100: case 103: case 110: return 227 << 10;
        default: return (capability_of(device) < 70 ? 48 : 99) << 10;
    }
}

// If set, each source that compiles is also written to this folder, for NVIDIA's compiler to check.
inline const char* const source_folder = getenv("STANDIN_SOURCES");

}  // namespace settings
