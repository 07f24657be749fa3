// Devices, each of which is also its own context.
#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <vector>

#include "status.h"

// The order is known to the tests, which compare these counts with the back end's own.
enum Event { Launch, Allocation, Synchronization, Upload, Download, EventCount };

struct Pool {
    int device;
    uint64_t used = 0;
    uint64_t reserved = 0;
    uint64_t release_threshold = 0;
};

struct Device {
    struct PendingUpload {
        char* destination;
        const void* source;
        size_t size;
    };

    struct PendingDownload {
        void* destination;
        std::vector<char> bytes;
    };

    int number = 0;
    // A fault in a kernel fails every later call, as on a real device.
    Status fault = Success;
    bool has_context = false;
    // Memory in no pool: what cuMemAlloc gave, and what other processes hold.
    uint64_t unpooled = 0;
    uint64_t occupied = 0;
    // The first is the default pool.
    std::list<Pool> pools;
    std::deque<PendingUpload> uploads;
    uint64_t finished_uploads = 0;
    std::vector<PendingDownload> downloads;
    uint64_t counts[EventCount] = {};

    uint64_t free_bytes() const;

    // An upload reads its source as late as it may: when something after it in the queue must run, or is waited for.
    void finish_uploads(uint64_t up_to = UINT64_MAX);
};

// What a context or a cuBLAS handle needs to be free in order to start.
constexpr uint64_t startup_bytes = 1 << 20;

// Held by every call that touches a device. Kernels run under it too.
inline std::mutex device_lock;

// Null if there is none of this number.
Device* device_numbered(int number);

// The device whose context is bound to this thread, or null.
inline thread_local Device* bound_device;

// Runs `work` on the bound device, unless there is none or it has faulted.
template <class Work> Status on_bound_device(Work work) {
    std::lock_guard guard(device_lock);
    if (!bound_device) return refuse(InvalidContext, "no context is bound to this thread");
    return bound_device->fault ? bound_device->fault : work(*bound_device);
}

// As `on_bound_device`, for work that takes its turn in the queue.
template <class Work> Status in_queue(Work work) {
    return on_bound_device([&](Device& device) {
        device.finish_uploads();
        return work(device);
    });
}
