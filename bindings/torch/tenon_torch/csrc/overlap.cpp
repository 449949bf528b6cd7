#include "overlap.hpp"

#include <numeric>

namespace tenon::bridge {
namespace {

// The axis to cut, of a tensor that may overlap itself: the shortest of those that are entangled.
std::optional<int64_t> entangled_axis(const Tensor& tensor) {
  if (tensor.is_non_overlapping_and_dense() || tensor.numel() == 0) return std::nullopt;
  c10::DimVector axes(tensor.dim());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](int64_t axis) { return tensor.stride(axis); });
  int64_t reach = 0;
  std::optional<int64_t> shortest;
  for (const int64_t axis : axes) {
    if (tensor.size(axis) == 1) continue;
    if (!shortest || tensor.size(axis) < tensor.size(*shortest)) shortest = axis;
    if (tensor.stride(axis) <= reach) return shortest;
    reach += (tensor.size(axis) - 1) * tensor.stride(axis);
  }
  return std::nullopt;
}

// The bytes that a tensor covers, when its storage is wound around a circle of `period` bytes.
struct Arc {
  Arc(const Tensor& tensor, int64_t period)
      : start(tensor.storage_offset() * tensor.element_size() % period),
        length(tensor.element_size()) {
    for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
      length += (tensor.size(axis) - 1) * (tensor.stride(axis) * tensor.element_size() % period);
    }
  }

  int64_t start;
  int64_t length;
};

bool apart_within(int64_t period, const Tensor& a, const Tensor& b) {
  if (period == 0) return false;
  const Arc first(a, period);
  const Arc second(b, period);
  const int64_t distance = (second.start - first.start + period) % period;
  return first.length <= distance && second.length <= period - distance;
}

}  // namespace

bool same_view(const Tensor& a, const Tensor& b) {
  return a.is_alias_of(b) && a.dtype() == b.dtype() && a.storage_offset() == b.storage_offset() &&
         a.sizes() == b.sizes() && a.strides() == b.strides();
}

// Two columns of a matrix are apart within each row, and two rows within the whole storage.
bool may_overlap(const Tensor& a, const Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return false;
  const auto parts_them = [&](const Tensor& tensor) {
    return std::ranges::any_of(tensor.strides(), [&](int64_t stride) {
      return apart_within(stride * tensor.element_size(), a, b);
    });
  };
  return !apart_within(static_cast<int64_t>(a.storage().nbytes()), a, b) && !parts_them(a) &&
         !parts_them(b);
}

bool may_overlap_itself(const Tensor& tensor) { return entangled_axis(tensor).has_value(); }

Tensor unexpanded(const Tensor& tensor, const Tensor& model) {
  Tensor view = tensor;
  for (int64_t axis = 0; axis < model.dim(); ++axis) {
    if (model.stride(axis) == 0 && model.size(axis) > 1) view = view.narrow(axis, 0, 1);
  }
  return view;
}

void for_each_clear_slice(const Tensor& to, const Tensor& from,
                          c10::function_ref<void(const Tensor& to, const Tensor& from)> visit) {
  const std::optional<int64_t> axis = entangled_axis(to);
  if (!axis) return visit(to, from);
  for (int64_t i = 0; i < to.size(*axis); ++i) {
    for_each_clear_slice(to.select(*axis, i), from.select(*axis, i), visit);
  }
}

}  // namespace tenon::bridge
