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
TENON_GONE_FROM_CUDA(cudaError_t, cudaStreamGetCaptureInfo_v2);
TENON_GONE_FROM_CUDA(cudaError_t, cudaStreamUpdateCaptureDependencies);
TENON_GONE_FROM_CUDA(cudaError_t, cudaUnbindTexture);

// The same goes for these types, fields and constants.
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

// HIP wraps these two from version 6.
inline hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t* device) {
  return hipCUDAErrorTohipError(cudaStreamGetDevice(stream, device));
}

inline hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return hipCUDAErrorTohipError(cudaThreadExchangeStreamCaptureMode(mode));
}

// A symbol table holds HIP's inline functions, where on AMD's platform it looks symbols up.
#define TENON_HIP_SYMBOL_AS(member, name) decltype(&::name) member = &::name
