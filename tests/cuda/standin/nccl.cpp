// NCCL among the processes of one machine, which meet in shared memory. Like all work here, a collective runs as soon as
// it is enqueued, so it waits there for the other ranks. Where NCCL would hang or give garbage, this refuses the call.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "device.h"
#include "elements.h"
#include "settings.h"

namespace nccl {

enum class Result { Success = 0, UnhandledCudaError = 1, SystemError = 2, InvalidArgument = 4, InvalidUsage = 5 };
enum class DataType { U8 = 1, I32 = 2, I64 = 4, F16 = 6, F32 = 7, F64 = 8, BF16 = 9 };
enum class Op { Sum, Product, Max, Min, Average };
enum class Kind { AllReduce, Broadcast, AllGather, ReduceScatter };

constexpr int max_ranks = 8;
constexpr uint64_t max_bytes = 64 << 20;

struct UniqueId {
    char name[128];
};

// It must be the same on every rank. It has no padding, so its bytes can be compared.
struct Call {
    Kind kind;
    DataType type;
    Op op;
    int root;
    uint64_t count;
};

// Only the pages that are written take memory.
struct Meeting {
    pthread_barrier_t barrier;
    bool has_barrier;
    int devices[max_ranks];
    Call calls[max_ranks];
    alignas(8) char sent[max_ranks][max_bytes];
};

struct Comm {
    Meeting* meeting;
    Device* device;
    int rank, size;

