// What the routines of cuSOLVER and cuBLAS share: handles, and checked access to their operands.
#pragma once

#include <functional>

#include "device.h"
#include "lapack.h"
#include "matmul.h"

namespace solver {

using lapack::Dense;

struct Handle {
    Device* device;
    void* stream = nullptr;
    bool is_deterministic = false;
};

// Thrown by a routine that refuses its arguments.
struct Refusal {
    const char* reason;
};

inline void require(bool holds, const char* reason) {
    if (!holds) throw Refusal{reason};
}

// A routine's view of the device's memory.
struct Operands {
    Device& device;
    Type type;

    lt::Matrix located(DevicePointer start, int rows, int columns, int leading, bool is_written) const {
        require(rows > 0 && columns > 0 && leading >= rows, "a matrix is empty, or its leading dimension is too small");
        const lt::Matrix matrix{{start, type}, rows, columns, leading, false};
        require(matrix.lies_on(device, is_written), "a matrix is not inside one allocation of this device");
        return matrix;
    }

    Dense read(DevicePointer start, int rows, int columns, int leading) const {
        const lt::Matrix matrix = located(start, rows, columns, leading, false);
        Dense dense(rows, columns);
        for (int i = 0; i < rows * columns; i++) dense.values[i] = matrix.get(i % rows, i / rows);
        return dense;
    }

    void write(DevicePointer start, const Dense& dense, int leading) const {
        const lt::Matrix matrix = located(start, dense.rows, dense.columns, leading, true);
        for (size_t i = 0; i < dense.values.size(); i++) matrix.set(i % dense.rows, i / dense.rows, dense.values[i]);
    }

    int* integers(DevicePointer start, int64_t count) const {
        char* bytes = device.writing(start, count * sizeof(int));
        require(bytes && start % sizeof(int) == 0, "pivots or an `info` are not inside one allocation of this device");
        return reinterpret_cast<int*>(bytes);
    }

    // An entry of a batched routine's table. A kernel has written it, and kernels see addresses.
    DevicePointer entry(DevicePointer table, int position) const {
        const char* bytes = device.reading(table + position * sizeof(uintptr_t), sizeof(uintptr_t));
        require(bytes, "a table of pointers is not inside one allocation of this device");
        return heap::pointer_to(*reinterpret_cast<const uintptr_t*>(bytes));
    }

    DevicePointer after(DevicePointer start, int64_t elements) const { return start + elements * size_of(type); }

    void spoil(DevicePointer start, int64_t elements) const {
        require(device.spoil(start, elements * size_of(type)), "a workspace is not inside one allocation");
    }
};

// Both libraries' status for a handle that cannot be made. Otherwise their numbers differ.
constexpr int not_initialized = 1;

inline int create(Handle** handle) {
    if (!bound_device) return refuse(not_initialized, "no context is bound to this thread");
    std::lock_guard guard(device_lock);
    if (bound_device->free_bytes() < startup_bytes) return not_initialized;
    *handle = new Handle{bound_device};
    return 0;
}

// Runs `routine` on the handle's stream, which must not be in a capture. Returns false if it is refused.
inline bool run(const Handle& handle, Type type, const std::function<void(const Operands&)>& routine) {
    if (bound_device != handle.device) return refuse(false, "the handle's context is not bound");
    if (!handle.stream) return refuse(false, "the handle has been left on the default stream");
    const Work work = [&](Device& device) {
        try {
            routine({device, type});
        } catch (const Refusal& refusal) {
            return refuse(InvalidValue, refusal.reason);
        }
        device.counts[Launch]++;
        return Success;
    };
    return on_stream(handle.stream, [&](Stream& stream) { return submit(stream, work); }) == Success;
}

// Defines a routine for `float` and for `double`. Its body, the last argument, knows which as `type`.
#define ROUTINE(prefix, name, parameters, ...)                                               \
    EXPORTED int prefix##S##name parameters { constexpr Type type = Type::F32; __VA_ARGS__ } \
    EXPORTED int prefix##D##name parameters { constexpr Type type = Type::F64; __VA_ARGS__ }

}  // namespace solver
