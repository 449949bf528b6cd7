// One call as a schema or a kernel sees it, and the services that it may ask for.
#pragma once

#include <absl/container/inlined_vector.h>

#include "core/src/registry/arguments.hpp"
#include "core/src/stream/stream.hpp"

namespace tenon::core {

// The services that plugins and kernels are given.
const tenon_host& host_services();

// Memory for work on one stream, freed in that stream's order when this object is.
class Scratch {
 public:
  explicit Scratch(Stream* stream) : stream_(stream) {}
  ~Scratch() {
    if (!blocks_.empty()) free();
  }
  Scratch(const Scratch&) = delete;

  void* allocate(uint64_t bytes);

 private:
  [[gnu::noinline]] void free() noexcept;

  Stream* stream_;
  absl::InlinedVector<void*, 8> blocks_;
};

class Frame {
 public:
  // `stream` is null for `check` and `prepare`.
  Frame(const Op& op, const Device& device, Stream* stream, Args args, uint32_t flags);
  ~Frame() {
    if (fault_word_ != nullptr) stream_->faults().note_use(fault_word_);
  }
  Frame(const Frame&) = delete;

  const tenon_call* call() const { return &call_; }

  // tenon_host::scratch and tenon_host::fault_word.
  static tenon_status scratch(const tenon_call* call, uint64_t bytes, void** address);
  static tenon_status fault_word(const tenon_call* call, void** word, uint32_t* code);

 private:
  static Frame& running(const tenon_call* call, const char* service);

  tenon_call call_;
  const Op& op_;
  Stream* const stream_;
  Scratch scratch_;
  void* fault_word_ = nullptr;
};

}  // namespace tenon::core
