// Test tensors on one device, through the C API alone.
#pragma once

#include <tenon/ops.h>

#include <functional>
#include <memory>
#include <string_view>

#include "tensor.hpp"

namespace tenon::optest {

// Throws the status's name and cause, unless it is TENON_OK.
void require(tenon_status status);

// Registers the standard operators on first use.
tenon_op* find_operator(std::string_view name);

// A stream of its own on a device, so that one test's faults never reach another.
class Rig {
 public:
  explicit Rig(tenon_device* device);

  tenon_device* device() const { return device_; }
  tenon_stream* stream() const { return stream_.get(); }
  const tenon_device_info& info() const { return *info_; }

  std::shared_ptr<void> allocate(uint64_t bytes) const;
  tenon_tensor view(const Tensor& tensor) const;
  void upload(const Tensor& tensor) const;
  // What the device holds in place of the tensor's image.
  Bytes download(const Tensor& tensor) const;

  // Records the work that `body` queues.
  std::shared_ptr<tenon_graph> capture(const std::function<void()>& body) const;

 private:
  uint8_t* base_of(const Tensor& tensor) const;

  tenon_device* device_;
  const tenon_device_info* info_ = nullptr;
  std::shared_ptr<tenon_stream> stream_;
};

}  // namespace tenon::optest
