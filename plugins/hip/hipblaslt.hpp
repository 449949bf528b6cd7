// The functions of hipBLASLt that the plugin calls, which are the same in ROCm 6 and 7. Its own
// header needs all of ROCm's. Enumerations are passed as `int`, and kernels.cpp has their values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "plugins/hip/platform.hpp"

namespace hipblaslt {

struct Handle;
struct Operation;
struct Layout;
struct Limits;

struct Algorithm {
  std::array<uint8_t, 16> data;
  size_t max_workspace_bytes;
};

// hipblasLtMatmulHeuristicResult_t
struct Choice {
  Algorithm algo;
  size_t workspaceSize;
  int state;
  float wavesCount;
  std::array<int, 4> reserved;
};

// hipblaslt_ext::matmulIsAlgoSupported, which is C++.
using CheckAlgorithm = int (*)(Handle* handle, Operation* operation, const void* alpha, Layout* a,
                               Layout* b, const void* beta, Layout* c, Layout* d,
                               Algorithm& algorithm, size_t& workspace_bytes);
inline constexpr const char* kCheckAlgorithm =
    "_ZN13hipblaslt_ext21matmulIsAlgoSupportedEPvP27hipblasLtMatmulDescOpaque_tPKv"
    "P29hipblasLtMatrixLayoutOpaque_tS6_S4_S6_S6_R22_hipblasLtMatmulAlgo_tRm";

}  // namespace hipblaslt

extern "C" {

int hipblasLtCreate(hipblaslt::Handle** handle);

int hipblasLtMatmulDescCreate(hipblaslt::Operation** operation, int compute_type, int scale_type);
int hipblasLtMatmulDescDestroy(hipblaslt::Operation* operation);
int hipblasLtMatmulDescSetAttribute(hipblaslt::Operation* operation, int name, const void* value,
                                    size_t bytes);

int hipblasLtMatrixLayoutCreate(hipblaslt::Layout** layout, int type, uint64_t rows,
                                uint64_t columns, int64_t leading);
int hipblasLtMatrixLayoutDestroy(hipblaslt::Layout* layout);
int hipblasLtMatrixLayoutSetAttribute(hipblaslt::Layout* layout, int name, const void* value,
                                      size_t bytes);

int hipblasLtMatmulPreferenceCreate(hipblaslt::Limits** limits);
int hipblasLtMatmulPreferenceDestroy(hipblaslt::Limits* limits);
int hipblasLtMatmulPreferenceSetAttribute(hipblaslt::Limits* limits, int name, const void* value,
                                          size_t bytes);

int hipblasLtMatmulAlgoGetHeuristic(hipblaslt::Handle* handle, hipblaslt::Operation* operation,
                                    hipblaslt::Layout* a, hipblaslt::Layout* b,
                                    hipblaslt::Layout* c, hipblaslt::Layout* d,
                                    hipblaslt::Limits* limits, int wanted,
                                    hipblaslt::Choice* choices, int* found);
int hipblasLtMatmul(hipblaslt::Handle* handle, hipblaslt::Operation* operation, const void* alpha,
                    const void* a, hipblaslt::Layout* a_layout, const void* b,
                    hipblaslt::Layout* b_layout, const void* beta, const void* c,
                    hipblaslt::Layout* c_layout, void* d, hipblaslt::Layout* d_layout,
                    const hipblaslt::Algorithm* algorithm, void* workspace, size_t workspace_bytes,
                    hipStream_t stream);
}
