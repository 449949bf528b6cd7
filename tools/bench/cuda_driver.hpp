// The Driver API's functions that the peers call. As a program of its own would, the benchmark
// opens the driver itself.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

// The first lets cuda.h rename the function (cuMemAlloc to cuMemAlloc_v2) before it is spelled.
#define TENON_PEER_SYMBOL(name) TENON_PEER_SYMBOL_NAMED(name)
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a declarator.
#define TENON_PEER_SYMBOL_NAMED(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(tenon::bench::cuda_symbol(#name))
// NOLINTEND(bugprone-macro-parentheses)

namespace tenon::bench {

inline void* cuda_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) throw std::runtime_error(std::string("libcuda.so.1 gives no ") + name);
  return symbol;
}

struct CudaDriver {
  TENON_PEER_SYMBOL(cuCtxPushCurrent);
  TENON_PEER_SYMBOL(cuCtxPopCurrent);
  TENON_PEER_SYMBOL(cuMemcpyAsync);
  TENON_PEER_SYMBOL(cuStreamSynchronize);
  TENON_PEER_SYMBOL(cuStreamWaitEvent);
  TENON_PEER_SYMBOL(cuEventCreate);
  TENON_PEER_SYMBOL(cuEventRecord);
  TENON_PEER_SYMBOL(cuStreamBeginCapture);
  TENON_PEER_SYMBOL(cuStreamEndCapture);
  TENON_PEER_SYMBOL(cuGraphInstantiateWithFlags);
  TENON_PEER_SYMBOL(cuGraphLaunch);
  TENON_PEER_SYMBOL(cuModuleLoadData);
  TENON_PEER_SYMBOL(cuModuleGetFunction);
  TENON_PEER_SYMBOL(cuLaunchKernel);
  TENON_PEER_SYMBOL(cuLaunchKernelEx);
};

[[noreturn]] inline void throw_cuda_failure(CUresult code) {
  const TENON_PEER_SYMBOL(cuGetErrorName);
  const char* name = nullptr;
  cuGetErrorName(code, &name);
  throw std::runtime_error("a peer's call failed with " +
                           (name != nullptr ? name : std::to_string(code)));
}

inline void must(CUresult code) {
  if (code != CUDA_SUCCESS) [[unlikely]] {
    throw_cuda_failure(code);
  }
}

}  // namespace tenon::bench
