// Launches, and the check that makes their arguments safe to read.
#include "plugins/common/functions.hpp"
#include "plugins/cuda/api.hpp"

namespace tenon::cuda {

// A launch reads as many arguments, and as many bytes of each, as the kernel has.
void Api::check_parameters(CUfunction function, const std::string& name,
                           std::span<const tenon_value_kind> kinds) {
  if (cu().cuFuncGetParamInfo == nullptr) return;
  std::vector<size_t> sizes;
  size_t offset = 0;
  size_t size = 0;
  while (cu().cuFuncGetParamInfo(function, sizes.size(), &offset, &size) == CUDA_SUCCESS) {
    sizes.push_back(size);
  }
  if (sizes.size() != kinds.size()) {
    plugin::refuse_parameter_count(name, sizes.size(), kinds.size());
  }
  for (size_t i = 0; i < kinds.size(); ++i) {
    const size_t given = kinds[i] == TENON_VALUE_ADDRESS ? sizeof(void*) : kinds[i];
    if (given == sizes[i]) continue;
    throw Error(TENON_INVALID_ARGUMENT, "kinds[" + std::to_string(i) + "]: expected the " +
                                            std::to_string(sizes[i]) + " bytes that " + name +
                                            " takes, and got " + std::to_string(given));
  }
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
