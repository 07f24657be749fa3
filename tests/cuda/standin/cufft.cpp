// cuFFT, for contiguous batches. It takes every liberty that NVIDIA's manual allows.
#include <atomic>
#include <cmath>
#include <complex>
#include <map>

#include "device.h"
#include "elements.h"
#include "settings.h"

namespace fft {

// cufftResult.
enum class Result { Success, InvalidPlan, AllocFailed, InvalidType, InvalidValue, ExecFailed = 6, InvalidSize = 8 };
// cufftType.
enum Kind { C2C = 0x29, R2C = 0x2a, C2R = 0x2c, Z2Z = 0x69, D2Z = 0x6a, Z2D = 0x6c };

using Numbers = std::vector<std::complex<double>>;

struct Plan {
    Device* device;
    bool allocates = true;
    // Empty until the plan is made.
    std::vector<int64_t> lengths = {};
    Kind kind = C2C;
    int64_t batch = 0;
    uint64_t work_bytes = 0;
    DevicePointer work_area = 0;
    void* stream = nullptr;

    bool takes_reals() const { return kind == R2C || kind == D2Z; }
    bool gives_reals() const { return kind == C2R || kind == Z2D; }
    Type part() const { return kind < Z2Z ? Type::F32 : Type::F64; }

    int64_t rows() const {
        int64_t rows = batch;
        for (size_t axis = 0; axis + 1 < lengths.size(); axis++) rows *= lengths[axis];
        return rows;
    }

    // The elements in a row of the real or the complex side.
    int64_t width(bool is_real) const {
        return !is_real && (takes_reals() || gives_reals()) ? lengths.back() / 2 + 1 : lengths.back();
    }

    uint64_t bytes(bool is_real) const { return rows() * width(is_real) * size_of(part()) * (is_real ? 1 : 2); }

    // By the definition, one axis at a time.
    void transform(Numbers& numbers, int direction) const {
        int64_t stride = numbers.size() / batch;
        for (const int64_t length : lengths) {
            stride /= length;
            Numbers roots(length), sums(numbers.size());
            for (int64_t i = 0; i < length; i++) roots[i] = std::polar(1.0, direction * 2 * M_PI * i / length);
            for (int64_t at = 0; at < int64_t(numbers.size()); at++) {
                const int64_t bin = at / stride % length;
                for (int64_t i = 0; i < length; i++) sums[at] += numbers[at + (i - bin) * stride] * roots[bin * i % length];
            }
            numbers = sums;
        }
    }

