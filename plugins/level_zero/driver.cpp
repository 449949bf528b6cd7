#include "plugins/level_zero/driver.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

namespace tenon::level_zero {
namespace {

struct Code {
  ze_result_t code;
  const char* name;
  tenon_status status;
};

// Level Zero has no function that names a result. These are the ones that our calls can give.
#define TENON_ZE_CODE(name, status) \
  Code { ZE_RESULT_ERROR_##name, "ZE_RESULT_ERROR_" #name, status }
constexpr std::array kCodes = {
    TENON_ZE_CODE(DEVICE_LOST, TENON_DEVICE_LOST),
    TENON_ZE_CODE(DEVICE_REQUIRES_RESET, TENON_DEVICE_LOST),
    TENON_ZE_CODE(OUT_OF_HOST_MEMORY, TENON_OUT_OF_MEMORY),
    TENON_ZE_CODE(OUT_OF_DEVICE_MEMORY, TENON_OUT_OF_MEMORY),
    TENON_ZE_CODE(UNSUPPORTED_SIZE, TENON_OUT_OF_MEMORY),
    TENON_ZE_CODE(MODULE_BUILD_FAILURE, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(MODULE_LINK_FAILURE, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(INSUFFICIENT_PERMISSIONS, TENON_FAILED),
    TENON_ZE_CODE(DEPENDENCY_UNAVAILABLE, TENON_UNSUPPORTED),
    TENON_ZE_CODE(UNINITIALIZED, TENON_FAILED),
    TENON_ZE_CODE(UNSUPPORTED_VERSION, TENON_UNSUPPORTED),
    TENON_ZE_CODE(UNSUPPORTED_FEATURE, TENON_UNSUPPORTED),
    TENON_ZE_CODE(INVALID_ARGUMENT, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(INVALID_NULL_HANDLE, TENON_FAILED),
    TENON_ZE_CODE(HANDLE_OBJECT_IN_USE, TENON_FAILED),
    TENON_ZE_CODE(INVALID_SIZE, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(INVALID_SYNCHRONIZATION_OBJECT, TENON_FAILED),
    TENON_ZE_CODE(INVALID_ENUMERATION, TENON_FAILED),
    TENON_ZE_CODE(INVALID_NATIVE_BINARY, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(INVALID_KERNEL_NAME, TENON_NOT_FOUND),
    TENON_ZE_CODE(INVALID_GROUP_SIZE_DIMENSION, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(INVALID_GLOBAL_WIDTH_DIMENSION, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(INVALID_KERNEL_ARGUMENT_INDEX, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(INVALID_KERNEL_ARGUMENT_SIZE, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(INVALID_MODULE_UNLINKED, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(INVALID_COMMAND_LIST_TYPE, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(OVERLAPPING_REGIONS, TENON_INVALID_ARGUMENT),
    TENON_ZE_CODE(UNKNOWN, TENON_FAILED),
};
#undef TENON_ZE_CODE

const Code* find_code(ze_result_t code) {
  const auto* found = std::ranges::find(kCodes, code, &Code::code);
  return found == kCodes.end() ? nullptr : found;
}

}  // namespace

std::string describe_failure(ze_result_t code, const char* call) {
  const Code* known = find_code(code);
  std::array<char, 32> number{};
  std::snprintf(number.data(), number.size(), "result %#x", static_cast<unsigned>(code));
  return std::string(call) + " failed with " + (known != nullptr ? known->name : number.data());
}

void raise(ze_result_t code, const char* call) {
  const Code* known = find_code(code);
  throw Error(known != nullptr ? known->status : TENON_FAILED, describe_failure(code, call));
}

}  // namespace tenon::level_zero
