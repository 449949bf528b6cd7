// Follows every buffer of the process, and reports how it is misused.
#pragma once

#include <tenon/plugin/observer.h>
#include <tenon/plugin/patches.h>

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "plugins/patches/validate/ordering.hpp"

namespace tenon::validate {

// Any thread may call. It calls no plugin.
class Checker {
 public:
  // Throws to refuse a call that would touch freed memory, or leave its buffer.
  void begin(const tenon_patch_target& target, const tenon_activity& activity);
  void end(const tenon_patch_target& target, const tenon_activity& activity, tenon_status status);

  // The device has given memory back to its driver, so its freed addresses may become anyone's.
  void forget_freed(const tenon_patch_target& target);

  void report_leaks();

 private:
  struct Use {
    uint64_t buffer = 0;  // Its number.
    uintptr_t begin = 0;
    uintptr_t end = 0;
    uint32_t flags = 0;    // TENON_ACCESS_*
    bool certain = true;   // Not so for a launch, whose addresses may be read or written anywhere.
    bool tracked = false;  // The core keeps the buffer from being reused under it.
    std::string what;
    Moment moment;
  };

  struct Buffer {
    uint64_t number = 0;
    uintptr_t begin = 0;
    uint64_t bytes = 0;
    const tenon_patch_target* target = nullptr;
    const tenon_stream* stream = nullptr;  // Null for pinned memory.
    bool freed = false;
    std::set<TimelineRef> recorded;
    std::vector<Use> uses;  // Those that may not have finished.

    std::string name() const;
  };

  Buffer* find(uintptr_t address);
  void allocated(const tenon_patch_target& target, const tenon_activity& activity);
  void freed(Buffer& buffer);
  // The uses of known buffers. Throws for a bad address.
  std::vector<Use> uses_of(const tenon_patch_target& target, const tenon_activity& activity);
  void apply(const tenon_activity& activity, std::vector<Use> uses);
  void add_use(Buffer& buffer, Use use, const tenon_stream* stream);
  void report(const std::string& finding);
  [[noreturn]] void refuse(const std::string& finding);

  std::mutex mutex_;
  Ordering ordering_;
  uint64_t allocations_ = 0;
  std::map<uintptr_t, Buffer> buffers_;  // Freed ones stay until their address is used again.
  std::map<const tenon_activity*, std::vector<Use>> calls_;  // Between `begin` and `end`.
  std::map<uint64_t, std::vector<Use>> graphs_;
  std::set<std::string> reported_;
};

}  // namespace tenon::validate
