// cuBLASLt's descriptors, its heuristics, and its checks of a product.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <vector>

#include "matmul.h"
#include "settings.h"

namespace lt {

// cublasStatus_t.
enum class Result { Success = 0, NotInitialized = 1, InvalidValue = 7, ExecutionFailed = 13, NotSupported = 15 };
// cublasComputeType_t.
enum class Compute { F32 = 68, F64 = 70, TF32 = 77 };
// The bit of cublasLtReductionScheme_t whose partial sums stay in the compute type.
constexpr int64_t reduces_in_compute_type = 2;

// A descriptor's attributes, by their numbers, each with its size in bytes.
struct Attributes {
    struct Value {
        size_t size;
        int64_t bits;
    };
    std::map<int, Value> values;

    int64_t operator[](int name) const { return values.at(name).bits; }

    Result set(int name, const void* value, size_t size) {
        const auto known = values.find(name);
        if (known == values.end()) return refuse(Result::NotSupported, "the stand-in lacks this attribute");
        if (known->second.size != size) return refuse(Result::InvalidValue, "an attribute has the wrong size");
        known->second.bits = 0;
        memcpy(&known->second.bits, value, size);
        return Result::Success;
    }
};

struct Operation : Attributes {
    enum { TransposesA = 3, TransposesB = 4, Epilogue = 7, Vector = 8, AuxPointer = 11, AuxLeading = 12 };
    Compute compute;
};

struct Layout : Attributes {
    enum { Count = 5, Stride = 6 };
    Type type;
    int64_t rows, columns, leading;

    Matrix matrix(DevicePointer first = 0, int64_t number = 0, bool is_transposed = false) const {
        const Elements elements{first + number * (*this)[Stride] * size_of(type), type};
        return {elements, is_transposed ? columns : rows, is_transposed ? rows : columns, leading, is_transposed};
    }
};

struct Preference : Attributes {
    enum { MaxWorkspace = 1, ReductionSchemes = 3, AlignmentOfA = 5 };
};

// cublasLtMatmulAlgo_t.
struct Algorithm {
    // What it needs of the pointers of A, B, C and D.
    int64_t alignments[4];
    int64_t workspace, rounds_partial_sums, epilogue, unused;
};

struct Heuristic {
    Algorithm algorithm;
    size_t workspace;
    Result state;
    float waves;
    int reserved[4];
};

Result check(const Operation& operation, const Layout& a, const Layout& b, const Layout& d) {
    const Compute wanted = a.type == Type::F64 ? Compute::F64 : Compute::F32;
    const bool computes = operation.compute == wanted || (operation.compute == Compute::TF32 && a.type == Type::F32);
    if (!computes || a.type != b.type || (d.type != a.type && (d.type != Type::F32 || a.type == Type::F64))) {
        return refuse(Result::InvalidValue, "the types do not agree");
    }
    const Matrix left = a.matrix(0, 0, operation[Operation::TransposesA]);
    const Matrix right = b.matrix(0, 0, operation[Operation::TransposesB]);
    const int64_t count = d[Layout::Count], aux_leading = operation[Operation::AuxLeading];
    if (left.rows != d.rows || left.columns != right.rows || right.columns != d.columns ||
        a[Layout::Count] != count || b[Layout::Count] != count) {
        return refuse(Result::InvalidValue, "the sizes do not agree");
    }
    if (a.leading < a.rows || b.leading < b.rows || d.leading < d.rows) {
        return refuse(Result::InvalidValue, "a leading dimension is too small");
    }
    if (count > 1 && d[Layout::Stride] < d.matrix().extent()) {
        return refuse(Result::InvalidValue, "the results overlap");
    }
    if (operation[Operation::Epilogue] & Aux && (aux_leading % 8 != 0 || aux_leading < d.rows)) {
        return refuse(Result::InvalidValue, "the auxiliary output has a bad leading dimension");
    }
    return Result::Success;
}

std::atomic<uint64_t> unaligned_products;

EXPORTED Result cublasLtGetProperty(int property, int* value) {
    *value = settings::version_part(settings::cublas_version, property);
    return Result::Success;
}

// A handle is its device.
EXPORTED Result cublasLtCreate(Device** handle) {
    if (!bound_device) return refuse(Result::NotInitialized, "no context is bound to this thread");
    std::lock_guard guard(device_lock);
    // This, and not ALLOC_FAILED, is what people meet on a full GPU.
    if (bound_device->free_bytes() < startup_bytes) return Result::NotInitialized;
    *handle = bound_device;
    return Result::Success;
}

EXPORTED Result cublasLtMatmulDescCreate(Operation** operation, Compute compute, Type scale) {
    if (scale != (compute == Compute::F64 ? Type::F64 : Type::F32)) return refuse(Result::InvalidValue, "a bad scale");
    const Attributes defaults{{{3, {4, 0}}, {4, {4, 0}}, {7, {4, 1}}, {8, {8, 0}}, {11, {8, 0}}, {12, {8, 0}}}};
    *operation = new Operation{defaults, compute};
    return Result::Success;
}

EXPORTED Result cublasLtMatrixLayoutCreate(Layout** layout, Type type, int64_t rows, int64_t columns, int64_t leading) {
    if (rows <= 0 || columns <= 0) return refuse(Result::InvalidValue, "a matrix is empty");
    *layout = new Layout{{{{Layout::Count, {4, 1}}, {Layout::Stride, {8, 0}}}}, type, rows, columns, leading};
    return Result::Success;
}

EXPORTED Result cublasLtMatmulPreferenceCreate(Preference** preference) {
    const Attributes defaults{{{1, {8, 0}}, {3, {4, 7}}, {5, {4, 256}}, {6, {4, 256}}, {7, {4, 256}}, {8, {4, 256}}}};
    *preference = new Preference{defaults};
    return Result::Success;
}

#define DESCRIPTOR(Name, Kind)                                                                       \
    EXPORTED Result Name##SetAttribute(Kind* descriptor, int name, const void* value, size_t size) { \
        return descriptor->set(name, value, size);                                                   \
    }                                                                                                \
    EXPORTED Result Name##Destroy(Kind* descriptor) { return delete descriptor, Result::Success; }
