// A device's memory as test tensors use it, however the device is reached.
#pragma once

#include <memory>

#include "tensor.hpp"

namespace tenon::optest {

// Where a device's results may differ from those that every one of ours gives.
struct Latitude {
  bool flushes_subnormals = false;  // Of f32, as tenon/dialect.h allows.
  bool computes_in_half = false;    // TENON_CALL_COMPUTE_IN_HALF
};

class Store {
 public:
  virtual ~Store() = default;

  virtual tenon_device* device() const = 0;
  virtual std::shared_ptr<void> allocate(uint64_t bytes) const = 0;

  tenon_tensor view(const Tensor& tensor) const;
  void upload(const Tensor& tensor) const;
  // What the device holds in place of the tensor's image.
  Bytes download(const Tensor& tensor) const;

  Latitude latitude;

 private:
  // Each has finished with the host's bytes when it returns.
  virtual void write(void* to, const void* from, uint64_t bytes) const = 0;
  virtual void read(void* to, const void* from, uint64_t bytes) const = 0;

  uint8_t* base_of(const Tensor& tensor) const;
};

}  // namespace tenon::optest
