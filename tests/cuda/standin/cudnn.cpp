// cuDNN's graph API, for graphs of one convolution.
#include <atomic>
#include <cstring>
#include <map>

#include "convolution.h"
#include "device.h"
#include "settings.h"

namespace dnn {

// cudnnStatus_t.
enum class Result { Success = 0, NotInitialized = 1001, BadParameter = 2000, NotSupported = 3000, Failed = 5000 };
// cudnnBackendDescriptorType_t.
enum class Kind { Config = 3, Heuristics, Plan, Forward = 10, WeightGradient, InputGradient, Graph = 15, Pack };
// cudnnBackendAttributeType_t.
enum Field { OfHandle, OfDataType, Int64 = 3, Float, Double, Pointer, OfMode, OfHeuristic, OfNote = 11, Nested = 15 };
// cudnnBackendAttributeName_t.
enum Name {
    ComputeType = 100, Mode, Dilations, FilterStrides, PaddingsAfter, PaddingsBefore, SpatialAxes,
    HeuristicMode = 200, HeuristicGraph, HeuristicResults, ConfigEngine = 300,
    PlanHandle = 400, PlanConfig, PlanWorkspace, ForwardAlpha = 700, InputAlpha = 706, WeightAlpha = 712,
    GraphHandle = 800, GraphOperations, Alignment = 900, DataType, Sizes, Strides, Id = 906,
    PackIds = 1000, PackPointers, PackWorkspace = 1003, EngineNotes = 1303,
};
// cudnnBackendNumericalNote_t.
enum Note { TensorCore, DownConverts, ReducedPrecision, Fft, Nondeterministic, Winograd };

struct Engine {
    std::vector<Note> notes;
    int64_t workspace = 0;
    bool finalizes = true;
};

// The heuristics offer these in order, so each that must be passed over comes before those that serve.
const Engine engines[] = {
    {{Nondeterministic}}, {{DownConverts}},  {{ReducedPrecision}}, {{Fft}}, {{Winograd}},
    {{}, 0, false},       {{}, 1LL << 40}, {{TensorCore}, 1000}, {{}, 0},
};

struct Handle {
    Device* device;
    void* stream;
};

// Setting a descriptor as an attribute copies it. Reading an attribute that is missing, or as another type, throws.
struct Descriptor {
    struct Attribute {
        Field type;
        std::vector<char> bytes;
        std::vector<Descriptor> nested;
    };

    Kind kind;
    bool is_final = false;
    std::map<int, Attribute> attributes = {};
    // What finalising finds out, and passes on to the descriptors that are made from this one.
    Convolution convolution = {};
    std::array<int64_t, 3> ids = {}, alignments = {};
    const Engine* engine = nullptr;

    const Attribute& attribute(int name, Field type) const {
        const auto found = attributes.find(name);
        if (found == attributes.end() || found->second.type != type) throw "an attribute is missing or of a wrong type";
        return found->second;
    }

    template <class T> T get(int name, Field type) const {
        T value;
        if (attribute(name, type).bytes.size() != sizeof value) throw "an attribute has a wrong number of elements";
        return memcpy(&value, attribute(name, type).bytes.data(), sizeof value), value;
    }

    const Descriptor& child(int name) const { return attribute(name, Nested).nested.at(0); }

    void inherit(const Descriptor& from) {
        convolution = from.convolution, ids = from.ids, alignments = from.alignments, engine = from.engine;
    }

