// What the fake CUDA driver and the fake HIP runtime have in common. It runs no kernel and finishes
// all work at once. It is as strict as a driver may be: every call needs the right device current,
// and a call that a global capture forbids ruins that capture.
//
// One source of each includes this, after the vendor's header and `#define TWIN(cuda, hip)`, which
// picks one of the two names. That source defines the functions that are only declared here.
#pragma once

#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

using Result = TWIN(CUresult, hipError_t);
using Stream = TWIN(CUstream, hipStream_t);
using Event = TWIN(CUevent, hipEvent_t);
using Module = TWIN(CUmodule, hipModule_t);
using Function = TWIN(CUfunction, hipFunction_t);
using Graph = TWIN(CUgraph, hipGraph_t);
using GraphExec = TWIN(CUgraphExec, hipGraphExec_t);
using CaptureMode = TWIN(CUstreamCaptureMode, hipStreamCaptureMode);
using CaptureStatus = TWIN(CUstreamCaptureStatus, hipStreamCaptureStatus);

constexpr auto kOk = TWIN(CUDA_SUCCESS, hipSuccess);
constexpr auto kWrongDevice = TWIN(CUDA_ERROR_INVALID_CONTEXT, hipErrorInvalidHandle);
constexpr auto kGlobal = TWIN(CU_STREAM_CAPTURE_MODE_GLOBAL, hipStreamCaptureModeGlobal);
constexpr auto kRelaxed = TWIN(CU_STREAM_CAPTURE_MODE_RELAXED, hipStreamCaptureModeRelaxed);
constexpr auto kIdle = TWIN(CU_STREAM_CAPTURE_STATUS_NONE, hipStreamCaptureStatusNone);
constexpr auto kActive = TWIN(CU_STREAM_CAPTURE_STATUS_ACTIVE, hipStreamCaptureStatusActive);
constexpr auto kRuined =
    TWIN(CU_STREAM_CAPTURE_STATUS_INVALIDATED, hipStreamCaptureStatusInvalidated);

struct TWIN(CUctx_st, ihipCtx_t) {
  bool active = false;
  Result fault = kOk;
};
using Context = TWIN(CUctx_st, ihipCtx_t);

struct TWIN(CUstream_st, ihipStream_t) {
  Context* context;
  CaptureStatus capture = kIdle;
};

struct TWIN(CUfunc_st, ihipModuleSymbol_t) {};

namespace {

Context* current_context();            // Null if there is none.
Result answer(Result code);            // Sees what each call returns.
Stream resolve(Stream stream);         // Null for a stream that may not be used.
bool is_loadable(const char* binary);  // On the current device.

Stream global_capture = nullptr;
std::remove_pointer_t<Function> ordinary_function, trap_function;
thread_local CaptureMode capture_mode = kGlobal;

int setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::atoi(value) : otherwise;
}

template <class T, class Value>
Result give(T* result, Value value, Result code = kOk) {
  if (code == kOk) *result = value;
  return answer(code);
}

Result in_context() {
  return answer(current_context() == nullptr ? kWrongDevice : current_context()->fault);
}

Result on(Stream stream) {
  if (resolve(stream) == nullptr) return answer(TWIN(CUDA_ERROR_NOT_PERMITTED, hipErrorUnknown));
  return resolve(stream)->context == current_context() ? in_context() : answer(kWrongDevice);
}

Result unsafe(Result code = in_context()) {
  if (global_capture == nullptr || capture_mode == kRelaxed) return code;
  global_capture->capture = kRuined;
  return answer(TWIN(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, hipErrorStreamCaptureUnsupported));
}

Result launch(Function function, Stream stream) {
  const Result code = on(stream);
  if (code == kOk && function == &trap_function) {
    current_context()->fault = TWIN(CUDA_ERROR_LAUNCH_FAILED, hipErrorLaunchFailure);
  }
  return code;
}

// For objects with no state.
template <class Handle>
Result make(Handle* handle, Result code) {
  return give(handle, reinterpret_cast<Handle>(&ordinary_function), code);
}

}  // namespace

