// All that differs between HIP's two platforms. On AMD's, libraries are opened at run time. On
// NVIDIA's, HIP is a header of inline functions over CUDA: the plugin is built that way only to be
// tested on a GPU of that make.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plugins/common/driver_library.hpp"

#define __HIP_DISABLE_CPP_FUNCTIONS__  // Overloads, which would have no one type.

#ifdef __HIP_PLATFORM_NVIDIA__
#include "plugins/hip/nvidia/hip_on_cuda.hpp"
#else
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

// The headers may be ROCm 5's, which lack these.
using hipUserObject_t = struct hipUserObject*;
extern "C" {
hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t* device);
hipError_t hipUserObjectCreate(hipUserObject_t* object, void* context, hipHostFn_t destroy,
                               unsigned references, unsigned flags);
hipError_t hipUserObjectRelease(hipUserObject_t object, unsigned references);
hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object, unsigned references,
                                    unsigned flags);
}

#define TENON_HIP_SYMBOL_AS(member, name) TENON_SYMBOL_AS(member, name)
#endif

#define TENON_HIP_SYMBOL(name) TENON_HIP_SYMBOL_AS(name, name)

namespace tenon::hip::platform {

// Whether a new thread can use device 0 without choosing it.
extern const bool kThreadsStartOnADevice;

// These throw TENON_NOT_FOUND with the reason.
plugin::DriverLibrary open_runtime();
plugin::DriverLibrary open_hiprtc();

// Refuses a runtime that is too old, and otherwise names it: "ROCm 6.3".
std::string check_version(const plugin::DriverLibrary& runtime, int version);

// Throws TENON_UNSUPPORTED unless a graph's user objects last until its last launch has ended.
void check_user_objects();

// What to do about a runtime that finds no GPU.
std::string advice_for_no_device();

// What the compiler builds for: "gfx90a:sramecc+:xnack-".
std::string architecture(int device);
std::string target_option(const std::string& architecture);
std::vector<std::string> lane_options(uint32_t lane_width);

bool is_device_memory(const hipPointerAttribute_t& attributes);

}  // namespace tenon::hip::platform
