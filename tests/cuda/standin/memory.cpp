// The driver's functions for allocating, copying and waiting.
#include <algorithm>
#include <cstring>
#include <map>

#include "device.h"
#include "heap.h"
#include "settings.h"

namespace {

// CUmemPool_attribute.
enum PoolAttribute { ReleaseThreshold = 4, ReservedNow = 5, UsedNow = 7 };

// The start of CUmemPoolProps.
struct PoolProperties {
    int allocation_type, handle_types, location_type, device;
};

// The pool of each live allocation that has one.
std::map<DevicePointer, Pool*>& owners = *new std::map<DevicePointer, Pool*>;

void trim(Pool& pool, uint64_t keep) { pool.reserved = std::max(pool.used, std::min(pool.reserved, keep)); }

Status refuse_range() { return refuse(InvalidValue, "the range is not inside one allocation of this device"); }

Status refuse_pools() { return refuse(NotSupported, "the device has no memory pools"); }

Status copy_between(const Device& to, DevicePointer destination, const Device& from, DevicePointer source,
                    size_t size) {
    char* written = heap::bytes_at(to.number, destination, size);
    const char* read = heap::bytes_at(from.number, source, size);
    if (!written || !read) return refuse_range();
    if (written < read + size && read < written + size) return refuse(InvalidValue, "the ranges of a copy overlap");
    memcpy(written, read, size);
    return Success;
}

Status allocate(DevicePointer* pointer, size_t size, Pool* pool) {
    return on_bound_device([&](Device& device) {
        if (!size) return refuse(InvalidValue, "an allocation of no bytes");
        if (pool && pool->device != device.number) return refuse(InvalidValue, "the pool is another device's");
        if (size > device.free_bytes() + (pool ? pool->reserved - pool->used : 0)) return OutOfMemory;
        *pointer = heap::allocate(device.number, size);
        (pool ? pool->used : device.unpooled) += size;
        if (pool) {
            pool->reserved = std::max(pool->reserved, pool->used);
            owners[*pointer] = pool;
        }
        device.counts[Allocation]++;
        return Success;
    });
}

Status release(DevicePointer pointer) {
    return in_queue([&](Device& device) {
        const uint64_t size = heap::release(device.number, pointer);
        if (!size) return refuse(InvalidValue, "no allocation of this device starts at the freed pointer");
        const auto owner = owners.extract(pointer);
        (owner ? owner.mapped()->used : device.unpooled) -= size;
        return Success;
    });
}

}  // namespace

// A place in a device's queue: the number of uploads before it. All other work runs at once.
struct Marker {
    uint64_t uploads = 0;
};

uint64_t Device::free_bytes() const {
    uint64_t taken = unpooled + occupied;
    for (const Pool& pool : pools) taken += pool.reserved;
    return settings::bytes_per_device - taken;
}

void Device::finish_uploads(uint64_t up_to) {
    for (; finished_uploads < up_to && !uploads.empty(); finished_uploads++) {
        memcpy(uploads.front().destination, uploads.front().source, uploads.front().size);
        uploads.pop_front();
    }
}

EXPORTED Status cuMemAlloc_v2(DevicePointer* pointer, size_t size) { return allocate(pointer, size, nullptr); }

EXPORTED Status cuMemAllocFromPoolAsync(DevicePointer* pointer, size_t size, Pool* pool, void*) {
    return settings::has_pools ? allocate(pointer, size, pool) : refuse_pools();
}

EXPORTED Status cuMemAllocAsync(DevicePointer* pointer, size_t size, void* stream) {
    return cuMemAllocFromPoolAsync(pointer, size, bound_device ? &bound_device->pools.front() : nullptr, stream);
}

EXPORTED Status cuMemFree_v2(DevicePointer pointer) { return release(pointer); }

EXPORTED Status cuMemFreeAsync(DevicePointer pointer, void*) {
    return settings::has_pools ? release(pointer) : refuse_pools();
}

EXPORTED Status cuMemHostAlloc(void** start, size_t size, unsigned) {
    return on_bound_device([&](Device&) {
        *start = settings::has_pinned_memory ? malloc(size) : nullptr;
        return *start ? Success : OutOfMemory;
    });
}

EXPORTED Status cuMemGetInfo_v2(size_t* free, size_t* total) {
    return on_bound_device([&](Device& device) {
        *total = settings::bytes_per_device;
        *free = device.free_bytes();
        return Success;
    });
}