    // The result is undefined, and so NaN, if a spectrum cannot be that of a real signal.
    void run(Elements input, Elements output, int direction) const {
        const int64_t length = lengths.back(), read = width(takes_reals()), written = width(gives_reals());
        Numbers numbers(rows() * length);
        for (int64_t at = 0; at < rows() * read; at++) {
            const int64_t start = at / read * length, bin = at % read, mirror = (length - bin) % length;
            auto& number = numbers[start + bin];
            number = takes_reals() ? input.get(at) : std::complex(input.get(2 * at), input.get(2 * at + 1));
            if (gives_reals() && mirror == bin && number.imag() != 0) number = NAN;
            if (gives_reals()) numbers[start + mirror] = std::conj(number);
        }
        transform(numbers, direction);
        for (int64_t at = 0; at < rows() * written; at++) {
            const auto number = numbers[at / written * length + at % written];
            output.set(gives_reals() ? at : 2 * at, number.real());
            if (!gives_reals()) output.set(2 * at + 1, number.imag());
        }
    }
};

std::mutex plans_lock;
std::map<int, Plan> plans;
std::atomic<uint64_t> plans_made;

template <class Call> Result with_plan(int handle, Call call) {
    std::lock_guard guard(plans_lock);
    const auto found = plans.find(handle);
    if (found == plans.end()) return refuse(Result::InvalidPlan, "there is no such plan");
    if (found->second.device != bound_device) return refuse(Result::InvalidPlan, "the plan's context is not bound");
    return call(found->second);
}

Result execute(int handle, Kind kind, DevicePointer input, DevicePointer output, int direction) {
    return with_plan(handle, [&](const Plan& plan) {
        if (plan.lengths.empty() || plan.kind != kind) return refuse(Result::InvalidPlan, "the plan is for another type");
        if (direction != -1 && direction != 1) return refuse(Result::InvalidValue, "the direction is not -1 or 1");
        if (input == output) return refuse(Result::InvalidValue, "the stand-in does not transform in place");
        if ((input | output) % (2 * size_of(plan.part()))) {
            return refuse(Result::InvalidValue, "real or complex, the data must be aligned as complex numbers are");
        }
        const Status status = enqueue(plan.stream, [=](Device& device) {
            const uint64_t input_bytes = plan.bytes(plan.takes_reals());
            if (!device.spoil(plan.work_area, plan.work_bytes) || !device.reading(input, input_bytes) ||
                !device.writing(output, plan.bytes(plan.gives_reals()))) {
                return refuse(InvalidValue, "the input, the output or the work area is not inside one allocation");
            }
            plan.run({input, plan.part()}, {output, plan.part()}, direction);
            if (plan.gives_reals()) device.spoil(input, input_bytes);
            device.counts[Launch]++;
            return Success;
        });
        return status ? Result::ExecFailed : Result::Success;
    });
}

EXPORTED Result cufftGetVersion(int* version) { return *version = settings::cufft_version, Result::Success; }

EXPORTED Result cufftCreate(int* handle) {
    static int last_handle = 0;
    if (!bound_device) return refuse(Result::InvalidValue, "no context is bound to this thread");
    std::lock_guard guard(plans_lock);
    return plans.emplace(*handle = ++last_handle, Plan{bound_device}), Result::Success;
}

EXPORTED Result cufftDestroy(int handle) {
    return with_plan(handle, [&](Plan&) { return plans.erase(handle), Result::Success; });
}

EXPORTED Result cufftSetAutoAllocation(int handle, int allocates) {
    return with_plan(handle, [&](Plan& plan) { return plan.allocates = allocates, Result::Success; });
}

EXPORTED Result cufftSetStream(int handle, void* stream) {
    return with_plan(handle, [&](Plan& plan) { return plan.stream = stream, Result::Success; });
}

EXPORTED Result cufftSetWorkArea(int handle, DevicePointer area) {
    return with_plan(handle, [&](Plan& plan) { return plan.work_area = area, Result::Success; });
}

EXPORTED Result cufftMakePlanMany64(int handle, int rank, long long* lengths, long long* input_sizes, long long,
                                    long long, long long* output_sizes, long long, long long, int kind,
                                    long long batch, size_t* work_bytes) {
    return with_plan(handle, [&](Plan& plan) {
        if (!plan.lengths.empty()) return refuse(Result::InvalidPlan, "a plan is made only once");
        if (plan.allocates) return refuse(Result::InvalidValue, "the work area must come from the caller's pool");
        if (input_sizes || output_sizes) return refuse(Result::InvalidValue, "the stand-in takes only the basic layout");
        if (kind != C2C && kind != R2C && kind != C2R && kind != Z2Z && kind != D2Z && kind != Z2D) {
            return refuse(Result::InvalidType, "there is no such type of transform");
        }
        if (rank < 1 || rank > 3 || batch < 1 || *std::min_element(lengths, lengths + rank) < 1) {
            return refuse(Result::InvalidSize, "the rank must be 1 to 3, and every size positive");
        }
        if (rank > 1 && (kind == C2R || kind == Z2D)) {
            return refuse(Result::InvalidSize, "the stand-in checks Hermitian symmetry along one axis only");
        }
        std::lock_guard guard(device_lock);
        if (plan.device->free_bytes() < startup_bytes) return Result::AllocFailed;
        plan.lengths.assign(lengths, lengths + rank), plan.kind = Kind(kind), plan.batch = batch;
        // As with the real library, some plans need no work area.
        *work_bytes = plan.work_bytes = lengths[0] % 4 ? plan.bytes(false) : 0;
        return plans_made++, Result::Success;
    });
}

EXPORTED Result cufftExecC2C(int plan, DevicePointer from, DevicePointer to, int direction) {
    return execute(plan, C2C, from, to, direction);
}

EXPORTED Result cufftExecZ2Z(int plan, DevicePointer from, DevicePointer to, int direction) {
    return execute(plan, Z2Z, from, to, direction);
}

EXPORTED Result cufftExecR2C(int plan, DevicePointer from, DevicePointer to) { return execute(plan, R2C, from, to, -1); }
EXPORTED Result cufftExecD2Z(int plan, DevicePointer from, DevicePointer to) { return execute(plan, D2Z, from, to, -1); }
EXPORTED Result cufftExecC2R(int plan, DevicePointer from, DevicePointer to) { return execute(plan, C2R, from, to, 1); }
EXPORTED Result cufftExecZ2D(int plan, DevicePointer from, DevicePointer to) { return execute(plan, Z2D, from, to, 1); }

// How many plans have been made, and how many have not been destroyed.
EXPORTED uint64_t standin_fft_plans_made() { return plans_made; }

EXPORTED uint64_t standin_fft_plans_alive() {
    std::lock_guard guard(plans_lock);
    return plans.size();
}

}  // namespace fft
