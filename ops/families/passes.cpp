#include "ops/families/passes.hpp"

#include <tenon/helpers/guard.hpp>

namespace tenon::ops::kernels {

Loops<Pass::kMaxVarying> Pass::loops() const {
  std::vector<const Integer*> varying;
  for (const Argument& argument : arguments) {
    for (const Integer& integer : argument.integers) {
      if (!integer.steps.empty()) varying.push_back(&integer);
    }
  }
  if (varying.size() > kMaxVarying || grid.size() > TENON_MAX_RANK) {
    throw Error(TENON_FAILED, std::string(function) + " has too many axes, or values that vary");
  }
  Loops<kMaxVarying> loops;
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    Loops<kMaxVarying>::Axis loop{grid[axis]};
    for (size_t i = 0; i < varying.size(); ++i) {
      if (axis < varying[i]->steps.size()) loop.strides[i] = varying[i]->steps[axis];
    }
    loops.add(loop);
  }
  return loops.sort().merge();
}

Stored Passes::scratch(tenon_dtype dtype, std::span<const int64_t> shape) {
  constexpr int64_t kAlignment = 16;
  Stored stored{.kind = Stored::kScratch, .offset = scratch_bytes_};
  stored.layout.dtype = dtype;
  for (const int64_t size : shape) stored.layout.shape[stored.layout.rank++] = size;
  set_dense_strides(stored.layout);
  const int64_t bytes = element_count(stored.layout) * element_bytes(dtype);
  scratch_bytes_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return stored;
}

}  // namespace tenon::ops::kernels
