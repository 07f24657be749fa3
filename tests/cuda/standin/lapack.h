// LAPACK's factorisations, from their definitions, on the host. They compute in `double`, except that LU and Cholesky
// round each step to the matrix's type, since that decides whether a pivot is 0.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "elements.h"

namespace lapack {

struct Dense {
    int rows, columns;
    std::vector<double> values;

    Dense(int rows, int columns, double diagonal = 0) : rows(rows), columns(columns), values(size_t(rows) * columns) {
        for (int i = 0; i < std::min(rows, columns); i++) (*this)(i, i) = diagonal;
    }

    double& operator()(int row, int column) { return values[row + size_t(column) * rows]; }

    double dot(int left, int right) {
        double sum = 0;
        for (int row = 0; row < rows; row++) sum += (*this)(row, left) * (*this)(row, right);
        return sum;
    }

    Dense transposed() {
        Dense result(columns, rows);
        for (int i = 0; i < rows * columns; i++) result(i / rows, i % rows) = values[i];
        return result;
    }

    void rotate_columns(int p, int q, double angle) {
        const double c = std::cos(angle), s = std::sin(angle);
        for (int row = 0; row < rows; row++) {
            const double x = (*this)(row, p), y = (*this)(row, q);
            (*this)(row, p) = c * x - s * y, (*this)(row, q) = s * x + c * y;
        }
    }

    Dense with_columns(const std::vector<int>& order) {
        Dense result(rows, columns);
        for (int i = 0; i < rows * columns; i++) result.values[i] = (*this)(i % rows, order[i / rows]);
        return result;
    }
};

// Returns the `info`.
inline int getrf(Dense& a, int* pivots, Type type) {
    int info = 0;
    for (int k = 0; k < std::min(a.rows, a.columns); k++) {
        int pivot = k;
        for (int row = k; row < a.rows; row++) pivot = std::abs(a(row, k)) > std::abs(a(pivot, k)) ? row : pivot;
        pivots[k] = pivot + 1;
        for (int column = 0; column < a.columns; column++) std::swap(a(k, column), a(pivot, column));
        if (a(k, k) == 0 && !info) info = k + 1;
        for (int row = k + 1; row < a.rows && a(k, k) != 0; row++) {
            const double factor = a(row, k) = narrowed(a(row, k) / a(k, k), type);
            for (int j = k + 1; j < a.columns; j++) a(row, j) = narrowed(a(row, j) - factor * a(k, j), type);
        }
    }
    return info;
}

// Returns the `info`. As in cuSOLVER, and unlike in LAPACK, a NaN passes for a positive pivot.
inline int potrf(Dense& a, Type type) {
    for (int column = 0; column < a.rows; column++) {
        for (int row = column; row < a.rows; row++) {
            double rest = a(row, column);
            for (int k = 0; k < column; k++) rest = narrowed(rest - a(row, k) * a(column, k), type);
            if (row == column && rest <= 0) return column + 1;
            a(row, column) = narrowed(row == column ? std::sqrt(rest) : rest / a(column, column), type);
        }
    }
    return 0;
}

inline void trsm(Dense& a, bool is_upper, bool is_unit, Dense& b) {
    for (int column = 0; column < b.columns; column++) {
        for (int step = 0; step < b.rows; step++) {
            const int row = is_upper ? b.rows - 1 - step : step;
            for (int k = is_upper ? row + 1 : 0; k < (is_upper ? b.rows : row); k++) {
                b(row, column) -= a(row, k) * b(k, column);
            }
            if (!is_unit) b(row, column) /= a(row, row);
        }
    }
}

// Applies reflector `k` of `factors` to the columns of `target` from `first` on.
inline void reflect(Dense& factors, int k, double tau, Dense& target, int first) {
    for (int column = first; column < target.columns; column++) {
        double dot = target(k, column);
        for (int row = k + 1; row < target.rows; row++) dot += factors(row, k) * target(row, column);
        target(k, column) -= tau * dot;
        for (int row = k + 1; row < target.rows; row++) target(row, column) -= tau * dot * factors(row, k);
    }
}

// Returns the reflectors' factors, `tau`.
inline Dense geqrf(Dense& a) {
    Dense tau(std::min(a.rows, a.columns), 1);
    for (int k = 0; k < tau.rows; k++) {
        double below = 0;
        for (int row = k + 1; row < a.rows; row++) below = std::hypot(below, a(row, k));
        if (below == 0) continue;
        const double alpha = a(k, k), beta = -std::copysign(std::hypot(alpha, below), alpha);
        for (int row = k + 1; row < a.rows; row++) a(row, k) /= alpha - beta;
        a(k, k) = beta, tau(k, 0) = (beta - alpha) / beta;
        reflect(a, k, tau(k, 0), a, k + 1);
    }
    return tau;
}

inline Dense orgqr(Dense& factors, Dense& tau, int columns) {
    Dense q(factors.rows, columns, 1);
    for (int k = tau.rows - 1; k >= 0; k--) reflect(factors, k, tau(k, 0), q, 0);
    return q;
}

// Jacobi's method. `rotate` zeroes the coupling of two columns, and returns false if there was too little to matter.
template <class Rotate> void sweep(int n, Rotate rotate) {
    for (int sweeps = 0, rotations = 1; sweeps < 60 && rotations > 0; sweeps++) {
        rotations = 0;
        for (int p = 0; p < n; p++) {
            for (int q = p + 1; q < n; q++) rotations += rotate(p, q);
        }
    }
}

inline double jacobi_angle(double pp, double qq, double pq) { return std::atan(2 * pq / (qq - pp)) / 2; }

template <class Key> std::vector<int> ascending(int count, Key key) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int i, int j) { return key(i) < key(j); });
    return order;
}

