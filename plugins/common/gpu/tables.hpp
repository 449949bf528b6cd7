// What the cuda and hip plugins share, as their drivers are near twins. Each table is a template
// over `Api`, a struct that gives one driver's types, constants and functions the names used here.
// plugins/cuda/api.hpp and plugins/hip/api.hpp are the two. Nothing is chosen at run time.
#pragma once

#include <tenon/plugin/autocast.h>
#include <tenon/plugin/kernels.h>
#include <tenon/plugin/profiler.h>

#include <array>

#include "plugins/common/gpu/compiler.hpp"
#include "plugins/common/gpu/event.hpp"
#include "plugins/common/gpu/graph.hpp"
#include "plugins/common/gpu/interop.hpp"
#include "plugins/common/gpu/memory.hpp"
#include "plugins/common/gpu/stream.hpp"

namespace tenon::plugin::gpu {

inline constexpr std::array<tenon_dtype, 2> kHalves = {TENON_BF16, TENON_F16};

template <tenon_dtype kDefault>
inline constexpr tenon_autocast_table kAutocastTable = {
    TENON_SIZED(tenon_autocast_table),
    .dtypes = kHalves.data(),
    .dtype_count = kHalves.size(),
    .default_dtype = kDefault,
};

template <class Api>
const void* find_table(typename Api::Device& device, std::string_view name) {
  if (name == TENON_STREAM_TABLE) return &Streams<Api>::kTable;
  if (name == TENON_EVENT_TABLE) return &Events<Api>::kTable;
  if (name == TENON_GRAPH_TABLE) return &Graphs<Api>::kTable;
  if (name == TENON_PINNED_TABLE) return &Pinned<Api>::kTable;
  if (name == TENON_PEER_TABLE) return &Peers<Api>::kTable;
  if (name == TENON_INTEROP_TABLE) return &Interop<Api>::kTable;
  if (name == TENON_COMPILER_TABLE) return Compiler<Api>::table(device);
  if (name == TENON_PROFILER_TABLE) return Api::profiler_table();
  if (name == TENON_KERNELS_TABLE) return Api::kernels_table();
  if (name == TENON_AUTOCAST_TABLE) {
    return device.prefers_bf16 ? &kAutocastTable<TENON_BF16> : &kAutocastTable<TENON_F16>;
  }
  return nullptr;
}

template <class Api>
constexpr tenon_plugin make_plugin(const char* name, int32_t priority) {
  return {
      TENON_PLUGIN_HEADER,
      .priority = priority,
      .name = name,
      .version = TENON_PLUGIN_VERSION,
      .device = &Memory<Api>::kTable,
      .get_table = get_table<typename Api::Device, find_table<Api>>,
  };
}

}  // namespace tenon::plugin::gpu
