#include "plugins/opencl/driver.hpp"

#include <algorithm>
#include <array>

namespace tenon::opencl {
namespace {

struct Code {
  cl_int code;
  const char* name;
  tenon_status status;
};

// OpenCL has no function that names a code. These are the ones that our calls can give.
#define TENON_CL_CODE(code, status) \
  Code { code, #code, status }
constexpr std::array kCodes = {
    TENON_CL_CODE(CL_DEVICE_NOT_AVAILABLE, TENON_FAILED),
    TENON_CL_CODE(CL_COMPILER_NOT_AVAILABLE, TENON_UNSUPPORTED),
    TENON_CL_CODE(CL_MEM_OBJECT_ALLOCATION_FAILURE, TENON_OUT_OF_MEMORY),
    TENON_CL_CODE(CL_OUT_OF_RESOURCES, TENON_FAILED),
    TENON_CL_CODE(CL_OUT_OF_HOST_MEMORY, TENON_OUT_OF_MEMORY),
    TENON_CL_CODE(CL_PROFILING_INFO_NOT_AVAILABLE, TENON_UNSUPPORTED),
    TENON_CL_CODE(CL_MEM_COPY_OVERLAP, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_BUILD_PROGRAM_FAILURE, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_MAP_FAILURE, TENON_OUT_OF_MEMORY),
    TENON_CL_CODE(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, TENON_DEVICE_LOST),
    TENON_CL_CODE(CL_INVALID_VALUE, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_INVALID_CONTEXT, TENON_FAILED),
    TENON_CL_CODE(CL_INVALID_COMMAND_QUEUE, TENON_FAILED),
    TENON_CL_CODE(CL_INVALID_MEM_OBJECT, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_INVALID_BINARY, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_INVALID_BUILD_OPTIONS, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_INVALID_PROGRAM_EXECUTABLE, TENON_FAILED),
    TENON_CL_CODE(CL_INVALID_KERNEL_NAME, TENON_NOT_FOUND),
    TENON_CL_CODE(CL_INVALID_ARG_VALUE, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_INVALID_ARG_SIZE, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_INVALID_KERNEL_ARGS, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_INVALID_WORK_GROUP_SIZE, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_INVALID_WORK_ITEM_SIZE, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_INVALID_GLOBAL_WORK_SIZE, TENON_INVALID_ARGUMENT),
    TENON_CL_CODE(CL_INVALID_OPERATION, TENON_UNSUPPORTED),
    TENON_CL_CODE(CL_INVALID_BUFFER_SIZE, TENON_OUT_OF_MEMORY),
};
#undef TENON_CL_CODE

const Code* find_code(cl_int code) {
  const auto* found = std::ranges::find(kCodes, code, &Code::code);
  return found == kCodes.end() ? nullptr : found;
}

}  // namespace

std::string describe_failure(cl_int code, const char* call) {
  const Code* known = find_code(code);
  return std::string(call) + " failed with " +
         (known != nullptr ? known->name : "code " + std::to_string(code));
}

void raise(cl_int code, const char* call) {
  const Code* known = find_code(code);
  throw Error(known != nullptr ? known->status : TENON_FAILED, describe_failure(code, call));
}

void check_completion(cl_int code, const char* call) {
  if (code != CL_SUCCESS) throw Error(TENON_DEVICE_LOST, describe_failure(code, call));
}

std::string binary_of(cl_program program) {
  const auto bytes = get_value<size_t>(cl().clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
  if (bytes == 0) throw Error(TENON_FAILED, "the driver built the program, but gives no binary");
  std::string binary(bytes, '\0');
  char* place = binary.data();
  check(cl().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(place),
                              static_cast<void*>(&place), nullptr),
        "clGetProgramInfo");
  return binary;
}

bool is_complete(cl_event event) {
  cl_int state = CL_QUEUED;
  check_completion(
      cl().clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state), &state, nullptr),
      "clGetEventInfo");
  if (state < 0) check_completion(state, "queued work");
  return state == CL_COMPLETE;
}

void wait_for(cl_event event) {
  check_completion(cl().clWaitForEvents(1, &event), "clWaitForEvents");
}

}  // namespace tenon::opencl
