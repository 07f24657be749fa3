// The routines of cuBLAS that serve factorisations.
#include "settings.h"
#include "solver.h"

namespace solver::blas {

constexpr int invalid_value = 7;

int call(const Handle* handle, Type type, const std::function<void(const Operands&)>& routine) {
    return run(*handle, type, routine) ? 0 : invalid_value;
}

struct Triangular {
    int side, is_upper, is_transposed, is_unit, m, n;
    const void* alpha;

    void solve(const Operands& memory, DevicePointer a_start, int lda, DevicePointer b_start, int ldb) const {
        require(side == 0 && unsigned(is_upper | is_transposed | is_unit) <= 1, "a bad or unmodelled mode of trsm");
        require((memory.type == Type::F64 ? *(const double*)alpha : *(const float*)alpha) == 1, "alpha is not 1");
        Dense a = memory.read(a_start, m, m, lda), b = memory.read(b_start, m, n, ldb);
        if (is_transposed) a = a.transposed();
        lapack::trsm(a, is_upper != is_transposed, is_unit, b);
        memory.write(b_start, b, ldb);
    }
};

EXPORTED int cublasGetProperty(int property, int* value) {
    *value = settings::version_part(settings::cublas_version, property);
    return 0;
}

EXPORTED int cublasCreate_v2(Handle** handle) { return create(handle); }

EXPORTED int cublasSetStream_v2(Handle* handle, void* stream) { return handle->stream = stream, 0; }

ROUTINE(cublas, trsm_v2, (Handle* handle, int side, int uplo, int op, int diag, int m, int n, const void* alpha,
                          DevicePointer a, int lda, DevicePointer b, int ldb),
    const Triangular form{side, uplo, op, diag, m, n, alpha};
    return call(handle, type, [&](const Operands& memory) { form.solve(memory, a, lda, b, ldb); });
)

ROUTINE(cublas, trsmBatched, (Handle* handle, int side, int uplo, int op, int diag, int m, int n, const void* alpha,
                              DevicePointer a, int lda, DevicePointer b, int ldb, int batch),
    const Triangular form{side, uplo, op, diag, m, n, alpha};
    return call(handle, type, [&](const Operands& memory) {
        for (int i = 0; i < batch; i++) form.solve(memory, memory.entry(a, i), lda, memory.entry(b, i), ldb);
    });
)

ROUTINE(cublas, getrfBatched, (Handle* handle, int n, DevicePointer table, int lda, DevicePointer pivots,
                               DevicePointer info, int batch),
    return call(handle, type, [&](const Operands& memory) {
        for (int i = 0; i < batch; i++) {
            Dense a = memory.read(memory.entry(table, i), n, n, lda);
            memory.integers(info, batch)[i] = lapack::getrf(a, memory.integers(pivots, batch * n) + i * n, type);
            memory.write(memory.entry(table, i), a, lda);
        }
    });
)

// Its `info` is on the host.
ROUTINE(cublas, geqrfBatched, (Handle* handle, int m, int n, DevicePointer table, int lda, DevicePointer taus,
                               int* info, int batch),
    *info = 0;
    return call(handle, type, [&](const Operands& memory) {
        for (int i = 0; i < batch; i++) {
            Dense a = memory.read(memory.entry(table, i), m, n, lda);
            memory.write(memory.entry(taus, i), lapack::geqrf(a), std::min(m, n));
            memory.write(memory.entry(table, i), a, lda);
        }
    });
)

}  // namespace solver::blas
