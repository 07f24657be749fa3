// A convolution and its gradients, as cuDNN defines them. One of two spatial axes is held as one of depth 1.
#pragma once

#include <array>
#include <vector>

#include "elements.h"

namespace dnn {

// A position along each spatial axis.
using Point = std::array<int64_t, 3>;

struct Tensor {
    Elements elements;
    std::array<int64_t, 5> sizes, strides;

    int64_t volume() const { return sizes[2] * sizes[3] * sizes[4]; }
    int64_t count() const { return sizes[0] * sizes[1] * volume(); }

    // The points are numbered in row-major order.
    Point point(int64_t i) const { return {i / sizes[4] / sizes[3], i / sizes[4] % sizes[3], i % sizes[4]}; }

    int64_t offset(int64_t n, int64_t c, Point at) const {
        return n * strides[0] + c * strides[1] + at[0] * strides[2] + at[1] * strides[3] + at[2] * strides[4];
    }

    bool is_packed(bool is_channels_last) const {
        const auto [n, c, d, h, w] = sizes;
        using Strides = decltype(strides);
        return strides == (is_channels_last ? Strides{d * h * w * c, 1, h * w * c, w * c, c}
                                            : Strides{c * d * h * w, d * h * w, h * w, w, 1});
    }
};

// The places of the tensors. A pass computes one of them from the other two.
enum Role { Input, Weight, Output };

struct Convolution {
    std::array<Tensor, 3> tensors;
    Point before, after, stride, dilation;
    Role result;
    bool accumulates = false;

    bool has_valid_sizes() const {
        const auto &x = tensors[Input].sizes, &w = tensors[Weight].sizes, &y = tensors[Output].sizes;
        bool is_valid = x[0] == y[0] && w[0] == y[1] && x[1] % w[1] == 0 && w[0] % (x[1] / w[1]) == 0;
        for (int axis : {0, 1, 2}) {
            const int64_t room = x[2 + axis] + before[axis] + after[axis] - (w[2 + axis] - 1) * dilation[axis] - 1;
            is_valid &= room >= 0 && y[2 + axis] == room / stride[axis] + 1;
        }
        return is_valid;
    }

    // The tensors must be packed. Each operand passes through `operand`, and each result is multiplied by `error`.
    template <class Sum, class Operand> void run(Operand operand, double error) const {
        std::array<std::vector<Sum>, 3> values;
        for (Role role : {Input, Weight, Output}) {
            values[role].resize(tensors[role].count());
            for (size_t i = 0; (role != result || accumulates) && i < values[role].size(); i++) {
                const double value = tensors[role].elements.get(i);
                values[role][i] = role == result ? value : operand(value);
            }
        }
        for (int64_t n = 0; n < tensors[Input].sizes[0]; n++) {
            for (int64_t tap = 0; tap < tensors[Weight].count(); tap++) run_tap(values, n, tap);
        }
        for (size_t i = 0; i < values[result].size(); i++) tensors[result].elements.set(i, values[result][i] * error);
    }

private:
    // Adds the terms of one image and one element of the weight. As in an implicit matrix product, a term that falls
    // outside a tensor has a factor of 0, so an infinite factor beside it gives NaN.
    template <class Sum> void run_tap(std::array<std::vector<Sum>, 3>& values, int64_t n, int64_t tap) const {
        const auto& [x, w, y] = tensors;
        const int64_t filters = w.sizes[0], per_group = w.sizes[1], k = tap / w.volume() / per_group;
        const int64_t c = tap / w.volume() % per_group, group = k / (filters / (x.sizes[1] / per_group));
        const int64_t channel = group * per_group + c;
        const Point taps = w.point(tap % w.volume());
        Sum& weight = values[Weight][w.offset(k, c, taps)];
        for (int64_t i = 0; result == Input && weight * 0 != 0 && i < x.volume(); i++) {
            if (!reads(x.point(i), taps)) values[Input][x.offset(n, channel, x.point(i))] += weight * 0;
        }
        for (int64_t i = 0; i < y.volume(); i++) {
            const Point window = y.point(i);
            Point at;
            bool is_inside = true;
            for (int axis : {0, 1, 2}) {
                at[axis] = window[axis] * stride[axis] + taps[axis] * dilation[axis] - before[axis];
                is_inside &= at[axis] >= 0 && at[axis] < x.sizes[2 + axis];
            }
            Sum padding = 0, &output = values[Output][y.offset(n, k, window)];
            Sum& input = is_inside ? values[Input][x.offset(n, channel, at)] : padding;
            if (result == Output) output += input * weight;
            else if (result == Weight) weight += input * output;
            else input += output * weight;
        }
    }

    // Whether some window reads the input `at` with these `taps`.
    bool reads(Point at, Point taps) const {
        for (int axis : {0, 1, 2}) {
            const int64_t reach = at[axis] + before[axis] - taps[axis] * dilation[axis], step = stride[axis];
            if (reach < 0 || reach % step != 0 || reach / step >= tensors[Output].sizes[2 + axis]) return false;
        }
        return true;
    }
};

}  // namespace dnn
