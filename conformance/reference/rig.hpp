// Test tensors on one device, through the C API alone.
#pragma once

#include <tenon/ops.h>

#include <functional>
#include <memory>
#include <string_view>

#include "store.hpp"

namespace tenon::optest {

// Throws the status's name and cause, unless it is TENON_OK.
void require(tenon_status status);

// Registers the standard operators on first use.
tenon_op* find_operator(std::string_view name);

// A stream of its own on a device, so that one test's faults never reach another.
class Rig : public Store {
 public:
  explicit Rig(tenon_device* device);

  tenon_device* device() const override { return device_; }
  tenon_stream* stream() const { return stream_.get(); }
  const tenon_device_info& info() const { return *info_; }

  std::shared_ptr<void> allocate(uint64_t bytes) const override;

  // Records the work that `body` queues.
  std::shared_ptr<tenon_graph> capture(const std::function<void()>& body) const;

 private:
  void write(void* to, const void* from, uint64_t bytes) const override;
  void read(void* to, const void* from, uint64_t bytes) const override;

  tenon_device* device_;
  const tenon_device_info* info_ = nullptr;
  std::shared_ptr<tenon_stream> stream_;
};

}  // namespace tenon::optest
