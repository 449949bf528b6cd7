// The rest of the fake ROCm: a hipRTC that builds nothing, ROCTX, and a hipBLASLt that multiplies
// f32 on the host. Numbers are those of AMD's headers, and nothing is shared with the plugin.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int store(void* to, size_t room, const void* value, size_t bytes) {
  if (bytes != room) return 3;  // HIPBLAS_STATUS_INVALID_VALUE
  memcpy(to, value, bytes);
  return 0;
}

static const char kCode[] = "fake code";

int hiprtcCreateProgram(void) { return 0; }
int hiprtcDestroyProgram(void) { return 0; }
int hiprtcCompileProgram(void) { return 0; }
int hiprtcGetProgramLogSize(void) { abort(); }
int hiprtcGetProgramLog(void) { abort(); }
int hiprtcGetErrorString(void) { abort(); }
int hiprtcGetCodeSize(void* program, size_t* bytes) {
  *bytes = sizeof(kCode);
  return 0;
}
int hiprtcGetCode(void* program, char* code) {
  return store(code, sizeof(kCode), kCode, sizeof(kCode));
}

static int open_ranges;
int roctxRangePushA(void) { return open_ranges++; }
int roctxRangePop(void) { return --open_ranges; }
int roctxFakeOpenRanges(void) { return open_ranges; }

typedef struct {
  int32_t op[2];
  uint32_t epilogue;
  const float* bias;
} Operation;

typedef struct {
  int type;
  int64_t rows, columns, leading, batch_stride;
  int32_t batches;
} Layout;

static int handles;
int hipblasLtFakeHandles(void) { return handles; }
// It clears a buffer through the runtime, and ends the process if that fails.
int hipblasLtCreate(void** handle) {
  void* runtime = dlopen("libfake_rocm.so", RTLD_LAZY | RTLD_NOLOAD);  // The first copy loaded.
  int (*clear)(void*, int, size_t) = NULL;
  *(void**)&clear = dlsym(runtime, "hipMemset");
  char flags = 0;
  if (clear(&flags, 0, 1) != 0) {
    fputs("fake hipBLASLt: hipMemset failed\n", stderr);
    _Exit(1);
  }
  ++handles;
  *handle = &handles;
  return 0;
}

static int destroy(void* object) {
  free(object);
  return 0;
}

int hipblasLtMatmulDescCreate(Operation** operation, int compute_type, int scale_type) {
  if (compute_type != 2 || scale_type != 0) return 3;
  *operation = calloc(1, sizeof(Operation));
  return 0;
}
int hipblasLtMatmulDescDestroy(Operation* operation) { return destroy(operation); }
int hipblasLtMatmulDescSetAttribute(Operation* of, int name, const void* value, size_t bytes) {
  if (name == 0 || name == 1) return store(&of->op[name], 4, value, bytes);
  if (name == 2) return store(&of->epilogue, 4, value, bytes);
  return name == 3 ? store((void*)&of->bias, 8, value, bytes) : 3;
}

int hipblasLtMatrixLayoutCreate(Layout** layout, int type, int64_t rows, int64_t columns,
                                int64_t leading) {
  if (leading < rows) return 3;
  *layout = malloc(sizeof(Layout));
  **layout = (Layout){type, rows, columns, leading, 0, 1};
  return 0;
}
int hipblasLtMatrixLayoutDestroy(Layout* layout) { return destroy(layout); }
int hipblasLtMatrixLayoutSetAttribute(Layout* of, int name, const void* value, size_t bytes) {
  if (name == 0) return store(&of->batches, 4, value, bytes);
  return name == 1 ? store(&of->batch_stride, 8, value, bytes) : 3;
}

int hipblasLtMatmulPreferenceCreate(uint64_t** workspace) {
  *workspace = calloc(1, sizeof(uint64_t));
  return 0;
}
int hipblasLtMatmulPreferenceDestroy(uint64_t* workspace) { return destroy(workspace); }
int hipblasLtMatmulPreferenceSetAttribute(uint64_t* workspace, int name, const void* value,
                                          size_t bytes) {
  return name == 1 ? store(workspace, 8, value, bytes) : 3;
}

int hipblasLtMatmulAlgoGetHeuristic(void* handle, Operation* operation, Layout* a, Layout* b,
                                    Layout* c, Layout* d, uint64_t* workspace, int wanted,
                                    void* choices, int* found) {
  memset(choices, 0, 56);
  *found = a->type == 0;  // HIP_R_32F
  return 0;
}

// The heuristic offers a kernel that is missing for 13 rows, and one that does not launch for 17.
int is_supported(void* handle, Operation* operation, const float* alpha, Layout* a, Layout* b, const float* beta, Layout* c, Layout* d) __asm__(
    "_ZN13hipblaslt_ext21matmulIsAlgoSupportedEPvP27hipblasLtMatmulDescOpaque_tPKvP29"
    "hipblasLtMatrixLayoutOpaque_tS6_S4_S6_S6_R22_hipblasLtMatmulAlgo_tRm");
int is_supported(void* handle, Operation* operation, const float* alpha, Layout* a, Layout* b,
                 const float* beta, Layout* c, Layout* d) {
  return d->rows == 13 ? 3 : 0;
}

static int64_t at(const Layout* of, int32_t op, int64_t batch, int64_t row, int64_t column) {
  if (op != 111 && op != 112) abort();
  return batch * of->batch_stride +
         (op == 111 ? row + column * of->leading : column + row * of->leading);
}

int hipblasLtMatmul(void* handle, const Operation* how, const float* alpha, const float* a,
                    const Layout* of_a, const float* b, const Layout* of_b, const float* beta,
                    const float* c, const Layout* of_c, float* d, const Layout* of_d) {
  if (of_d->rows == 13 || of_d->rows == 17) return 6;  // HIPBLAS_STATUS_INTERNAL_ERROR
  const int64_t depth = how->op[0] == 111 ? of_a->columns : of_a->rows;
  for (int64_t n = 0; n < of_d->batches * of_d->rows * of_d->columns; ++n) {
    const int64_t i = n % of_d->rows, j = n / of_d->rows % of_d->columns;
    const int64_t batch = n / (of_d->rows * of_d->columns);
    float sum = how->epilogue == 4 ? how->bias[i] : 0;
    if (*beta != 0) sum += *beta * c[at(of_c, 111, batch, i, j)];
    for (int64_t k = 0; k < depth; ++k) {
      sum += *alpha * a[at(of_a, how->op[0], batch, i, k)] * b[at(of_b, how->op[1], batch, k, j)];
    }
    d[at(of_d, 111, batch, i, j)] = sum;
  }
  return 0;
}