DESCRIPTOR(cublasLtMatmulDesc, Operation)
DESCRIPTOR(cublasLtMatrixLayout, Layout)
DESCRIPTOR(cublasLtMatmulPreference, Preference)
#undef DESCRIPTOR

// It takes all that the preference offers: the alignments, a workspace for a long sum, and rounded partial sums.
EXPORTED Result cublasLtMatmulAlgoGetHeuristic(Device* handle, const Operation* operation, const Layout* a,
                                               const Layout* b, const Layout*, const Layout* d,
                                               const Preference* preference, int, Heuristic* best, int* count) {
    constexpr int64_t long_sum = 1024;
    if (bound_device != handle) return refuse(Result::ExecutionFailed, "the handle's context is not bound");
    if (const Result fault = check(*operation, *a, *b, *d); fault != Result::Success) return fault;
    const int64_t epilogue = (*operation)[Operation::Epilogue];
    *count = 0;
    if (!settings::has_matmul_algorithms || (epilogue != 1 && !settings::has_epilogues)) return Result::NotSupported;
    const int64_t terms = (*operation)[Operation::TransposesA] ? a->rows : a->columns;
    Algorithm algorithm = {};
    for (int i = 0; i < 4; i++) algorithm.alignments[i] = (*preference)[Preference::AlignmentOfA + i];
    algorithm.workspace = terms < long_sum ? 0 : std::min((*preference)[Preference::MaxWorkspace], 4 * d->rows);
    algorithm.rounds_partial_sums = (*preference)[Preference::ReductionSchemes] & ~reduces_in_compute_type;
    algorithm.epilogue = epilogue;
    *best = {algorithm, size_t(algorithm.workspace), Result::Success, 1, {}};
    *count = 1;
    return Result::Success;
}

EXPORTED Result cublasLtMatmul(Device* handle, const Operation* operation, const void* alpha, DevicePointer a_start,
                               const Layout* a, DevicePointer b_start, const Layout* b, const void* beta,
                               DevicePointer c_start, const Layout*, DevicePointer d_start, const Layout* d,
                               const Algorithm* algorithm, DevicePointer workspace, int64_t workspace_size,
                               void* stream) {
    if (bound_device != handle) return refuse(Result::ExecutionFailed, "the handle's context is not bound");
    if (const Result fault = check(*operation, *a, *b, *d); fault != Result::Success) return fault;
    const bool is_f64 = operation->compute == Compute::F64;
    const auto scalar = [&](const void* x) { return is_f64 ? *(const double*)x : *(const float*)x; };
    if (scalar(alpha) != 1 || (scalar(beta) != 0 && (scalar(beta) != 1 || c_start != d_start))) {
        return refuse(Result::InvalidValue, "the stand-in does not scale, and adds only to D");
    }
    const int64_t epilogue = (*operation)[Operation::Epilogue], needed = algorithm->workspace;
    if (algorithm->epilogue != epilogue) return refuse(Result::InvalidValue, "the algorithm is another product's");
    const DevicePointer starts[] = {a_start, b_start, c_start, d_start};
    for (int i = 0; i < 4; i++) {
        if (starts[i] % algorithm->alignments[i]) return refuse(Result::InvalidValue, "a matrix is misaligned");
    }
    if (workspace_size < needed || workspace % 256) return refuse(Result::InvalidValue, "a bad workspace");

    const Elements vector{DevicePointer((*operation)[Operation::Vector]), d->type};
    const Elements aux{DevicePointer((*operation)[Operation::AuxPointer]), d->type};
    std::vector<Product> batch;
    for (int64_t i = 0; i < (*d)[Layout::Count]; i++) {
        batch.push_back({a->matrix(a_start, i, (*operation)[Operation::TransposesA]),
                         b->matrix(b_start, i, (*operation)[Operation::TransposesB]),
                         d->matrix(d_start, i),
                         {vector, epilogue & SumOfB ? d->columns : d->rows, 1, 0, false},
                         {aux, d->rows, d->columns, (*operation)[Operation::AuxLeading], false},
                         epilogue,
                         scalar(beta) == 1,
                         operation->compute == Compute::TF32,
                         algorithm->rounds_partial_sums != 0});
    }
    const Product& first = batch[0];
    const bool is_thin = std::min({first.d.rows, first.d.columns, first.a.columns}) < 8;
    unaligned_products += !is_thin && !(first.a.is_aligned() && first.b.is_aligned() && first.d.is_aligned());
    const Status status = enqueue(stream, [=](Device& device) {
        if (!device.spoil(workspace, needed)) return refuse(InvalidValue, "the workspace is not inside an allocation");
        for (const Product& product : batch) {
            if (!product.lies_on(device)) {
                return refuse(InvalidValue, "a matrix is not inside one allocation of this device");
            }
            is_f64 ? product.run<double>() : product.run<float>();
        }
        device.counts[Launch]++;
        return Success;
    });
    return status ? Result::ExecutionFailed : Result::Success;
}

// How many products a GPU could not have run on its fastest kernels, apart from those with a size below 8.
EXPORTED uint64_t standin_unaligned_products() { return unaligned_products; }

}  // namespace lt
