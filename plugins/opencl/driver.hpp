// The OpenCL loader's functions, and its error codes as statuses.
#pragma once

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>

#include "plugins/common/driver_library.hpp"
#include "plugins/common/host.hpp"
#include "plugins/common/lazy.hpp"

namespace tenon::opencl {

using plugin::slot;

struct Driver {
  plugin::DriverLibrary library{"the OpenCL loader", {"libOpenCL.so.1"}};

  TENON_SYMBOL(clGetPlatformIDs);
  TENON_SYMBOL(clGetPlatformInfo);
  TENON_SYMBOL(clGetDeviceIDs);
  TENON_SYMBOL(clGetDeviceInfo);
  TENON_SYMBOL(clCreateContext);
  TENON_SYMBOL(clReleaseContext);

  TENON_SYMBOL(clSVMAlloc);
  TENON_SYMBOL(clSVMFree);
  TENON_SYMBOL(clEnqueueSVMMemcpy);
  TENON_SYMBOL(clCreateBuffer);
  TENON_SYMBOL(clReleaseMemObject);
  TENON_SYMBOL(clEnqueueMapBuffer);
  TENON_SYMBOL(clEnqueueUnmapMemObject);

  TENON_SYMBOL(clCreateCommandQueueWithProperties);
  TENON_SYMBOL(clRetainCommandQueue);
  TENON_SYMBOL(clReleaseCommandQueue);
  TENON_SYMBOL(clGetCommandQueueInfo);
  TENON_SYMBOL(clFlush);
  TENON_SYMBOL(clFinish);

  TENON_SYMBOL(clEnqueueMarkerWithWaitList);
  TENON_SYMBOL(clEnqueueBarrierWithWaitList);
  TENON_SYMBOL(clRetainEvent);
  TENON_SYMBOL(clReleaseEvent);
  TENON_SYMBOL(clWaitForEvents);
  TENON_SYMBOL(clGetEventInfo);
  TENON_SYMBOL(clGetEventProfilingInfo);

  TENON_SYMBOL(clCreateProgramWithSource);
  TENON_SYMBOL(clCreateProgramWithBinary);
  TENON_SYMBOL(clBuildProgram);
  TENON_SYMBOL(clGetProgramInfo);
  TENON_SYMBOL(clGetProgramBuildInfo);
  TENON_SYMBOL(clReleaseProgram);
  TENON_SYMBOL(clCreateKernel);
  TENON_SYMBOL(clGetKernelInfo);
  TENON_SYMBOL(clGetKernelWorkGroupInfo);
  TENON_SYMBOL(clReleaseKernel);
  TENON_SYMBOL(clSetKernelArg);
  TENON_SYMBOL(clSetKernelArgSVMPointer);
  TENON_SYMBOL(clEnqueueNDRangeKernel);
};

// Opens the loader on first use.
inline const Driver& cl() { return plugin::lazy<Driver>(); }

// "clFinish failed with CL_OUT_OF_RESOURCES"
std::string describe_failure(cl_int code, const char* call);

[[noreturn]] void raise(cl_int code, const char* call);

inline void check(cl_int code, const char* call) {
  if (code != CL_SUCCESS) raise(code, call);
}

// For the result of waiting. Queued work that ends in an error leaves its context undefined, so
// any failure is TENON_DEVICE_LOST.
void check_completion(cl_int code, const char* call);

struct Release {
  void operator()(cl_context context) const { cl().clReleaseContext(context); }
  void operator()(cl_command_queue queue) const { cl().clReleaseCommandQueue(queue); }
  void operator()(cl_mem buffer) const { cl().clReleaseMemObject(buffer); }
  void operator()(cl_event event) const { cl().clReleaseEvent(event); }
  void operator()(cl_program program) const { cl().clReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { cl().clReleaseKernel(kernel); }
};

// One reference to a driver object.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

// Calls a clCreate function, whose last parameter is the error code.
template <class Create, class... Args>
auto create(const char* call, Create function, Args... args) {
  cl_int code = CL_SUCCESS;
  auto* handle = function(args..., &code);
  check(code, call);
  return Owned<decltype(handle)>(handle);
}

// Both call a clGet...Info function, and give zero or "" for what the driver does not know.
template <class T, class Get, class... Args>
T get_value(Get function, Args... args) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a handle.
  return function(args..., sizeof(T), &value, nullptr) == CL_SUCCESS ? value : T{};
}

template <class Get, class... Args>
std::string get_text(Get function, Args... args) {
  size_t bytes = 0;
  if (function(args..., 0, nullptr, &bytes) != CL_SUCCESS) return "";
  std::string text(bytes, '\0');
  if (function(args..., bytes, text.data(), nullptr) != CL_SUCCESS) return "";
  text.erase(text.find_last_not_of(std::string_view("\0 \n", 3)) + 1);
  return text;
}

// Of a program that is built for one device.
std::string binary_of(cl_program program);

// Whether the command behind `event` has finished. Never blocks.
bool is_complete(cl_event event);

void wait_for(cl_event event);

}  // namespace tenon::opencl
