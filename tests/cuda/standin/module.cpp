// The driver's functions for loading and launching kernels. A module holds one kernel, called `run`.
#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "device.h"
#include "grid.h"
#include "image.h"
#include "settings.h"

struct Module {
    Kernel kernel;
    unsigned launch_bound;
    const Device* device;
};

namespace {

constexpr size_t most_parameter_bytes = 4096;

// The keys in cuLaunchKernel's list `extra`.
enum LaunchKey : uintptr_t { End = 0, BufferPointer = 1, BufferSize = 2 };

Status check_compatibility(const Image& image, int capability) {
    if (image.capability > capability) return refuse(NoBinaryForGpu, "the image is for a newer device");
    if (image.is_ptx) {
        const bool is_too_new = image.nvrtc_version > settings::driver_version;
        return is_too_new ? refuse(UnsupportedPtxVersion, "the PTX is newer than the driver") : Success;
    }
    if (image.capability / 10 != capability / 10) {
        return refuse(NoBinaryForGpu, "the cubin is for an older generation of device");
    }
    const bool is_too_new = image.nvrtc_version / 1000 > settings::driver_version / 1000;
    return is_too_new ? refuse(InvalidImage, "the cubin is from a newer major version than the driver") : Success;
}

// `__shared__` arrays are statics, so they lie in the library's writable segment. Constants lie before it.
void find_segments(void* library, Kernel& kernel) {
    link_map* map;
    dlinfo(library, RTLD_DI_LINKMAP, &map);
    const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(map->l_addr);
    const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(map->l_addr + header->e_phoff);
    for (const auto* segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W)) continue;
        kernel.constants = {map->l_addr, segment->p_vaddr};
        kernel.shared_memory = {map->l_addr + segment->p_vaddr, segment->p_memsz};
    }
}

// Replaces each device pointer among the words by the address behind it.
void translate(uint64_t* words, size_t bytes) {
    for (uint64_t* word = words; word < words + bytes / sizeof *word; word++) {
        if (heap::is_pointer(*word)) *word = heap::address_of(*word);
    }
}

// Copies and translates the parameters. A struct that they only point to is translated where it is.
Status read_parameters(const Kernel& kernel, int device, void** extra, uint64_t* words) {
    const void* buffer = nullptr;
    const size_t* size = nullptr;
    for (; extra && uintptr_t(extra[0]) != End; extra += 2) {
        if (uintptr_t(extra[0]) == BufferPointer) buffer = extra[1];
        if (uintptr_t(extra[0]) == BufferSize) size = static_cast<size_t*>(extra[1]);
    }
    if (!buffer || !size) return refuse(InvalidValue, "`extra` must give the parameters and their size");
    if (*size != kernel.parameter_size) return refuse(InvalidValue, "the parameters are not of the kernel's size");
    if (*size > most_parameter_bytes) return refuse(InvalidValue, "the parameters are over 4 KiB");
    memcpy(words, buffer, *size);
    if (kernel.pointee_size) {
        char* pointee = heap::bytes_at(device, words[0], kernel.pointee_size);
        if (!pointee) return refuse(InvalidValue, "the buffer of parameters is not of the kernel's size");
        translate(reinterpret_cast<uint64_t*>(pointee), kernel.pointee_size);
    }
    translate(words, *size);
    return Success;
}

}  // namespace

EXPORTED Status cuModuleLoadData(Module** module, const char* text) {
    return on_bound_device([&](Device& device) {
        const std::optional<Image> image = Image::parse(text);
        if (!image) return refuse(InvalidImage, "the image is not from the stand-in's compiler");
        if (const Status status = check_compatibility(*image, settings::capability_of(device.number))) return status;
        void* library = dlopen((image->path + ".so").c_str(), RTLD_NOW);
        if (!library) return refuse(InvalidImage, dlerror());

        Kernel kernel;
        kernel.enter = reinterpret_cast<void (*)(const void*)>(dlsym(library, "standin_enter"));
        kernel.parameter_size = *static_cast<uint64_t*>(dlsym(library, "standin_parameter_size"));
        kernel.pointee_size = *static_cast<uint64_t*>(dlsym(library, "standin_pointee_size"));
        kernel.source_path = image->path + ".cu";
        find_segments(library, kernel);
        *module = new Module{kernel, image->launch_bound, &device};
        return Success;
    });
}

EXPORTED Status cuModuleGetFunction(Module** function, Module* module, const char* name) {
    *function = module;
    return on_bound_device([&](Device&) { return strcmp(name, "run") ? NotFound : Success; });
}

EXPORTED Status cuLaunchKernel(const Module* function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                               unsigned threads, unsigned threads_y, unsigned threads_z, unsigned dynamic_shared_bytes,
                               void*, void** parameter_list, void** extra) {
    return in_queue([&](Device& device) {
        if (function->device != &device) return refuse(InvalidHandle, "the kernel was loaded on another device");
        if (blocks_y != 1 || blocks_z != 1 || threads_y != 1 || threads_z != 1) {
            return refuse(NotSupported, "only one dimension is modelled");
        }
        if (dynamic_shared_bytes) return refuse(NotSupported, "dynamic shared memory is not modelled");
        if (parameter_list) return refuse(NotSupported, "parameters are modelled only in `extra`");
        if (!blocks || !threads) return refuse(InvalidValue, "an empty grid or block");
        if (blocks > INT32_MAX) return refuse(InvalidValue, "the grid is too large");
        if (threads > function->launch_bound) return refuse(InvalidValue, "the block is too large");

        uint64_t parameters[most_parameter_bytes / sizeof(uint64_t)];
        if (const Status status = read_parameters(function->kernel, device.number, extra, parameters)) return status;
        device.counts[Launch]++;
        // A fault shows only at the next call.
        device.fault = grid::run(function->kernel, device.number, blocks, threads, parameters);
        return Success;
    });
}
