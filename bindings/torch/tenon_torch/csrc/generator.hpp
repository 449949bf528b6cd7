// Random generators. The state is Philox's seed and counter, kept on the host.
#pragma once

#include <ATen/core/Generator.h>

#include <optional>

namespace tenon::bridge {

struct PhiloxState {
  uint64_t seed;
  uint64_t counter;
};

at::Generator new_generator(c10::DeviceIndex index);
const at::Generator& default_generator(c10::DeviceIndex index);

// Seeds the default generator of every device, also of those that have no index yet.
void seed_all(uint64_t seed);

// Takes the next `blocks` blocks of a generator, or of the current device's, and gives their start.
PhiloxState draw(const std::optional<at::Generator>& generator, uint64_t blocks);

}  // namespace tenon::bridge
