// The memory of all devices.
#pragma once

#include <cstdint>

struct Range {
    uintptr_t start = 0;
    uint64_t size = 0;

    bool holds(uintptr_t address, uint64_t length) const {
        return address - start < size && length <= size - (address - start);
    }
};

// What the host is given. It is not an address in this process, so the host cannot follow it.
using DevicePointer = uint64_t;

namespace heap {

// All its bits are set, which is NaN. No address is used twice, so a stale pointer is always caught.
DevicePointer allocate(int device, uint64_t size);

// The size of the allocation, or 0 if none of this device's starts at `pointer`.
uint64_t release(int device, DevicePointer pointer);

// Whether `word` could be a pointer, live or not, and so must be translated for a kernel.
bool is_pointer(uint64_t word);

uintptr_t address_of(DevicePointer pointer);

DevicePointer pointer_to(uintptr_t address);

// The live allocation of `device` that holds all of these bytes, or null.
const Range* allocation_at(int device, uintptr_t address, uint64_t length);

// The bytes behind `pointer`, or null unless all of them are in one live allocation of `device`.
char* bytes_at(int device, DevicePointer pointer, uint64_t length);

}  // namespace heap
