// The hip plugin: AMD GPUs through the HIP runtime.
#include "plugins/common/gpu/tables.hpp"
#include "plugins/hip/api.hpp"

tenon_status tenon_plugin_entry(const tenon_host* host, const tenon_plugin** plugin) {
  static constexpr tenon_plugin kPlugin =
      tenon::plugin::gpu::make_plugin<tenon::hip::Api>("hip", 90);
  return tenon::plugin::enter(host, kPlugin, plugin);
}