// Reads the lower triangle of `a`, overwrites `a` with the eigenvectors, and returns the eigenvalues.
inline Dense syev(Dense& a) {
    const int n = a.rows;
    for (int i = 0; i < n * n; i++) a.values[i] = a(std::max(i % n, i / n), std::min(i % n, i / n));
    Dense vectors(n, n, 1), values(n, 1);
    sweep(n, [&](int p, int q) {
        const double pp = a(p, p), qq = a(q, q), pq = a(q, p);
        if (std::abs(pq) <= 1e-17 * (std::abs(pp) + std::abs(qq))) return false;
        const double angle = jacobi_angle(pp, qq, pq), shift = std::tan(angle) * pq;
        a.rotate_columns(p, q, angle), vectors.rotate_columns(p, q, angle);
        for (int k = 0; k < n; k++) a(p, k) = a(k, p), a(q, k) = a(k, q);
        a(p, p) = pp - shift, a(q, q) = qq + shift, a(p, q) = a(q, p) = 0;
        return true;
    });
    const std::vector<int> order = ascending(n, [&](int i) { return a(i, i); });
    for (int i = 0; i < n; i++) values(i, 0) = a(order[i], order[i]);
    a = vectors.with_columns(order);
    return values;
}

struct Svd {
    Dense values, u, v;
};

// `a` is not wide. Once rotations have made its columns orthogonal, its QR factors are U and the singular values.
inline Svd gesvd(Dense a, int u_columns) {
    const int n = a.columns;
    Dense v(n, n, 1), values(n, 1);
    sweep(n, [&](int p, int q) {
        const double pp = a.dot(p, p), qq = a.dot(q, q), pq = a.dot(p, q);
        if (std::abs(pq) <= 1e-15 * std::sqrt(pp * qq)) return false;
        a.rotate_columns(p, q, jacobi_angle(pp, qq, pq)), v.rotate_columns(p, q, jacobi_angle(pp, qq, pq));
        return true;
    });
    const std::vector<int> order = ascending(n, [&](int i) { return -a.dot(i, i); });
    a = a.with_columns(order), v = v.with_columns(order);
    for (int i = 0; i < n; i++) values(i, 0) = std::sqrt(a.dot(i, i));
    Dense tau = geqrf(a);
    for (int i = 0; i < n * n; i++) v.values[i] *= std::copysign(1, a(i / n, i / n));
    return {values, orgqr(a, tau, u_columns), v};
}

}  // namespace lapack
