// The cuda plugin: NVIDIA GPUs through the Driver API.
#include "plugins/common/gpu/tables.hpp"
#include "plugins/cuda/api.hpp"

tenon_status tenon_plugin_entry(const tenon_host* host, const tenon_plugin** plugin) {
  static constexpr tenon_plugin kPlugin =
      tenon::plugin::gpu::make_plugin<tenon::cuda::Api>("cuda", 100);
  return tenon::plugin::enter(host, kPlugin, plugin);
}
