// cuSOLVER's dense factorisations. Each destroys all that its manual lets it destroy.
#include "settings.h"
#include "solver.h"

namespace solver::dense {

constexpr int execution_failed = 6;
constexpr int most_jacobi_size = 32;

// syevjInfo_t and gesvdjInfo_t.
struct Jacobi {
    bool is_for_svd;
    bool sorts = false;
};

// Each routine asks for another length, so that the answer to a wrong query does not serve.
enum Routine { Getrf = 1, Potrf, Geqrf, Orgqr, Syevd, Syevj, Gesvd, Gesvdj };
int workspace_of(Routine routine, int m, int n, int batch = 1) { return (m + 2 * n) * batch + routine; }

// The workspace that a routine is given, and the length that its query gives.
struct Workspace {
    DevicePointer start;
    int length, needed;
};

int call(const Handle* handle, Type type, Workspace workspace, const std::function<void(const Operands&)>& routine) {
    const bool has_run = run(*handle, type, [&](const Operands& memory) {
        require(handle->is_deterministic, "the handle has not been asked for deterministic results");
        require(workspace.length == workspace.needed, "the workspace is not of the length that the query gave");
        memory.spoil(workspace.start, workspace.length);
        routine(memory);
    });
    return has_run ? 0 : execution_failed;
}

void require_lower(int uplo) { require(uplo == 0, "only the lower triangle is modelled"); }

// On a GPU such a matrix may loop or give wrong values.
void require_in_range(const Dense& a, Type type) {
    for (const double value : a.values) {
        require(std::isfinite(narrowed(value * value, type)), "an iteration is given a NaN, or squares overflow");
    }
}

void cholesky(const Operands& memory, int uplo, int n, DevicePointer start, int lda, int* info, bool spoils_upper) {
    require_lower(uplo);
    Dense a = memory.read(start, n, n, lda);
    *info = lapack::potrf(a, memory.type);
    for (int i = 0; i < n * n && spoils_upper; i++) a.values[i] = i % n < i / n ? NAN : a.values[i];
    memory.write(start, a, lda);
}

void eigh(const Operands& memory, int job, int uplo, int n, DevicePointer start, int lda, DevicePointer values) {
    require_lower(uplo);
    Dense a = memory.read(start, n, n, lda);
    require_in_range(a, memory.type);
    memory.write(values, lapack::syev(a), n);
    job ? memory.write(start, a, lda) : memory.spoil(start, n * lda);
}

lapack::Svd svd(const Operands& memory, int m, int n, DevicePointer start, int lda, int u_columns) {
    require(m >= n, "gesvd takes no wide matrix, and gesvdjBatched's are not modelled");
    const Dense a = memory.read(start, m, n, lda);
    require_in_range(a, memory.type);
    memory.spoil(start, n * lda);
    return lapack::gesvd(a, u_columns);
}

// Reports how Jacobi's method ended on a matrix with `n` values, which are garbage if it did not converge.
void report(const Operands& memory, int matrix, int n, DevicePointer values, int* info) {
    const bool converges = settings::jacobi_converges || matrix % 2 == 0;
    info[matrix] = converges ? 0 : n + 1;
    if (!converges) memory.spoil(memory.after(values, matrix * n), n);
}

EXPORTED int cusolverGetProperty(int property, int* value) {
    *value = settings::version_part(settings::cusolver_version, property);
    return 0;
}

EXPORTED int cusolverDnCreate(Handle** handle) { return create(handle); }
EXPORTED int cusolverDnSetStream(Handle* handle, void* stream) { return handle->stream = stream, 0; }
EXPORTED int cusolverDnSetDeterministicMode(Handle* handle, int mode) {
    return handle->is_deterministic = mode == 1, 0;
}

EXPORTED int cusolverDnCreateSyevjInfo(Jacobi** jacobi) { return *jacobi = new Jacobi{false}, 0; }
EXPORTED int cusolverDnXsyevjSetSortEig(Jacobi* jacobi, int sorts) { return jacobi->sorts = sorts, 0; }
EXPORTED int cusolverDnDestroySyevjInfo(Jacobi* jacobi) { return delete jacobi, 0; }
EXPORTED int cusolverDnCreateGesvdjInfo(Jacobi** jacobi) { return *jacobi = new Jacobi{true}, 0; }
EXPORTED int cusolverDnXgesvdjSetSortEig(Jacobi* jacobi, int sorts) { return jacobi->sorts = sorts, 0; }
EXPORTED int cusolverDnDestroyGesvdjInfo(Jacobi* jacobi) { return delete jacobi, 0; }

#define QUERY(name, parameters, ...) \
    ROUTINE(cusolverDn, name##_bufferSize, parameters, (void)type; return *length = workspace_of(__VA_ARGS__), 0;)
QUERY(getrf, (Handle*, int m, int n, DevicePointer, int, int* length), Getrf, m, n)
QUERY(potrf, (Handle*, int, int n, DevicePointer, int, int* length), Potrf, n, n)
QUERY(geqrf, (Handle*, int m, int n, DevicePointer, int, int* length), Geqrf, m, n)
QUERY(orgqr, (Handle*, int m, int n, int, DevicePointer, int, DevicePointer, int* length), Orgqr, m, n)
QUERY(syevd, (Handle*, int, int, int n, DevicePointer, int, DevicePointer, int* length), Syevd, n, n)
QUERY(syevjBatched, (Handle*, int, int, int n, DevicePointer, int, DevicePointer, int* length, Jacobi*, int batch),
      Syevj, n, n, batch)
QUERY(gesvd, (Handle*, int m, int n, int* length), Gesvd, m, n)
QUERY(gesvdjBatched, (Handle*, int, int m, int n, DevicePointer, int, DevicePointer, DevicePointer, int, DevicePointer,
                      int, int* length, Jacobi*, int batch), Gesvdj, m, n, batch)
#undef QUERY

// It alone is not told the length of its workspace.
ROUTINE(cusolverDn, getrf, (Handle* handle, int m, int n, DevicePointer start, int lda, DevicePointer work,
                            DevicePointer pivots, DevicePointer info),
    const int length = workspace_of(Getrf, m, n);
    return call(handle, type, {work, length, length}, [&](const Operands& memory) {
        Dense a = memory.read(start, m, n, lda);
        *memory.integers(info, 1) = lapack::getrf(a, memory.integers(pivots, std::min(m, n)), type);
        memory.write(start, a, lda);
    });
)

ROUTINE(cusolverDn, potrf, (Handle* handle, int uplo, int n, DevicePointer a, int lda, DevicePointer work, int length,
                            DevicePointer info),
    return call(handle, type, {work, length, workspace_of(Potrf, n, n)}, [&](const Operands& memory) {
        cholesky(memory, uplo, n, a, lda, memory.integers(info, 1), false);
    });
)

ROUTINE(cusolverDn, potrfBatched, (Handle* handle, int uplo, int n, DevicePointer table, int lda, DevicePointer info,
                                   int batch),
    return call(handle, type, {}, [&](const Operands& memory) {
        int* infos = memory.integers(info, batch);
        for (int i = 0; i < batch; i++) cholesky(memory, uplo, n, memory.entry(table, i), lda, infos + i, true);
    });
)

ROUTINE(cusolverDn, geqrf, (Handle* handle, int m, int n, DevicePointer start, int lda, DevicePointer tau,
                            DevicePointer work, int length, DevicePointer info),
    return call(handle, type, {work, length, workspace_of(Geqrf, m, n)}, [&](const Operands& memory) {
        Dense a = memory.read(start, m, n, lda);
        memory.write(tau, lapack::geqrf(a), std::min(m, n));
        memory.write(start, a, lda);
        *memory.integers(info, 1) = 0;
    });
)

ROUTINE(cusolverDn, orgqr, (Handle* handle, int m, int n, int k, DevicePointer start, int lda, DevicePointer taus,
                            DevicePointer work, int length, DevicePointer info),
    return call(handle, type, {work, length, workspace_of(Orgqr, m, n)}, [&](const Operands& memory) {
        require(m >= n && n >= k, "orgqr needs m >= n >= k");
        Dense a = memory.read(start, m, n, lda), tau = memory.read(taus, k, 1, k);
        memory.write(start, lapack::orgqr(a, tau, n), lda);
        *memory.integers(info, 1) = 0;
    });
)

ROUTINE(cusolverDn, syevd, (Handle* handle, int job, int uplo, int n, DevicePointer a, int lda, DevicePointer values,
                            DevicePointer work, int length, DevicePointer info),
    return call(handle, type, {work, length, workspace_of(Syevd, n, n)}, [&](const Operands& memory) {
        eigh(memory, job, uplo, n, a, lda, values);
        *memory.integers(info, 1) = 0;
    });
)

ROUTINE(cusolverDn, syevjBatched, (Handle* handle, int job, int uplo, int n, DevicePointer a, int lda,
                                   DevicePointer values, DevicePointer work, int length, DevicePointer info,
                                   const Jacobi* jacobi, int batch),
    return call(handle, type, {work, length, workspace_of(Syevj, n, n, batch)}, [&](const Operands& memory) {
        require(!jacobi->is_for_svd && jacobi->sorts, "the settings are another method's, or do not sort");
        for (int i = 0; i < batch; i++) {
            eigh(memory, job, uplo, n, memory.after(a, i * n * lda), lda, memory.after(values, i * n));
            report(memory, i, n, values, memory.integers(info, batch));
        }
    });
)

ROUTINE(cusolverDn, gesvd, (Handle* handle, signed char job, signed char job_vh, int m, int n, DevicePointer a, int lda,
                            DevicePointer values, DevicePointer u, int ldu, DevicePointer vh, int ldvh,
                            DevicePointer work, int length, DevicePointer superdiagonal, DevicePointer info),
    return call(handle, type, {work, length, workspace_of(Gesvd, m, n)}, [&](const Operands& memory) {
        require(job == job_vh && (job == 'A' || job == 'S' || job == 'N'), "a bad or unmodelled job of gesvd");
        require(ldu >= m && ldvh >= n, "a leading dimension is too small");
        lapack::Svd factors = svd(memory, m, n, a, lda, job == 'A' ? m : n);
        memory.write(values, factors.values, n);
        if (job != 'N') memory.write(u, factors.u, ldu), memory.write(vh, factors.v.transposed(), ldvh);
        if (superdiagonal) memory.spoil(superdiagonal, n - 1);
        *memory.integers(info, 1) = 0;
    });
)

// It uses all of U and V, even if it is not asked for them.
ROUTINE(cusolverDn, gesvdjBatched, (Handle* handle, int job, int m, int n, DevicePointer a, int lda,
                                    DevicePointer values, DevicePointer u, int ldu, DevicePointer v, int ldv,
                                    DevicePointer work, int length, DevicePointer info, const Jacobi* jacobi,
                                    int batch),
    return call(handle, type, {work, length, workspace_of(Gesvdj, m, n, batch)}, [&](const Operands& memory) {
        require(jacobi->is_for_svd && jacobi->sorts, "the settings are another method's, or do not sort");
        require(std::max(m, n) <= most_jacobi_size, "gesvdjBatched takes no size above 32");
        for (int i = 0; i < batch; i++) {
            const lapack::Svd factors = svd(memory, m, n, memory.after(a, i * n * lda), lda, m);
            memory.write(memory.after(values, i * n), factors.values, n);
            memory.write(memory.after(u, i * m * ldu), factors.u, ldu);
            memory.write(memory.after(v, i * n * ldv), factors.v, ldv);
            report(memory, i, n, values, memory.integers(info, batch));
        }
        if (!job) memory.spoil(u, batch * m * ldu), memory.spoil(v, batch * n * ldv);
    });
)

}  // namespace solver::dense