    void wait_for_all() const { pthread_barrier_wait(&meeting->barrier); }
};

uint64_t size_of(DataType type) {
    switch (type) {
        case DataType::U8: return 1;
        case DataType::F16: case DataType::BF16: return 2;
        case DataType::I32: case DataType::F32: return 4;
        default: return 8;
    }
}

struct BFloat16 {
    uint16_t bits;
    BFloat16(double value) : bits(__builtin_bit_cast(uint32_t, rounded(value, 16)) >> 16) {}
    operator double() const { return __builtin_bit_cast(float, uint32_t(bits) << 16); }
};

// Each partial result is rounded to `T`, and a minimum or a maximum drops a NaN.
template <class T, class Wide> void reduce(const Comm& comm, const Call& call, uint64_t first, char* result) {
    for (uint64_t i = 0; i < call.count; i++) {
        const auto term = [&](int rank) {
            const Wide value = reinterpret_cast<const T*>(comm.meeting->sent[rank])[first + i];
            return Wide(T(call.op == Op::Average ? value / comm.size : value));
        };
        Wide total = term(0);
        for (int rank = 1; rank < comm.size; rank++) {
            const Wide next = term(rank);
            if (call.op == Op::Max || call.op == Op::Min) {
                if (total != total || (call.op == Op::Max ? next > total : next < total)) total = next;
            } else {
                total = T(call.op == Op::Product ? total * next : total + next);
            }
        }
        reinterpret_cast<T*>(result)[i] = T(total);
    }
}

void receive(const Comm& comm, const Call& call, char* result) {
    const uint64_t bytes = call.count * size_of(call.type);
    const uint64_t first = call.kind == Kind::ReduceScatter ? comm.rank * call.count : 0;
    if (call.kind == Kind::Broadcast) return void(memcpy(result, comm.meeting->sent[call.root], bytes));
    if (call.kind == Kind::AllGather) {
        for (int rank = 0; rank < comm.size; rank++) memcpy(result + rank * bytes, comm.meeting->sent[rank], bytes);
        return;
    }
    switch (call.type) {
        case DataType::U8: return reduce<uint8_t, __int128>(comm, call, first, result);
        case DataType::I32: return reduce<int32_t, __int128>(comm, call, first, result);
        case DataType::I64: return reduce<int64_t, __int128>(comm, call, first, result);
        case DataType::F16: return reduce<_Float16, double>(comm, call, first, result);
        case DataType::BF16: return reduce<BFloat16, double>(comm, call, first, result);
        case DataType::F32: return reduce<float, double>(comm, call, first, result);
        case DataType::F64: return reduce<double, double>(comm, call, first, result);
    }
}

Result run(const Call& call, DevicePointer from, DevicePointer to, const Comm* comm, void* handle) {
    if (bound_device != comm->device) return refuse(Result::InvalidUsage, "the communicator's context is not bound");
    const uint64_t bytes = call.count * size_of(call.type);
    const uint64_t sent_bytes = call.kind == Kind::ReduceScatter ? bytes * comm->size : bytes;
    const uint64_t received_bytes = call.kind == Kind::AllGather ? bytes * comm->size : bytes;
    if (sent_bytes > max_bytes) return refuse(Result::InvalidArgument, "the stand-in carries no more than 64 MiB");
    const bool is_broadcast = call.kind == Kind::Broadcast, is_root = is_broadcast && comm->rank == call.root;
    const bool sends = !is_broadcast || is_root, receives = !(is_root && from == to);
    const Status status = on_stream(handle, [&](Stream& stream) {
        return submit(stream, [&](Device& device) {
            const char* source = sends ? device.reading(from, sent_bytes) : nullptr;
            char* result = receives ? device.writing(to, received_bytes) : nullptr;
            if (source) memcpy(comm->meeting->sent[comm->rank], source, sent_bytes);
            comm->meeting->calls[comm->rank] = call;
            comm->wait_for_all();
            const auto is_same = [&](const Call& other) { return !memcmp(&other, &call, sizeof call); };
            const bool all_agree = std::all_of(comm->meeting->calls, comm->meeting->calls + comm->size, is_same);
            if (all_agree && result) receive(*comm, call, result);
            comm->wait_for_all();
            if (!all_agree) return refuse(InvalidValue, "the ranks make different calls");
            const bool are_valid = (source || !sends) && (result || !receives);
            return are_valid ? Success : refuse(InvalidValue, "a buffer is not inside one allocation of this device");
        });
    });
    return status ? Result::UnhandledCudaError : Result::Success;
}

EXPORTED Result ncclGetVersion(int* version) { return *version = settings::nccl_version, Result::Success; }
EXPORTED const char* ncclGetErrorString(Result) { return "the stand-in has refused"; }
EXPORTED const char* ncclGetLastError(Comm*) { return ""; }

EXPORTED Result ncclGetUniqueId(UniqueId* id) {
    snprintf(id->name, sizeof id->name, "/tenshape-standin-%d", getpid());
    const int file = shm_open(id->name, O_CREAT | O_TRUNC | O_RDWR, 0600);
    const bool is_made = file >= 0 && !ftruncate(file, sizeof(Meeting));
    close(file);
    return is_made ? Result::Success : Result::SystemError;
}

EXPORTED Result ncclCommInitRank(Comm** result, int size, UniqueId id, int rank) {
    if (!bound_device) return refuse(Result::UnhandledCudaError, "no context is bound to this thread");
    if (size > max_ranks || rank < 0 || rank >= size) return refuse(Result::InvalidArgument, "there is no such rank");
    const int file = shm_open(id.name, O_RDWR, 0);
    void* memory = mmap(nullptr, sizeof(Meeting), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (memory == MAP_FAILED) return refuse(Result::SystemError, "no rank has made this id");
    const Comm comm{static_cast<Meeting*>(memory), bound_device, rank, size};
    if (rank == 0) {
        pthread_barrierattr_t shared;
        pthread_barrierattr_init(&shared);
        pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
        pthread_barrier_init(&comm.meeting->barrier, &shared, size);
        __atomic_store_n(&comm.meeting->has_barrier, true, __ATOMIC_RELEASE);
    }
    while (!__atomic_load_n(&comm.meeting->has_barrier, __ATOMIC_ACQUIRE)) usleep(1000);
    int* devices = comm.meeting->devices;
    devices[rank] = bound_device->number;
    comm.wait_for_all();
    shm_unlink(id.name);
    if (std::count(devices, devices + size, devices[rank]) > 1) return refuse(Result::InvalidUsage, "two ranks share a GPU");
    return *result = new Comm(comm), Result::Success;
}

EXPORTED Result ncclCommDestroy(Comm* comm) { return delete comm, Result::Success; }

EXPORTED Result ncclAllReduce(DevicePointer from, DevicePointer to, uint64_t count, DataType type, Op op, Comm* comm,
                              void* stream) {
    return run({Kind::AllReduce, type, op, 0, count}, from, to, comm, stream);
}

EXPORTED Result ncclBroadcast(DevicePointer from, DevicePointer to, uint64_t count, DataType type, int root, Comm* comm,
                              void* stream) {
    return run({Kind::Broadcast, type, Op::Sum, root, count}, from, to, comm, stream);
}

EXPORTED Result ncclAllGather(DevicePointer from, DevicePointer to, uint64_t count, DataType type, Comm* comm,
                              void* stream) {
    return run({Kind::AllGather, type, Op::Sum, 0, count}, from, to, comm, stream);
}

EXPORTED Result ncclReduceScatter(DevicePointer from, DevicePointer to, uint64_t count, DataType type, Op op,
                                  Comm* comm, void* stream) {
    return run({Kind::ReduceScatter, type, op, 0, count}, from, to, comm, stream);
}

}  // namespace nccl