    // `first` is the number of the operation's attribute ALPHA. BETA, CONV_DESC and the three tensors follow it.
    void read_operation(int first, Role result) {
        const Descriptor& geometry = child(first + 2);
        const int64_t axes = geometry.get<int64_t>(SpatialAxes, Int64);
        if (axes != 2 && axes != 3) throw "the stand-in takes two or three spatial axes";
        const auto per_axis = [&](Name name, int64_t of_depth) {
            if (axes == 3) return geometry.get<Point>(name, Int64);
            const auto [down, across] = geometry.get<std::array<int64_t, 2>>(name, Int64);
            return Point{of_depth, down, across};
        };
        convolution = {{}, per_axis(PaddingsBefore, 0), per_axis(PaddingsAfter, 0),
                       per_axis(FilterStrides, 1), per_axis(Dilations, 1), result};
        const std::map<int, Type> types{{0, Type::F32}, {1, Type::F64}, {2, Type::F16}, {9, Type::BF16}};
        int name = first + 3;
        for (Role role : {Weight, Input, Output}) {
            const Descriptor& tensor = child(name++);
            const Elements elements{0, types.at(tensor.get<int>(DataType, OfDataType))};
            Tensor& held = convolution.tensors[role];
            using Five = std::array<int64_t, 5>;
            if (axes == 3) {
                held = {elements, tensor.get<Five>(Sizes, Int64), tensor.get<Five>(Strides, Int64)};
            } else {
                const auto [n, c, h, w] = tensor.get<std::array<int64_t, 4>>(Sizes, Int64);
                const auto of = tensor.get<std::array<int64_t, 4>>(Strides, Int64);
                held = {elements, {n, c, 1, h, w}, {of[0], of[1], h * of[2], of[2], of[3]}};
            }
            ids[role] = tensor.get<int64_t>(Id, Int64), alignments[role] = tensor.get<int64_t>(Alignment, Int64);
        }
        const bool is_f64 = convolution.tensors[Input].elements.type == Type::F64;
        const auto scalar = [&](int at) { return is_f64 ? get<double>(at, Double) : get<float>(at, Float); };
        convolution.accumulates = scalar(first + 1) == 1;
        if (scalar(first) != 1 || scalar(first + 1) != convolution.accumulates) throw "the stand-in does not scale";
        if (geometry.get<int>(ComputeType, OfDataType) != is_f64) throw "the sums must be in f32 or f64";
        if (geometry.get<int>(Mode, OfMode) != 1) throw "the stand-in only cross-correlates";
        if (!convolution.has_valid_sizes()) throw "the sizes do not agree";
    }