EXPORTED Status cuDeviceGetDefaultMemPool(Pool** pool, int device) {
    if (!settings::has_pools) return refuse_pools();
    if (!device_numbered(device)) return InvalidDevice;
    *pool = &device_numbered(device)->pools.front();
    return Success;
}

EXPORTED Status cuMemPoolCreate(Pool** pool, const PoolProperties* properties) {
    if (!settings::has_pools) return refuse_pools();
    std::lock_guard guard(device_lock);
    Device* device = device_numbered(properties->device);
    const bool is_plain = properties->allocation_type == 1 && !properties->handle_types;
    if (!device || !is_plain || properties->location_type != 1) return refuse(InvalidValue, "not a pool on a device");
    *pool = &device->pools.emplace_back(Pool{device->number});
    return Success;
}

EXPORTED Status cuMemPoolSetAttribute(Pool* pool, int attribute, const uint64_t* value) {
    std::lock_guard guard(device_lock);
    if (attribute != ReleaseThreshold) return refuse(InvalidValue, "this pool attribute cannot be set");
    pool->release_threshold = *value;
    return Success;
}

EXPORTED Status cuMemPoolGetAttribute(Pool* pool, int attribute, uint64_t* value) {
    std::lock_guard guard(device_lock);
    switch (attribute) {
        case ReleaseThreshold: *value = pool->release_threshold; break;
        case ReservedNow: *value = pool->reserved; break;
        case UsedNow: *value = pool->used; break;
        default: return refuse(InvalidValue, "this pool attribute is not modelled");
    }
    return Success;
}

EXPORTED Status cuMemPoolTrimTo(Pool* pool, size_t keep) {
    std::lock_guard guard(device_lock);
    trim(*pool, keep);
    return Success;
}

EXPORTED Status cuMemsetD8Async(DevicePointer destination, unsigned char value, size_t size, void*) {
    return in_queue([&](Device& device) {
        char* written = heap::bytes_at(device.number, destination, size);
        if (!written) return refuse_range();
        memset(written, value, size);
        return Success;
    });
}

// CUDA does not promise to have read even pageable memory when this returns, so nothing is read here.
EXPORTED Status cuMemcpyHtoDAsync_v2(DevicePointer destination, const void* source, size_t size, void*) {
    return on_bound_device([&](Device& device) {
        char* written = heap::bytes_at(device.number, destination, size);
        if (!written) return refuse_range();
        device.uploads.push_back({written, source, size});
        device.counts[Upload]++;
        return Success;
    });
}

// The bytes arrive at the next synchronisation.
EXPORTED Status cuMemcpyDtoHAsync_v2(void* destination, DevicePointer source, size_t size, void*) {
    return in_queue([&](Device& device) {
        const char* read = heap::bytes_at(device.number, source, size);
        if (!read) return refuse_range();
        memset(destination, 0xff, size);
        device.downloads.push_back({destination, {read, read + size}});
        device.counts[Download]++;
        return Success;
    });
}

EXPORTED Status cuMemcpyDtoDAsync_v2(DevicePointer destination, DevicePointer source, size_t size, void*) {
    return in_queue([&](Device& device) { return copy_between(device, destination, device, source, size); });
}

EXPORTED Status cuMemcpyPeer(DevicePointer destination, Device* to, DevicePointer source, Device* from, size_t size) {
    return on_bound_device([&](Device&) {
        for (Device* device : {to, from}) device->finish_uploads();
        return copy_between(*to, destination, *from, source, size);
    });
}

EXPORTED Status cuStreamSynchronize(void*) {
    return in_queue([](Device& device) {
        for (const auto& [destination, bytes] : device.downloads) memcpy(destination, bytes.data(), bytes.size());
        device.downloads.clear();
        for (Pool& pool : device.pools) trim(pool, pool.release_threshold);
        device.counts[Synchronization]++;
        return Success;
    });
}

EXPORTED Status cuEventCreate(Marker** marker, unsigned) {
    *marker = new Marker;
    return on_bound_device([](Device&) { return Success; });
}

EXPORTED Status cuEventRecord(Marker* marker, void*) {
    return on_bound_device([&](Device& device) {
        marker->uploads = device.finished_uploads + device.uploads.size();
        return Success;
    });
}

EXPORTED Status cuEventQuery(const Marker* marker) {
    return on_bound_device([&](Device& device) {
        return device.finished_uploads < marker->uploads ? NotReady : Success;
    });
}

EXPORTED Status cuEventSynchronize(const Marker* marker) {
    return on_bound_device([&](Device& device) {
        device.finish_uploads(marker->uploads);
        device.counts[Synchronization]++;
        return Success;
    });
}
