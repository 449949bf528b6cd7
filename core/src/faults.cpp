#include "core/src/faults.hpp"

#include <algorithm>
#include <utility>

#include "core/src/allocator.hpp"

namespace tenon::core {
namespace {

void clear_word(Device& device, void* word) {
  const uint32_t none = 0;
  device.check(device.tables().device.copy(word, &none, sizeof(none), TENON_HOST_TO_DEVICE),
               "clear a fault word");
}

// The work that may write it has finished.
uint32_t read_and_clear_word(Device& device, void* word) {
  uint32_t code = 0;
  device.check(device.tables().device.copy(&code, word, sizeof(code), TENON_DEVICE_TO_HOST),
               "read a fault word");
  if (code != 0) clear_word(device, word);
  return code;
}

}  // namespace

FaultWord Faults::own_word() {
  if (const std::lock_guard lock(mutex_); own_ != nullptr) return own_;
  const FaultWord created = queue_.device().allocator().allocate_word();
  clear_word(queue_.device(), created.get());
  const std::lock_guard lock(mutex_);
  if (own_ == nullptr) own_ = created;
  return own_;
}

std::vector<FaultWord> Faults::words() const {
  const std::lock_guard lock(mutex_);
  std::vector<FaultWord> all = watched_;
  all.push_back(own_);
  return all;
}

void Faults::watch(const FaultWord& word) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(watched_, word) == 0) watched_.push_back(word);
}

void Faults::watch(const Faults& of_graph) {
  for (const FaultWord& word : of_graph.watched_) watch(word);
}

void Faults::add(uint32_t code) {
  const std::lock_guard lock(mutex_);
  if (first_ == 0) first_ = code;
}

uint32_t Faults::take() {
  // The words are taken first: work queued by another thread after the wait puts them back.
  std::vector<FaultWord> taken;
  {
    const std::lock_guard lock(mutex_);
    taken = watched_;
    // The owner of a wrapped stream may replay our kernels without telling us.
    std::erase_if(watched_, [&](const auto& word) { return !queue_.wrapped() || word != own_; });
  }
  try {
    queue_.synchronize();
    for (const FaultWord& word : taken) add(read_and_clear_word(queue_.device(), word.get()));
  } catch (...) {
    for (const FaultWord& word : taken) watch(word);
    throw;
  }
  const std::lock_guard lock(mutex_);
  return std::exchange(first_, 0);
}

}  // namespace tenon::core