    // Like most real engines, these take only even padding, and tensors that are packed alike.
    bool has_engines() const {
        const auto& [x, w, y] = convolution.tensors;
        const auto are_packed = [&](bool as) { return x.is_packed(as) && w.is_packed(as) && y.is_packed(as); };
        return convolution.before == convolution.after && (are_packed(false) || are_packed(true));
    }
};

template <class Call> Result checked(Call call) {
    try {
        return call();
    } catch (const char* reason) {
        return refuse(Result::BadParameter, reason);
    }
}

void check_bound(const Handle* handle) {
    if (bound_device != handle->device) throw "the handle's context is not bound";
}

void check_bound(const Descriptor& descriptor, Name name) { check_bound(descriptor.get<Handle*>(name, OfHandle)); }

std::atomic<uint64_t> executions;

EXPORTED size_t cudnnGetVersion() { return settings::cudnn_version; }
EXPORTED size_t cudnnGetCudartVersion() { return settings::cudnn_cuda_version; }
EXPORTED Result cudnnSetStream(Handle* handle, void* stream) { return handle->stream = stream, Result::Success; }
EXPORTED Result cudnnBackendDestroyDescriptor(Descriptor* descriptor) { return delete descriptor, Result::Success; }

EXPORTED Result cudnnCreate(Handle** handle) {
    if (!bound_device) return refuse(Result::NotInitialized, "no context is bound to this thread");
    std::lock_guard guard(device_lock);
    if (bound_device->free_bytes() < startup_bytes) return Result::NotInitialized;
    if (settings::capability_of(bound_device->number) < settings::cudnn_capability) return Result::NotSupported;
    return *handle = new Handle{bound_device, nullptr}, Result::Success;
}

EXPORTED Result cudnnBackendCreateDescriptor(Kind kind, Descriptor** descriptor) {
    return *descriptor = new Descriptor{kind}, Result::Success;
}

EXPORTED Result cudnnBackendSetAttribute(Descriptor* descriptor, int name, Field type, int64_t count,
                                         const char* values) {
    return checked([&] {
        if (descriptor->is_final) throw "the descriptor is finalised";
        const bool is_word = type == OfHandle || type == Int64 || type == Double || type == Pointer || type == Nested;
        auto& attribute = descriptor->attributes[name] = {type, {values, values + count * (is_word ? 8 : 4)}, {}};
        for (int64_t i = 0; type == Nested && i < count; i++) {
            attribute.nested.push_back(*reinterpret_cast<Descriptor* const*>(values)[i]);
            if (!attribute.nested.back().is_final) throw "an attribute is not finalised";
        }
        return Result::Success;
    });
}

EXPORTED Result cudnnBackendFinalize(Descriptor* descriptor) {
    return checked([&] {
        Descriptor& d = *descriptor;
        switch (d.kind) {
            case Kind::Forward: d.read_operation(ForwardAlpha, Output); break;
            case Kind::InputGradient: d.read_operation(InputAlpha, Input); break;
            case Kind::WeightGradient: d.read_operation(WeightAlpha, Weight); break;
            case Kind::Graph: check_bound(d, GraphHandle), d.inherit(d.child(GraphOperations)); break;
            case Kind::Heuristics: d.get<int>(HeuristicMode, OfHeuristic), d.inherit(d.child(HeuristicGraph)); break;
            case Kind::Plan: check_bound(d, PlanHandle), d.inherit(d.child(PlanConfig)); break;
            default: break;
        }
        d.is_final = d.kind != Kind::Plan || d.engine->finalizes;
        return d.is_final ? Result::Success : Result::NotSupported;
    });
}

EXPORTED Result cudnnBackendGetAttribute(const Descriptor* descriptor, int name, Field type, int64_t room,
                                         int64_t* count, void* values) {
    return checked([&] {
        if (!descriptor->is_final) throw "the descriptor is not finalised";
        const auto fill = [&](int64_t i, const Engine* engine) {
            Descriptor& filled = *static_cast<Descriptor**>(values)[i];
            filled.inherit(*descriptor), filled.engine = engine, filled.is_final = true;
        };
        if (name == HeuristicResults && type == Nested) {
            *count = descriptor->has_engines() ? std::size(engines) : 0;
            for (int64_t i = 0; i < std::min(room, *count); i++) fill(i, &engines[i]);
        } else if (name == ConfigEngine && type == Nested && room == 1) {
            *count = 1, fill(0, descriptor->engine);
        } else if (name == EngineNotes && type == OfNote) {
            *count = descriptor->engine->notes.size();
            std::copy_n(descriptor->engine->notes.begin(), std::min(room, *count), static_cast<Note*>(values));
        } else if (name == PlanWorkspace && type == Int64 && room == 1) {
            *count = 1, *static_cast<int64_t*>(values) = descriptor->engine->workspace;
        } else {
            throw "the stand-in lacks this attribute";
        }
        return Result::Success;
    });
}

// An engine whose notes let it be inexact is so, enough for any test to see.
EXPORTED Result cudnnBackendExecute(Handle* handle, const Descriptor* plan, const Descriptor* pack) {
    return checked([&] {
        check_bound(handle);
        if (plan->kind != Kind::Plan || pack->kind != Kind::Pack || !plan->is_final || !pack->is_final) {
            throw "it takes a finalised plan and variant pack";
        }
        const auto ids = pack->get<std::array<int64_t, 3>>(PackIds, Int64);
        const auto starts = pack->get<std::array<DevicePointer, 3>>(PackPointers, Pointer);
        const auto workspace = pack->get<DevicePointer>(PackWorkspace, Pointer);
        Convolution convolution = plan->convolution;
        for (Role role : {Input, Weight, Output}) {
            const size_t place = std::find(ids.begin(), ids.end(), plan->ids[role]) - ids.begin();
            if (place == 3 || starts[place] % plan->alignments[role]) throw "a tensor is missing or misaligned";
            convolution.tensors[role].elements.start = starts[place];
        }
        const Engine* engine = plan->engine;
        const bool uses_tensor_cores = engine->notes == std::vector{TensorCore};
        const Type type = convolution.tensors[Input].elements.type;
        const bool uses_tf32 = uses_tensor_cores && type == Type::F32;
        const Status status = enqueue(handle->stream, [=](Device& device) {
            bool are_there = device.spoil(workspace, engine->workspace);
            for (Role role : {Input, Weight, Output}) {
                const DevicePointer start = convolution.tensors[role].elements.start;
                const uint64_t bytes = convolution.tensors[role].count() * size_of(type);
                const bool is_written = role == convolution.result;
                are_there &= (is_written ? device.writing(start, bytes) : device.reading(start, bytes)) != nullptr;
            }
            if (!are_there) return refuse(InvalidValue, "a tensor or the workspace is not inside one allocation");
            const double error = uses_tensor_cores || engine->notes.empty() ? 1 : 1.25;
            const auto operand = [&](double value) { return uses_tf32 ? to_tf32(value) : value; };
            type == Type::F64 ? convolution.run<double>(operand, error) : convolution.run<float>(operand, error);
            executions++, device.counts[Launch]++;
            return Success;
        });
        return status ? Result::Failed : Result::Success;
    });
}

// How many convolutions and gradients of convolutions have run.
EXPORTED uint64_t standin_convolutions() { return executions; }

}  // namespace dnn
