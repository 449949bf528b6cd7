// HIP 5's own headers for its NVIDIA platform, made to compile with g++ against CUDA 13.
#pragma once
#pragma GCC system_header

#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime.h>

// HIP wraps functions that CUDA has since removed, or given other parameters. The plugin calls none
// of those, so an overload that takes anything need only be declared.
#define TENON_GONE_FROM_CUDA(Result, name) \
  template <class... Args>                 \
  Result name(Args...)

TENON_GONE_FROM_CUDA(CUresult, cuCtxCreate);
TENON_GONE_FROM_CUDA(cudaError_t, cudaBindTexture);
TENON_GONE_FROM_CUDA(cudaError_t, cudaBindTexture2D);
TENON_GONE_FROM_CUDA(cudaError_t, cudaBindTextureToArray);
TENON_GONE_FROM_CUDA(cudaError_t, cudaGetTextureAlignmentOffset);
TENON_GONE_FROM_CUDA(cudaError_t, cudaGraphAddDependencies);
TENON_GONE_FROM_CUDA(cudaError_t, cudaGraphExecUpdate);
TENON_GONE_FROM_CUDA(cudaError_t, cudaGraphGetEdges);
TENON_GONE_FROM_CUDA(cudaError_t, cudaGraphNodeGetDependencies);
TENON_GONE_FROM_CUDA(cudaError_t, cudaGraphNodeGetDependentNodes);
TENON_GONE_FROM_CUDA(cudaError_t, cudaGraphRemoveDependencies);
TENON_GONE_FROM_CUDA(cudaError_t, cudaLaunchCooperativeKernelMultiDevice);
TENON_GONE_FROM_CUDA(cudaError_t, cudaMemAdvise);
TENON_GONE_FROM_CUDA(cudaError_t, cudaMemPrefetchAsync);
TENON_GONE_FROM_CUDA(cudaError_t, cudaStreamUpdateCaptureDependencies);
TENON_GONE_FROM_CUDA(cudaError_t, cudaUnbindTexture);

// The plugin does call this one, which has lost its suffix and gained a parameter.
inline cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                               unsigned long long* id, cudaGraph_t* graph,
                                               const cudaGraphNode_t** last_nodes, size_t* count) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph, last_nodes, nullptr, count);
}

// CUDA has also removed these types, fields and constants.
template <class T, int kDimensions, cudaTextureReadMode kMode>
struct texture;
struct textureReference;
struct PropertiesOfCuda11 : cudaDeviceProp {
  int clockRate, memoryClockRate, computeMode, cooperativeMultiDeviceLaunch;
  int kernelExecTimeoutEnabled;
};
#define cudaDeviceProp PropertiesOfCuda11
#define cudaDevAttrCooperativeMultiDeviceLaunch cudaDevAttrReserved96

#define __CUDACC__  // HIP hides its graph functions from other compilers.
#include <hip/hip_runtime_api.h>
#undef __CUDACC__
#include <hip/hiprtc.h>

// Later versions of HIP wrap these.
inline hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t* device) {
  return hipCUDAErrorTohipError(cudaStreamGetDevice(stream, device));
}

inline hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return hipCUDAErrorTohipError(cudaThreadExchangeStreamCaptureMode(mode));
}

using hipUserObject_t = cudaUserObject_t;

inline hipError_t hipUserObjectCreate(hipUserObject_t* object, void* context, cudaHostFn_t destroy,
                                      unsigned references, unsigned flags) {
  return hipCUDAErrorTohipError(cudaUserObjectCreate(object, context, destroy, references, flags));
}

inline hipError_t hipUserObjectRelease(hipUserObject_t object, unsigned references) {
  return hipCUDAErrorTohipError(cudaUserObjectRelease(object, references));
}

inline hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object,
                                           unsigned references, unsigned flags) {
  return hipCUDAErrorTohipError(cudaGraphRetainUserObject(graph, object, references, flags));
}

// A symbol table holds HIP's inline functions, where on AMD's platform it looks symbols up.
#define TENON_HIP_SYMBOL_AS(member, name) decltype(&::name) member = &::name
