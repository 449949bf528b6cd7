// Flips and rolls, each in one pass.
#include <ATen/WrapDimUtilsMulti.h>

#include "call.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

// A copy of a view whose strides are negative.
Tensor flip(Call& call) {
  const Tensor& self = call.tensor(0);
  const auto flipped = at::dim_list_to_bitset(IntArrayRef(call[1].toDimVector()), self.dim());
  tenon_tensor view = input(self);
  for (uint32_t axis = 0; axis < view.rank && self.numel() != 0; ++axis) {
    if (!flipped[axis]) continue;
    const int64_t last = (view.shape[axis] - 1) * view.strides[axis];
    view.address = static_cast<std::byte*>(view.address) + last * self.element_size();
    view.strides[axis] = -view.strides[axis];
  }
  Tensor out = call.result(self.sizes(), self.scalar_type(), dense_strides(self));
  run(op<"copy">(), {output(out), view});
  return out;
}

// Circular padding that takes from one end what it adds to the other.
Tensor roll(Call& call) {
  const c10::DimVector shifts = call[1].toDimVector(), dims = call[2].toDimVector();
  const bool is_flat = dims.empty();
  require(shifts.size() == (is_flat ? 1 : dims.size()) && (is_flat || call.tensor(0).dim() > 0));
  const KernelScope scope;
  const Tensor in = is_flat ? call.tensor(0).reshape(-1) : call.tensor(0);
  c10::DimVector before(in.dim()), after(in.dim());
  for (size_t i = 0; i < shifts.size() && in.numel() != 0; ++i) {
    const int64_t axis = is_flat ? 0 : c10::maybe_wrap_dim(dims[i], in.dim());
    before[axis] = (before[axis] + shifts[i] % in.size(axis)) % in.size(axis);
    after[axis] = -before[axis];
  }
  Tensor out = new_tensor(call.tensor(0).sizes(), in.scalar_type());
  run(op<"pad">(), {output(out.view(in.sizes())), in, before, after, "circular"});
  return out;
}

constexpr Mapping kRearranging[] = {{"flip", flip}, {"roll", roll}};

const Table rearranging_table(kRearranging);

}  // namespace
}  // namespace tenon::bridge
