// Launches. They never overlap on a stream, so TENON_LAUNCH_DEPENDENT changes nothing.
#include <limits>

#include "plugins/common/gpu/binary.hpp"
#include "plugins/common/gpu/scope.hpp"
#include "plugins/hip/api.hpp"
#include "plugins/hip/metadata.hpp"

namespace tenon::hip {
namespace {

// AMD's hardware counts the threads along an axis in 32 bits.
void check_grid(const tenon_launch_config& config) {
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t threads = uint64_t{config.grid[axis]} * config.block[axis];
    if (threads <= std::numeric_limits<uint32_t>::max()) continue;
    throw Error(TENON_UNSUPPORTED, "HIP launches fewer than 2^32 threads along an axis, and axis " +
                                       std::to_string(axis) + " has " + std::to_string(threads));
  }
}

// AMD's runtime gives one code to a fault, which loses the device, and to a block that is larger
// than its kernel allows. Only after a fault does the next call fail too.
[[noreturn]] void raise_launch_failure(const Device& device, const tenon_launch_config& config) {
  Driver::forget_failure();
  const gpu::RelaxedScope<Api> scope(device);
  Api::query_stream.query(device.transfers);
  throw Error(TENON_INVALID_ARGUMENT,
              "block: " + std::to_string(config.block[0] * config.block[1] * config.block[2]) +
                  " threads are more than the kernel was built for");
}

}  // namespace

// The runtime does not tell them.
std::optional<std::vector<size_t>> Api::parameter_sizes(std::string_view image,
                                                        hipFunction_t /*function*/,
                                                        std::string_view name) {
  return parameter_sizes_in(gpu::amd_metadata_of(image), name);
}

void Api::launch(const Device& device, Stream stream, hipFunction_t function,
                 const tenon_launch_config& config, void** args) {
  check_grid(config);
  const auto& [x, y, z] = config.grid;
  const auto& [width, height, depth] = config.block;
  const Scope scope(device);
  const hipError_t code = driver().hipModuleLaunchKernel(
      function, x, y, z, width, height, depth, config.shared_bytes, stream, args, nullptr);
  if (code == hipErrorLaunchFailure) raise_launch_failure(device, config);
  check(code, "hipModuleLaunchKernel");
}

}  // namespace tenon::hip
