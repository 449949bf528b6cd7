// Streams are non-blocking: the legacy stream neither waits for them nor holds them up.
#pragma once

#include <tenon/plugin/stream.h>

#include <algorithm>

#include "plugins/common/gpu/scope.hpp"
#include "plugins/common/host.hpp"

namespace tenon::plugin::gpu {

template <class Api>
struct Streams {
  using Device = Api::Device;
  using Stream = Api::Stream;

  static void create(Device& device, int32_t priority, uint32_t flags, void** created) {
    refuse_unknown_flags(flags, 0, "the stream");
    const RelaxedScope<Api> scope(device);
    int least = 0;
    int greatest = 0;  // To the driver, lower numbers run sooner.
    Api::get_priority_range(&least, &greatest);
    typename Api::NativeStream stream = nullptr;
    Api::create_stream(&stream, Api::kNonBlocking, -std::clamp(priority, -least, -greatest));
    *created = stream;
  }

  static void destroy(Device& device, Stream stream) {
    const RelaxedScope<Api> scope(device);
    Api::destroy_stream.release(stream);
  }

  // With pageable memory it may block.
  static void copy(Device& device, Stream stream, void* to, const void* from, uint64_t bytes,
                   tenon_copy_kind kind) {
    const RelaxedScope<Api> scope(device);
    Api::copy(to, from, bytes, kind, stream);
  }

  static void fill(Device& device, Stream stream, void* to, uint8_t value, uint64_t bytes) {
    const typename Api::Scope scope(device);
    Api::fill(reinterpret_cast<Api::Address>(to), value, bytes, stream);
  }

  static tenon_status query(Device& device, Stream stream) {
    const RelaxedScope<Api> scope(device);
    return Api::query_stream.query(stream);
  }

  static void synchronize(Device& device, Stream stream) {
    const RelaxedScope<Api> scope(device);
    Api::synchronize_stream(stream);
  }

  static constexpr tenon_stream_table kTable = {
      TENON_SIZED(tenon_stream_table),
      .create = slot<create>,
      .destroy = slot<destroy>,
      .copy = slot<copy>,
      .fill = slot<fill>,
      .query = slot<query>,
      .synchronize = slot<synchronize>,
  };
};

}  // namespace tenon::plugin::gpu
