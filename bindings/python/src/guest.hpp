// Tenon as a guest in a framework that offers DLPack's C exchange table, as PyTorch does. A call on
// its tensors runs on its current stream and takes all memory from its allocator, so it needs no
// wait, and can be part of the framework's own graphs.
#pragma once

#include "dlpack_abi.hpp"
#include "streams.hpp"

namespace tenon::python {

class Framework {
 public:
  // The one that `value` is a tensor of, if any.
  static std::optional<Framework> of(nb::handle value);

  bool operator==(const Framework&) const = default;

  // Valid while `tensor` lives.
  tenon_tensor view(nb::handle tensor) const;

  // A new tensor of the framework, with the device, dtype and shape of `view`, which it completes.
  nb::object empty(tenon_tensor& view) const;

  const PyStream& current_stream(Device device) const;

 private:
  friend bool is_pytorchs_stream(Device device, void* native);
  explicit Framework(const dl::Exchange* table) : table_(table) {}
  static std::optional<Framework> of_type(nb::handle type);
  void* native_stream(Device device) const;

  const dl::Exchange* table_;
};

// Whether PyTorch is in use, and this is its current stream. It never destroys one.
bool is_pytorchs_stream(Device device, void* native);

// Wraps a stream that lasts as long as the process, once. With a table, scratch memory is the
// framework's.
const PyStream& lasting_stream(Device device, void* native, const dl::Exchange* table = nullptr);

}  // namespace tenon::python
