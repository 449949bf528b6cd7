// Tenon as a guest in a framework that offers DLPack's C exchange table, as PyTorch does. A call on
// its tensors runs on its current stream and takes all memory from its allocator, so it needs no
// wait, and can be part of the framework's own graphs.
#pragma once

#include "dlpack_types.hpp"
#include "pytorch.hpp"
#include "streams.hpp"

namespace tenon::python {

class Framework {
 public:
  // The one that `value` is a tensor of, if any.
  static std::optional<Framework> of(nb::handle value);

  bool operator==(const Framework&) const = default;

  // Describes a tensor while it lives, or refuses one that a call would get wrong.
  tenon_tensor admit(std::string_view argument, nb::handle tensor, bool is_first) const;

  // Tells the framework that a call has written to the tensor.
  void note_edit(nb::handle tensor) const {
    if (pytorch_ != nullptr) pytorch_->note_edit(tensor);
  }

  // A new tensor of the framework, with the device, dtype and shape of `view`, which it completes.
  nb::object empty(tenon_tensor& view) const;

  // Begin a PyStream::Use of it before any Python runs.
  const PyStream& current_stream(Device device) const;

 private:
  Framework(const DLPackExchangeAPI* table, const PyTorch* pytorch, bool on_tenon)
      : table_(table), pytorch_(pytorch), on_tenon_(on_tenon) {}
  tenon_tensor view(nb::handle tensor) const;

  const DLPackExchangeAPI* table_;
  const PyTorch* pytorch_;  // Null for any other framework.
  bool on_tenon_;           // The tensors are PyTorch's, on devices of tenon.torch.
};

}  // namespace tenon::python
