// What can be shared is what belongs to the device's primary context.
#include "plugins/common/gpu/interop.hpp"

#include <array>

#include "plugins/cuda/api.hpp"

namespace tenon::cuda {

void* Api::context_of(const Device& device) { return device.context; }

void Api::check_stream(const Device& device, CUstream stream) {
  CUcontext context = nullptr;
  TENON_CALL(cuStreamGetCtx)(stream, &context);
  plugin::expect(
      context == device.context,
      "native: expected a stream in the device's primary context, and got one of another");
}

std::optional<int> Api::owner_of(const void* address) {
  std::array names = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0;  // Stays 0 for an address that the driver does not know.
  int ordinal = -1;
  std::array<void*, 2> values = {&type, &ordinal};
  check(cu().cuPointerGetAttributes(names.size(), names.data(), values.data(),
                                    device_pointer(address)),
        "cuPointerGetAttributes");
  return type == CU_MEMORYTYPE_DEVICE ? std::optional(ordinal) : std::nullopt;
}

}  // namespace tenon::cuda
