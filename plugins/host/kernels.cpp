#include "kernels.hpp"

#include "described.hpp"
#include "ops/families/catalog.hpp"

namespace tenon::host {
namespace {

tenon_status prepare_described(void* self, const tenon_call* call, void** state) {
  return prepare_with(*call, state, [&] {
    return std::visit([&](const auto& kind) { return make_plan(*call, kind).release(); },
                      reinterpret_cast<ops::kernels::Describe*>(self)(*call));
  });
}

}  // namespace

tenon_status list_kernels(void* /*device*/, tenon_registrar* registrar) {
  KernelList list(registrar);
  for (const auto& [op, describe] : ops::catalog::kKernel) {
    list.add_prepared<Described>(op, prepare_described, reinterpret_cast<void*>(describe));
  }
  // These are asked first, and what they decline runs as it is described.
  for (const auto add : {add_attention, add_attention_gradient, add_convolutions, add_copies,
                         add_generators, add_grouped, add_images, add_indexing, add_matmul,
                         add_normalizations, add_quantized, add_scatter, add_sorting}) {
    add(list);
  }
  return list.status();
}

}  // namespace tenon::host
