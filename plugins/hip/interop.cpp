// What can be shared is what belongs to the device.
#include "plugins/common/gpu/interop.hpp"

#include "plugins/hip/api.hpp"

namespace tenon::hip {

void* Api::context_of(const Device& /*device*/) {
  throw Error(TENON_UNSUPPORTED, "HIP has no contexts: the device's number says all");
}

void Api::check_stream(const Device& device, hipStream_t stream) {
  hipDevice_t owner = -1;
  TENON_CALL(hipStreamGetDevice)(stream, &owner);
  plugin::expect(owner == device.id, "native: expected this device's stream, and got another's");
}

// For an address that it does not know, an early ROCm 6 fails, and later ones give a type of its
// own.
std::optional<int> Api::owner_of(const void* address) {
  hipPointerAttribute_t attributes{};
  const hipError_t code = driver().hipPointerGetAttributes(&attributes, address);
  if (code == hipErrorInvalidValue) {
    Driver::forget_failure();
    return std::nullopt;
  }
  check(code, "hipPointerGetAttributes");
  return platform::is_device_memory(attributes) ? std::optional(attributes.device) : std::nullopt;
}

}  // namespace tenon::hip
