// The host's threads, for a kernel that calls operators on them.
#pragma once

#include <tenon/plugin/host_threads.h>
#include <tenon/tenon.h>

namespace tenon::ops::fusion {

class HostThreads {
 public:
  // Just the caller's, unless `host` lends its own.
  explicit HostThreads(tenon_device* host);

  int64_t count() const { return count_; }

  // Calls `body(part)` for each part, of which there are at most count(). It throws the first
  // failure once no part is running.
  template <class Body>
  void share_out(tenon_stream* stream, int64_t parts, const Body& body) const {
    if (parts == 1) return body(0);
    run(stream, parts, &body,
        [](const void* context, int32_t part) { (*static_cast<const Body*>(context))(part); });
  }

 private:
  using Task = void (*)(const void* context, int32_t part);
  void run(tenon_stream* stream, int64_t parts, const void* context, Task task) const;

  const tenon_host_threads_table* table_ = nullptr;
  void* self_ = nullptr;
  int64_t count_ = 1;
};

}  // namespace tenon::ops::fusion
