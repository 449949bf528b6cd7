// Tensors of shape [n, c, ...], as PyTorch's spatial operators take them.
#pragma once

#include "call.hpp"

namespace tenon::bridge {

// A list with an entry for each axis, from one that may have a single entry for all.
c10::DimVector per_axis(const IValue& list, size_t axes);

// Those of a new result. They are empty for a contiguous one.
std::vector<int64_t> image_strides(IntArrayRef sizes, bool channels_last);

// The input of such an operator. It may lack the batch axis, and its results then do too.
class Images {
 public:
  // `axes` come after the channels.
  Images(const Tensor& self, size_t axes);

  // Each has a batch axis.
  const tenon_tensor& view() const { return view_; }
  tenon_tensor view_of(const Tensor& other) const { return batched(input(other)); }

  // Along the axes after the channels.
  IntArrayRef sizes() const { return {view_.shape + 2, view_.rank - 2}; }

  // As run_new(), for results in the memory format of this tensor.
  Tensor run(Call& call, tenon_op* op, uint32_t outputs, std::initializer_list<Arg> inputs) const;

 private:
  tenon_tensor batched(tenon_tensor view) const;

  bool has_batch_;
  bool channels_last_;
  tenon_tensor view_;
};

}  // namespace tenon::bridge
