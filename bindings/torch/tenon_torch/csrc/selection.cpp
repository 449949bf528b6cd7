// Places that are chosen by a mask, or by chance.
#include <limits>

#include "call.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

Tensor flat_mask(const Tensor& self) {
  return (self.scalar_type() == at::kBool ? self : self.ne(0)).reshape({-1});
}

// The indices in `sizes` of the first `count` true elements. As on CUDA, each column is dense.
Tensor true_indices(const Tensor& mask, IntArrayRef sizes, int64_t count) {
  const Tensor columns = new_tensor({std::ssize(sizes), count}, at::kLong);
  if (sizes.empty()) return columns.t();
  const Tensor rest = columns.select(0, 0);
  run(op<"nonzero">(), {output(rest), mask, count});
  for (int64_t axis = std::ssize(sizes) - 1; axis > 0; --axis) {
    const IValue size = std::max<int64_t>(sizes[axis], 1);
    run(op<"remainder">(), {output(columns.select(0, axis)), rest, size});
    run(op<"floor_divide">(), {output(rest), rest, size});
  }
  return columns.t();
}

// It waits for the count.
Tensor nonzero(Call& call) {
  const Tensor mask = flat_mask(call.tensor(0));
  return true_indices(mask, call.tensor(0).sizes(), mask.sum().item<int64_t>());
}

Tensor nonzero_static(Call& call) {
  const Tensor& self = call.tensor(0);
  require(call[1].toInt() >= 0);
  const Tensor indices = true_indices(flat_mask(self), self.sizes(), call[1].toInt());
  return self.dim() == 0 ? indices
                         : indices.masked_fill(indices.narrow(1, 0, 1).lt(0), call[2].toInt());
}

// The next wait for the stream reports bad weights.
Tensor multinomial(Call& call) {
  enum { kWeights, kCount, kReplacement, kGenerator };
  const Tensor& weights = call.tensor(kWeights);
  const int64_t count = call[kCount].toInt();
  require(weights.is_floating_point() && (weights.dim() == 1 || weights.dim() == 2));
  require(weights.size(-1) > 0 && count > 0);
  const bool are_independent = call[kReplacement].toBool() || count == 1;
  require(are_independent || count <= weights.size(-1));
  const auto draws = [&](IntArrayRef sizes, double least) {
    return new_tensor(sizes, c10::promoteTypes(weights.scalar_type(), at::kFloat))
        .uniform_(least, 1, call[kGenerator].toOptional<at::Generator>());
  };
  c10::DimVector sizes(weights.sizes());
  sizes.back() = are_independent ? count : 1;
  Tensor places = new_tensor(sizes, at::kLong);
  run(op<"multinomial">(), {output(places), weights, draws(sizes, 0)});
  if (are_independent) return places;
  // That has only checked the weights. Each place now waits for an exponential time, at the rate of
  // its weight, and the first to arrive are taken.
  const Tensor logs = draws(weights.sizes(), std::numeric_limits<float>::min()).log_();
  return std::get<1>(weights.div(logs).topk(count, -1, false));
}

constexpr Mapping kSelection[] = {
    {"nonzero", nonzero},
    {"nonzero_static", nonzero_static},
    {"multinomial", multinomial},
};

const Table selection_table(kSelection);

}  // namespace
}  // namespace tenon::bridge
