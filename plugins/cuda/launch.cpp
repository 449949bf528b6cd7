// Launches, and the parameters that they must fill.
#include "plugins/cuda/api.hpp"

namespace tenon::cuda {

std::optional<std::vector<size_t>> Api::parameter_sizes(std::string_view /*image*/,
                                                        CUfunction function,
                                                        std::string_view /*name*/) {
  if (cu().cuFuncGetParamInfo == nullptr) return std::nullopt;
  std::vector<size_t> sizes;
  size_t offset = 0;
  size_t size = 0;
  while (cu().cuFuncGetParamInfo(function, sizes.size(), &offset, &size) == CUDA_SUCCESS) {
    sizes.push_back(size);
  }
  return sizes;
}

void Api::launch(const Device& device, CUstream stream, CUfunction function,
                 const tenon_launch_config& config, void** args) {
  const auto& [x, y, z] = config.grid;
  const auto& [width, height, depth] = config.block;
  if ((config.flags & TENON_LAUNCH_DEPENDENT) == 0 || !device.has_dependent_launch) {
    return queue_on(device, stream, TENON_CALL(cuLaunchKernel), function, x, y, z, width, height,
                    depth, config.shared_bytes, stream, args, nullptr);
  }
  CUlaunchAttribute early{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  early.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig whole = {x,      y,      z, width, height, depth, config.shared_bytes,
                                stream, &early, 1};
  queue_on(device, stream, TENON_CALL(cuLaunchKernelEx), &whole, function, args, nullptr);
}

}  // namespace tenon::cuda
