#include "kernels.hpp"

namespace tenon::host {

tenon_status list_kernels(void* /*device*/, tenon_registrar* registrar) {
  KernelList list(registrar);
  for (const auto add : {add_attention, add_copies, add_cumsum, add_generators, add_indexing,
                         add_matmul, add_normalizations, add_pointwise, add_reductions}) {
    add(list);
  }
  return list.status();
}

}  // namespace tenon::host
