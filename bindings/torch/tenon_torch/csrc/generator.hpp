// Random generators. The state is Philox's seed and counter, kept on the host.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <tenon/tenon.h>

#include <optional>
#include <vector>

namespace tenon::bridge {

struct PhiloxState {
  uint64_t seed;
  uint64_t counter;
};

// An index needs no device, so that what was saved with more devices can be restored.
at::Generator new_generator(c10::DeviceIndex index);
const at::Generator& default_generator(c10::DeviceIndex index);

// Seeds the default generator of every device, also of those that have no index yet.
void seed_all(uint64_t seed);

// Takes the next `blocks` blocks of a generator, or of the current device's, and gives their start.
PhiloxState draw(const std::optional<at::Generator>& generator, uint64_t blocks);

// The same as a new tensor on the current device, which an operator takes as its `state`.
at::Tensor draw_on_device(const std::optional<at::Generator>& generator, uint64_t blocks);

// For one operator that runs on the CPU, so that the device's seed and RNG state rule that too.
at::Generator cpu_generator(const std::optional<at::Generator>& generator);

// The draws of one graph. Each has a state on the device, which is written before each replay, so a
// replay draws what the same calls would have drawn at that moment.
//
// During the capture a generator counts from a mark of its own. A state that is saved and restored
// within it, as by activation checkpointing, then still tells how far into the graph it is.
class CapturedDraws {
 public:
  // Between these two, generators are marked. Afterwards they are as they were.
  void begin();
  void end() noexcept;

  at::Tensor add(const at::Generator& generator, uint64_t blocks);
  bool empty() const { return draws_.empty(); }

  // Moves the generators on by one replay, and queues the writing of its states.
  void refresh(tenon_stream* stream);

 private:
  struct Source {
    at::Generator generator;  // It shares the state that was drawn from.
    PhiloxState before;
    uint64_t mark;
    uint64_t blocks = 0;
  };
  struct Draw {
    size_t source;
    uint64_t offset;
  };

  size_t source_for(const at::Generator& generator);

  std::vector<Source> sources_;
  std::vector<Draw> draws_;
  std::vector<c10::Storage> pages_;  // Of states, in the order of the draws.
};

}  // namespace tenon::bridge
