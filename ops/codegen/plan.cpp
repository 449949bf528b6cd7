#include "ops/codegen/plan.hpp"

#include <tenon/helpers/guard.hpp>

#include <algorithm>

namespace tenon::ops::portable {
namespace {

// Kernels add two indices, and go a block's worth past the end, before they compare.
constexpr uint64_t kNarrowLimit = (1U << 30) - (1U << 20);

}  // namespace

bool View::aligns(int64_t count, const Nest& outer, size_t operand) const {
  for (uint32_t axis = 0; axis < outer.rank; ++axis) {
    if (outer.axes[axis].strides[operand] % count != 0) return false;
  }
  return !present() || alignment % (count * bytes()) == 0;
}

bool View::has_no_gaps() const {
  const Nest all = Nest::over({&tensor}).sort().merge();
  return all.rank == 1 && all.axes[0].strides[0] == 1;
}

View View::as_units(int64_t unit) const {
  constexpr std::array<tenon_dtype, 4> kUnitDtypes = {TENON_U8, TENON_I16, TENON_I32, TENON_I64};
  const int64_t units = bytes() / unit;
  View result = *this;
  tenon_tensor& laid_out = result.tensor;
  laid_out.dtype = kUnitDtypes[std::countr_zero(static_cast<uint64_t>(unit))];
  if (units == 1) return result;
  if (tensor.rank == TENON_MAX_RANK) {
    throw Error(TENON_DECLINED, "elements of " + dtype_name(dtype()) + " need a rank below " +
                                    std::to_string(TENON_MAX_RANK));
  }
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) laid_out.strides[axis] = stride(axis) * units;
  laid_out.shape[laid_out.rank] = units;
  laid_out.strides[laid_out.rank++] = 1;
  return result;
}

int64_t pack_size(std::initializer_list<const View*> views) {
  int64_t widest = 1;
  for (const View* view : views) widest = std::max(widest, view->bytes());
  return kPackBytes / widest;
}

int64_t power_of_two_in(uint64_t value, int64_t limit) {
  return int64_t{1} << std::countr_zero(value | static_cast<uint64_t>(limit));
}

Nest::Axis in_steps(Nest::Axis axis, int64_t step) {
  axis.size = ceil_div(axis.size, step);
  for (int64_t& stride : axis.strides) stride = axis.size > 1 ? stride * step : 0;
  return axis;
}

void make_dense(Nest& nest, size_t operand, int64_t unit) {
  for (uint32_t axis = nest.rank; axis-- > 0;) {
    nest.axes[axis].strides[operand] = unit;
    unit *= nest.axes[axis].size;
  }
}

Rows split_rows(const View& out, const View& in, int64_t axis) {
  Rows result;
  for (uint32_t next = 0; next < in.tensor.rank; ++next) {
    const Nest::Axis loop{in.size(next), {out.stride(next), in.stride(next)}};
    if (next == front_axis(axis, in.tensor.rank)) {
      result.along = loop;
    } else {
      result.rows.add(loop);
    }
  }
  result.rows.sort().merge();
  return result;
}

bool goes_across(const Nest& rows, int64_t stride, size_t operand) {
  if (rows.rank == 0) return false;
  const Nest::Axis& axis = rows.axes[rows.rank - 1];
  const int64_t across = std::abs(axis.strides[operand]);
  return axis.size >= 16 && across != 0 && across < std::abs(stride);
}

Plan::Plan(const tenon_call& call, const Target& target) : call_(call), target_(target) {
  for (uint32_t index = 0; index < call.arg_count; ++index) {
    for (const View& operand : views(index)) reach_all_of(operand);
  }
}

void Plan::reach_all_of(const View& operand) {
  const auto count = static_cast<uint64_t>(element_count(operand.tensor));
  uint64_t extent = 0;
  for (uint32_t axis = 0; axis < operand.tensor.rank; ++axis) {
    reach(static_cast<uint64_t>(operand.size(axis)));
    if (count == 0) continue;
    extent += static_cast<uint64_t>(std::abs(operand.stride(axis)) * (operand.size(axis) - 1));
  }
  // An element of an unusual dtype is moved as several units, which may be bytes.
  const uint64_t units = is_standard(operand.dtype()) ? 1 : operand.bytes() + 1;
  reach(std::min(std::max(count, extent), kNarrowLimit) * units);
}

void Plan::reach(uint64_t elements) { wide_ = wide_ || elements >= kNarrowLimit; }

View Plan::view(uint32_t index) const {
  if (index >= call_.arg_count || arg(index).kind != TENON_ARG_TENSOR) return {};
  return entry_view(index, 0);
}

std::vector<View> Plan::views(uint32_t index) const {
  std::vector<View> all(kernels::entries_of(arg(index)).size());
  for (uint32_t entry = 0; entry < all.size(); ++entry) all[entry] = entry_view(index, entry);
  return all;
}

View Plan::entry_view(uint32_t index, uint32_t entry) const {
  const tenon_tensor& given = arg(index).as.tensor[entry];
  View result{{given.device == call_.device ? Binding::kAddress : Binding::kScalar, index}};
  result.binding.entry = entry;
  result.alignment = power_of_two_in(reinterpret_cast<uintptr_t>(given.address), kPackBytes);
  result.tensor.dtype = given.dtype;
  result.tensor.rank = given.rank;
  std::copy_n(given.shape, given.rank, result.tensor.shape);
  // The strides of a tensor with no elements may be anything.
  if (element_count(given) != 0) std::copy_n(given.strides, given.rank, result.tensor.strides);
  return result;
}

void Plan::require_dtypes() const {
  for (uint32_t index = 0; index < call_.arg_count; ++index) {
    for (const View& operand : views(index)) {
      if (operand.binding.kind == Binding::kAddress && !is_fp8(operand.dtype())) {
        target_.require(operand.dtype());
      }
    }
  }
}

View Plan::scratch(tenon_dtype dtype, int64_t elements) {
  View result{{.kind = Binding::kScratch, .offset = scratch_bytes_}, {.dtype = dtype}};
  result.alignment = result.bytes();
  reach(static_cast<uint64_t>(elements));
  scratch_bytes_ += ceil_div(elements * result.bytes(), kPackBytes) * kPackBytes;
  return result;
}

}  // namespace tenon::ops::portable