extern "C" {

Result TWIN(cuDeviceTotalMem, hipDeviceTotalMem)(size_t* bytes, int) {
  return give(bytes, size_t{1} << 30);
}
Result TWIN(cuDeviceCanAccessPeer, hipDeviceCanAccessPeer)(int* can, int, int) {
  return give(can, 1);
}
Result TWIN(cuDeviceGetName, hipDeviceGetName)(char* name, int length, int) {
  std::strncpy(name, "Fake GPU", length);
  return answer(kOk);
}
Result TWIN(cuCtxGetStreamPriorityRange, hipDeviceGetStreamPriorityRange)(int* least,
                                                                          int* greatest) {
  *least = TWIN(0, 1);
  return give(greatest, TWIN(-5, -1), in_context());
}
Result TWIN(cuThreadExchangeStreamCaptureMode,
            hipThreadExchangeStreamCaptureMode)(CaptureMode* mode) {
  return give(mode, std::exchange(capture_mode, *mode));
}

Result TWIN(cuMemHostAlloc, hipHostMalloc)(void** address, size_t bytes,
                                           [[maybe_unused]] unsigned flags) {
  if (const Result code = unsafe()) return code;
  // With any flag, HIP's pinned memory is coherent only if asked to be.
  if (TWIN(false, flags != 0 && (flags & hipHostMallocCoherent) == 0)) std::abort();
  const bool fits = bytes <= size_t{1} << 30 && posix_memalign(address, 256, bytes) == 0;
  return answer(fits ? kOk : TWIN(CUDA_ERROR_OUT_OF_MEMORY, hipErrorOutOfMemory));
}
Result TWIN(cuMemFreeHost, hipHostFree)(void* address) {
  std::free(address);
  return unsafe();
}

Result TWIN(cuStreamCreateWithPriority, hipStreamCreateWithPriority)(Stream* stream, unsigned,
                                                                     int) {
  if (const Result code = in_context()) return code;
  return give(stream, new std::remove_pointer_t<Stream>{current_context()});
}
Result TWIN(cuStreamDestroy, hipStreamDestroy)(Stream stream) {
  const Result code = on(stream);
  delete stream;
  return code;
}
Result TWIN(cuStreamQuery, hipStreamQuery)(Stream stream) { return unsafe(on(stream)); }
Result TWIN(cuStreamSynchronize, hipStreamSynchronize)(Stream stream) { return unsafe(on(stream)); }
Result TWIN(cuStreamWaitEvent, hipStreamWaitEvent)(Stream stream, Event, unsigned) {
  return on(stream);
}

Result TWIN(cuEventCreate, hipEventCreateWithFlags)(Event* event, unsigned) {
  return make(event, in_context());
}
Result TWIN(cuEventDestroy, hipEventDestroy)(Event) { return in_context(); }
Result TWIN(cuEventRecord, hipEventRecord)(Event, Stream stream) { return on(stream); }
Result TWIN(cuEventQuery, hipEventQuery)(Event) { return unsafe(); }
Result TWIN(cuEventSynchronize, hipEventSynchronize)(Event) { return unsafe(); }
Result TWIN(cuEventElapsedTime, hipEventElapsedTime)(float* time, Event, Event) {
  return give(time, 1.0F, unsafe());
}

Result TWIN(cuStreamBeginCapture, hipStreamBeginCapture)(Stream stream, CaptureMode mode) {
  if (mode == kGlobal) global_capture = stream;
  return give(&stream->capture, kActive, on(stream));
}
Result TWIN(cuStreamEndCapture, hipStreamEndCapture)(Stream stream, Graph* graph) {
  if (global_capture == stream) global_capture = nullptr;
  if (std::exchange(stream->capture, kIdle) == kActive) return make(graph, on(stream));
  return answer(TWIN(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, hipErrorStreamCaptureInvalidated));
}
Result TWIN(cuStreamIsCapturing, hipStreamIsCapturing)(Stream stream, CaptureStatus* status) {
  if (const Result code = on(stream)) return code;
  return give(status, resolve(stream)->capture);
}
Result TWIN(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags)(GraphExec* graph, Graph,
                                                                       unsigned long long) {
  return make(graph, unsafe());
}
Result TWIN(cuGraphDestroy, hipGraphDestroy)(Graph) { return in_context(); }
Result TWIN(cuGraphLaunch, hipGraphLaunch)(GraphExec, Stream stream) { return on(stream); }
Result TWIN(cuGraphExecDestroy, hipGraphExecDestroy)(GraphExec) { return unsafe(); }

Result TWIN(cuModuleLoadData, hipModuleLoadData)(Module* module, const void* image) {
  if (is_loadable(static_cast<const char*>(image))) return make(module, unsafe());
  return answer(TWIN(CUDA_ERROR_INVALID_IMAGE, hipErrorInvalidImage));
}
Result TWIN(cuModuleUnload, hipModuleUnload)(Module) { return unsafe(); }
Result TWIN(cuModuleGetFunction, hipModuleGetFunction)(Function* function, Module,
                                                       const char* name) {
  const bool traps = std::string_view(name) == "trap";
  return give(function, traps ? &trap_function : &ordinary_function, unsafe());
}

}  // extern "C"
