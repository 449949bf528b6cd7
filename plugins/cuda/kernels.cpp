#include "plugins/cuda/kernels.hpp"

#include "plugins/common/host.hpp"

namespace tenon::cuda {
namespace {

void list_kernels(const Device& device, tenon_registrar* registrar) {
  add_products(device, registrar);
#ifdef TENON_WITH_CUDNN
  add_cudnn_kernels(device, registrar);
#endif
}

constexpr tenon_kernels_table kKernels = {TENON_SIZED(tenon_kernels_table),
                                          .list = plugin::slot<list_kernels>};

}  // namespace

const tenon_kernels_table* Api::kernels_table() { return &kKernels; }

}  // namespace tenon::cuda
