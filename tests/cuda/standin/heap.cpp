#include "heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

namespace heap {
namespace {

// An arbitrary pattern, which no size, seed or float among a kernel's parameters is likely to share.
constexpr DevicePointer first_pointer = 0x0de7'1c00'0000'0000;
constexpr uint64_t span = 1ULL << 38;
constexpr uint64_t alignment = 256;

struct Allocation {
    Range range;
    int device;
};

std::map<uintptr_t, Allocation> live;
uint64_t used = 0;

uintptr_t first_address() {
    static void* const pages =
        mmap(nullptr, span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) {
        perror("[stand-in] cannot reserve addresses");
        abort();
    }
    return uintptr_t(pages);
}

// Gives the system the pages of `freed` that lie wholly between its live neighbours.
void discard_pages(Range freed, uintptr_t gap_start, uintptr_t gap_end) {
    static const uintptr_t page = sysconf(_SC_PAGESIZE);
    const auto down = [](uintptr_t address) { return address / page * page; };
    const uintptr_t start = std::max(down(freed.start), down(gap_start + page - 1));
    const uintptr_t end = std::min(down(freed.start + freed.size + page - 1), down(gap_end));
    if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_DONTNEED);
}

}  // namespace

DevicePointer allocate(int device, uint64_t size) {
    const Range range{first_address() + used, size};
    // The gap keeps a small overrun out of the next allocation.
    used += (size / alignment + 2) * alignment;
    if (used > span) {
        fputs("[stand-in] every address has been used once\n", stderr);
        abort();
    }
    memset(reinterpret_cast<void*>(range.start), 0xff, size);
    live[range.start] = {range, device};
    return pointer_to(range.start);
}

uint64_t release(int device, DevicePointer pointer) {
    const auto found = live.find(address_of(pointer));
    if (found == live.end() || found->second.device != device) return 0;
    const Range freed = found->second.range;
    const auto after = live.erase(found);
    const Range before = after == live.begin() ? Range{first_address(), 0} : std::prev(after)->second.range;
    discard_pages(freed, before.start + before.size, after == live.end() ? first_address() + used : after->first);
    return freed.size;
}

bool is_pointer(uint64_t word) { return word - first_pointer < span; }

uintptr_t address_of(DevicePointer pointer) { return first_address() + (pointer - first_pointer); }

DevicePointer pointer_to(uintptr_t address) { return first_pointer + (address - first_address()); }

const Range* allocation_at(int device, uintptr_t address, uint64_t length) {
    const auto after = live.upper_bound(address);
    if (after == live.begin()) return nullptr;
    const Allocation& allocation = std::prev(after)->second;
    return allocation.device == device && allocation.range.holds(address, length) ? &allocation.range : nullptr;
}

char* bytes_at(int device, DevicePointer pointer, uint64_t length) {
    const uintptr_t address = address_of(pointer);
    return allocation_at(device, address, length) ? reinterpret_cast<char*>(address) : nullptr;
}

}  // namespace heap
